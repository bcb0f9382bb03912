//! Fuzzes ArrayRecord. A fuzzer cannot guess a hash, so valid ones are built around its bytes, or they are not checked.

use super::limits;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::formats::array_record::Compression;
use crate::formats::array_record::chunk::{Header, SIGNATURE, SIMPLE};
use crate::formats::array_record::codec::Compressor;
use crate::formats::array_record::container::Chunking;
use crate::formats::array_record::writer::ChunkWriter;
use crate::formats::tfrecord::Framing;
use crate::interface::row_index::{Effort, IndexRequest};
use crate::interface::row_reader::RowData;
use crate::io::input::{Input, Pass};
use crate::records::block::BlockLimits;
use crate::records::container::DamageOptions;
use crate::records::container::{Container, OnCorrupt, in_order};

fn chunk(kind: u8, data: &[u8], records: u64, decoded_len: u64) -> Vec<u8> {
    [&Header::new(kind, data, records, decoded_len).to_bytes(), data].concat()
}

/// Builds a file in which `fuzzed` follows an intact chunk: as the last of a plain file, before a footer, or as that.
fn build(choice: u8, fuzzed: &[u8]) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer = ChunkWriter::new(&mut file)?;
    writer.write(&chunk(SIMPLE, b"\0\x01\x03abc", 1, 3))?;
    if choice == 2 {
        writer.finish_with(fuzzed)?;
        return Ok(file);
    }
    writer.write(fuzzed)?;
    if choice == 1 {
        writer.finish(Compressor::new(Compression::None, None)?, 1)?;
    }
    Ok(file)
}

/// Returns the records before the first fault, and whether there was none.
fn read(container: Chunking, input: &Input, limits: BlockLimits, context: &Context) -> (Vec<Vec<u8>>, bool) {
    let mut found = Vec::new();
    let Ok(blocks) = container.blocks(input, Pass::Last, limits, context) else { return (found, false) };
    for block in in_order(blocks) {
        let Ok(block) = block else { return (found, false) };
        assert!(block.len() == 0 || block.number(0) == found.len() as u64);
        found.extend((0..block.len()).map(|index| block.record(index).to_vec()));
        if block.error.is_some() {
            return (found, false);
        }
    }
    (found, true)
}

/// Fuzzes chunks, footers and the layout of a file. All ways to read a file that has no fault must agree.
///
/// The input is a choice, the type of a chunk, its count of records, its decoded size in two bytes, and its data.
pub fn array_record(input: &[u8]) {
    check(input);
}

/// Returns whether the file had no fault.
fn check(input: &[u8]) -> bool {
    let [choice, kind, records, low, high, ref data @ ..] = *input else { return false };
    let has_hashes = choice % 4 < 3;
    let file = if has_hashes {
        let fuzzed = chunk(kind, data, records.into(), u16::from_le_bytes([low, high]).into());
        build(choice % 4, &fuzzed).expect("memory can be written")
    } else {
        [SIGNATURE, data].concat()
    };
    let context = Context::default().with_settings(|settings| settings.limits = limits()).with_warning_handler(|_| {});
    let (input, block_bytes) = (Input::memory(file.into()).named("fuzzed.riegeli"), usize::from(choice / 4) * 8 + 1);
    let [strict, lenient] = [OnCorrupt::Raise, OnCorrupt::Skip].map(|on_corrupt| {
        Chunking::new(Framing { damage: DamageOptions { verify_crc: has_hashes, on_corrupt }, ..Framing::default() })
            .expect("valid options")
    });

    let (all, is_intact) = read(strict, &input, BlockLimits::new(block_bytes, None), &context);
    let walked = read(strict, &input, BlockLimits::new(block_bytes, Some(u64::MAX - 1)), &context);
    let salvaged = read(lenient, &input, BlockLimits::new(block_bytes, None), &context);
    let indexed = strict.index(&input, &IndexRequest::new(Effort::Measure, &context)).and_then(|index| {
        let index = index.expect("an epoch gets an index");
        let file = strict.open_rows(&input, &context)?.filter(|_| index.is_seekable && index.rows > 0);
        Ok((index.rows, file.map(|file| file.read(&index.around(0..index.rows))).transpose()?))
    });
    if !is_intact {
        return false;
    }
    let (count, fetched) = indexed.expect("an intact file has an index");
    assert_eq!(count, all.len() as u64);
    if let Some(RowData::Records(data, records)) = fetched {
        assert!(records.iter().map(|record| &data[record.clone()]).eq(&all));
    }
    // A walk cannot tell the footer from records that are just like it, and stops there.
    assert!(all.starts_with(&walked.0) && (!walked.1 || walked.0 == all));
    assert!(!has_hashes || salvaged == (all, true));
    true
}

/// Mutates inputs that `fuzz/seeds.py` made from the files of the reference writer.
#[test]
fn mutated_seeds() -> std::io::Result<()> {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use crate::formats::array_record::chunk::hash;

    let lines = std::fs::read_to_string(format!("{}/tests/data/fuzz/array_record.base64", env!("CARGO_MANIFEST_DIR")))?;
    let mut random = (0_u64..).map(|step| hash(&step.to_le_bytes()) as usize);
    let mut refused = 0;
    for line in lines.lines() {
        let seed = BASE64_STANDARD.decode(line).map_err(std::io::Error::other)?;
        assert!(check(&seed), "{line}");
        // A file with a footer has 128 KiB to hash, which is slow without optimization.
        for _ in 0..if matches!(seed[0] % 4, 1 | 2) { 10 } else { 500 } {
            let mut input = seed.clone();
            for number in random.by_ref().take(2) {
                let at = 1 + (number >> 16) % (input.len() - 1);
                match number % 8 {
                    0 => input.insert(at, (number >> 8) as u8),
                    1 => _ = input.remove(at),
                    2 => input[at] = (number >> 8) as u8,
                    3 | 4 => input[at] ^= 1 << ((number >> 8) % 8),
                    _ => {}
                }
            }
            refused += usize::from(!check(&input));
        }
    }
    assert!(refused > 1000, "{refused}");
    Ok(())
}
