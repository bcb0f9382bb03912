//! Names the outputs of a conversion.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::formats::registry::strip_extensions;
use crate::io::input::Input;
use crate::io::source::Listing;

/// Returns a path in `folder` for each input, at the place that the input has below the sources.
pub(super) fn per_input(listing: &Listing, folder: &Path, extension: Option<&str>) -> Result<Vec<PathBuf>> {
    let mut owners = HashMap::new();
    let mut paths = Vec::new();
    for (number, input) in listing.inputs.iter().enumerate() {
        let mut path = folder.to_owned();
        match input.path() {
            Some(source) => {
                let relative = listing.root.as_ref().and_then(|root| source.strip_prefix(root).ok()).unwrap_or(source);
                // No `..` may lead out of the folder.
                for step in strip_extensions(relative).components() {
                    if let Component::Normal(name) = step {
                        path.push(visible(name));
                    }
                }
            }
            None => path.push(format!("part-{number:05}")),
        }
        path.add_extension(extension.unwrap_or_default());
        if let Some(other) = owners.insert(path.clone(), input.name()) {
            let message = format!("both {other} and {} would be written here", input.name());
            return Err(Error::invalid(message).in_file(path.display()));
        }
        paths.push(path);
    }
    Ok(paths)
}

/// Returns the path in `folder` that each input has below the sources.
pub(super) fn mirrored(listing: &Listing, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut owners = HashSet::new();
    let mirror = |input: &Input| {
        let relative = input.path().zip(listing.root.as_ref()).and_then(|(path, root)| path.strip_prefix(root).ok());
        let is_inside = |relative: &&Path| relative.components().all(|step| matches!(step, Component::Normal(_)));
        match relative.filter(is_inside) {
            Some(relative) if owners.insert(relative.to_owned()) => Ok(folder.join(relative)),
            Some(_) => Err(Error::invalid("it is among the sources twice").in_file(input.name())),
            None => Err(Error::invalid("only files below one folder can be mirrored").in_file(input.name())),
        }
    };
    listing.inputs.iter().map(mirror).collect()
}

/// Strips `_` and `.` from the start of a name. pyarrow and pandas skip such names, and would read the folder as empty.
fn visible(name: &std::ffi::OsStr) -> OsString {
    if !matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]) {
        return name.into();
    }
    match name.to_string_lossy().trim_start_matches(['_', '.']) {
        "" => "part".into(),
        rest => rest.into(),
    }
}
