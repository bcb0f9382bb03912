//! Finds a format by name, by extension or by content.

use std::path::Path;
use std::sync::Arc;

use super::Format;
use crate::context::Context;
use crate::error::{Error, Place, Result};
use crate::source::{Input, describe};

const COMPRESSED_EXTENSIONS: [&str; 9] = ["gz", "gzip", "z", "zz", "zlib", "deflate", "zst", "zstd", "bz2"];

/// TFRecord is first: its checksum is the surest test, and its files can start with any magic.
fn all() -> Vec<Arc<dyn Format>> {
    vec![
        Arc::new(super::tfrecord::TfRecord),
        Arc::new(super::npy::Npy),
        Arc::new(super::npz::Npz),
        #[cfg(feature = "parquet")]
        Arc::new(super::parquet::Parquet),
    ]
}

pub(crate) fn by_name(name: &str) -> Result<Arc<dyn Format>> {
    all().into_iter().find(|format| format.name() == name).ok_or_else(|| {
        let known: Vec<_> = all().iter().map(|format| format.name().to_owned()).collect();
        Error::invalid(format!("there is no format {name:?}; the formats are {}", known.join(", ")))
    })
}

pub(crate) fn by_extension(path: &Path) -> Option<Arc<dyn Format>> {
    let extension = path.extension()?.to_str()?.to_ascii_lowercase();
    all().into_iter().find(|format| format.extensions().contains(&extension.as_str()))
}

/// Takes a compression extension off the end of `path`, and then a format's.
pub(crate) fn strip_extensions(path: &Path) -> std::path::PathBuf {
    let is_compressed = path
        .extension()
        .is_some_and(|found| COMPRESSED_EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)));
    let path = if is_compressed { path.with_extension("") } else { path.to_owned() };
    if by_extension(&path).is_some() { path.with_extension("") } else { path }
}

/// The format of the first input that is not empty.
///
/// `has_options` says that options for reading were given, which may be what makes an odd TFRecord
/// file readable.
pub(crate) fn detect(inputs: &[Input], has_options: bool, context: &Context) -> Result<Arc<dyn Format>> {
    for input in inputs {
        let head = input.head(context).map_err(|error| error.in_file(input.name()))?;
        if head.is_empty() {
            continue;
        }
        if let Some(format) = all().into_iter().find(|format| format.sniff(&head)) {
            return Ok(format);
        }
        let message = match describe(&head) {
            Some(kind) => format!("not in a format that can be read: it looks like {kind}"),
            None if has_options => break,
            None => format!(
                "damaged, or not in a format that can be read: it starts with \"{}\"",
                head[..head.len().min(16)].escape_ascii()
            ),
        };
        return Err(Error::corrupt(message).at(Place::start()).in_file(input.name()));
    }
    // Only TFRecord has valid files with no bytes, and an empty `.npy` must not pass for one.
    let named = inputs.iter().filter(|input| input.size() == Some(0)).find_map(|input| by_extension(input.path()?));
    named.map_or_else(|| by_name("tfrecord"), Ok)
}
