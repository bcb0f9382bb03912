//! Copies every tenth record of a shard, undecoded: `cargo run --example records`.

use std::fs::File;

use shardframe::tfrecord::{RecordReader, RecordWriter};

fn main() -> shardframe::Result<()> {
    let reader = RecordReader::new(File::open("examples/data/clicks-00000-of-00002")?);
    let mut writer = RecordWriter::new(Vec::new());
    for (number, record) in reader.enumerate() {
        let record = record?;
        if number % 10 == 0 {
            writer.write(&record)?;
        }
    }
    println!("kept {} bytes", writer.into_inner()?.len());
    Ok(())
}
