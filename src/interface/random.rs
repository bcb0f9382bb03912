//! The traits for reading rows out of order: some are held in memory, and batches are gathered from those.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_schema::SchemaRef;
use foldhash::HashMap;

use super::request::{OpenInput, ReadRequest};
use super::row_map::Section;
use crate::base::error::{Error, ErrorKind, Result};
use crate::columns::joining::interleave;
use crate::columns::unify;
use crate::io::input::Input;

/// What a map of rows is made for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Only a seekable map is of use, so no other input is worth counting.
    Dataset,
    /// Any map will do, so a count that is stated saves a pass over the input.
    Epoch,
}

/// Consecutive rows of one input, in memory.
#[derive(Clone)]
pub(crate) struct Held {
    pub file: Arc<str>,
    pub first_row: u64,
    pub data: HeldData,
}

#[derive(Clone)]
pub(crate) enum HeldData {
    Decoded(RecordBatch),
    /// Records stay undecoded, because moving one is quicker than moving a value of each column.
    Records(Buffer, Arc<[Range<usize>]>),
}

impl Held {
    /// Returns the numbers that its rows have in their input.
    pub fn rows(&self) -> Range<u64> {
        let len = match &self.data {
            HeldData::Decoded(batch) => batch.num_rows(),
            HeldData::Records(_, records) => records.len(),
        };
        self.first_row..self.first_row + len as u64
    }
}

/// An open input with a seekable map.
pub(crate) trait RowFile: Send + Sync {
    /// Reads exactly the rows of `section`.
    fn read(&self, section: &Section) -> Result<HeldData>;
}

pub(crate) type HeldStream = Box<dyn Iterator<Item = Result<Held>> + Send>;

/// Makes batches of the projected columns from held rows. All threads of a read share it.
pub(crate) trait Gatherer: Send + Sync {
    /// Reads the [wanted rows](Input::wanted_rows) of any input in order. It may give more at either end.
    fn stream(&self, input: &Input) -> Result<HeldStream>;

    /// Makes a row of each pick, which is some held rows and a position among them.
    fn gather(&self, picks: &[(&Held, usize)]) -> Result<RecordBatch>;
}

/// Gathers from batches that are decoded as they are read, which suits any format.
pub(crate) struct Interleaver {
    open: OpenInput,
    schema: SchemaRef,
}

impl Interleaver {
    pub fn boxed(open: OpenInput, request: &ReadRequest) -> Result<Box<dyn Gatherer>> {
        Ok(Box::new(Self { open, schema: request.schema()? }))
    }
}

impl Gatherer for Interleaver {
    fn stream(&self, input: &Input) -> Result<HeldStream> {
        let file = Arc::clone(input.name());
        Ok(Box::new((self.open)(input)?.flatten().map(move |decoded| {
            let decoded = decoded?;
            Ok(Held { file: Arc::clone(&file), first_row: decoded.first_row, data: HeldData::Decoded(decoded.batch) })
        })))
    }

    fn gather(&self, picks: &[(&Held, usize)]) -> Result<RecordBatch> {
        let (mut batches, mut numbers, mut places) = (Vec::new(), HashMap::default(), Vec::new());
        for &(held, row) in picks {
            let HeldData::Decoded(batch) = &held.data else { return Err(mixed_up()) };
            let number = numbers.entry(std::ptr::from_ref(held)).or_insert_with(|| {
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

pub(crate) fn mixed_up() -> Error {
    Error::new(ErrorKind::Internal, "a format gave rows in a form that it cannot gather, which is a bug in shardframe")
}
