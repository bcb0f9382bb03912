//! Keeps rows that cannot be written before all are seen: in memory at first, then in a nameless file.

use std::fs::File;
use std::io::{BufWriter, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;

use crate::base::error::{Error, Result};
use crate::columns::arrays::{array_bytes, compact};
use crate::columns::joining::concat;
use crate::io::storage::{self, RandomAccess};

const MEMORY_BYTES: usize = 128 << 20;
/// An array takes about this many bytes beside its values.
const ARRAY_OVERHEAD: usize = 256;
/// Small batches are joined into chunks of up to this size.
const CHUNK_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Default)]
pub(crate) struct SpoolOptions {
    pub folder: Option<PathBuf>,
    /// The caller holds the rows in memory anyway.
    pub is_in_memory: bool,
}

impl SpoolOptions {
    /// Spools beside an output, where there is room for it. The system's temporary folder may be in memory.
    pub fn near(path: &Path) -> Self {
        let local = storage::absolute(path).ok().filter(|path| !storage::is_url(path));
        let folder = local.and_then(|path| path.ancestors().find(|folder| folder.is_dir()).map(Path::to_owned));
        Self { folder, is_in_memory: false }
    }

    /// Makes a file that has no name, and so is gone with the process however that ends.
    pub(super) fn file(&self) -> std::io::Result<File> {
        tempfile::tempfile_in(self.folder.clone().unwrap_or_else(std::env::temp_dir))
    }
}

/// Each column of each chunk is stored alone, so that one column can be read without the others.
enum Stored {
    Memory(ArrayRef),
    File(Range<u64>),
}

pub(crate) struct Spool {
    options: SpoolOptions,
    chunks: Vec<(usize, Vec<Stored>)>,
    pending: Vec<Vec<ArrayRef>>,
    pending_bytes: usize,
    held_bytes: usize,
    rows: usize,
    file: Option<BufWriter<File>>,
}

impl Spool {
    pub fn new(options: SpoolOptions) -> Self {
        Self { options, chunks: Vec::new(), pending: Vec::new(), pending_bytes: 0, held_bytes: 0, rows: 0, file: None }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn push(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        let bytes: usize = columns.iter().map(|column| array_bytes(column) + ARRAY_OVERHEAD).sum();
        if self.pending_bytes + bytes > CHUNK_BYTES {
            self.end_chunk()?;
        }
        self.rows += columns.first().map_or(0, |column| column.len());
        self.pending_bytes += bytes;
        self.pending.push(columns);
        Ok(())
    }

    fn end_chunk(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        self.held_bytes += std::mem::take(&mut self.pending_bytes);
        let (mut rows, mut stored) = (0, Vec::new());
        for column in 0..pending.first().map_or(0, Vec::len) {
            let array = concat(&Vec::from_iter(pending.iter().map(|columns| &columns[column])))?;
            rows = array.len();
            let is_held = self.options.is_in_memory || self.held_bytes <= MEMORY_BYTES;
            stored.push(if is_held { Stored::Memory(array) } else { Stored::File(self.spill(&array)?) });
        }
        if rows > 0 {
            self.chunks.push((rows, stored));
        }
        Ok(())
    }

    fn spill(&mut self, array: &ArrayRef) -> Result<Range<u64>> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufWriter::new(self.options.file()?)),
        };
        let batch = RecordBatch::try_from_iter_with_nullable([("", compact(array)?, true)])?;
        let start = file.stream_position()?;
        let mut writer = StreamWriter::try_new(&mut *file, batch.schema_ref())?;
        writer.write(&batch)?;
        writer.finish()?;
        Ok(start..file.stream_position()?)
    }

    pub fn finish(mut self) -> Result<Spooled> {
        self.end_chunk()?;
        let file = self.file.map(|file| RandomAccess::file(file.into_inner().map_err(|error| error.into_error())?));
        Ok(Spooled { chunks: self.chunks, file: file.transpose()? })
    }
}

pub(crate) struct Spooled {
    chunks: Vec<(usize, Vec<Stored>)>,
    file: Option<RandomAccess>,
}

impl Spooled {
    /// Returns the number of rows in each chunk.
    pub fn chunk_rows(&self) -> impl Iterator<Item = usize> {
        self.chunks.iter().map(|(rows, _)| *rows)
    }

    pub fn column(&self, chunk: usize, column: usize) -> Result<ArrayRef> {
        let lost = || Error::corrupt("the spooled rows are damaged");
        match &self.chunks[chunk].1[column] {
            Stored::Memory(array) => Ok(array.clone()),
            Stored::File(range) => {
                let stream = self.file.as_ref().ok_or_else(lost)?.section(range.clone());
                Ok(StreamReader::try_new_buffered(stream, None)?.next().ok_or_else(lost)??.column(0).clone())
            }
        }
    }

    pub fn into_chunks(self) -> impl Iterator<Item = Result<Vec<ArrayRef>>> + Send {
        (0..self.chunks.len())
            .map(move |chunk| (0..self.chunks[chunk].1.len()).map(|column| self.column(chunk, column)).collect())
    }
}
