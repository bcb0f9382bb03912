//! Finds a format by name, by extension or by content.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::handler::{Custom, Handler};
use super::{ARRAY_RECORD, events, ipc, ndjson, npy, npz, pickle, tfds, tfrecord};
use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::base::fork::Global;
use crate::interface::format::{Format, Identify};
use crate::io::compression::{Compression, Decompressor, describe, unsupported};
use crate::io::input::{Input, read_up_to};
use crate::io::source::shards::ShardName;

static REGISTERED: Global<Vec<Arc<dyn Format>>> = Global::new(Vec::new());

/// A format in the registry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FormatInfo {
    /// The name that `with_format` takes.
    pub name: String,
    /// The extensions, without dots. Outputs get the first.
    pub extensions: Vec<String>,
}

impl FormatInfo {
    pub(crate) fn of(format: &dyn Format) -> Self {
        Self { name: format.name().into(), extensions: format.extensions() }
    }
}

/// Lists all formats, in the order in which content is tested against them. Those that this build lacks are among them.
pub fn list() -> Vec<FormatInfo> {
    all().iter().map(|format| FormatInfo::of(&**format)).collect()
}

/// Returns the format with this name.
///
/// # Errors
///
/// Fails if there is no such format. The error lists the known ones.
pub fn find(name: &str) -> Result<FormatInfo> {
    Ok(FormatInfo::of(&*by_name(name)?))
}

/// Returns the format of a file that starts with `head`, for which 512 bytes are enough.
///
/// # Errors
///
/// Fails if no format recognizes the content.
pub fn detect(head: &[u8]) -> Result<FormatInfo> {
    Ok(FormatInfo::of(&*by_content(head).ok_or_else(|| undetected(head))?))
}

/// Adds a format for the rest of the process. It replaces a registered format of the same name.
///
/// # Errors
///
/// Fails if the name is empty, or is that of a built-in format.
pub fn register(handler: impl Handler) -> Result<()> {
    let format: Arc<dyn Format> = Arc::new(Custom::new(handler));
    if format.name().is_empty() || built_in().iter().any(|known| known.name() == format.name()) {
        return Err(Error::invalid(format!("the name {:?} is empty, or that of a built-in format", format.name())));
    }
    let replaced: Vec<_> = REGISTERED.with(|registered| {
        let replaced = registered.extract_if(.., |known| known.name() == format.name()).collect();
        registered.push(format);
        replaced
    });
    // Dropping a handler runs its owner's code, which must not find the registry locked.
    drop(replaced);
    Ok(())
}

fn built_in() -> Vec<Arc<dyn Format>> {
    let identify = Identify(|head| by_content(head).map(|found| found.name().into()).or_else(|| describe(head)));
    vec![
        Arc::new(events::format::Events),
        Arc::new(tfrecord::format::TfRecord),
        Arc::new(ARRAY_RECORD),
        Arc::new(npy::format::Npy),
        Arc::new(npz::format::Npz),
        #[cfg(feature = "parquet")]
        Arc::new(super::parquet::format::Parquet(identify)),
        #[cfg(not(feature = "parquet"))]
        Arc::new(super::left_out::PARQUET),
        Arc::new(ipc::format::Ipc(identify)),
        Arc::new(pickle::Pickle),
        Arc::new(tfds::format::Tfds),
    ]
}

/// Returns the format of shards whose names and content say nothing, such as `train@16` and empty files.
pub(crate) fn default_for_shards() -> Arc<dyn Format> {
    Arc::new(tfrecord::format::TfRecord)
}

/// Returns the format that a write of named splits gets.
pub(crate) fn default_for_splits() -> Arc<dyn Format> {
    Arc::new(tfds::format::Tfds)
}

/// Returns the format that a folder of outputs gets.
pub(crate) fn default_for_folders() -> Result<Arc<dyn Format>> {
    by_name("parquet")
}

/// Returns all formats in the order of detection. Event files and then TFRecord come first, because the checksum is the
/// surest test and their files can start with any magic. Users' formats are next, as they may be special kinds of zip
/// or pickle.
pub(crate) fn all() -> Vec<Arc<dyn Format>> {
    let mut all = built_in();
    let after_tfrecord = all.iter().position(|format| format.name() == "tfrecord").map_or(0, |position| position + 1);
    all.splice(after_tfrecord..after_tfrecord, REGISTERED.with(|registered| registered.clone()));
    all
}

fn by_content(head: &[u8]) -> Option<Arc<dyn Format>> {
    all().into_iter().find(|format| format.sniff(head))
}

/// Detects a format as [`by_content`] does, but reads more of a compressed file if its codec gives nothing before a
/// whole block.
pub(crate) fn of_input(input: &Input, head: &[u8], context: &Context) -> Option<Arc<dyn Format>> {
    let found = by_content(head);
    let may_be_compressed = |format: &Arc<dyn Format>| format.conventions().may_be_compressed;
    let Some(codec) = Compression::from_magic(head) else { return found };
    let head_tells = || Decompressor::new(head, codec).and_then(|mut start| read_up_to(&mut start, 12)).is_ok();
    if !found.as_ref().is_none_or(may_be_compressed) || head_tells() {
        return found;
    }
    match input.inner_head(codec, context) {
        Ok(inner) if !inner.is_empty() => {
            all().into_iter().filter(may_be_compressed).find(|format| format.sniff(&inner))
        }
        _ => found,
    }
}

fn undetected(head: &[u8]) -> Error {
    if let Some(error) = unsupported(head) {
        return error;
    }
    Error::corrupt(match describe(head) {
        Some(kind) => format!("not in a format that can be read: it looks like {kind}"),
        None => format!(
            "damaged, or not in a format that can be read: it starts with \"{}\"",
            head[..head.len().min(16)].escape_ascii()
        ),
    })
}

pub(crate) fn by_name(name: &str) -> Result<Arc<dyn Format>> {
    all().into_iter().find(|format| format.name() == name).ok_or_else(|| {
        let known: Vec<_> = all().iter().map(|format| format.name().to_owned()).collect();
        Error::invalid(format!("there is no format {name:?}; the formats are {}", known.join(", ")))
    })
}

/// Returns the formats that can be written. JSON lines come last and cannot be read, so that such files beside the
/// data stay no data, and a format of the user's may take their name.
fn outputs() -> impl Iterator<Item = Arc<dyn Format>> {
    all().into_iter().chain([default_for_standard_output()])
}

pub(crate) fn default_for_standard_output() -> Arc<dyn Format> {
    Arc::new(ndjson::Ndjson)
}

pub(crate) fn output_by_name(name: &str) -> Result<Arc<dyn Format>> {
    outputs().find(|format| format.name() == name).map_or_else(|| by_name(name), Ok)
}

pub(crate) fn output_by_extension(path: &Path) -> Option<Arc<dyn Format>> {
    let extension = || Some(path.extension()?.to_str()?.to_ascii_lowercase());
    by_extension(path)
        .or_else(|| outputs().find(|format| extension().is_some_and(|own| format.extensions().contains(&own))))
}

pub(crate) fn output_extensions() -> Vec<String> {
    outputs().flat_map(|format| format.extensions()).map(|extension| format!(".{extension}")).collect()
}

pub(crate) fn by_extension(path: &Path) -> Option<Arc<dyn Format>> {
    let last = |path: &Path| {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        built_in().into_iter().chain(all()).find(|format| format.extensions().contains(&extension))
    };
    let compressed = || Compression::from_extension(path).and_then(|_| last(&path.with_extension("")));
    last(path).or_else(|| compressed().filter(|format| format.conventions().takes_codec_extension))
}

/// Takes a compression extension off the end of `path`, and then a format's.
pub(crate) fn strip_extensions(path: &Path) -> std::path::PathBuf {
    let path = if Compression::from_extension(path).is_some() { path.with_extension("") } else { path.to_owned() };
    if by_extension(&path).is_some() { path.with_extension("") } else { path }
}

/// Returns the format of the first input that is not empty.
///
/// `has_options` says that options for reading were given, which may be what makes an odd TFRecord
/// file readable.
pub(crate) fn of_inputs(inputs: &[Input], has_options: bool, context: &Context) -> Result<Arc<dyn Format>> {
    for input in inputs {
        let head = input.head(context).map_err(|error| error.in_file(input.name()))?;
        if head.is_empty() {
            continue;
        }
        match of_input(input, &head, context).or_else(|| by_content(&head)) {
            Some(format) => return Ok(format),
            None if has_options && describe(&head).is_none() => break,
            None => return Err(undetected(&head).at(Place::start()).in_file(input.name())),
        }
    }
    // An empty `.npy` is damaged, and must not pass for an empty shard.
    let by_name = |path: &Path| by_extension(path).or_else(|| by_extension(ShardName::of(path)?.prefix.as_ref()));
    let named = inputs.iter().filter(|input| input.size() == Some(0)).find_map(|input| by_name(input.path()?));
    Ok(named.unwrap_or_else(default_for_shards))
}
