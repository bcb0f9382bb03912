//! Single records, against files that TensorFlow wrote.

use std::fs;
use std::io::{self, Read};

use shardframe::tfrecord::RecordReader;
use shardframe::{ErrorKind, Result};

use crate::proto::framed;

pub fn fixture(codec: &str) -> Vec<u8> {
    fs::read(format!("tests/data/raw-{codec}.tfrecord")).unwrap()
}

pub fn expected() -> Vec<Vec<u8>> {
    vec![b"first".to_vec(), Vec::new(), (0..=255).collect()]
}

/// Gives one byte at a time, and is interrupted before each.
struct Trickle<'a>(&'a [u8], bool);

impl Read for Trickle<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.1 = !self.1;
        if self.1 { Err(io::ErrorKind::Interrupted.into()) } else { self.0.by_ref().take(1).read(out) }
    }
}

#[test]
fn the_writer_gives_tensorflows_bytes() {
    assert_eq!(framed(expected()), fixture("plain"));
}

#[test]
fn checksums_of_every_length_are_those_of_the_crc32c_crate() {
    let masked = |bytes: &[u8]| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let bytes: Vec<u8> = (0..1_100_000_u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    for len in (0..1100).chain([65_535, 1 << 20]) {
        // The start moves too, since vector code treats unaligned bytes apart.
        let (record, header) = (&bytes[len % 64..][..len], (len as u64).to_le_bytes());
        assert_eq!(framed([record]), [&header, masked(&header).as_slice(), record, &masked(record)].concat());
    }
}

#[test]
fn the_reader_gives_tensorflows_records_however_bytes_arrive() {
    for data in ["plain", "gzip", "zlib"].map(fixture) {
        assert_eq!(RecordReader::new(data.as_slice()).collect::<Result<Vec<_>>>().unwrap(), expected());
        assert_eq!(RecordReader::new(Trickle(&data, false)).collect::<Result<Vec<_>>>().unwrap(), expected());
    }
}

#[test]
fn a_bad_checksum_ends_the_records_unless_checks_are_off() {
    for at in [21 + 8, 21 + 12] {
        let mut data = fixture("plain");
        data[at] ^= 1;
        let results: Vec<_> = RecordReader::new(data.as_slice()).collect();
        let [Ok(_), Err(error)] = &results[..] else { panic!("{results:?}") };
        assert_eq!((error.kind(), error.record(), error.offset()), (ErrorKind::CorruptData, Some(1), Some(21)));
        let unchecked = RecordReader::new(data.as_slice()).with_verify_crc(false);
        assert_eq!(unchecked.collect::<Result<Vec<_>>>().unwrap(), expected());
    }
}

#[test]
fn only_a_cut_between_records_is_a_clean_end() {
    let data = fixture("plain");
    let clean: Vec<_> =
        (0..=data.len()).filter(|&cut| RecordReader::new(&data[..cut]).all(|record| record.is_ok())).collect();
    assert_eq!(clean, [0, 21, 37, data.len()]);
}
