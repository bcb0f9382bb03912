//! Adds rows to a file in place.

use std::fs::File;
use std::io;
use std::path::Path;

use super::targets::{Kind, Targets};
use super::{Rows, SinkRun};
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::interface::encode::NewAppender;
use crate::io::output::{WriteSummary, write_whole};
use crate::io::storage::{self, Mode};

impl SinkRun {
    pub(super) fn append(&self, rows: Rows, targets: Targets, on_progress: &dyn Fn()) -> Result<WriteSummary> {
        let refuse = |message: &str| Error::invalid(message).with_hint(hint::remove("append"));
        let Some(new_appender) = targets.format.appender() else {
            return Err(refuse(&format!("{} files cannot be appended to", targets.format.name())));
        };
        let (Kind::File | Kind::PerInput(_), [path]) = (&targets.kind, &targets.paths.clone()[..]) else {
            return Err(refuse("rows can be appended only to one file"));
        };
        let name = |error: Error| error.in_file(path.display());
        if storage::is_url(path) {
            return Err(name(refuse("an object cannot be appended to")));
        }
        if !path.exists() {
            let _creating = lock_folder(path).map_err(name)?;
            if !path.exists() {
                return self.replace(rows, targets, on_progress);
            }
        }
        self.append_to(path, new_appender, rows, &targets, on_progress).map_err(name)
    }

    fn append_to(
        &self,
        path: &Path,
        new: NewAppender,
        rows: Rows,
        targets: &Targets,
        on_progress: &dyn Fn(),
    ) -> Result<WriteSummary> {
        let (context, mut count) = (&self.context, 0);
        let mut appender = new(open_locked(path)?, self.request(rows.schema, targets, path))?;
        for next in rows.batches {
            context.check_interrupt()?;
            let (_, batch) = next?;
            appender.write(&batch)?;
            count += batch.num_rows() as u64;
            on_progress();
        }
        context.check_before_commit()?;
        appender.finish(&|content| write_whole(path, content, Mode::Replace, context).map(drop))?;
        Ok(WriteSummary { files: vec![path.into()], rows: count, bytes: path.metadata()?.len(), rows_left_out: 0 })
    }
}

/// Locks the folder, because if two appends each created the file, one would replace the other. Returns `None` where
/// the system cannot lock a folder.
fn lock_folder(path: &Path) -> Result<Option<File>> {
    let folder = std::path::absolute(path)?.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    Ok(File::open(folder).ok().filter(|folder| folder.lock().is_ok()))
}

/// Opens and locks the file, because two appends at once would write over each other's rows.
fn open_locked(path: &Path) -> Result<File> {
    loop {
        let file = File::options().read(true).write(true).open(path)?;
        match file.lock() {
            Err(error) if error.kind() != io::ErrorKind::Unsupported => return Err(error.into()),
            _ => {}
        }
        // The append that we waited for may have replaced the file.
        let (held, named) = (file.metadata()?, path.metadata()?);
        if (held.len(), held.modified().ok()) == (named.len(), named.modified().ok()) {
            return Ok(file);
        }
    }
}
