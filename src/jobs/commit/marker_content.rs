//! Reads and writes what a marker holds.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::log::Log;
use super::markers::{in_force, is_marker};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::io::output::write_whole;
use crate::io::storage::{self, Mode};

/// The content of a marker. It is a stored format, in which each variant has its version in its name.
#[derive(Serialize, Deserialize)]
pub(super) enum Content {
    #[serde(rename = "log_v1")]
    Log(Log),
    /// The log is in the marker with this name, that many folders further up. Without one there, this means nothing.
    #[serde(rename = "link_v1")]
    Link { up: usize, name: String },
    /// The marker is empty, damaged or of a later version, and so tells only that its files may be mixed.
    #[serde(skip)]
    Unknown,
}

impl Content {
    /// Makes the content by which the marker `from` leads to the log in `to`.
    pub fn link(from: &Path, to: &Path) -> Self {
        let name = to.file_name().unwrap_or_default().to_string_lossy().into();
        Self::Link { up: from.iter().count().saturating_sub(to.iter().count()), name }
    }

    /// Returns `None` if the marker is not in force.
    pub fn read(marker: &Path, context: &Context) -> Result<Option<Self>> {
        let context = &context.without_listings();
        if in_force([marker.into()], context)?.is_empty() {
            return Ok(None);
        }
        match storage::read(marker, context) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            json => Ok(json?.map(|json| serde_json::from_slice(&json).unwrap_or(Self::Unknown))),
        }
    }

    pub fn write(&self, marker: &Path, mode: Mode, context: &Context) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(|error| Error::unsupported(error.to_string()))?;
        write_whole(marker, json.as_slice(), mode, context).map(drop)
    }

    /// Returns the marker that holds the log, for the content of `marker`.
    pub fn home(&self, marker: &Path) -> PathBuf {
        match self {
            Self::Link { up, name } if storage::stays_inside(name) && is_marker(name.as_ref()) => {
                marker.ancestors().nth(*up).unwrap_or(marker).with_file_name(name)
            }
            _ => marker.into(),
        }
    }
}
