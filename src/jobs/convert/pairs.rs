//! Mirrors sources that are read side by side, so that each keeps the same rows.

use std::sync::{Arc, Mutex};

use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::conversion::Conversion;
use super::part::read;
use super::resume::Progress;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::sync::lock;
use crate::columns::batching::projection;
use crate::io::output::WriteSummary;
use crate::io::source::Listing;
use crate::jobs::scan::{Predicate, ScanRun};
use crate::jobs::write::SinkRun;

pub(super) fn mirror(reading: &ScanRun, writing: &SinkRun, report: Option<&Arc<Progress>>) -> Result<WriteSummary> {
    let reading = ScanRun { keeps_splits_apart: true, ..reading.clone() };
    if reading.scan.rows.columns.is_some() || reading.scan.options.row_index_name.is_some() {
        let message = format!("{} keeps the columns of each source", option("to").text("same"));
        return Err(Error::invalid(message).with_hint("convert them to another format to choose or add some"));
    }
    // The filter runs only once, since it might not give the same answers again.
    let (passes, sources) = (passing_rows(&reading)?, reading.sources_apart()?);
    let mut all = Listing::default();
    sources.iter().filter_map(|(_, found)| found.listing.root.as_ref()).try_for_each(|root| all.add_root(root))?;
    let mut staged = Vec::new();
    for (mut reading, found) in sources {
        let mut sink = writing.sink.clone();
        let below = found.listing.root.iter().zip(&all.root).filter_map(|(own, all)| own.strip_prefix(all).ok());
        sink.dest.extend(below);
        let next = Arc::new(Mutex::new(0));
        reading.scan.predicates = vec![replay(passes.clone(), Arc::clone(&next))];
        let job = Conversion::new(reading, SinkRun { context: writing.context.clone(), ..sink.start() }, false)?;
        let stage = |rows, on_progress: &dyn Fn()| {
            *lock(&next) = 0;
            job.writing.stage(rows, job.targets.clone(), on_progress)
        };
        staged.push(job.run(report, stage)?.0);
    }
    let summary = writing.commit(&writing.sink.dest, staged, &|_| Ok(()))?;
    let rows = passes.count_set_bits() as u64;
    Ok(WriteSummary { rows, rows_left_out: passes.len() as u64 - rows, ..summary })
}

/// Reads the columns that the predicates test, and returns a bit for each row. This also checks that the files agree.
fn passing_rows(reading: &ScanRun) -> Result<BooleanBuffer> {
    let (mut tested, mut names) = (reading.clone(), Vec::new());
    let predicates = std::mem::take(&mut tested.scan.predicates);
    for name in predicates.iter().flat_map(|predicate| &predicate.columns) {
        names.extend((!names.contains(name)).then(|| name.clone()));
    }
    tested.scan.rows.columns = Some(names);
    tested.widening(&tested.find()?, |plan| {
        let mut passes = BooleanBufferBuilder::new(0);
        for next in read(plan, &tested.context)? {
            tested.context.check_interrupt()?;
            let (_, batch) = next?;
            let mut mask = BooleanBuffer::new_set(batch.num_rows());
            for predicate in &predicates {
                mask =
                    &mask & &predicate.evaluate(&batch.project(&projection(&batch.schema(), &predicate.columns)?)?)?;
            }
            passes.append_buffer(&mask);
        }
        Ok(passes.finish())
    })
}

/// Makes a predicate that gives the bits of `passes` in turn, from the row that `next` counts.
fn replay(passes: BooleanBuffer, next: Arc<Mutex<usize>>) -> Predicate {
    let test = move |batch: &RecordBatch| {
        let (mut next, rows) = (lock(&next), batch.num_rows());
        if *next + rows > passes.len() {
            return Err(Error::file_changed());
        }
        *next += rows;
        Ok(BooleanArray::new(passes.slice(*next - rows, rows), None))
    };
    Predicate { columns: Vec::new(), test: Arc::new(test), is_hint: false }
}
