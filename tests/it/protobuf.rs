//! Messages of users' own through the typed interface, against prost. The Python tests compare with Google's protobuf.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{RecordBatch, RecordBatchReader};
use prost::Message;
use shardframe::tfrecord::{Enums, ReadOptions, ReaderBuilder, RecordWriter, WriteOptions, WriterBuilder};
use shardframe::{Convert, Result, Scan, Sink, Source};

const DESCRIPTOR: &str = "examples/data/song.proto";

#[derive(Message)]
struct Song {
    #[prost(string, tag = "1")]
    title: String,
    #[prost(int32, tag = "2")]
    mode: i32,
    #[prost(message, repeated, tag = "3")]
    notes: Vec<Note>,
}

#[derive(Message)]
struct Note {
    #[prost(int32, tag = "1")]
    pitch: i32,
    #[prost(double, tag = "2")]
    start: f64,
}

fn songs() -> Result<Vec<u8>> {
    let mut writer = RecordWriter::new(Vec::new());
    for number in 0..4 {
        let notes = (0..number).map(|pitch| Note { pitch: -pitch, start: 0.5 }).collect();
        writer.write(&Song { title: format!("song {number}"), mode: number % 2, notes }.encode_to_vec())?;
    }
    writer.into_inner()
}

fn reading() -> ReadOptions {
    ReadOptions::new().with_message("Song").with_descriptor(DESCRIPTOR)
}

fn writing() -> WriteOptions {
    WriteOptions::new().with_message("music.Song").with_descriptor(DESCRIPTOR)
}

#[test]
fn a_stream_is_written_back_as_prost_wrote_it() -> Result<()> {
    let file = songs()?;
    let reader = ReaderBuilder::new().with_options(reading()).with_batch_size(3).build(&*file)?;
    let mut writer = WriterBuilder::new().with_options(writing()).build(Vec::new(), reader.schema())?;
    for batch in reader {
        writer.write(&batch?)?;
    }
    assert_eq!(writer.finish()?, file);
    Ok(())
}

#[test]
fn streams_and_scans_take_dotted_paths() -> Result<()> {
    let (options, columns, file) = (reading().with_enums(Enums::Numbers), ["notes.pitch", "mode"], songs()?);
    let mut stream = ReaderBuilder::new().with_options(options.clone()).with_columns(columns).build(&*file)?;
    let batch: RecordBatch = stream.next().unwrap()?;
    let notes = batch.column(0).as_list::<i64>().values().as_struct();
    assert_eq!(notes.column_names(), ["pitch"]);
    assert_eq!(notes.column(0).as_primitive::<Int32Type>().values(), &[0, 0, -1, 0, -1, -2]);
    assert_eq!(batch.column(1).as_primitive::<Int32Type>().values(), &[0, 1, 0, 1]);
    let scan = Scan::new(Source::bytes(file.clone())).with_tfrecord_options(options).with_columns(columns);
    assert_eq!(scan.collect()?.1, [batch]);
    Ok(())
}

#[test]
fn a_conversion_goes_through_ipc_and_back() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (middle, last) = (folder.path().join("a.arrow"), folder.path().join("b.tfrecord"));
    Convert::new(Scan::new(Source::bytes(songs()?)).with_tfrecord_options(reading()), &middle).run()?;
    Convert::new(Scan::new(&middle), Sink::new(&last).with_tfrecord_options(writing())).run()?;
    assert_eq!(std::fs::read(last)?, songs()?);
    Ok(())
}
