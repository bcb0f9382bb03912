//! Reads and writes a dtype as a header's `descr` spells it.

use std::fmt;
use std::str::FromStr;

use super::dtype::{Class, Dtype, Form, Member};
use super::literal::{self, Literal, quote, tuple};
use super::time::TimeStep;
use crate::base::error::{Error, Result};

/// Each type code is listed with its other names. C's types have the sizes that they have on 64-bit Unix.
const ALIASES: [(&str, &str); 18] = [
    ("b1", "? bool bool_ bool8"),
    ("i1", "b int8 byte"),
    ("i2", "h int16 short"),
    ("i4", "i int32 intc"),
    ("i8", "l q p n int64 int int_ intp long longlong"),
    ("u1", "B uint8 ubyte"),
    ("u2", "H uint16 ushort"),
    ("u4", "I uint32 uintc"),
    ("u8", "L Q P N uint64 uint uintp ulong ulonglong"),
    ("f2", "e float16 half"),
    ("f4", "f float32 single"),
    ("f8", "d float64 float float_ double"),
    ("f16", "g float128 longdouble"),
    ("c8", "F complex64 csingle"),
    ("c16", "D complex128 complex cdouble"),
    ("c32", "G complex256 clongdouble"),
    ("S1", "c"),
    ("O8", "O O4 object object_"),
];

fn unknown(what: impl fmt::Debug) -> Error {
    Error::corrupt(format!("{:.80} is no NumPy dtype", format!("{what:?}")))
}

pub(crate) fn from_literal(descr: &Literal) -> Result<Dtype> {
    match descr {
        Literal::Text(text) => from_text(text),
        Literal::Tuple(pair) if pair.len() == 2 => from_literal(&pair[0])?.repeated(&shape(&pair[1])?),
        Literal::List(fields) => record(fields),
        other => Err(unknown(other)),
    }
}

pub(crate) fn shape(literal: &Literal) -> Result<Vec<usize>> {
    let len = |item: &Literal| match item {
        Literal::Int(len) => usize::try_from(*len).map_err(|_| Error::corrupt(format!("an axis has the length {len}"))),
        _ => Err(Error::corrupt("a shape is not a tuple of integers")),
    };
    match literal {
        Literal::Tuple(items) => items.iter().map(len).collect(),
        single => Ok(vec![len(single)?]),
    }
}

fn record(fields: &[Literal]) -> Result<Dtype> {
    let (mut members, mut size) = (Vec::new(), 0_usize);
    for field in fields {
        let (Literal::Tuple(parts) | Literal::List(parts)) = field else { return Err(unknown(field)) };
        let (name, dtype) = match parts.as_slice() {
            [name, descr] => (name, from_literal(descr)?),
            [name, descr, axes] => (name, from_literal(descr)?.repeated(&shape(axes)?)?),
            _ => return Err(unknown(field)),
        };
        let name = match name {
            Literal::Tuple(titled) if titled.len() == 2 => &titled[1],
            plain => plain,
        };
        let Literal::Text(name) = name else { return Err(unknown(field)) };
        let offset = size;
        size = size.saturating_add(dtype.item_size());
        let is_padding = name.is_empty() && dtype.split_shape().0.class() == Some(Class::Void);
        if !is_padding {
            members.push(Member { name: name.clone(), offset, dtype });
        }
    }
    Dtype::record(members, size)
}

/// Reads `<f4`, `int16`, `(2,3)f4` or `i2,f4`.
pub(crate) fn from_text(text: &str) -> Result<Dtype> {
    let mut depth = 0_isize;
    let is_separator = |character| {
        depth += isize::from(character == '(') - isize::from(character == ')');
        character == ',' && depth == 0
    };
    let items: Vec<_> = text.split_terminator(is_separator).map(str::trim).collect();
    match items.as_slice() {
        [] => Err(unknown(text)),
        [only] if !text.ends_with(',') => repeated(only),
        _ => {
            let fields = items.iter().enumerate().map(|(index, item)| Ok((format!("f{index}"), repeated(item)?)));
            Dtype::packed(fields.collect::<Result<Vec<_>>>()?)
        }
    }
}

fn repeated(text: &str) -> Result<Dtype> {
    let (axes, code) = text.split_at(text.find(|character: char| !"(), 0123456789".contains(character)).unwrap_or(0));
    let dtype = scalar(code).ok_or_else(|| unknown(text))?;
    match axes {
        "" => Ok(dtype),
        _ => dtype.repeated(&shape(&literal::parse(axes, 1).map_err(|_| unknown(text))?)?),
    }
}

fn scalar(text: &str) -> Option<Dtype> {
    let code = text.strip_prefix(['<', '>', '=', '|']).unwrap_or(text);
    let code =
        ALIASES.iter().find(|(_, names)| names.split(' ').any(|name| name == code)).map_or(code, |(code, _)| code);
    let time = |short: &str, long: &str| TimeStep::parse(code.strip_prefix(short).or_else(|| code.strip_prefix(long))?);
    let dtype = if let Some(step) = time("M8", "datetime64") {
        Dtype::scalar(Class::Datetime(step), 8)
    } else if let Some(step) = time("m8", "timedelta64") {
        Dtype::scalar(Class::Timedelta(step), 8)
    } else {
        let (letter, size) = code.split_at_checked(1)?;
        let size = if size.is_empty() { 0 } else { usize::try_from(size.parse::<i32>().ok()?).ok()? };
        match (letter, size) {
            ("b", 1) => Dtype::scalar(Class::Bool, 1),
            ("i", 1 | 2 | 4 | 8) => Dtype::scalar(Class::Int, size),
            ("u", 1 | 2 | 4 | 8) => Dtype::scalar(Class::UInt, size),
            ("f", 2 | 4 | 8 | 12 | 16) => Dtype::scalar(Class::Float, size),
            ("c", 8 | 16 | 24 | 32) => Dtype::scalar(Class::Complex, size),
            ("S" | "a", _) => Dtype::scalar(Class::Bytes, size),
            ("U", ..0x2000_0000) => Dtype::scalar(Class::Unicode, 4 * size),
            ("V", _) => Dtype::scalar(Class::Void, size),
            ("O", 8) => Dtype::scalar(Class::Object, 8),
            _ => return None,
        }
    };
    Some(if text.starts_with(['<', '>']) { dtype.with_big_endian(text.starts_with('>')) } else { dtype })
}

impl FromStr for Dtype {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match literal::parse(text, crate::base::limits::Limits::default().max_nesting) {
            Ok(descr) => from_literal(&descr),
            Err(_) => from_text(text),
        }
    }
}

impl Dtype {
    /// Spells the dtype as a Python literal.
    pub(crate) fn descr(&self) -> String {
        if self.class().is_some() { quote(&self.to_string()) } else { self.to_string() }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.item_size();
        match &self.form {
            Form::SubArray(base, shape) => write!(f, "({}, {})", base.descr(), tuple(shape)),
            Form::Record(members) => {
                let (mut fields, mut end) = (Vec::new(), 0);
                let padding = |gap: usize| (gap > 0).then(|| format!("('', '|V{gap}')"));
                for Member { name, offset, dtype } in members.iter() {
                    fields.extend(padding(offset.saturating_sub(end)));
                    fields.push(match dtype.split_shape() {
                        (base, []) => format!("({}, {})", quote(name), base.descr()),
                        (base, shape) => format!("({}, {}, {})", quote(name), base.descr(), tuple(shape)),
                    });
                    end = offset + dtype.item_size();
                }
                fields.extend(padding(size.saturating_sub(end)));
                write!(f, "[{}]", fields.join(", "))
            }
            Form::Scalar { class, is_big_endian } => {
                f.write_str(if self.word_size() == 1 {
                    "|"
                } else if *is_big_endian {
                    ">"
                } else {
                    "<"
                })?;
                match class {
                    Class::Bool => write!(f, "b1"),
                    Class::Int => write!(f, "i{size}"),
                    Class::UInt => write!(f, "u{size}"),
                    Class::Float => write!(f, "f{size}"),
                    Class::Complex => write!(f, "c{size}"),
                    Class::Bytes => write!(f, "S{size}"),
                    Class::Unicode => write!(f, "U{}", size / 4),
                    Class::Void => write!(f, "V{size}"),
                    Class::Object => write!(f, "O"),
                    Class::Datetime(step) => write!(f, "M8{step}"),
                    Class::Timedelta(step) => write!(f, "m8{step}"),
                }
            }
        }
    }
}

impl fmt::Debug for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
