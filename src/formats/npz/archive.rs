//! Reads the directory of an archive.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use rawzip::{ReaderAt, ZipArchive, ZipLocator};

use super::entry::{Entry, EntryReader};
use crate::base::error::{Error, Result, list_some, with_closest};
use crate::base::limits::Limits;
use crate::formats::npy::Array;
use crate::io::compression::describe;
use crate::io::input::{RandomAccess, read_up_to};
use crate::numpy::Header;
use crate::numpy::header::MAGIC;

/// The buffer has room for the longest entry that a directory can have.
const DIRECTORY_BUFFER: usize = 200 << 10;

/// The arrays of an npz archive, by name.
#[derive(Clone)]
pub struct Archive {
    zip: Arc<ZipArchive<Positional>>,
    pub(super) entries: Arc<[Entry]>,
    positions: Arc<HashMap<String, usize>>,
    /// A later entry took over each of these names.
    pub(super) duplicates: Vec<String>,
    limits: Limits,
}

struct Positional(RandomAccess);

impl ReaderAt for Positional {
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.section(offset..u64::MAX).read(out)
    }
}

impl Archive {
    /// Opens a file and reads its directory.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, is not a zip archive, or has a damaged directory.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let open = || Self::from_file(RandomAccess::file(File::open(&path)?)?, &Limits::default());
        open().map_err(|error| error.in_file(path.as_ref().display()))
    }

    /// Reads the directory of an archive from any seekable reader.
    ///
    /// # Errors
    ///
    /// Fails if `reader` fails, does not hold a zip archive, or has a damaged directory.
    pub fn new(reader: impl Read + Seek + Send + 'static) -> Result<Self> {
        Self::from_file(RandomAccess::seekable(reader)?, &Limits::default())
    }

    pub(crate) fn from_file(file: RandomAccess, limits: &Limits) -> Result<Self> {
        let head = read_up_to(&mut file.clone(), 512)?;
        if !head.starts_with(b"PK") {
            let kind = if head.is_empty() {
                "is empty".into()
            } else {
                format!("looks like {}", describe(&head).unwrap_or_else(|| "no zip archive".into()))
            };
            return Err(Error::corrupt(format!("not an npz file: it {kind}")));
        }
        let len = file.len();
        let mut buffer = vec![0; DIRECTORY_BUFFER.min(len as usize + 1024)];
        // The directory's last record is followed only by a comment of at most 64 KiB.
        let located = ZipLocator::new().max_search_space(66 << 10).locate_in_reader(Positional(file), &mut buffer, len);
        let zip = located.map_err(|(_, error)| zip_error(error))?;
        let (mut found, mut listed) = (Vec::new(), 0);
        let mut directory = zip.entries(&mut buffer);
        while let Some(record) = directory.next_entry().map_err(zip_error)? {
            listed += 1;
            if !record.is_dir() {
                found.push(Entry::new(&record));
            }
        }
        // Without zip64 the count wraps or sticks at 16 bits.
        if listed.min(0xffff) != zip.entries_hint().min(0xffff) && listed & 0xffff != zip.entries_hint() {
            return Err(Error::corrupt(format!(
                "the archive is damaged: it lists {listed} of its {} members",
                zip.entries_hint()
            )));
        }

        // As in NumPy, `x` shadows `x.npy`, and of two entries with one name the last counts.
        let stored_names: HashSet<String> = found.iter().map(|entry| entry.name.clone()).collect();
        let (mut entries, mut positions, mut duplicates) = (Vec::<Entry>::new(), HashMap::new(), Vec::new());
        for mut entry in found {
            if let Some(stem) = entry.name.strip_suffix(".npy").filter(|stem| !stored_names.contains(*stem)) {
                entry.name = stem.into();
            }
            match *positions.entry(entry.name.clone()).or_insert(entries.len()) {
                new if new == entries.len() => entries.push(entry),
                earlier => duplicates.push(std::mem::replace(&mut entries[earlier], entry).name),
            }
        }
        Ok(Self {
            zip: Arc::new(zip),
            entries: entries.into(),
            positions: Arc::new(positions),
            duplicates,
            limits: *limits,
        })
    }

    /// Sets the limits for the headers of members.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Returns the names of the members in archive order, without `.npy`.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    /// Reads just the header of a member.
    ///
    /// # Errors
    ///
    /// Fails if there is no such member, if it is damaged, encrypted or compressed with an unsupported method, or if
    /// [`Header::read_with_limits`] fails on it.
    pub fn header(&self, name: &str) -> Result<Header> {
        let entry = self.entry(name)?;
        self.open_entry(entry)
            .and_then(|reader| Header::read_with_limits(reader, &self.limits))
            .map_err(|error| entry.in_member(error))
    }

    /// Reads a copy of a member, and checks its CRC.
    ///
    /// # Errors
    ///
    /// Fails if [`header`](Self::header) would, if the data is truncated or does not match its size or CRC, or if the
    /// dtype has Python objects.
    pub fn read(&self, name: &str) -> Result<Array> {
        let entry = self.entry(name)?;
        let read = || {
            let mut reader = self.open_entry(entry)?;
            let array = Array::read_data(Header::read_with_limits(&mut reader, &self.limits)?, &mut reader)?;
            reader.finish().map(|_| array)
        };
        read().map_err(|error| entry.in_member(error))
    }

    /// Refuses a zip archive that holds only other files. An empty one is accepted, because NumPy saves that for no
    /// arrays.
    pub(crate) fn check_holds_arrays(&self) -> Result<()> {
        let starts_as_array = |entry: &Entry| {
            let start = self.open_entry(entry).and_then(|mut reader| read_up_to(&mut reader, MAGIC.len()));
            start.is_ok_and(|start| start == MAGIC)
        };
        if self.entries.is_empty()
            || self.entries.iter().any(|entry| entry.stored_name.ends_with(b".npy"))
            || self.entries.iter().any(starts_as_array)
        {
            return Ok(());
        }
        let names = list_some(self.names().map(|name| format!("{name:?}")), self.entries.len());
        Err(Error::unsupported(format!(
            "it is a zip archive with no array in it, and so no npz file: it holds {names}"
        ))
        .with_hint("unzip it, and read what it holds"))
    }

    /// Reads an entry only to check its size and its CRC.
    pub(crate) fn check(&self, entry: &Entry) -> Result<()> {
        self.open_entry(entry).and_then(|mut reader| reader.finish()).map(drop).map_err(|error| entry.in_member(error))
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(crate) fn entry(&self, name: &str) -> Result<&Entry> {
        self.position(name).map(|position| &self.entries[position]).ok_or_else(|| self.no_member(name))
    }

    pub(super) fn no_member(&self, name: &str) -> Error {
        let known = list_some(self.names().map(|name| format!("{name:?}")), self.entries.len());
        Error::schema(format!("there is no member {}; the members are {known}", with_closest(name, self.names())))
    }

    /// Returns the bytes of an entry as they are stored.
    pub(super) fn stored_bytes(&self, entry: &Entry) -> Result<RandomAccess> {
        let local = self.zip.get_entry(entry.wayfinder).map_err(zip_error)?;
        let (start, end) = local.compressed_data_range();
        let file = &self.zip.get_ref().0;
        if end > file.len() {
            return Err(Error::corrupt("the archive is damaged: the member reaches past its end"));
        }
        // No checksum covers a name, but it is stored twice.
        let mut buffer = vec![0; (start - entry.header_offset.min(start)) as usize];
        if local.local_header(&mut buffer).map_err(zip_error)?.file_path().as_bytes() != &*entry.stored_name {
            return Err(Error::corrupt("the archive is damaged: the member has another name in the directory"));
        }
        Ok(file.section(start..end))
    }

    pub(super) fn open_entry(&self, entry: &Entry) -> Result<EntryReader> {
        EntryReader::new(entry, self.stored_bytes(entry)?)
    }
}

pub(super) fn zip_error(error: rawzip::Error) -> Error {
    let message = format!("the archive is damaged or truncated ({error})");
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) if error.kind() != io::ErrorKind::UnexpectedEof => error.into(),
        _ => Error::corrupt(message),
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
