//! Stages files that are written but have no final name yet. They go away unless they are committed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempPath;

use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::lock;
use crate::io::source::TEMPORARY_PREFIX;
use crate::io::source::shards::{self, ShardName, marker_of};
use crate::io::storage::remote::{self, Upload};
use crate::io::storage::{self, Mode, resolve, sync_folder};

enum Staged {
    /// The file is in the folder of the local file that it will become.
    Beside(TempPath),
    /// The open file holds the content of an object.
    Held(File),
    /// The file holds the content of an object whose name is not known yet. It is closed, as there may be very
    /// many.
    Parked(TempPath),
    Sent(Box<Upload>),
    /// Another process wrote the file, near its final place.
    Adopted(PathBuf),
}

pub(crate) struct Staging {
    /// Each file comes with the path that it will take.
    files: Vec<(Staged, PathBuf)>,
    made_folders: Vec<PathBuf>,
    pub has_final_names: bool,
    /// This many files, counted from the first, must not replace anything.
    pub new_files: usize,
    context: Context,
}

impl Staging {
    pub fn new(context: &Context) -> Self {
        Self {
            files: Vec::new(),
            made_folders: Vec::new(),
            has_final_names: true,
            new_files: 0,
            context: context.clone(),
        }
    }

    /// Stages a new file for `path`. The files before it must be complete.
    pub fn create(&mut self, path: &Path) -> Result<File> {
        let path = resolve(path)?;
        let (file, staged) = if !storage::is_url(&path) {
            self.create_beside(&path)?
        } else if self.has_final_names {
            // The upload of the previous file runs while this one is encoded.
            if let Some(last) = self.files.len().checked_sub(1) {
                self.send(last)?;
            }
            let file = tempfile::tempfile()?;
            (file.try_clone()?, Staged::Held(file))
        } else {
            let (file, temporary) = tempfile::NamedTempFile::with_prefix(TEMPORARY_PREFIX)?.into_parts();
            (file, Staged::Parked(temporary))
        };
        self.files.push((staged, path));
        Ok(file)
    }

    fn create_beside(&mut self, path: &Path) -> Result<(File, Staged)> {
        let folder = path.parent().unwrap_or(path);
        let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        self.made_folders.extend(missing.into_iter().rev());
        fs::create_dir_all(folder)?;

        // We open the file ourselves, so that it gets the usual permissions and errors do not name it.
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let prefix = temporary_prefix(path);
        let (file, temporary) = tempfile::Builder::new().prefix(&prefix).make_in(folder, create)?.into_parts();
        if let Ok(old) = fs::metadata(path) {
            file.set_permissions(old.permissions())?;
        }
        Ok((file, Staged::Beside(temporary)))
    }

    pub fn adopt(&mut self, now: &Path, path: &Path) -> Result<()> {
        self.files.push((Staged::Adopted(now.into()), resolve(path)?));
        Ok(())
    }

    /// Starts the upload of a file, once the one before it has arrived.
    fn send(&mut self, number: usize) -> Result<()> {
        self.settle(number.saturating_sub(1))?;
        let (staged, path) = &mut self.files[number];
        let file = match staged {
            Staged::Held(file) => file.try_clone()?,
            Staged::Parked(temporary) => File::open(temporary)?,
            _ => return Ok(()),
        };
        let upload = Upload::start(path, file, &self.context).map_err(|error| error.in_file(path.display()))?;
        *staged = Staged::Sent(Box::new(upload));
        Ok(())
    }

    fn settle(&mut self, number: usize) -> Result<()> {
        match &mut self.files[number] {
            (Staged::Sent(upload), path) => upload.settle(&self.context).map_err(|error| error.in_file(path.display())),
            _ => Ok(()),
        }
    }

    /// Gives the files their final names.
    pub fn rename(&mut self, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        for ((_, old), new) in self.files.iter_mut().zip(paths) {
            *old = resolve(&new)?;
        }
        self.has_final_names = true;
        Ok(())
    }

    /// Commits, and removes `stale` files. That takes several steps, so marker files flag the set until it is done.
    pub fn commit_set(&mut self, data: &[PathBuf], stale: &[PathBuf], partitioned: Option<&Path>) -> Result<()> {
        let markers = partitioned.map_or_else(|| markers(data), |folder| vec![shards::partitions_marker_in(folder)]);
        if !markers.is_empty() {
            for number in 0..self.files.len() {
                self.send(number).and_then(|()| self.settle(number))?;
            }
        }
        // Of two writers that race for a set, the loser must leave the other's marker alone, and none of its own.
        let mut own = markers.clone();
        if self.new_files > 0 {
            let mut found = shards::are_in_force(&markers, &self.context.without_listings())?.into_iter();
            own.retain(|_| found.next() != Some(true));
        }
        for marker in &own {
            storage::touch(marker, &self.context)?;
        }
        if let Err(error) = self.commit() {
            if error.kind() == ErrorKind::AlreadyExists {
                shards::lift(&own, &self.context)?;
            }
            return Err(error);
        }
        storage::remove(stale, &self.context)?;
        shards::lift(&markers, &self.context)
    }

    /// Gives every file its name. The first file goes alone, which decides a race, and the last goes after all
    /// others. If a name is taken that may not be replaced, the files before it are removed again. Local files are
    /// synced already.
    pub fn commit(&mut self) -> Result<()> {
        let (local, remote): (Vec<_>, Vec<_>) =
            self.files.iter().map(|(_, path)| path).partition(|path| !storage::is_url(path));
        let is_remote = !remote.is_empty();
        let folders = local.into_iter().chain(&self.made_folders).filter_map(|path| path.parent());
        let folders: BTreeSet<_> = folders.map(Path::to_owned).collect();
        let mode = |number| if number < self.new_files { Mode::Create } else { Mode::Replace };
        let files = self.files.drain(..).enumerate();
        let files: Vec<_> =
            files.map(|(number, (staged, path))| (Mutex::new(Some(staged)), path, mode(number))).collect();
        let (first, rest) = files.split_at(files.len().min(1));
        let (others, last) = rest.split_at(rest.len().saturating_sub(1));
        let created = Mutex::new(Vec::new());
        let publish = |(staged, path, mode): &(Mutex<Option<Staged>>, PathBuf, Mode), context: &Context| {
            let published = lock(staged).take().map_or(Ok(()), |staged| staged.publish(path, *mode, context));
            match published.map_err(|error| error.in_file(path.display())) {
                Ok(()) if *mode == Mode::Create => lock(&created).push(path.clone()),
                Ok(()) => {}
                // The other requests must end, so that it is known what they have created.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(Some(error)),
                Err(error) => return Err(error),
            }
            Ok(None)
        };
        for files in [first, others, last] {
            if let Some(taken) =
                storage::for_each(files, is_remote, &self.context, publish)?.into_iter().flatten().next()
            {
                storage::remove(&lock(&created), &self.context)?;
                return Err(taken);
            }
        }
        self.made_folders.clear();
        for folder in &folders {
            sync_folder(folder);
        }
        Ok(())
    }
}

impl Staged {
    fn publish(self, path: &Path, mode: Mode, context: &Context) -> Result<()> {
        match self {
            Self::Beside(temporary) if mode == Mode::Create => persist_as_new(temporary, path),
            Self::Beside(temporary) => replace(temporary, path),
            Self::Held(file) => remote::put_file(path, file, mode, context),
            Self::Parked(temporary) => remote::put_file(path, File::open(&temporary)?, mode, context),
            Self::Sent(upload) => upload.complete(mode, context),
            Self::Adopted(now) if storage::is_url(path) => remote::copy(&now, path, context),
            Self::Adopted(now) => Ok(fs::rename(now, path)?),
        }
    }
}

fn persist_as_new(temporary: TempPath, path: &Path) -> Result<()> {
    match temporary.persist_noclobber(path) {
        Ok(()) => Ok(()),
        Err(_) if path.symlink_metadata().is_ok() => Err(Error::output_exists()),
        // Some mounted buckets have neither an exclusive rename nor hard links.
        Err(refusal) => replace(refusal.path, path),
    }
}

/// On Windows the standard library can replace a file that is open, as that of an append is, and `persist` cannot.
fn replace(mut temporary: TempPath, path: &Path) -> Result<()> {
    fs::rename(&temporary, path)?;
    temporary.disable_cleanup(true);
    Ok(())
}

/// Returns the markers that exist while these files are replaced. A single file that is no shard needs none.
fn markers(data: &[PathBuf]) -> Vec<PathBuf> {
    let is_set = data.len() > 1 || data.iter().any(|path| ShardName::of(path).is_some_and(|name| name.total == 1));
    if !is_set {
        return Vec::new();
    }
    Vec::from_iter(data.iter().map(|path| marker_of(path)).collect::<BTreeSet<_>>())
}

/// Returns a prefix that tells which file a temporary one was meant to become.
fn temporary_prefix(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    format!("{TEMPORARY_PREFIX}{:08x}-", crc_fast::crc32_iscsi(name))
}

/// Removes what killed writers of `paths` left beside them.
pub(crate) fn clear_temporaries(paths: &[PathBuf], context: &Context) -> Result<()> {
    let mut folders = HashMap::<_, HashSet<_>>::new();
    for path in paths.iter().filter(|path| !storage::is_url(path)) {
        let path = resolve(path)?;
        folders.entry(path.with_file_name("")).or_default().insert(temporary_prefix(&path));
    }
    for (folder, prefixes) in folders {
        let is_left = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.rfind('-').is_some_and(|last| prefixes.contains(&name[..=last]))
        };
        storage::remove(
            &Vec::from_iter(storage::paths_in(&folder, false, context)?.into_iter().filter(is_left)),
            context,
        )?;
    }
    Ok(())
}

/// Writes one file that appears whole or not at all, and gives its size.
pub(crate) fn write_whole(path: &Path, mut content: impl io::Read, context: &Context) -> Result<u64> {
    let mut write = || {
        let mut staging = Staging::new(context);
        let mut file = staging.create(path)?;
        let bytes = io::copy(&mut content, &mut file)?;
        sync(&file, path)?;
        staging.commit().map(|()| bytes)
    };
    write().map_err(|error: Error| error.in_file(path.display()))
}

/// Syncs a local output. A file that is only staged for a store need not reach the disk.
pub(super) fn sync(file: &File, path: &Path) -> io::Result<()> {
    if storage::is_url(path) { Ok(()) } else { storage::sync_file(file) }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let is_remote = self.files.iter().any(|(staged, _)| matches!(staged, Staged::Sent(_)));
        let files: Vec<_> = self.files.drain(..).map(|file| Mutex::new(Some(file))).collect();
        // Each abort is a request. A store that does not answer one will not answer the rest.
        let _ = storage::for_each(&files, is_remote, &Context::default(), |file, _| match lock(file).take() {
            Some((Staged::Sent(mut upload), _)) => upload.abort(),
            _ => Ok(()),
        });
        for (staged, _) in files.iter().filter_map(|file| lock(file).take()) {
            if let Staged::Sent(upload) = staged {
                upload.abandon();
            }
        }
        for folder in self.made_folders.iter().rev() {
            // This fails, as it should, if someone else has put a file there.
            let _ = fs::remove_dir(folder);
        }
    }
}
