//! Holds the options for object stores, and keeps their secrets out of messages.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::url::{is_web, split_url};

/// An option may be shown if its name contains one of these. All others are treated as secrets.
const PUBLIC: [&str; 14] = [
    "account_name",
    "allow_",
    "anon",
    "bucket",
    "endpoint",
    "region",
    "request_payer",
    "retr",
    "skip_signature",
    "timeout",
    "unsigned",
    "use_emulator",
    "user_agent",
    "virtual_hosted",
];

/// This option stands for a credential provider of the host program, or is `false` for none.
#[cfg(feature = "object-store")]
pub(crate) const PROVIDER: &str = "credential_provider";
/// This option lists the schemes that one job reaches, so that each store lets the options of the others pass.
pub(crate) const OTHER_SCHEMES: &str = "allow_options_for";

const SIGNED: [&str; 4] = ["credential=", "sig=", "signature=", "token="];

/// This holds the settings of the object_store crate, by name. A URL that came with secrets is kept here too, under
/// its redacted name.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct StorageOptions(pub BTreeMap<String, String>);

pub(crate) fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    value.parse::<bool>().is_err()
        && (name.contains("://") || value.contains(['@', '?']) || !PUBLIC.iter().any(|piece| name.contains(piece)))
}

impl StorageOptions {
    pub fn extend(&mut self, options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) {
        self.0.extend(options.into_iter().map(|(name, value)| (name.into(), value.into())));
    }

    /// Takes the secrets out of a URL, so that no name made from it has them. Links that differ only in
    /// those get names that differ from each other, and from the `plain` ones.
    pub fn redact(&mut self, path: &mut PathBuf, plain: &HashSet<PathBuf>) {
        let Cow::Owned(bare) = without_secrets(path) else { return };
        let (link, mut name, mut number) = (path.to_string_lossy().into_owned(), bare.display().to_string(), 1);
        while plain.contains(Path::new(&name)) || self.0.get(&name).is_some_and(|other| *other != link) {
            number = self.0.len().max(number) + 1;
            name = format!("{}~{number}", bare.display());
        }
        *path = PathBuf::from(&name);
        self.0.insert(name, link);
    }

    /// Notes that these options serve all of `paths`.
    pub fn share_between(&mut self, paths: impl Iterator<Item = PathBuf>) {
        let schemes: BTreeSet<_> = paths.filter_map(|path| Some(split_url(&path)?.0.to_ascii_lowercase())).collect();
        if schemes.len() > 1 {
            self.0.insert(OTHER_SCHEMES.into(), Vec::from_iter(schemes).join(","));
        }
    }

    pub fn public(&self) -> Self {
        Self(self.0.clone().into_iter().filter(|(name, value)| !is_secret(name, value)).collect())
    }
}

/// Returns the path without its password, or without the query of a signed link.
pub(crate) fn without_secrets(path: &Path) -> Cow<'_, Path> {
    let Some((scheme, rest)) = split_url(path) else { return path.into() };
    // To a store, a question mark is part of a name or a glob.
    let is_query = |text: &str| is_web(path) || SIGNED.iter().any(|piece| text.to_ascii_lowercase().contains(piece));
    let mut kept = rest.split_once('?').filter(|(_, query)| is_query(query)).map_or(rest, |(before, _)| before);
    let authority = kept.split_once('/').map_or(kept, |(authority, _)| authority);
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let login = match authority.rsplit_once('@') {
        // Azure puts the container before an `@`.
        Some((user, _)) => Some(user).filter(|user| is_web(path) || user.contains(':')),
        // A password may have slashes.
        None if authority
            .rsplit_once(':')
            .is_some_and(|(_, last)| !is_web(path) || !is_port(last.trim_end_matches(']'))) =>
        {
            kept.split_once('@').map(|(user, _)| user)
        }
        None => None,
    };
    kept = login.map_or(kept, |login| &kept[login.len() + 1..]);
    if kept.len() == rest.len() { path.into() } else { PathBuf::from(format!("{scheme}://{kept}")).into() }
}

impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.0.iter().map(|(name, value)| (name, if is_secret(name, value) { "***" } else { value }));
        f.debug_map().entries(shown).finish()
    }
}
