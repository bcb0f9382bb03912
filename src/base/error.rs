//! Defines errors and warnings, and the place in the input that an error is about.

use std::cell::Cell;
use std::fmt;
use std::io;
use std::sync::Arc;

use arrow_schema::ArrowError;
use serde::{Deserialize, Serialize};

use super::hint::{self, option};
use super::url::with_slashes;

/// This crate's functions return this `Result`, whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind tells the classes of [`Error`] apart, so that a caller need not parse messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system or a store refused a read or a write.
    Io,
    /// A file or shard is missing, or a pattern matched nothing.
    NotFound,
    /// An output exists and may not be replaced.
    AlreadyExists,
    /// The input is damaged, cut short, or not in the format being read.
    CorruptData,
    /// The data does not fit the schema, or no schema fits the data.
    Schema,
    /// The input is valid, but past a limit or of a type that cannot be handled.
    Unsupported,
    /// An option has an impossible value.
    InvalidArgument,
    /// The caller asked for the work to stop.
    Interrupted,
    /// A [`Handler`](crate::format::Handler) failed, panicked or left rows unwritten.
    Handler,
    /// A thread of this crate panicked, which is a bug and says nothing about the input.
    Internal,
}

/// An error says what went wrong, where, and which option fixes it.
///
/// Its `Display` gives the place, the message and the hint, as far as they are known. So does its `Debug`, which is what
/// `main` and `unwrap` print. It converts to and from [`io::Error`] and [`ArrowError`], and a round trip through either
/// keeps all three.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    place: Place,
    hint: Option<String>,
    drift: bool,
    is_cut: bool,
    is_disagreement: bool,
    io: Option<io::Error>,
}

/// A place is a position in the input, as far as it is known.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub file: Option<Arc<str>>,
    pub record: Option<u64>,
    pub offset: Option<u64>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            place: Place::default(),
            hint: None,
            drift: false,
            is_cut: false,
            is_disagreement: false,
            io: None,
        }))
    }

    pub(crate) fn corrupt(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::CorruptData, message)
    }

    pub(crate) fn schema(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Schema, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    /// Refuses what needs a Cargo feature that this build lacks.
    pub(crate) fn left_out(what: impl fmt::Display, feature: &str) -> Self {
        Self::unsupported(format!("{what} was left out of this build"))
            .with_hint(format!("turn on shardframe's Cargo feature `{feature}`"))
    }

    pub(crate) fn output_exists() -> Self {
        Self::new(ErrorKind::AlreadyExists, "the output exists")
            .with_hint(format!("{} replaces it", option("overwrite").flag(true)))
    }

    pub(crate) fn file_changed() -> Self {
        Self::new(ErrorKind::Io, "the file changed after the scan was made").with_hint("scan it again")
    }

    /// Refuses a level of compression. `levels` says which the codec has.
    pub(crate) fn bad_level(levels: &str) -> Self {
        Self::invalid(format!("the codec has {levels}")).with_hint(hint::check("compression_level"))
    }

    /// Makes a schema error that inference over more records may cure.
    pub(crate) fn drift(message: impl Into<String>) -> Self {
        Self::schema(message).or_drift()
    }

    /// Says that the cause may be a schema from too few records.
    pub(crate) fn or_drift(mut self) -> Self {
        self.0.drift = true;
        self
    }

    /// Makes the error for an input that ends inside a record, as one that is still being written may.
    pub(crate) fn cut(message: impl Into<String>) -> Self {
        let mut error = Self::corrupt(message);
        error.0.is_cut = true;
        error
    }

    /// Makes the error for files or arrays that are each valid, but do not form one table.
    pub(crate) fn disagreement(message: impl Into<String>) -> Self {
        let mut error = Self::schema(message);
        error.0.is_disagreement = true;
        error
    }

    pub(crate) fn is_disagreement(&self) -> bool {
        self.0.is_disagreement
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.0.is_cut
    }

    /// Adds the advice that ends the message. It must name options through [`option`](super::hint::option).
    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Makes the error for a writer that is used again after it failed.
    pub(crate) fn failed_earlier() -> Self {
        Self::invalid("an earlier write failed, so the output cannot be completed")
    }

    /// Names the column or member that the message is about.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// Adds a remark in parentheses to the message.
    pub(crate) fn remarking(mut self, remark: impl fmt::Display) -> Self {
        self.0.message = format!("{} ({remark})", self.0.message);
        self
    }

    /// Fills in those parts of the place that are still unknown.
    pub(crate) fn at(mut self, place: Place) -> Self {
        let known = &mut self.0.place;
        known.file = known.file.take().or(place.file);
        known.record = known.record.or(place.record);
        known.offset = known.offset.or(place.offset);
        self
    }

    pub(crate) fn in_file(self, file: impl fmt::Display) -> Self {
        let file = with_slashes(file.to_string().as_ref());
        self.at(Place { file: Some(file.to_string_lossy().into()), ..Place::default() })
    }

    pub(crate) fn is_drift(&self) -> bool {
        self.0.drift
    }

    pub(crate) fn is_denied(&self) -> bool {
        self.io_kind() == Some(io::ErrorKind::PermissionDenied)
    }

    pub(crate) fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.io.as_ref().map(io::Error::kind)
    }

    /// Returns the class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Returns the name of the file that was being read or written, if it is known.
    pub fn file(&self) -> Option<&str> {
        self.0.place.file.as_deref()
    }

    /// Returns the number of the record within its file, counted from zero, if it is known.
    pub fn record(&self) -> Option<u64> {
        self.0.place.record
    }

    /// Returns the offset at which the record starts, in bytes after decompression, if it is known.
    pub fn offset(&self) -> Option<u64> {
        self.0.place.offset
    }

    /// Returns the advice that ends the message, if there is any. It usually names the option that fixes the error.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }
}

impl Place {
    /// Returns the place of the first record of a file.
    pub fn start() -> Self {
        Self { file: None, record: Some(0), offset: Some(0) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.file.as_deref().map(str::to_owned),
            self.record.map(|record| format!("record {record}")),
            self.offset.map(|offset| format!("byte offset {offset}")),
        ];
        let known: Vec<String> = parts.into_iter().flatten().collect();
        f.write_str(&known.join(", "))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.place != Place::default() {
            write!(f, "{}: ", self.0.place)?;
        }
        f.write_str(&self.0.message)?;
        match &self.0.hint {
            Some(hint) => write!(f, "; {hint}"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.io.as_ref().map(|error| error as _)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // Our own `Read` adapters pass their errors through `io::Error`.
        error.downcast::<Self>().unwrap_or_else(|error| {
            let kind = match error.kind() {
                io::ErrorKind::NotFound => ErrorKind::NotFound,
                _ => ErrorKind::Io,
            };
            let mut wrapped = Self::new(kind, error.to_string());
            wrapped.0.io = Some(error);
            wrapped
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::NotFound => io::ErrorKind::NotFound,
            ErrorKind::CorruptData => io::ErrorKind::InvalidData,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

/// Recovers the error that one of this crate's `RecordBatchReader`s wrapped.
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::ExternalError(inner) => match inner.downcast::<Self>() {
                Ok(ours) => *ours,
                Err(other) => Self::new(ErrorKind::Io, other.to_string()),
            },
            ArrowError::IoError(_, error) => error.into(),
            other => Self::unsupported(other.to_string()),
        }
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}

/// A warning reports something that did not stop the work, but that the user should know.
///
/// Its `Display` gives the message. A run reports each distinct warning once, to standard error or to the handler
/// that was set with `with_warning_handler`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Warning(pub(crate) String);

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Joins the first few of `total` items for a message.
pub(crate) fn list_some<T: fmt::Display>(items: impl IntoIterator<Item = T>, total: usize) -> String {
    const SHOWN: usize = 10;
    let shown: Vec<String> = items.into_iter().take(SHOWN).map(|item| item.to_string()).collect();
    match total.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Returns the known name that `name` is most likely a typing error for.
pub(crate) fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // A comparison costs the product of the two lengths, and names from files can be of any length.
    const LONGEST_NAME: usize = 200;
    let typed = name.to_lowercase();
    let most_edits = (typed.chars().count() / 3).clamp(1, 3);
    let edits = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        if candidate.rsplit('/').next() == Some(&typed) {
            return most_edits;
        }
        if typed.len() > LONGEST_NAME || candidate.len().abs_diff(typed.len()) > 4 * most_edits {
            return usize::MAX;
        }
        cfg_select! {
            feature = "suggestions" => { strsim::osa_distance(&typed, &candidate) }
            _ => { if typed == candidate { 0 } else { usize::MAX } }
        }
    };
    let (edits, best) = known.into_iter().map(|candidate| (edits(candidate), candidate)).min()?;
    (edits <= most_edits && edits < typed.len()).then_some(best)
}

/// Quotes a name that was not found, with the known one that may have been meant.
pub(crate) fn with_closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match closest(name, known) {
        Some(meant) => format!("{name:?} (did you mean {meant:?}?)"),
        None => format!("{name:?}"),
    }
}

thread_local! {
    static IS_PARSING: Cell<bool> = const { Cell::new(false) };
}

/// Runs another crate's parser, which may panic on damaged input.
pub(crate) fn parsing<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = IS_PARSING.replace(true);
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    IS_PARSING.set(outer);
    result.unwrap_or_else(|_| Err(Error::corrupt("the file is damaged in a way that its parser gave up on")))
}

/// Hides the panics that [`parsing`] turns into errors. The hook is global, so only our own programs set it.
#[cfg(feature = "cli")]
pub(crate) fn silence_parser_panics() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !IS_PARSING.get() {
            print(panic);
        }
    }));
}
