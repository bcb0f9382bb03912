//! Reads SciPy's sparse archives as rows of `row`, `col` and `value`, in stored order. The matrix is never made dense.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow_cast::{cast, cast_with_options};
use arrow_schema::{DataType, Field, SchemaRef};
use arrow_select::filter::filter;

use super::Archive;
use super::member::{Cursor, Member};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::columns::arrays::STRICT;
use crate::columns::batching::BatchSize;
use crate::columns::unify;
use crate::formats::npy::options::ArrayOptions;
use crate::numpy::dtype::Class;

pub(super) const COLUMNS: [&str; 3] = ["row", "col", "value"];
const INDEX_BLOCK_ROWS: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Scheme {
    Csr,
    Csc,
    Bsr,
    Coo,
    Dia,
}

fn scheme(format: Member, context: &Context) -> Option<Scheme> {
    let is_word = format.header().shape().is_empty() && format.header().data_bytes() <= 16;
    if !is_word {
        return None;
    }
    let word = cast(&format.open(context).ok()?.next_rows(1).ok()?, &DataType::Utf8View).ok()?;
    let schemes =
        [("csr", Scheme::Csr), ("csc", Scheme::Csc), ("bsr", Scheme::Bsr), ("coo", Scheme::Coo), ("dia", Scheme::Dia)];
    schemes.into_iter().find(|(name, _)| word.as_string_view().value(0) == *name).map(|(_, scheme)| scheme)
}

/// Returns true if the archive holds a sparse matrix and nothing else. Reading it as a matrix would lose any further
/// members.
pub(super) fn is_sparse(archive: &Archive, file_name: &str, context: &Context) -> bool {
    const COMMON: [&str; 4] = ["format", "shape", "data", "_is_array"];
    if COMMON[..3].iter().any(|name| archive.position(name).is_none()) {
        return false;
    }
    let Ok(entry) = archive.entry("format") else { return false };
    let Ok(format) = Member::new(archive, entry, file_name, ArrayOptions::default(), context) else { return false };
    let own: &[&str] = match scheme(format, context) {
        None => return false,
        Some(Scheme::Coo) if archive.position("coords").is_some() => &["coords"],
        Some(Scheme::Coo) => &["row", "col"],
        Some(Scheme::Dia) => &["offsets"],
        Some(_) => &["indices", "indptr"],
    };
    archive.names().all(|name| COMMON.contains(&name) || own.contains(&name))
}

pub(super) struct Sparse<'t> {
    archive: &'t Archive,
    file_name: &'t str,
    options: ArrayOptions,
    data: Member,
}

fn damaged(what: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("the sparse matrix is damaged: {what}"))
        .with_hint(format!("{} reads its arrays as they are", option("members")))
}

/// Returns the items under all levels of lists.
fn flat(mut array: ArrayRef) -> ArrayRef {
    while let Some(inner) = array
        .as_fixed_size_list_opt()
        .map(|lists| lists.values())
        .or(array.as_list_opt::<i64>().map(|lists| lists.values()))
    {
        array = inner.clone();
    }
    array
}

impl<'t> Sparse<'t> {
    pub fn new(archive: &'t Archive, file_name: &'t str, options: ArrayOptions, context: &Context) -> Result<Self> {
        if options.row_per_file {
            return Err(Error::unsupported("a sparse matrix cannot be one row")
                .with_hint(format!("{} reads its arrays as they are", option("members").text("*"))));
        }
        let data = Member::new(archive, archive.entry("data")?, file_name, options, context)?;
        match data.header().dtype().class() {
            Some(Class::Bool | Class::Int | Class::UInt | Class::Float | Class::Complex) => {
                Ok(Self { archive, file_name, options, data })
            }
            _ => Err(damaged(format!("its data is {}", data.header()))),
        }
    }

    fn member(&self, name: &str, context: &Context) -> Result<Member> {
        Member::new(self.archive, self.archive.entry(name)?, self.file_name, self.options, context)
    }

    pub fn fields(&self) -> Result<Vec<Field>> {
        let value = flat(arrow_array::new_empty_array(self.data.field()?.data_type())).data_type().clone();
        Ok(COLUMNS
            .into_iter()
            .zip([DataType::Int64, DataType::Int64, value])
            .map(|(name, kind)| Field::new(name, kind, true))
            .collect())
    }

    pub fn batches(
        self,
        schema: SchemaRef,
        size: BatchSize,
        context: &Context,
    ) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let indices = |name: &str| self.member(name, context).and_then(|member| Indices::new(member, context));
        let scheme =
            scheme(self.member("format", context)?, context).ok_or_else(|| damaged("its format is unknown"))?;
        let mut axes = indices("shape")?;
        // A 1-D array is one row.
        let shape = match axes.len {
            1 => [1, axes.next()?],
            2 => [axes.next()?, axes.next()?],
            rank => {
                return Err(Error::unsupported(format!("the sparse array has {rank} axes"))
                    .with_hint(format!("{} reads its arrays as they are", option("members"))));
            }
        };
        let block = match (scheme, self.data.header().shape()) {
            (Scheme::Bsr, &[_, height, width]) => [height, width],
            (Scheme::Dia, &[_, width]) => [1, width],
            (Scheme::Csr | Scheme::Csc | Scheme::Coo, [_]) => [1, 1],
            _ => return Err(damaged(format!("its data is {}", self.data.header()))),
        };
        // Each value gains two indices.
        context.limits.check_expansion(
            block[0].saturating_mul(block[1]).saturating_mul(16),
            0,
            "one block of the sparse matrix",
        )?;
        self.data.warn_of_opaque(context);
        let (count, has_coords) = (self.data.header().rows(), self.archive.position("coords").is_some());
        let (major, minor) = match scheme {
            Scheme::Dia => (Major::None, indices("offsets")?),
            Scheme::Coo if has_coords && axes.len == 1 => (Major::None, indices("coords")?),
            Scheme::Coo if has_coords => (Major::Listed(indices("coords")?), indices("coords")?.skip(count)?),
            Scheme::Coo => (Major::Listed(indices("row")?), indices("col")?),
            _ => {
                let mut pointers = indices("indptr")?;
                if pointers.next()? != 0 {
                    return Err(damaged("indptr does not start at zero"));
                }
                (Major::Compressed { pointers, line: -1, end: 0 }, indices("indices")?)
            }
        };
        let step =
            (size.block_bytes() / self.data.columns.row_weight().saturating_add(16 * block[0] * block[1])).max(1);
        let mut entries = Some(Entries { scheme, shape, block, major, minor, data: self.data.open(context)?, done: 0 });
        Ok(Box::new(std::iter::from_fn(move || {
            let columns = entries.as_mut()?.next(step);
            if columns.is_err() || entries.as_ref()?.data.left() == 0 {
                entries = None;
            }
            Some(columns.and_then(|columns| {
                let chosen = schema
                    .fields()
                    .iter()
                    .filter_map(|field| Some(columns[COLUMNS.iter().position(|name| name == field.name())?].clone()));
                unify::batch(schema.clone(), chosen.collect(), columns[0].len())
            }))
        })))
    }
}

/// Reads the integers of a member one at a time.
struct Indices {
    cursor: Cursor,
    len: usize,
    ready: VecDeque<i64>,
}

impl Indices {
    fn new(member: Member, context: &Context) -> Result<Self> {
        Ok(Self { len: member.header().items(), cursor: member.open(context)?, ready: VecDeque::new() })
    }

    fn try_next(&mut self) -> Result<Option<i64>> {
        if self.ready.is_empty() && self.cursor.left() > 0 {
            let stored = flat(self.cursor.next_rows(INDEX_BLOCK_ROWS)?);
            let ints = match cast_with_options(&stored, &DataType::Int64, &STRICT) {
                Ok(ints) if stored.data_type().is_integer() && stored.null_count() == 0 => ints,
                _ => return Err(damaged(format!("{:?} does not hold indices", self.cursor.member.entry.name))),
            };
            self.ready.extend(ints.as_primitive::<Int64Type>().values());
        }
        Ok(self.ready.pop_front())
    }

    fn next(&mut self) -> Result<i64> {
        self.try_next()?.ok_or_else(|| damaged(format!("{:?} is too short", self.cursor.member.entry.name)))
    }

    fn skip(mut self, count: usize) -> Result<Self> {
        for _ in 0..count {
            self.next()?;
        }
        Ok(self)
    }
}

/// The source of the first coordinate of an entry.
enum Major {
    None,
    Listed(Indices),
    /// `line` holds the entries up to number `end`.
    Compressed {
        pointers: Indices,
        line: i64,
        end: i64,
    },
}

struct Entries {
    scheme: Scheme,
    shape: [i64; 2],
    /// One row of `data` is a block of this height and width.
    block: [usize; 2],
    major: Major,
    minor: Indices,
    data: Cursor,
    done: i64,
}

impl Entries {
    fn next(&mut self, count: usize) -> Result<[ArrayRef; 3]> {
        let blocks = self.data.next_rows(count)?;
        let (mut rows, mut cols) = (Vec::new(), Vec::new());
        let [height, width] = self.block.map(|len| len as i64);
        for _ in 0..blocks.len() {
            let (major, minor) = (self.next_major()?, self.minor.next()?);
            for (down, across) in (0..height).flat_map(|down| (0..width).map(move |across| (down, across))) {
                let (row, col) = match self.scheme {
                    Scheme::Dia => (across.saturating_sub(minor), across),
                    Scheme::Csc => (minor, major),
                    _ => (
                        major.saturating_mul(height).saturating_add(down),
                        minor.saturating_mul(width).saturating_add(across),
                    ),
                };
                rows.push(row);
                cols.push(col);
            }
        }
        if self.data.left() == 0 {
            self.check_end()?;
        }
        let is_inside =
            |index: usize| (0..self.shape[0]).contains(&rows[index]) && (0..self.shape[1]).contains(&cols[index]);
        let values = flat(blocks);
        let keep: Option<BooleanArray> = match self.scheme {
            // A diagonal is padded past the edges, and has zeros where the matrix has no entry.
            Scheme::Dia => Some(
                nonzero(&values)?.iter().enumerate().map(|(index, is_set)| Some(*is_set && is_inside(index))).collect(),
            ),
            _ => match (0..rows.len()).find(|&index| !is_inside(index)) {
                Some(index) => {
                    return Err(damaged(format!(
                        "the entry ({}, {}) lies outside {:?}",
                        rows[index], cols[index], self.shape
                    )));
                }
                None => None,
            },
        };
        let columns: [ArrayRef; 3] = [Arc::new(Int64Array::from(rows)), Arc::new(Int64Array::from(cols)), values];
        let Some(keep) = keep else { return Ok(columns) };
        let [rows, cols, values] = columns.map(|column| filter(&column, &keep));
        Ok([rows?, cols?, values?])
    }

    fn next_major(&mut self) -> Result<i64> {
        self.done += 1;
        match &mut self.major {
            Major::None => Ok(0),
            Major::Listed(rows) => rows.next(),
            Major::Compressed { pointers, line, end } => {
                while *end < self.done {
                    let next = pointers.next()?;
                    if next < *end {
                        return Err(damaged("indptr falls"));
                    }
                    (*line, *end) = (*line + 1, next);
                }
                Ok(*line)
            }
        }
    }

    /// Reads the indices to their ends, which also checks their CRCs.
    fn check_end(&mut self) -> Result<()> {
        let mut agree = self.minor.try_next()?.is_none();
        match &mut self.major {
            Major::Compressed { pointers, end, .. } => {
                agree &= *end == self.done;
                while let Some(pointer) = pointers.try_next()? {
                    agree &= pointer == self.done;
                }
            }
            Major::Listed(rows) if rows.len == self.done as usize || rows.cursor.member.entry.name == "coords" => {}
            Major::Listed(_) => agree = false,
            Major::None => {}
        }
        if agree { Ok(()) } else { Err(damaged("it has more indices than values")) }
    }
}

fn nonzero(values: &ArrayRef) -> Result<Vec<bool>> {
    let mut any = vec![false; values.len()];
    // A complex number has two parts.
    for part in values.as_struct_opt().map_or(std::slice::from_ref(values), |parts| parts.columns()) {
        any.iter_mut()
            .zip(cast(part, &DataType::Boolean)?.as_boolean().values())
            .for_each(|(any, is_set)| *any |= is_set);
    }
    Ok(any)
}
