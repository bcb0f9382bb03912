//! Divides the rows of a log among its runs, each of which is a folder.

use std::path::PathBuf;
use std::time::SystemTime;

use super::targets::{Kind, Targets};
use super::{Rows, SinkRun};
use crate::base::error::{Error, Result};
use crate::interface::encode::LogName;
use crate::io::output::{Groups, Key, group};
use crate::io::storage;

impl SinkRun {
    /// Reads all rows, and gives each run a file whose name is new.
    pub(super) fn divide_into_runs(&self, rows: Rows, targets: &mut Targets) -> Result<Rows> {
        let LogName { run_column, prefix, suffix } =
            targets.format.log_name(&rows.schema, &self.sink.format_options)?;
        let run = Vec::from_iter(rows.schema.index_of(run_column).ok());
        let Groups { mut keys, batches, .. } = group(rows.batches, &run, self.spool(targets), &self.context)?;
        if keys.is_empty() {
            keys.push(Vec::new());
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let name = format!("{prefix}{}.{:09}{suffix}", now.as_secs(), now.subsec_nanos());
        let path = |key: &Key| match key.first().map(Option::as_deref) {
            None | Some(Some(".")) => Ok(targets.folder.join(&name)),
            Some(Some(run)) if is_plain_path(run) => {
                Ok(targets.folder.join(PathBuf::from_iter(run.split('/'))).join(&name))
            }
            Some(run) => {
                Err(Error::schema(format!("the run {:?} is no folder inside the logdir", run.unwrap_or("null"))))
            }
        };
        targets.paths = keys.iter().map(path).collect::<Result<_>>()?;
        targets.kind = Kind::Runs { replaced: (!self.sink.options.append).then_some((prefix, suffix)) };
        Ok(Rows { batches: Box::new(batches), ..rows })
    }
}

/// Says whether a run is spelled as a scan spells one, so that no two runs share a folder.
fn is_plain_path(run: &str) -> bool {
    storage::stays_inside(run) && run.split('/').all(|step| !matches!(step, "" | "." | ".."))
}
