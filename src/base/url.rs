//! Tells URLs from local paths. Both travel as a `Path`.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

/// Splits a URL into its scheme and the rest. Returns `None` for a local path.
pub(crate) fn split_url(path: &Path) -> Option<(&str, &str)> {
    let is_scheme = |text: &str| text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    path.to_str()?.split_once("://").filter(|(scheme, _)| is_scheme(scheme))
}

pub(crate) fn is_url(path: &Path) -> bool {
    split_url(path).is_some()
}

/// Returns true for an HTTP or HTTPS URL. A web server gives files, but cannot be listed or written to.
pub(crate) fn is_web(path: &Path) -> bool {
    split_url(path).is_some_and(|(scheme, _)| ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web)))
}

/// Spells a URL with slashes alone, since joining paths puts backslashes into it on Windows. A local path stays as it is.
pub(crate) fn with_slashes(path: &Path) -> PathBuf {
    replace_separator(path, MAIN_SEPARATOR)
}

fn replace_separator(path: &Path, separator: char) -> PathBuf {
    if is_url(path) { path.to_string_lossy().replace(separator, "/").into() } else { path.into() }
}

/// Returns the one scheme that stands for all spellings of a store. `scheme` must be in lower case.
pub(crate) fn usual_scheme(scheme: &str) -> &str {
    match scheme {
        "s3a" => "s3",
        "gcs" | "gcp" => "gs",
        "azure" | "adl" | "abfs" | "abfss" => "az",
        other => other,
    }
}

/// Returns the path that a `file://` URL names. As in Polars, it is not percent-decoded.
pub(crate) fn without_file_scheme(path: &Path) -> &Path {
    match split_url(path) {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
            let path = rest.strip_prefix("localhost").filter(|rest| rest.starts_with('/')).unwrap_or(rest);
            // On Windows the slash in `file:///C:/data` is no part of the path.
            let has_drive = cfg!(windows) && matches!(path.as_bytes(), [b'/', _, b':', ..]);
            Path::new(if has_drive { &path[1..] } else { path })
        }
        _ => path,
    }
}

/// Returns the path that a user's spelling means, which may start with `~` or `file://`.
pub(crate) fn expand_home(path: &Path) -> PathBuf {
    let path = without_file_scheme(path);
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) if !path.exists() => home.join(rest),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_urls_lose_the_separator_of_windows() {
        let replaced = |path: &str| replace_separator(Path::new(path), '\\').into_os_string();
        assert_eq!(replaced(r"s3://bucket\logs\day=1\part-0"), "s3://bucket/logs/day=1/part-0");
        assert_eq!(replaced(r"C:\logs\part-0"), r"C:\logs\part-0");
        assert_eq!(replaced(r"C://logs\part-0"), r"C://logs\part-0");
    }
}
