//! Makes a flag of each option, and turns the flags that were given back into options.

use std::sync::LazyLock;

use clap::builder::{PossibleValuesParser, TypedValueParser, ValueParser};
use clap::{Arg, ArgAction, ArgMatches, ValueEnum};
use serde_json::{Map, Value, json};

use crate::base::limits::Limits;
use crate::base::options::{Definition, Kind, NamedOptions, parse_size};
use crate::columns::dtype;
use crate::fronts::options;
use crate::numpy::serialized::Encoding;

pub(super) fn of(option: &Definition) -> Vec<Arg> {
    if option.kind == Kind::Limits {
        return Limits::definitions().iter().flat_map(of).map(|flag| flag.help_heading("Limits")).collect();
    }
    let names = option.flags();
    let flag = |name: &String| {
        let flag = Arg::new(name.replace('-', "_")).long(name);
        let (short, long) = help(option, name.starts_with("no-"));
        let opposite = names.last().filter(|last| *last != name).map(|last| last.replace('-', "_"));
        with_value(flag.help(short).long_help(long).conflicts_with_all(opposite), option)
    };
    names.iter().map(flag).collect()
}

/// Returns the first sentence of the description, and all of it. Both end with the default, as clap shows its own.
fn help(option: &Definition, is_negated: bool) -> (String, String) {
    let (text, default) = match option.description.split_once(" Default: ") {
        Some((text, default)) => (text, default.strip_suffix('.')),
        None => (&*option.description, option.default.as_str()),
    };
    let first = text.split_once(". ").map_or(text.trim_end_matches('.'), |(first, _)| first);
    if is_negated {
        let negated = with_flags(&format!("Do not {}{}", first[..1].to_lowercase(), &first[1..]));
        return (negated.clone(), negated);
    }
    let default = default.map_or(String::new(), |default| format!(" [default: {default}]"));
    let note = match option.kind {
        Kind::Schema => " Types are spelled as in Polars, as in 'label=Boolean,pixels=Array(UInt8, 28, 28)'.",
        Kind::Settings => " One is given as in aws_region=eu-west-1, and the flag may be repeated.",
        Kind::Texts | Kind::Encodings => " The flag may be repeated.",
        Kind::BoolOrNames => " Names follow an equals sign.",
        _ => "",
    };
    (with_flags(&format!("{first}{default}")), with_flags(&format!("{text}{note}{default}")))
}

/// Spells the options that a description mentions as flags.
fn with_flags(text: &str) -> String {
    static NAMES: LazyLock<Vec<Definition>> =
        LazyLock::new(|| [options::merged(options::read_formats()), options::run()].concat());
    let is_option = |name: &str| NAMES.iter().any(|option| option.name == name);
    let spell = |(number, part): (usize, &str)| match part {
        "None" if number % 2 == 1 => "\"all\"".into(),
        name if number % 2 == 1 && is_option(name) => format!("--{}", name.replace('_', "-")),
        other => other.to_owned(),
    };
    text.split('`').enumerate().map(spell).collect()
}

fn with_value(flag: Arg, option: &Definition) -> Arg {
    let text = || ValueParser::new(|text: &str| Ok::<_, String>(Value::from(text)));
    let (one, many) = (flag.clone(), flag.clone().action(ArgAction::Append));
    let (flag, name, parser): (_, _, ValueParser) = match &option.kind {
        Kind::Bool => return flag.action(ArgAction::SetTrue),
        Kind::Count => (one, "N", ValueParser::new(|text: &str| text.parse::<u64>().map(Value::from))),
        Kind::Integer => {
            (one.allow_negative_numbers(true), "N", ValueParser::new(|text: &str| text.parse::<i64>().map(Value::from)))
        }
        Kind::Size => (one, "BYTES", ValueParser::new(|text: &str| parse_size(text).map(Value::from))),
        Kind::CountOrAll => (one, "N", ValueParser::new(count_or_all)),
        Kind::Text | Kind::Limits | Kind::Other => (one.allow_negative_numbers(true), "NAME", text()),
        Kind::Choice(values) => {
            let known = values.clone();
            let usual =
                move |text: String| json!(known.iter().find(|it| it.matches(&text, true)).map(|it| it.get_name()));
            (one.ignore_case(true), "CHOICE", PossibleValuesParser::new(values.clone()).map(usual).into())
        }
        Kind::Names => (many.value_delimiter(','), "A,B", text()),
        Kind::RuleOrNames => (many.value_delimiter(','), "WHEN|A,B", text()),
        Kind::BoolOrNames => (many.value_delimiter(',').num_args(0..).require_equals(true), "A,B", text()),
        Kind::Texts => (many, "NAME", text()),
        // clap does not check settings, because its message would show a secret.
        Kind::Settings => (many, "NAME=VALUE", text()),
        Kind::Schema => (many, "NAME=TYPE", ValueParser::new(fields)),
        Kind::Encodings => (many, "NAME=HOW", ValueParser::new(encodings)),
    };
    flag.value_name(option.value_name.unwrap_or(name)).value_parser(parser)
}

/// Returns those of `options` that the command line gives.
pub(super) fn given(options: &[Definition], matches: &ArgMatches) -> NamedOptions {
    let mut given = NamedOptions::default();
    for option in options {
        if let Some(value) = value(option, matches) {
            given.insert(option.name, value);
        }
    }
    given
}

fn value(option: &Definition, matches: &ArgMatches) -> Option<Value> {
    let mut ids = option.flags().into_iter().map(|name| name.replace('-', "_"));
    if option.kind == Kind::Bool {
        return ids
            .find(|id| matches!(matches.try_get_one(id), Ok(Some(&true))))
            .map(|id| json!(!id.starts_with("no_")));
    }
    if option.kind == Kind::Limits {
        let limits = Map::from_iter(given(&Limits::definitions(), matches));
        return (!limits.is_empty()).then_some(limits.into());
    }
    let mut values = Vec::from_iter(matches.try_get_many::<Value>(&ids.next()?).ok()??.cloned());
    Some(match option.kind {
        Kind::RuleOrNames if values == ["auto"] || values == ["always"] => values.pop()?,
        Kind::BoolOrNames if values.is_empty() => true.into(),
        Kind::Names | Kind::Texts | Kind::RuleOrNames | Kind::BoolOrNames => values.into(),
        Kind::Schema => {
            let fields = Vec::from_iter(values.iter().filter_map(Value::as_array).flatten());
            json!({"fields": fields, "metadata": {}})
        }
        Kind::Encodings => Value::Object(values.iter().filter_map(Value::as_object).flat_map(Map::clone).collect()),
        // A name alone is a switch.
        Kind::Settings => {
            values.iter().filter_map(Value::as_str).map(|it| it.split_once('=').unwrap_or((it, "true"))).collect()
        }
        _ => values.pop()?,
    })
}

fn count_or_all(text: &str) -> Result<Value, &'static str> {
    let count = if text == "all" { Ok(usize::MAX) } else { text.parse() };
    count.map(Value::from).map_err(|_| "expected a number or \"all\"")
}

fn fields(text: &str) -> Result<Value, &'static str> {
    let types = pairs(text, dtype::parse)
        .ok_or("expected NAME=TYPE, with a type such as Int32, String, List(Float64) or Array(UInt8, 3)")?;
    Ok(types.into_iter().map(|(name, data_type)| json!(arrow_schema::Field::new(name, data_type, true))).collect())
}

fn encodings(text: &str) -> Result<Value, &'static str> {
    let encodings = pairs(text, |how| Encoding::from_str(how, true).ok());
    let encodings = encodings.ok_or("expected NAME=raw, NAME=tensor or NAME=npy")?;
    Ok(encodings.into_iter().map(|(name, how)| (name, json!(how))).collect())
}

/// Parses `NAME=VALUE,...`. Names and types may hold commas too, so a pair ends at the first comma before which it is whole.
fn pairs<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Vec<(String, T)>> {
    let (mut pairs, mut start) = (Vec::new(), 0);
    for end in text.match_indices(',').map(|(comma, _)| comma).chain([text.len()]) {
        if let Some((name, value)) = text[start..end].rsplit_once('=')
            && let Some(value) = parse(value)
        {
            pairs.push((name.into(), value));
            start = end + 1;
        }
    }
    (start > text.len()).then_some(pairs)
}
