//! Reads the rows of one member.

use std::io::Read;

use arrow_array::ArrayRef;
use arrow_schema::Field;
use rawzip::CompressionMethod;

use super::entry::{Entry, EntryReader};
use super::{Archive, strips};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::columns::unify::Typing;
use crate::formats::npy::columns::Columns;
use crate::formats::npy::file::open_array;
use crate::formats::npy::options::ArrayOptions;
use crate::formats::npy::rows::{Body, Rows, TakenRows};
use crate::formats::npy::seekable::SeekableArray;
use crate::io::input::{Opened, read_up_to};
use crate::numpy::dtype::Class;
use crate::numpy::header::MAGIC;
use crate::numpy::{Dtype, Header, Order};

/// Up to this size, an array in Fortran order is simply read whole.
const SMALL_BYTES: usize = 1 << 20;

/// A member whose header has been read. It holds no buffers, so that thousands can wait.
#[derive(Clone)]
pub(crate) struct Member {
    archive: Archive,
    pub entry: Entry,
    pub columns: Columns,
    /// The data starts at this offset. It is zero if the member is not an array.
    start: u64,
    /// A pickled member is decoded whole and kept here.
    decoded: Option<Vec<ArrayRef>>,
    memory_map: bool,
    /// A stored member is read in place, without the pass over all of it that its CRC needs.
    pub is_unchecked: bool,
    file_name: String,
}

impl Member {
    pub fn new(
        archive: &Archive,
        entry: &Entry,
        file_name: &str,
        options: ArrayOptions,
        context: &Context,
    ) -> Result<Self> {
        let open = || {
            let mut reader = archive.open_entry(entry)?;
            let (header, start) = if read_up_to(&mut reader, MAGIC.len())? == MAGIC {
                (Header::read_after_magic(&mut reader, &context.limits)?, reader.position)
            } else {
                // NumPy returns the raw bytes of a member that is not an array.
                (Header::new(Dtype::scalar(Class::Void, entry.size as usize), &[], Order::C)?, 0)
            };
            let found = entry.size.saturating_sub(start);
            let has_objects = header.dtype().has_objects();
            if !has_objects && found < header.data_bytes() as u64 {
                return Err(header.short_data(found));
            }
            if has_objects && found > context.limits.max_record_bytes {
                let message =
                    format!("its pickle of {found} bytes is over the limit of {}", context.limits.max_record_bytes);
                return Err(Error::unsupported(message).with_hint(hint::limit("max_record_bytes")));
            }
            let columns = Columns::whole(header, &entry.name, options, &context.limits)?;
            let (archive, entry, file_name) = (archive.clone(), entry.clone(), file_name.into());
            let mut member = Self {
                archive,
                entry,
                columns,
                start,
                decoded: None,
                memory_map: context.memory_map,
                is_unchecked: context.memory_map,
                file_name,
            };
            if has_objects {
                let stored = member.archive.stored_bytes(&member.entry)?.len().min(found) as usize;
                context.limits.check_expansion(found as usize, stored, "the pickle")?;
                let bytes = read_up_to(&mut reader, usize::MAX)?;
                reader.finish()?;
                let (arrays, used) = member.columns.unpickle(&bytes, stored, &context.limits)?;
                member.decoded = Some(arrays);
                member.warn_of_trailing((bytes.len() - used) as u64, context);
            }
            Ok(member)
        };
        open().map_err(|error| entry.in_member(error))
    }

    pub fn header(&self) -> &Header {
        &self.columns.header
    }

    pub fn field(&self) -> Result<Field> {
        Ok(self.columns.fields(self.decoded.as_deref())?.remove(0))
    }

    pub fn typing(&self) -> Typing {
        self.columns.typing(&self.columns.members()[0])
    }

    pub fn warn_of_opaque(&self, context: &Context) {
        match self.start {
            0 => context.warn(format!("member {:?} is not an array, and is read as one Binary value", self.entry.name)),
            _ => self.columns.warn_of_opaque(context),
        }
    }

    fn warn_of_trailing(&self, bytes: u64, context: &Context) {
        if bytes > 0 {
            context.warn(format!(
                "{}: member {:?} has {bytes} trailing bytes, which were not read",
                self.file_name, self.entry.name
            ));
        }
    }

    pub fn open(self, context: &Context) -> Result<Cursor> {
        let body = self.body(context).map_err(|error| self.entry.in_member(error))?;
        let mut cursor = Cursor { rows: Rows::new(self.columns.clone(), body), member: self, context: context.clone() };
        cursor.check_end().map_err(|error| cursor.member.entry.in_member(error))?;
        Ok(cursor)
    }

    /// Opens the member, and passes over its first rows without decoding them.
    pub fn open_at(self, mut row: usize, context: &Context) -> Result<Cursor> {
        let step = (SMALL_BYTES / self.header().row_bytes().max(1)).max(1);
        let mut cursor = self.open(context)?;
        while row > 0 && cursor.left() > 0 {
            context.check_interrupt()?;
            row -= cursor.take(row.min(step))?.rows.len();
        }
        Ok(cursor)
    }

    fn body(&self, context: &Context) -> Result<Body<EntryReader>> {
        if let Some(arrays) = &self.decoded {
            return Ok(Body::Decoded(arrays.clone()));
        }
        let (header, stored) = (self.header(), self.archive.stored_bytes(&self.entry)?);
        let is_stored = self.entry.method == CompressionMethod::STORE && stored.len() == self.entry.size;
        if is_stored && self.is_unchecked {
            self.warn_of_trailing(self.entry.size - self.start - header.data_bytes() as u64, context);
            return Ok(Body::Random(stored, self.start));
        }
        let mut reader = EntryReader::new(&self.entry, stored.clone())?;
        read_up_to(&mut reader, self.start as usize)?;
        if header.order() == Order::C {
            return Ok(Body::Stream(reader));
        }
        let strip_bytes = header.rows() * header.dtype().item_size();
        let has_strips = self.entry.method == CompressionMethod::DEFLATE && strips::are_cheaper(strip_bytes);
        if header.data_bytes() <= SMALL_BYTES || !(is_stored || has_strips) {
            let (rows, _) = open_array(Opened::Stream(reader.by_ref()), self.columns.clone(), context)?;
            let Body::Random(whole, start) = rows.body else { return Err(header.short_data(0)) };
            self.warn_of_trailing(reader.finish()?, context);
            return Ok(Body::Random(whole, start));
        }
        // Strips are read out of order, so the CRC takes a pass of its own.
        self.warn_of_trailing(reader.finish()?.saturating_sub(header.data_bytes() as u64), context);
        #[cfg(feature = "perf")]
        if has_strips {
            let count = header.data_bytes() / strip_bytes;
            return Ok(Body::Strips(strips::open(stored, self.start, count, strip_bytes as u64, context)?));
        }
        Ok(Body::Random(stored, self.start))
    }

    pub fn is_seekable(&self) -> bool {
        self.header().shape().is_empty() || (self.entry.method == CompressionMethod::STORE && self.decoded.is_none())
    }

    /// Opens a seekable member in place. Its CRC covers all rows, so it is not checked.
    pub fn into_seekable(mut self, context: &Context) -> Result<Option<SeekableArray>> {
        if self.header().shape().is_empty() {
            return Ok(Some(SeekableArray::Repeated(self.open(context)?.take(1)?.finish()?.remove(0))));
        }
        self.is_unchecked = true;
        let Rows { columns, body: Body::Random(file, start), .. } = self.open(context)?.rows else { return Ok(None) };
        Ok(Some(SeekableArray::Stored(columns, file, start)))
    }

    /// Returns true if the member is mapped and its rows become a column without a copy.
    pub fn is_mapped(&self) -> bool {
        let address = || self.archive.stored_bytes(&self.entry).ok()?.mapped_address(self.start);
        self.memory_map
            && self.entry.method == CompressionMethod::STORE
            && address().is_some_and(|at| self.columns.is_zero_copy(at))
    }
}

/// A member that is being read.
pub(crate) struct Cursor {
    rows: Rows<EntryReader>,
    pub member: Member,
    context: Context,
}

impl Cursor {
    pub fn left(&self) -> usize {
        self.rows.left()
    }

    /// Takes up to `count` rows. The last rows are returned only after the CRC is checked.
    pub fn take(&mut self, count: usize) -> Result<TakenRows> {
        self.rows
            .take(count)
            .and_then(|taken| self.check_end().map(|()| taken))
            .map_err(|error| self.member.entry.in_member(error))
    }

    /// Decodes the next rows, without applying `Columns::present`.
    pub fn next_rows(&mut self, count: usize) -> Result<ArrayRef> {
        Ok(self.take(count)?.decode()?.remove(0))
    }

    fn check_end(&mut self) -> Result<()> {
        if let (0, Body::Stream(reader)) = (self.rows.left(), &mut self.rows.body) {
            self.member.warn_of_trailing(reader.finish()?, &self.context);
        }
        Ok(())
    }
}
