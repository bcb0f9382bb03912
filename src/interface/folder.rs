//! The hooks of a format whose files belong together in a folder, such as a dataset with a description.

use std::path::Path;

use crate::base::context::Context;
use crate::base::error::Result;
use crate::io::input::Input;
use crate::io::source::Listing;

pub(crate) trait FolderFormat {
    /// Returns the dataset that `folder` holds, if it has a description of one.
    fn dataset_at(&self, _folder: &Path, _: &Context) -> Result<Option<Box<dyn Dataset>>> {
        Ok(None)
    }

    /// Returns the one dataset whose description `listing` passed over.
    fn dataset_among(&self, _: &Listing, _: &Context) -> Result<Option<Box<dyn Dataset>>> {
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
}

/// A description that names the splits of a dataset and their shards.
pub(crate) trait Dataset {
    /// Says whether the format that found the dataset reads its shards. If not, their content decides.
    fn has_own_format(&self) -> bool;

    fn split_names(&self) -> Vec<String>;

    /// Lists the shards of all splits, as far as they exist.
    fn listing(&self, context: &Context) -> Result<Listing>;

    /// Returns the shards in `listing` of one split, or of all.
    fn shards(&self, split: Option<&str>, listing: &Listing, allow_missing: bool) -> Result<Vec<Input>>;
}
