//! Gives the options as Python spells them, from which `scripts/generate.py` writes the signatures and the docs.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{for_input, merged, output, read_formats, rows, run, source, write_formats};
use crate::base::limits::Limits;
use crate::base::options::{Definition, Kind};
use crate::columns::batching::BatchSize;
use crate::jobs::scan::training::{LoaderOptions, Progress};
use crate::jobs::write::SinkOptions;

#[derive(Serialize)]
pub(crate) struct Keyword {
    name: String,
    /// This has the type and the default, as in `bool = False`.
    declaration: String,
    description: String,
    flags: Vec<String>,
    setters: Vec<&'static str>,
}

/// Returns the groups of keywords by the names that `scripts/functions.py` uses.
pub(crate) fn groups() -> BTreeMap<String, Vec<Keyword>> {
    // These differ from the names that the formats have, so they are None unless given.
    let renamed = |option: Definition| match option.kind {
        Kind::Choice(_) if option.keyword != option.name => Definition { default: Value::Null, ..option },
        _ => option,
    };
    let mut groups = Vec::from(
        [
            ("run", run()),
            ("limits", Limits::definitions()),
            ("source", source()),
            ("rows", rows()),
            ("batches", BatchSize::definitions()),
            ("loader", LoaderOptions::definitions()),
            ("progress", Progress::definitions()),
            ("sink", SinkOptions::definitions()),
            ("read", merged(read_formats())),
            ("write", merged(write_formats())),
            ("input", merged(read_formats()).into_iter().map(for_input).map(renamed).collect()),
            ("output", output().into_iter().map(renamed).collect()),
        ]
        .map(|(name, options)| (name.to_owned(), options)),
    );
    for (side, formats) in [("read", read_formats()), ("write", write_formats())] {
        groups.extend(formats.into_iter().map(|(name, _, options)| (format!("{side}_{name}"), options)));
    }
    groups.into_iter().map(|(name, options)| (name, options.into_iter().map(keyword).collect())).collect()
}

fn keyword(option: Definition) -> Keyword {
    let description = [option.description.as_str()].into_iter().chain(option.python_note).collect::<Vec<_>>().join(" ");
    let (declaration, flags) = (declaration(&option), option.flags());
    Keyword { name: option.keyword, declaration, description, flags, setters: option.setters }
}

fn declaration(option: &Definition) -> String {
    let of_kind = match (&option.kind, &option.default) {
        (Kind::Bool, Value::Bool(true)) => "bool = True".into(),
        (Kind::Bool, Value::Bool(false)) => "bool = False".into(),
        (Kind::Choice(values), default) => {
            let names = Vec::from_iter(values.iter().map(|value| format!("{:?}", value.get_name()))).join(", ");
            if default.is_null() { format!("Literal[{names}] | None") } else { format!("Literal[{names}] = {default}") }
        }
        (Kind::Bool, _) => "bool | None".into(),
        (Kind::Count | Kind::Integer, _) => "int | None".into(),
        (Kind::Size, _) => "Size | None".into(),
        (Kind::Text, _) => "str | None".into(),
        (Kind::Names | Kind::Texts, _) => "Names | None".into(),
        (Kind::Schema, _) => "SchemaLike | None".into(),
        (Kind::Encodings, _) => "Encodings | None".into(),
        (Kind::Settings, _) => "StorageOptions | None".into(),
        (Kind::Limits, _) => "Limits | None".into(),
        (Kind::CountOrAll, _) => "int | None = DEFAULT_SAMPLE".into(),
        (Kind::RuleOrNames, _) => r#"Literal["auto", "always"] | Names = "auto""#.into(),
        (Kind::BoolOrNames, _) => "bool | Names = False".into(),
        (Kind::Other, _) => "object".into(),
    };
    let declaration: String = option.python.map_or(of_kind, Into::into);
    if declaration.contains(" = ") { declaration } else { declaration + " = None" }
}
