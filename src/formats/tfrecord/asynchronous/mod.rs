//! Reads and writes TFRecord over the `AsyncRead` and `AsyncWrite` of futures-io, with any runtime.
//!
//! ```
//! use shardframe::tfrecord::asynchronous::{RecordReader, RecordWriter};
//!
//! # futures_executor::block_on(async {
//! let mut writer = RecordWriter::new(Vec::new());
//! writer.write(b"first").await?;
//! writer.write(b"second").await?;
//! let file = writer.into_inner().await?;
//!
//! let mut records = RecordReader::new(file.as_slice());
//! assert_eq!(records.read_len().await?, Some(5));
//! records.skip_record().await?;
//! assert_eq!(records.read().await?, Some(&b"second"[..]));
//! assert_eq!(records.read().await?, None);
//! # Ok::<(), shardframe::Error>(())
//! # })?;
//! # Ok::<(), shardframe::Error>(())
//! ```
//!
//! Batches come from [`ReaderBuilder::build_async`](super::ReaderBuilder::build_async), and go to
//! [`WriterBuilder::build_async`](super::WriterBuilder::build_async). Decoding happens in the task
//! that polls, a few MiB at a time. Writing a batch holds the task until all of it is encoded and
//! compressed, so keep batches small. tokio's types fit through `tokio_util::compat`.
//!
//! # Cancelling
//!
//! | Dropping the future of | Leaves |
//! |-|-|
//! | `read`, `read_len`, a stream's `next` | Nothing lost: the next call gives that item |
//! | `skip_record` | A skip that the next `skip_record` finishes. So does a read, if the length had arrived |
//! | `write` | Nothing of that record or batch written; earlier ones are kept |
//! | `flush` | The rest for the next call |
//! | `build_async` of a reader, `finish`, `into_inner` | The stream consumed, and an output incomplete |

mod batch_reader;
mod record_reader;
mod source;
mod writers;

pub use batch_reader::Reader;
pub use record_reader::RecordReader;
pub use writers::{RecordWriter, Writer};
