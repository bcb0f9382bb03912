//! Counts, indexes and fetches records without decoding the others.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::chunk::{Chunk, Pace};
use super::chunks::Opener;
use super::frame::{self, FrameDecoder};
use super::index::{Index, hop};
use super::{Compression, OnCorrupt, ReadOptions, detect};
use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::base::parallel::{Ordered, Weigh, task};
use crate::columns::batching::BatchSize;
use crate::interface::naming;
use crate::io::input::{Input, Pass, RandomAccess, Span};
use crate::io::output::{WriteSummary, write_whole};
use crate::io::storage;

/// So many records are looked at, beside those wanted, before an index is believed.
const PROBES: u64 = 16;

pub(crate) struct Record {
    pub bytes: Vec<u8>,
    pub input: u32,
    pub place: Place,
}

impl Weigh for u64 {
    fn weight(&self) -> usize {
        0
    }
}

/// One input, with the options for reading it.
struct Shard<'a> {
    input: &'a Input,
    options: &'a ReadOptions,
    context: &'a Context,
}

/// The records of each input.
pub(crate) fn count(inputs: &[Input], options: &ReadOptions, context: &Context) -> Result<Vec<u64>> {
    let shared = Arc::new((inputs.to_vec(), options.clone(), Context { should_stop: None, ..context.clone() }));
    let counts =
        Ordered::new(inputs.len(), 1 << 20, &context.for_waiting(inputs.iter().any(Input::is_remote)), move |part| {
            let (for_task, input) = (Arc::clone(&shared), &shared.0[part]);
            let work = std::iter::once(for_task).map(move |shared| {
                task(move || Shard { input: &shared.0[part], options: &shared.1, context: &shared.2 }.count())
            });
            naming(input, Ok(Box::new(work)))
        });
    counts.map(|count| Ok(count?.1)).collect()
}

/// The records that start within `bytes`, if the file is plain.
pub(crate) fn span(input: &Input, bytes: Range<u64>, options: &ReadOptions, context: &Context) -> Result<Option<Span>> {
    let shard = Shard { input, options, context };
    let Some(file) = (options.on_corrupt == OnCorrupt::Raise).then(|| shard.plain()).transpose()?.flatten() else {
        return Ok(None);
    };
    let is_to_end = bytes.end == file.len();
    let mut span = Span { rows: 0..0, bytes: None, of_rows: None };
    let (mut start, mut end) = (0, 0);
    let mut pass = |frame_end: u64| {
        if start < bytes.start {
            (span.rows.start, start) = (span.rows.start + 1, frame_end);
        }
        (span.rows.end, end) = (span.rows.end + 1, frame_end);
        frame_end < if is_to_end { bytes.start } else { bytes.end }
    };
    match shard.checked_index(&file, &[])? {
        Some(index) => _ = index.0[1..].iter().all(|&frame_end| pass(frame_end)),
        None => hop(&file, shard.frames(), context, pass)?,
    }
    if is_to_end {
        (span.rows.end, end) = (u64::MAX, file.len());
    }
    Ok(Some(Span { bytes: Some(start..end), ..span }))
}

/// Writes `<shard>.idx` beside each input.
pub(crate) fn index(inputs: &[Input], options: &ReadOptions, context: &Context) -> Result<WriteSummary> {
    let mut summary = WriteSummary::default();
    for input in inputs {
        let shard = Shard { input, options, context };
        let build = || match (shard.index_path(), shard.plain()?) {
            (Some(path), Some(file)) => Ok((path, Index::build(&file, shard.frames(), u64::MAX, context)?)),
            _ => Err(Error::unsupported(
                "only a plain file can be indexed, since a compressed one is read from its start",
            )
            .with_hint("converting it to TFRecord decompresses it")),
        };
        let (path, index) = build().map_err(|error: Error| error.in_file(input.name()))?;
        summary.bytes += write_whole(&path, index.to_text().as_bytes(), context)?;
        summary.rows += index.len();
        summary.files.push(path);
    }
    Ok(summary)
}

/// The records with these numbers, counted over all inputs.
pub(crate) fn fetch(
    inputs: &[Input],
    rows: &[u64],
    options: &ReadOptions,
    context: &Context,
) -> Result<BTreeMap<u64, Record>> {
    let mut wanted = rows.to_vec();
    wanted.sort_unstable();
    wanted.dedup();
    let (mut records, mut first_row) = (BTreeMap::new(), 0);
    for (number, input) in inputs.iter().enumerate() {
        if records.len() == wanted.len() {
            break;
        }
        let span = input.span.as_ref().map_or(0..u64::MAX, |span| span.rows.clone());
        let own = wanted[records.len()..].iter().map(|row| (row - first_row).saturating_add(span.start));
        let own: Vec<_> = own.filter(|record| input.span.is_none() || span.contains(record)).collect();
        let keep = |record, bytes: &[u8], place| {
            let row = first_row + record - span.start;
            records.insert(row, Record { bytes: bytes.into(), input: number as u32, place });
        };
        let whole = &mut input.clone();
        whole.span = None;
        let count = Shard { input: whole, options, context }.fetch(&own, keep);
        let count = count.map_err(|error| error.in_file(input.name()))?;
        if records.len() < wanted.len() {
            input.check_rows(count)?;
        }
        first_row += if input.span.is_some() { span.end - span.start } else { count };
    }
    match wanted.get(records.len()) {
        Some(row) => Err(Error::invalid(format!("there is no row {row}: the files have {first_row}"))),
        None => Ok(records),
    }
}

impl Shard<'_> {
    fn frames(&self) -> FrameDecoder {
        FrameDecoder::new(self.options.verify_crc, &self.context.limits, Some(Arc::clone(self.input.name())))
    }

    fn index_path(&self) -> Option<PathBuf> {
        self.input.path().map(|path| path.with_added_extension("idx"))
    }

    /// `None` if it is compressed, or a pipe.
    fn plain(&self) -> Result<Option<RandomAccess>> {
        if self.options.on_corrupt != OnCorrupt::Raise {
            return Err(
                Error::invalid("records have no numbers once some are skipped").with_hint("remove `on_corrupt`")
            );
        }
        let head = self.input.head(self.context)?;
        if self.input.size().is_none()
            || detect::compression_of(self.input.name(), &head, self.options.compression) != Compression::None
        {
            return Ok(None);
        }
        detect::check_start(&head, Compression::None, self.options.verify_crc)?;
        self.input.open(Pass::Last, self.context)?.into_random().map(Some)
    }

    /// Reads up to `most` records from the start, and counts them.
    fn stream(&self, most: Option<u64>, mut each: impl FnMut(u64, &Chunk) -> Result<()>) -> Result<u64> {
        let (pace, mut count) = (Pace::new(BatchSize::default().block_bytes(), most), 0);
        for pending in Opener::new(self.options, self.context, 0).open(self.input, Pass::Last, pace)? {
            self.context.check_interrupt()?;
            let Some(chunk) = pending.read()? else { continue };
            each(count, &chunk)?;
            count += chunk.len() as u64;
            chunk.error.map_or(Ok(()), Err)?;
        }
        Ok(count)
    }

    fn count(&self) -> Result<u64> {
        let Some(file) = self.plain()? else { return self.stream(None, |_, _| Ok(())) };
        let mut count = 0;
        hop(&file, self.frames(), self.context, |_| {
            count += 1;
            true
        })?;
        Ok(count)
    }

    /// `wanted` is sorted, and may reach past the end. Gives the count of records, if it does.
    fn fetch(&self, wanted: &[u64], mut keep: impl FnMut(u64, &[u8], Place)) -> Result<u64> {
        let most = wanted.last().map_or(0, |last| last.saturating_add(1));
        let Some(file) = self.plain()? else {
            return self.stream(Some(most), |first, chunk| {
                let within = wanted[wanted.partition_point(|&record| record < first)..]
                    .iter()
                    .take_while(|&record| record - first < chunk.len() as u64);
                within.into_iter().try_for_each(|&record| {
                    let index = (record - first) as usize;
                    chunk.record(index).map(|bytes| keep(record, bytes, chunk.place(index)))
                })
            });
        };
        let index = self.locate(&file, wanted, most)?;
        for &record in wanted.iter().take_while(|&&record| record < index.len()) {
            self.context.check_interrupt()?;
            let (start, end) = (index.0[record as usize], index.0[record as usize + 1]);
            let frames = FrameDecoder { record, offset: start, ..self.frames() };
            frames.needs(&file.buffer(start, frame::HEADER)?)?;
            let bytes = file.buffer(start, (end - start) as usize)?;
            keep(
                record,
                frame::payload(&bytes, frames.verify_crc).map_err(|error| error.at(frames.place()))?,
                frames.place(),
            );
        }
        Ok(index.len())
    }

    /// The stored index if nothing speaks against it, or else one of the `most` first records, from their headers.
    fn locate(&self, file: &RandomAccess, wanted: &[u64], most: u64) -> Result<Index> {
        self.checked_index(file, wanted)?.map_or_else(|| Index::build(file, self.frames(), most, self.context), Ok)
    }

    /// `None` if no index is stored.
    fn checked_index(&self, file: &RandomAccess, wanted: &[u64]) -> Result<Option<Index>> {
        let Some(path) = self.index_path() else { return Ok(None) };
        let Ok(Some(text)) = storage::read(&path, self.context) else { return Ok(None) };
        let modified = storage::find_file(&path, self.context)?.and_then(|stamp| stamp.modified);
        let holds = |index: &Index| {
            let probes = (0..PROBES).map(|probe| index.len() * probe / PROBES).chain(wanted.iter().copied());
            probes.filter(|&record| record < index.len()).all(|record| index.holds(file, record))
        };
        match Index::parse(&text, file.len()) {
            Some(index) if modified >= self.input.stamp().and_then(|stamp| stamp.modified) && holds(&index) => {
                Ok(Some(index))
            }
            // Copying can make an index look older, so only a real difference is reported.
            stored => {
                let index = Index::build(file, self.frames(), u64::MAX, self.context)?;
                if stored.as_ref() != Some(&index) {
                    self.context.warn(format!("{} is stale, and is not used; index the shard again", path.display()));
                }
                Ok(Some(index))
            }
        }
    }
}
