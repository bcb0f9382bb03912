//! Holds files that are written but have no final name yet. They go away unless they are kept.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempPath;

use super::Staged;
use crate::base::checks::crc32c;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::io::source::TEMPORARY_PREFIX;
use crate::io::storage::remote::{self, Upload};
use crate::io::storage::{self, Fingerprint, Mode, RandomAccess, follow, sync_folder};

enum State {
    /// The file is in the folder of the local file that it will become.
    Beside(TempPath),
    /// The open file holds the content of an object.
    RowBlock(File),
    /// The file holds the content of an object whose name is not known yet. It is closed, as there may be very
    /// many.
    Parked(TempPath),
    /// The upload goes to a hidden object, if there is one, and otherwise to the final name.
    Sending {
        upload: Box<Upload>,
        fingerprint: Fingerprint,
        hidden: Option<PathBuf>,
    },
    Sent(Staged),
    /// Another process wrote the file, and removes it if the write fails.
    #[cfg_attr(not(feature = "python"), expect(dead_code))]
    Adopted(Staged),
}

pub(crate) struct Staging {
    /// Each file comes with the path that it will take.
    files: Vec<(State, PathBuf)>,
    made_folders: Vec<PathBuf>,
    pub has_final_names: bool,
    context: Context,
}

impl Staging {
    pub fn new(context: &Context) -> Self {
        Self { files: Vec::new(), made_folders: Vec::new(), has_final_names: true, context: context.clone() }
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// Stages a new file for `path`. The files before it must be complete.
    pub fn create(&mut self, path: &Path) -> Result<File> {
        self.context.fail_point()?;
        let (file, state) = if !storage::is_url(path) {
            self.create_beside(&follow(path)?)?
        } else if self.has_final_names {
            // The upload of the previous file runs while this one is encoded.
            if let Some(last) = self.files.len().checked_sub(1) {
                self.send(last)?;
            }
            let file = tempfile::tempfile()?;
            (file.try_clone()?, State::RowBlock(file))
        } else {
            let (file, temporary) = tempfile::NamedTempFile::with_prefix(TEMPORARY_PREFIX)?.into_parts();
            (file, State::Parked(temporary))
        };
        self.files.push((state, storage::absolute(path)?));
        Ok(file)
    }

    /// Stages a file with this content, and returns its size.
    pub fn add(&mut self, path: &Path, mut content: impl io::Read) -> Result<u64> {
        let mut add = || {
            let mut file = self.create(path)?;
            let bytes = io::copy(&mut content, &mut file)?;
            Ok(sync(&file, path).map(|()| bytes)?)
        };
        add().map_err(|error: Error| error.in_file(path.display()))
    }

    fn create_beside(&mut self, path: &Path) -> Result<(File, State)> {
        let folder = path.parent().unwrap_or(path);
        self.make_folder(folder)?;
        // We open the file ourselves, so that it gets the usual permissions and errors do not name it.
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let prefix = temporary_prefix(path);
        let (file, temporary) = tempfile::Builder::new().prefix(&prefix).make_in(folder, create)?.into_parts();
        if let Ok(old) = fs::metadata(path) {
            file.set_permissions(old.permissions())?;
        }
        Ok((file, State::Beside(temporary)))
    }

    fn make_folder(&mut self, folder: &Path) -> io::Result<()> {
        let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        self.made_folders.extend(missing.into_iter().rev());
        fs::create_dir_all(folder)
    }

    /// Takes a file that another process has left at `now`, near `path`.
    #[cfg(feature = "python")]
    pub fn adopt(&mut self, now: &Path, path: &Path, fingerprint: Fingerprint) -> Result<()> {
        self.files.push((State::Adopted(Staged::at(now, path, Some(fingerprint))?), storage::absolute(path)?));
        Ok(())
    }

    /// Starts the upload of a file, once the one before it has arrived.
    fn send(&mut self, number: usize) -> Result<()> {
        self.settle(number.saturating_sub(1))?;
        let (state, path) = &mut self.files[number];
        let file = match state {
            State::RowBlock(file) => file.try_clone()?,
            State::Parked(temporary) => File::open(temporary)?,
            _ => return Ok(()),
        };
        let start = || {
            let fingerprint = Fingerprint::of(&RandomAccess::file(file.try_clone()?)?)?;
            let name = format!("{}{:016x}", temporary_prefix(path), RandomState::new().hash_one(()));
            let hidden = (!remote::has_upload_ids(path, &self.context)?).then(|| path.with_file_name(name));
            let upload = Box::new(Upload::start(hidden.as_ref().unwrap_or(path), file, &self.context)?);
            Ok(State::Sending { upload, fingerprint, hidden })
        };
        *state = start().map_err(|error: Error| error.in_file(path.display()))?;
        Ok(())
    }

    fn settle(&mut self, number: usize) -> Result<()> {
        let (state, path) = &mut self.files[number];
        let State::Sending { upload, fingerprint, hidden } = state else { return Ok(()) };
        let mut settle = || match upload.settle(&self.context)? {
            Some(upload) => Ok(Staged::Upload { upload, fingerprint: *fingerprint }),
            None => {
                upload.complete(Mode::Replace, &self.context)?;
                Staged::at(hidden.as_ref().unwrap_or(path), path, Some(*fingerprint))
            }
        };
        let staged = settle().map_err(|error| error.in_file(path.display()))?;
        if let State::Sending { upload, .. } = std::mem::replace(state, State::Sent(staged)) {
            upload.abandon();
        }
        Ok(())
    }

    /// Takes over the files of a later staging.
    pub fn extend(&mut self, mut later: Self) {
        self.files.append(&mut later.files);
        self.made_folders.append(&mut later.made_folders);
    }

    /// Gives the files their final names.
    pub fn rename(&mut self, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        for ((_, old), new) in self.files.iter_mut().zip(paths) {
            *old = storage::absolute(&new)?;
        }
        self.has_final_names = true;
        Ok(())
    }

    /// Brings every file to where it outlives this process, and describes it.
    pub fn seal(&mut self) -> Result<Vec<(PathBuf, Staged)>> {
        for number in 0..self.files.len() {
            self.send(number).and_then(|()| self.settle(number))?;
        }
        let describe = |(state, path): &(State, PathBuf)| match state {
            State::Beside(temporary) => Some(Staged::at(temporary, path, None).map(|staged| (path.clone(), staged))),
            State::Sent(staged) | State::Adopted(staged) => Some(Ok((path.clone(), staged.clone()))),
            State::RowBlock(_) | State::Parked(_) | State::Sending { .. } => None,
        };
        self.files.iter().filter_map(describe).collect()
    }

    /// Leaves the [sealed](Self::seal) files to the caller. Returns the folders that were made for them.
    pub fn keep(&mut self) -> Vec<PathBuf> {
        for (state, _) in self.files.drain(..) {
            if let State::Beside(mut temporary) = state {
                temporary.disable_cleanup(true);
            }
        }
        self.made_folders.clone()
    }

    /// Gives the only file its name, which takes one step.
    pub fn publish_only(&mut self, mode: Mode) -> Result<()> {
        let context = self.context.clone();
        if let [(State::RowBlock(file), path)] = &self.files[..] {
            context.fail_point()?;
            return remote::put_file(path, file.try_clone()?, mode, &context).map_err(|it| it.in_file(path.display()));
        }
        for (path, staged) in self.seal()? {
            staged.publish(&path, mode, &context).map_err(|error| error.in_file(path.display()))?;
            sync_folders(self.keep().iter().chain([&follow(&path)?]));
        }
        Ok(())
    }
}

/// Syncs the local folders that hold these paths.
pub(crate) fn sync_folders<'a>(paths: impl Iterator<Item = &'a PathBuf>) {
    let folders: HashSet<_> = paths.filter(|path| !storage::is_url(path)).filter_map(|path| path.parent()).collect();
    folders.into_iter().for_each(sync_folder);
}

/// Returns a prefix that tells which file a temporary one was meant to become.
pub(crate) fn temporary_prefix(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    format!("{TEMPORARY_PREFIX}{:08x}-", crc32c(name))
}

/// Removes what killed writers of `paths` left beside them.
pub(crate) fn clear_temporaries(paths: &[PathBuf], context: &Context) -> Result<()> {
    let mut folders = HashMap::<_, HashSet<_>>::new();
    for path in paths.iter().filter(|path| !storage::is_url(path)) {
        let path = follow(path)?;
        folders.entry(path.with_file_name("")).or_default().insert(temporary_prefix(&path));
    }
    for (folder, prefixes) in folders {
        let is_left = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.rfind('-').is_some_and(|last| prefixes.contains(&name[..=last]))
        };
        storage::remove(&Vec::from_iter(storage::paths_in(&folder, context)?.into_iter().filter(is_left)), context)?;
    }
    Ok(())
}

/// Writes one file that appears whole or not at all, and gives its size.
pub(crate) fn write_whole(path: &Path, content: impl io::Read, mode: Mode, context: &Context) -> Result<u64> {
    let mut staging = Staging::new(context);
    let bytes = staging.add(path, content)?;
    staging.publish_only(mode).map(|()| bytes)
}

/// Syncs a local output. A file that is only staged for a store need not reach the disk.
pub(crate) fn sync(file: &File, path: &Path) -> io::Result<()> {
    if storage::is_url(path) { Ok(()) } else { storage::sync_file(file) }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let is_remote = self.files.iter().any(|(state, _)| matches!(state, State::Sending { .. } | State::Sent(_)));
        let files: Vec<_> = self.files.drain(..).map(|file| Mutex::new(Some(file))).collect();
        // Each abort is a request. A store that does not answer one will not answer the rest.
        let _ = storage::for_each(&files, is_remote, &self.context.uninterrupted(), |file, context| {
            match lock(file).take() {
                Some((State::Sending { mut upload, .. }, _)) => upload.abort(),
                Some((State::Sent(staged), path)) => staged.discard(&path, context),
                _ => Ok(()),
            }
        });
        for (state, _) in files.iter().filter_map(|file| lock(file).take()) {
            if let State::Sending { upload, .. } = state {
                upload.abandon();
            }
        }
        for folder in self.made_folders.iter().rev() {
            // This fails, as it should, if the folder has got a file.
            let _ = fs::remove_dir(folder);
        }
    }
}
