//! Links the files of a descriptor, and finds a message in them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, UninterpretedOption,
};
use prost_reflect::{DescriptorPool, MessageDescriptor};

use super::imports::{Loader, RANKING, way_out};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some, parsing};
use crate::base::hint::option;
use crate::io::source::expand_home;

const SUGGESTED_NAMES: usize = 5;

/// Loads `.proto` files and descriptor sets. With none, it loads the built-in messages.
pub(super) fn load(
    paths: &[&Path],
    sets: &[&[u8]],
    include_paths: &[PathBuf],
    context: &Context,
) -> Result<DescriptorPool> {
    let mut paths: Vec<_> = paths.iter().map(|path| expand_home(path)).collect();
    let context = context.with_settings(|settings| paths.iter_mut().for_each(|path| settings.redact(path)));
    let (sources, set_paths): (Vec<_>, Vec<_>) = paths
        .iter()
        .partition(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("proto")));
    let (mut loader, mut names) = (Loader::new(include_paths, &context), Vec::new());
    for set in sets {
        names.extend(loader.offer_set(set)?);
    }
    for path in set_paths {
        names.extend(loader.offer_set(&loader.read(path)?).map_err(|error| error.in_file(path.display()))?);
    }
    if names.is_empty() && sources.is_empty() {
        names.push(RANKING.into());
    }
    for name in names {
        loader.import(&name, None)?;
    }
    for path in sources {
        loader.add_source(path)?;
    }
    link(loader.files)
}

pub(super) fn link(mut files: Vec<FileDescriptorProto>) -> Result<DescriptorPool> {
    files.iter_mut().for_each(strip_file);
    let explain = |error: prost_reflect::DescriptorError| {
        let line = error.line().map(|line| format!("line {}: ", line + 1)).unwrap_or_default();
        let refusal = Error::invalid(format!("{line}{error}")).in_file(error.file().unwrap_or("the descriptor"));
        // Only a source file has lines.
        if line.is_empty() { refusal } else { refusal.with_hint(way_out()) }
    };
    let mut pool = DescriptorPool::new();
    // A file may use only those before it, which is how protoc links them too.
    for file in files {
        parsing(|| pool.add_file_descriptor_proto(file).map_err(explain))?;
    }
    Ok(pool)
}

/// Drops services and the options that do not bear on the wire, since the linker refuses options that it does not know.
fn strip_file(file: &mut FileDescriptorProto) {
    file.options = None;
    file.service.clear();
    let is_proto3 = file.syntax() == "proto3";
    file.message_type.iter_mut().for_each(|message| strip_message(message, is_proto3));
    file.enum_type.iter_mut().for_each(strip_enum);
    file.extension.iter_mut().for_each(strip_field);
}

fn strip_message(message: &mut DescriptorProto, is_proto3: bool) {
    if let Some(options) = &mut message.options {
        options.message_set_wire_format =
            flag("message_set_wire_format", &options.uninterpreted_option).or(options.message_set_wire_format);
        keep_only("map_entry", &mut options.uninterpreted_option);
    }
    message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    message.extension_range.iter_mut().for_each(|range| range.options = None);
    message.field.iter_mut().chain(&mut message.extension).for_each(strip_field);
    message.enum_type.iter_mut().for_each(strip_enum);
    message.nested_type.iter_mut().for_each(|nested| strip_message(nested, is_proto3));
    if is_proto3 {
        set_names_apart(message);
    }
}

/// Renames what the linker would take for one name and protoc does not, such as `id` and `_id`. A field's own name stays
/// in `json_name`, where a true double is still refused.
fn set_names_apart(message: &mut DescriptorProto) {
    let mut taken = HashSet::new();
    for field in &mut message.field {
        while !taken.insert(field.name().replace('_', "").to_ascii_lowercase()) {
            field.name = Some(format!("{}_{}", field.name(), field.number()));
        }
        // The oneof behind an optional `id` is named `_id`.
        let own_oneof = field.oneof_index.filter(|_| field.proto3_optional());
        if let Some(oneof) = own_oneof.and_then(|index| message.oneof_decl.get_mut(usize::try_from(index).ok()?)) {
            oneof.name = Some(format!("_optional_field_{}", field.number()));
        }
    }
}

fn strip_enum(definition: &mut EnumDescriptorProto) {
    if let Some(options) = &mut definition.options {
        keep_only("allow_alias", &mut options.uninterpreted_option);
    }
    definition.value.iter_mut().for_each(|value| value.options = None);
}

fn strip_field(field: &mut FieldDescriptorProto) {
    // The true names for JSON may clash in proto2, and `set_names_apart` may change `name`.
    field.json_name = field.name.clone();
    if let Some(options) = &mut field.options {
        // The linker decides what is packed before it interprets the options of a source file.
        options.packed = flag("packed", &options.uninterpreted_option).or(options.packed);
        options.uninterpreted_option.clear();
    }
}

fn flag(name: &str, options: &[UninterpretedOption]) -> Option<bool> {
    options.iter().find(|option| is_named(name, option))?.identifier_value().parse().ok()
}

fn is_named(name: &str, option: &UninterpretedOption) -> bool {
    matches!(&option.name[..], [only] if only.name_part == name && !only.is_extension)
}

fn keep_only(name: &str, options: &mut Vec<UninterpretedOption>) {
    options.retain(|option| is_named(name, option));
}

/// Finds the message with this full name, or the only one whose name ends in it.
pub(super) fn find(pool: &DescriptorPool, name: &str) -> Result<MessageDescriptor> {
    let name = name.trim_start_matches('.');
    if let Some(message) = pool.get_message_by_name(name) {
        return Ok(message);
    }
    let list = |messages: &[MessageDescriptor]| {
        list_some(messages.iter().map(|message| format!("{:?}", message.full_name())), messages.len())
    };
    let ending = format!(".{name}");
    let (mut matches, mut others): (Vec<_>, Vec<_>) = pool
        .all_messages()
        .filter(|message| !message.is_map_entry())
        .partition(|message| message.full_name().ends_with(&ending));
    if matches.len() > 1 {
        let error = Error::invalid(format!("several messages are named {name:?}: {}", list(&matches)));
        return Err(error.with_hint(format!("give the full name in {}", option("message"))));
    }
    if let Some(message) = matches.pop() {
        return Ok(message);
    }
    if pool.get_file_by_name(RANKING).is_some() {
        let error = Error::invalid(format!("the message {name:?} is not built in, as ExampleListWithContext is"));
        return Err(error.with_hint(format!("give its .proto file with {}", option("descriptor"))));
    }
    // A comparison costs the product of two lengths, so both are bounded.
    let comparable = |name: &str| format!("{:.100}", name.rsplit('.').next().unwrap_or(name)).to_lowercase();
    others.sort_by_cached_key(|message| strsim::osa_distance(&comparable(name), &comparable(message.name())));
    others.truncate(SUGGESTED_NAMES);
    let nearest = if others.is_empty() { "it has none".into() } else { format!("the nearest are {}", list(&others)) };
    Err(Error::invalid(format!("the descriptor has no message {name:?}; {nearest}")))
}
