//! Spells the names of options in messages, as the user of the running front would type them.
//!
//! A process has one front: it is the Python package, the command, or a Rust program. The spelling is therefore
//! global, and a message is plain text from the moment it is made.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering};

/// A front is the interface through which the user gives options.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Front {
    Rust,
    Python,
    Cli,
}

static FRONT: AtomicU8 = AtomicU8::new(Front::Rust as u8);

impl Front {
    fn current() -> Self {
        [Self::Rust, Self::Python, Self::Cli][usize::from(FRONT.load(Ordering::Relaxed))]
    }

    /// Spells all later messages for this front, and returns the front that they were spelled for until now.
    #[cfg(feature = "cli")]
    pub fn activate(self) -> Self {
        let previous = Self::current();
        FRONT.store(self as u8, Ordering::Relaxed);
        previous
    }
}

/// A mention names an option in a message, with or without a value. It displays in the running front's spelling.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mention<'a> {
    name: &'a str,
    value: Value<'a>,
    is_for_output: bool,
}

#[derive(Debug, Clone, Copy)]
enum Value<'a> {
    Unspecified,
    Flag(bool),
    Variant(&'a str),
    Text(&'a str),
    Unlimited,
}

/// Mentions the option that Python calls `name`.
pub(crate) fn option(name: &str) -> Mention<'_> {
    Mention { name, value: Value::Unspecified, is_for_output: false }
}

/// Returns the hint for an option that does not apply.
pub(crate) fn remove(name: &str) -> String {
    format!("remove {}", option(name))
}

/// Returns the hint for an option whose value is wrong.
pub(crate) fn check(name: &str) -> String {
    format!("check {}", option(name))
}

/// Returns the hint for an input that exceeds one of the [`Limits`](super::limits::Limits).
pub(crate) fn limit(name: &str) -> String {
    format!("the limit is {}", option(name))
}

impl<'a> Mention<'a> {
    pub fn flag(self, is_on: bool) -> Self {
        Self { value: Value::Flag(is_on), ..self }
    }

    /// Gives the option a value that is a variant of an enum in Rust.
    pub fn variant(self, snake_case: &'a str) -> Self {
        Self { value: Value::Variant(snake_case), ..self }
    }

    pub fn text(self, text: &'a str) -> Self {
        Self { value: Value::Text(text), ..self }
    }

    pub fn unlimited(self) -> Self {
        Self { value: Value::Unlimited, ..self }
    }

    /// Marks an option of the output whose name the input has too. The command gives it a flag of its own.
    pub fn for_output(self) -> Self {
        Self { is_for_output: true, ..self }
    }

    fn in_python(&self) -> String {
        let name = self.name;
        match self.value {
            Value::Unspecified => format!("`{name}`"),
            Value::Flag(true) => format!("`{name}=True`"),
            Value::Flag(false) => format!("`{name}=False`"),
            Value::Variant(text) | Value::Text(text) => format!("`{name}={text:?}`"),
            Value::Unlimited => format!("`{name}=None`"),
        }
    }

    fn in_cli(&self) -> String {
        let name = match self.name {
            "schema_file" => "schema".into(),
            "verify_crc" => "no-verify-crc".into(),
            name if self.is_for_output => format!("output-{}", name.replace('_', "-")),
            name => name.replace('_', "-"),
        };
        match self.value {
            Value::Unspecified | Value::Flag(true) => format!("--{name}"),
            Value::Flag(false) => format!("--no-{name}"),
            Value::Text(glob) if glob.contains('*') => format!("--{name} '{glob}'"),
            Value::Variant(text) | Value::Text(text) => format!("--{name} {text}"),
            Value::Unlimited => format!("--{name} all"),
        }
    }

    fn in_rust(&self) -> String {
        let setter = match self.name {
            "to" => "with_format".into(),
            "offset" => "with_slice".into(),
            "row_index_name" => "with_row_index".into(),
            name => format!("with_{name}"),
        };
        match self.value {
            Value::Unspecified => format!("`{setter}`"),
            Value::Flag(is_on) => format!("`{setter}({is_on})`"),
            Value::Variant(snake_case) => {
                let capitalize = |word: &str| word[..1].to_uppercase() + &word[1..];
                format!("`{setter}({})`", snake_case.split('_').map(capitalize).collect::<String>())
            }
            Value::Text(text) => format!("`{setter}({text:?})`"),
            Value::Unlimited => format!("`{setter}(None)`"),
        }
    }
}

impl fmt::Display for Mention<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match Front::current() {
            Front::Rust => self.in_rust(),
            Front::Python => self.in_python(),
            Front::Cli => self.in_cli(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::option;

    #[test]
    fn each_front_has_its_own_spelling() {
        let cases = [
            (option("n_rows"), ["`n_rows`", "--n-rows", "`with_n_rows`"]),
            (option("to"), ["`to`", "--to", "`with_format`"]),
            (option("overwrite").flag(true), ["`overwrite=True`", "--overwrite", "`with_overwrite(true)`"]),
            (
                option("record_type").variant("sequence_example").for_output(),
                [
                    "`record_type=\"sequence_example\"`",
                    "--output-record-type sequence_example",
                    "`with_record_type(SequenceExample)`",
                ],
            ),
        ];
        for (mention, expected) in cases {
            assert_eq!([mention.in_python(), mention.in_cli(), mention.in_rust()], expected);
        }
    }
}
