//! How object stores are reached, and what of that must stay secret.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{is_web, split_url};

/// Pieces of the names of options that may be shown. All others are taken for secrets.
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

/// The settings of the object_store crate, by name. A URL that came with secrets is kept here too, under
/// the name that is left without them.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct StorageOptions(pub BTreeMap<String, String>);

pub(super) fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    value.parse::<bool>().is_err()
        && (name.contains("://") || value.contains(['@', '?']) || !PUBLIC.iter().any(|piece| name.contains(piece)))
}

impl StorageOptions {
    pub fn extend(&mut self, options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) {
        self.0.extend(options.into_iter().map(|(name, value)| (name.into(), value.into())));
    }

    /// Takes the secrets out of a URL, so that no name made from it has them.
    pub fn conceal(&mut self, path: &mut PathBuf) {
        if let Cow::Owned(name) = without_secrets(path) {
            self.0.insert(name.to_string_lossy().into(), path.to_string_lossy().into());
            *path = name;
        }
    }

    #[cfg(feature = "python")]
    pub fn public(&self) -> Self {
        Self(self.0.clone().into_iter().filter(|(name, value)| !is_secret(name, value)).collect())
    }
}

/// Without a password, or the query of a signed link.
pub(crate) fn without_secrets(path: &Path) -> Cow<'_, Path> {
    let Some((scheme, rest)) = split_url(path) else { return path.into() };
    let mut kept = if is_web(path) { rest.split_once('?').map_or(rest, |(before, _)| before) } else { rest };
    let authority = kept.split_once('/').map_or(kept, |(authority, _)| authority);
    // Azure puts the container before an `@`.
    if let Some((user, _)) = authority.rsplit_once('@').filter(|(user, _)| is_web(path) || user.contains(':')) {
        kept = &kept[user.len() + 1..];
    }
    if kept.len() == rest.len() { path.into() } else { PathBuf::from(format!("{scheme}://{kept}")).into() }
}

impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.0.iter().map(|(name, value)| (name, if is_secret(name, value) { "***" } else { value }));
        f.debug_map().entries(shown).finish()
    }
}
