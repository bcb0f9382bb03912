//! Files under temporary names, which go away unless they are put in place.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Error, Result};
use crate::source::TEMPORARY_PREFIX;
use crate::source::shards::{ShardName, marker_of};

#[derive(Default)]
pub(crate) struct Staging {
    /// Each with the path that it will take.
    files: Vec<(TempPath, PathBuf)>,
    made_folders: Vec<PathBuf>,
}

impl Staging {
    pub fn create(&mut self, path: &Path) -> Result<File> {
        let path = resolve(path)?;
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

    /// Where the files are now.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(temporary, _)| &**temporary)
    }

    /// Changes the names that the files will take.
    pub fn rename(&mut self, paths: &[PathBuf]) -> Result<()> {
        for ((_, old), new) in self.files.iter_mut().zip(paths) {
            *old = resolve(new)?;
        }
        Ok(())
    }

    /// Commits, and removes `stale` files. That takes several steps, so markers stand meanwhile.
    pub fn commit_set(&mut self, data: &[PathBuf], stale: &[PathBuf]) -> Result<()> {
        let stale: Vec<_> = stale.iter().filter(|path| path.exists()).collect();
        let is_set = data.len() > 1 || data.iter().any(|path| ShardName::of(path).is_some_and(|name| name.total == 1));
        let markers: BTreeSet<_> = data.iter().filter(|_| is_set).map(|path| marker_of(path)).collect();
        for marker in &markers {
            File::create(marker).map_err(|error| Error::from(error).in_file(marker.display()))?;
            sync_folder(&resolve(marker)?.with_file_name(""));
        }
        self.commit()?;
        for path in stale.into_iter().chain(&markers) {
            match fs::remove_file(path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(Error::from(error).in_file(path.display()));
                }
                _ => {}
            }
        }
        Ok(())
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
        folders.iter().for_each(|folder| sync_folder(folder));
        Ok(())
    }
}

/// Writes one file that appears whole or not at all, and gives its size.
pub(crate) fn write_whole(path: &Path, mut content: impl io::Read) -> Result<u64> {
    let mut write = || {
        let mut staging = Staging::default();
        let mut file = staging.create(path)?;
        let bytes = io::copy(&mut content, &mut file)?;
        file.sync_all()?;
        staging.commit().map(|()| bytes)
    };
    write().map_err(|error| error.in_file(path.display()))
}

/// A link stays a link: the file behind it is replaced.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

/// Some systems cannot sync a folder, and the data is safe without it.
fn sync_folder(folder: &Path) {
    let _: io::Result<()> = File::open(folder).and_then(|folder| folder.sync_all());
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
