//! The traits for reading rows out of order: blocks of rows are loaded, and batches are gathered from those.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_schema::SchemaRef;
use foldhash::HashMap;

use super::request::{OpenInput, ReadRequest};
use super::row_index::Section;
use crate::base::error::{Error, ErrorKind, Result};
use crate::columns::arrays::compact;
use crate::columns::joining::interleave;
use crate::columns::unify;
use crate::io::input::Input;

/// Ascending rows of one input, in memory.
#[derive(Clone)]
pub(crate) struct RowBlock {
    pub file: Arc<str>,
    first_row: u64,
    /// This has the number of each row, unless they are consecutive.
    numbers: Option<Arc<[u64]>>,
    pub data: RowData,
}

#[derive(Clone)]
pub(crate) enum RowData {
    Decoded(RecordBatch),
    /// Records stay undecoded, because moving one is quicker than moving a value of each column.
    Records(Buffer, Arc<[Range<usize>]>),
}

impl RowBlock {
    /// Makes a block of consecutive rows.
    pub fn new(file: &Arc<str>, first_row: u64, data: RowData) -> Self {
        Self { file: Arc::clone(file), first_row, numbers: None, data }
    }

    pub fn len(&self) -> usize {
        match &self.data {
            RowData::Decoded(batch) => batch.num_rows(),
            RowData::Records(_, records) => records.len(),
        }
    }

    /// Returns the numbers in the input from its first row to its last.
    pub fn rows(&self) -> Range<u64> {
        self.first_row..self.len().checked_sub(1).map_or(self.first_row, |last| self.row_at(last) + 1)
    }

    pub fn row_at(&self, position: usize) -> u64 {
        self.numbers.as_ref().map_or(self.first_row + position as u64, |numbers| numbers[position])
    }

    /// Returns how many of its rows come before `row`.
    pub fn position_of(&self, row: u64) -> usize {
        match &self.numbers {
            Some(numbers) => numbers.partition_point(|&number| number < row),
            None => row.saturating_sub(self.first_row).min(self.len() as u64) as usize,
        }
    }

    /// Keeps some of its rows, which ascend and may repeat. They are copied, so that the others can be freed.
    pub fn select(self, rows: &[u64]) -> Result<Self> {
        if rows.iter().copied().eq(self.rows()) {
            return Ok(self);
        }
        let positions = rows.iter().map(|&row| self.position_of(row));
        let data = match &self.data {
            RowData::Decoded(batch) => {
                let places = Vec::from_iter(positions.map(|position| (0, position)));
                let columns = batch.columns().iter().map(|column| compact(&interleave(&[column], &places)?));
                RowData::Decoded(unify::batch(batch.schema(), columns.collect::<Result<_>>()?, rows.len())?)
            }
            RowData::Records(data, records) => {
                let mut kept = Vec::with_capacity(positions.clone().map(|position| records[position].len()).sum());
                let ranges = Arc::from_iter(positions.map(|position| {
                    let start = kept.len();
                    kept.extend_from_slice(&data[records[position].clone()]);
                    start..kept.len()
                }));
                RowData::Records(kept.into(), ranges)
            }
        };
        Ok(Self {
            first_row: rows.first().copied().unwrap_or(self.first_row),
            numbers: Some(rows.into()),
            data,
            ..self
        })
    }
}

/// An open input whose index [is seekable](super::row_index::RowIndex::is_seekable).
pub(crate) trait RowFile: Send + Sync {
    /// Reads exactly the rows of `section`.
    fn read(&self, section: &Section) -> Result<RowData>;

    /// Reads each of several sections.
    fn read_each(&self, sections: &[Section]) -> Result<Vec<RowData>> {
        sections.iter().map(|section| self.read(section)).collect()
    }
}

pub(crate) type RowBlocks = Box<dyn Iterator<Item = Result<RowBlock>> + Send>;

/// Loads rows, and makes batches of the projected columns from any that are loaded. All threads of a read share it.
pub(crate) trait RowReader: Send + Sync {
    /// Opens an input whose index is seekable. If this gives nothing, each read streams a span of the input.
    fn open(&self, input: &Input) -> Result<Option<Box<dyn RowFile>>>;

    /// Reads the [wanted rows](Input::wanted_rows) of any input in order. It may give more at either end.
    fn stream(&self, input: &Input) -> Result<RowBlocks>;

    /// Makes a row of each pick, which is a block and a position in it.
    fn gather(&self, picks: &[(&RowBlock, usize)]) -> Result<RecordBatch>;
}

type OpenFile = dyn Fn(&Input) -> Result<Option<Box<dyn RowFile>>> + Send + Sync;

/// Gathers from batches that are decoded as they are loaded, which suits any format.
pub(crate) struct DecodedRows {
    open: OpenInput,
    open_file: Box<OpenFile>,
    schema: SchemaRef,
}

impl DecodedRows {
    /// `open_file` serves as [`RowReader::open`].
    pub fn boxed(
        open: OpenInput,
        request: &ReadRequest,
        open_file: impl Fn(&Input) -> Result<Option<Box<dyn RowFile>>> + Send + Sync + 'static,
    ) -> Result<Box<dyn RowReader>> {
        Ok(Box::new(Self { open, open_file: Box::new(open_file), schema: request.schema()? }))
    }
}

impl RowReader for DecodedRows {
    fn open(&self, input: &Input) -> Result<Option<Box<dyn RowFile>>> {
        (self.open_file)(input)
    }

    fn stream(&self, input: &Input) -> Result<RowBlocks> {
        let file = Arc::clone(input.name());
        Ok(Box::new((self.open)(input)?.flatten().map(move |decoded| {
            let decoded = decoded?;
            Ok(RowBlock::new(&file, decoded.first_row, RowData::Decoded(decoded.batch)))
        })))
    }

    fn gather(&self, picks: &[(&RowBlock, usize)]) -> Result<RecordBatch> {
        let (mut batches, mut numbers, mut places) = (Vec::new(), HashMap::default(), Vec::new());
        for &(block, row) in picks {
            let RowData::Decoded(batch) = &block.data else { return Err(wrong_row_data()) };
            let number = numbers.entry(std::ptr::from_ref(block)).or_insert_with(|| {
                batches.push(batch);
                batches.len() - 1
            });
            places.push((*number, row));
        }
        match (batches.as_slice(), places.first()) {
            (_, None) => return Ok(RecordBatch::new_empty(self.schema.clone())),
            ([batch], Some(&(_, first))) if places.iter().map(|place| place.1).eq(first..first + places.len()) => {
                return Ok(batch.slice(first, places.len()));
            }
            _ => {}
        }
        let column =
            |column: usize| interleave(&Vec::from_iter(batches.iter().map(|batch| batch.column(column))), &places);
        let columns = (0..self.schema.fields().len()).map(column).collect::<Result<_, _>>()?;
        unify::batch(self.schema.clone(), columns, picks.len())
    }
}

pub(crate) fn wrong_row_data() -> Error {
    Error::new(ErrorKind::Internal, "a format gave rows in a form that it cannot gather, which is a bug in shardframe")
}
