//! Files under temporary names, which go away unless they are put in place.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Error, Result};
use crate::source::TEMPORARY_PREFIX;

#[derive(Default)]
pub(crate) struct Staging {
    /// Each with the path that it will take.
    files: Vec<(TempPath, PathBuf)>,
    made_folders: Vec<PathBuf>,
}

impl Staging {
    pub fn create(&mut self, path: &Path) -> Result<File> {
        // A link stays a link: the file behind it is replaced.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        self.made_folders.extend(missing.into_iter().rev());
        fs::create_dir_all(folder)?;

        // Opened by us, so that it gets the usual permissions and errors do not name it.
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let (file, temporary) = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder, create)?.into_parts();
        if let Ok(old) = fs::metadata(&path) {
            file.set_permissions(old.permissions())?;
        }
        self.files.push((temporary, path));
        Ok(file)
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// Gives every file its name. The files are synced already.
    pub fn commit(&mut self) -> Result<()> {
        let mut folders: Vec<PathBuf> = Vec::new();
        for (temporary, path) in self.files.drain(..) {
            temporary.persist(&path).map_err(|error| Error::from(error.error).in_file(path.display()))?;
            folders.extend(path.parent().map(Path::to_owned));
        }
        folders.extend(self.made_folders.drain(..).filter_map(|folder| folder.parent().map(Path::to_owned)));
        folders.sort();
        folders.dedup();
        for folder in folders {
            // Some systems cannot sync a folder, and the data is safe by now.
            let _: io::Result<()> = File::open(folder).and_then(|folder| folder.sync_all());
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.files.clear();
        for folder in self.made_folders.iter().rev() {
            // Fails, as it should, if someone else has put a file there.
            let _ = fs::remove_dir(folder);
        }
    }
}
