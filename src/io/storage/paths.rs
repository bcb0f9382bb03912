//! Makes paths absolute or canonical, and compares them.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::base::error::{Error, Result};
use crate::base::url::{is_url, is_web, split_url, usual_scheme, with_slashes};

pub(crate) fn check_writable(path: &Path) -> Result<()> {
    if is_web(path) {
        return Err(Error::unsupported("a web server cannot be written to").in_file(path.display()));
    }
    if split_url(path).is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("hf")) {
        return Err(Error::unsupported("the Hugging Face Hub cannot be written to").in_file(path.display()));
    }
    Ok(())
}

/// Returns true if a name from a file, joined to a folder, lies below that folder.
pub(crate) fn stays_inside(name: &str) -> bool {
    Path::new(name).components().all(|step| matches!(step, Component::Normal(_)))
}

pub(crate) fn ends_in_separator(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().last().is_some_and(|&last| std::path::is_separator(last.into()))
}

pub(crate) fn or_current(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

pub(crate) fn absolute(path: &Path) -> io::Result<PathBuf> {
    if is_url(path) { Ok(with_slashes(path)) } else { std::path::absolute(or_current(&without_dead_ends(path))) }
}

/// Drops each step into a missing folder that `..` takes back. With such a step, a path finds no file, yet names one
/// as soon as its folders are made.
pub(crate) fn without_dead_ends(path: &Path) -> PathBuf {
    if is_url(path) || !path.components().any(|step| step == Component::ParentDir) {
        return path.into();
    }
    let mut kept = PathBuf::new();
    for step in path.components() {
        if step == Component::ParentDir && kept.file_name().is_some() && kept.symlink_metadata().is_err() {
            kept.pop();
        } else {
            kept.push(step);
        }
    }
    if ends_in_separator(path) || path.ends_with("..") { or_current(&kept).join("") } else { kept }
}

/// Returns the canonical path. Links are followed in the part that exists, and each kind of store gets one scheme.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = absolute(path)?;
    if let Some((scheme, rest)) = split_url(&path) {
        return Ok(format!("{}://{rest}", usual_scheme(&scheme.to_ascii_lowercase())).into());
    }
    let resolved = path.ancestors().find_map(|known| {
        let mut resolved = fs::canonicalize(known).ok()?;
        resolved.extend(path.strip_prefix(known).ok()?);
        Some(resolved)
    });
    Ok(resolved.unwrap_or(path))
}

/// Returns the absolute path of the file that a write to `path` replaces, which is another if `path` is a link.
pub(crate) fn follow(path: &Path) -> io::Result<PathBuf> {
    if !is_url(path) && path.is_symlink() { resolve(path) } else { absolute(path) }
}

/// Returns true if a walk of `folder` that follows links would come to `path`, as far as the steps of `path` tell.
pub(crate) fn lies_in(path: &Path, folder: &Path) -> io::Result<bool> {
    let folder = resolve(folder)?;
    for above in absolute(path)?.ancestors() {
        if resolve(above)?.starts_with(&folder) {
            return Ok(true);
        }
        if above.ends_with("..") {
            break;
        }
    }
    Ok(false)
}
