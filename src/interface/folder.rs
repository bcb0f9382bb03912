//! The hooks of a format whose files belong together in a folder, such as a dataset with a description.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::encode::EncodeRequest;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::io::input::Input;
use crate::io::output::{Changes, DynEncoder, Written};
use crate::io::source::Listing;
use crate::io::source::splits::Slice;

pub(crate) trait FolderFormat {
    /// Returns the dataset that `folder` holds, if it has a description of one.
    fn dataset_at(&self, _folder: &Path, _: &Context) -> Result<Option<Arc<dyn Dataset>>> {
        Ok(None)
    }

    /// Returns the dataset whose descriptions `listing` passed over.
    fn dataset_among(&self, _: &Listing, _: &Context) -> Result<Option<Arc<dyn Dataset>>> {
        Ok(None)
    }

    /// Says whether files with no description make a folder of this format.
    fn claims(&self, _: &[Input], _: &Context) -> bool {
        false
    }

    /// Says whether its folders may hold anything else too, such as incomplete shard sets and broken links.
    fn tolerates_clutter(&self) -> bool {
        false
    }

    /// Prepares the files of a listing that came from no [`Dataset`], and leaves out those that are not read.
    fn choose_files(&self, listing: &mut Listing, context: &Context) -> Result<()>;

    /// Begins to write these splits into the folder at the request's path. `model` is the folder of the option `like`.
    fn dataset_writer(&self, _: EncodeRequest, _splits: &[String], _model: Option<&Path>) -> Result<DatasetWriter> {
        Err(Error::unsupported("the format has no splits"))
    }
}

/// Returns the files that describe some new shards, and the old shards that those replace.
pub(crate) type Describe = Arc<dyn Fn(&[Written], &Context) -> Result<Changes> + Send + Sync>;

pub(crate) struct DatasetWriter {
    /// The shards are of the format with this name.
    pub format: &'static str,
    pub encoder: Arc<dyn DynEncoder>,
    /// The names of the shards of each split start with its prefix.
    pub prefixes: Vec<String>,
    pub describe: Describe,
}

/// A description that names the splits of a dataset and their shards.
pub(crate) trait Dataset: Send + Sync {
    /// Says whether the format that found the dataset reads its shards. If not, their content decides.
    fn has_own_format(&self) -> bool;

    fn split_names(&self) -> Vec<String>;

    /// Lists the shards of all splits, as far as they exist.
    fn listing(&self, context: &Context) -> Result<Listing>;

    /// Returns the shards in `listing` of one split, or of all. If their rows are stated, it also takes a `slice` and
    /// applies it, and only the shards that hold those rows must exist.
    fn shards(
        &self,
        split: Option<&str>,
        slice: &mut Option<Slice>,
        listing: &Listing,
        allow_missing: bool,
    ) -> Result<Vec<Input>>;

    /// Prepares to describe a copy of some splits, in which each of `inputs` becomes the output at its position.
    fn describe_copy(&self, inputs: &[Input], outputs: &[PathBuf], context: &Context) -> Result<Describe>;
}
