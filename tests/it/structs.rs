//! Rows as structs, with prost as the judge of what is written.

use prost::Message;
use serde::{Deserialize, Serialize};
use shardframe::{Result, Scan, Sink, Source};

use crate::proto::{SequenceExample, framed, int_example};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Animal {
    Cat,
    Dog,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Row {
    id: u16,
    #[serde(rename = "image/encoded")]
    image: Vec<u8>,
    scores: Vec<f32>,
    note: Option<String>,
    is_good: bool,
    animal: Animal,
}

fn read<T: serde::de::DeserializeOwned>(source: impl Into<Source>) -> Result<Vec<T>> {
    Scan::new(source).deserialize()?.collect()
}

#[test]
fn structs_come_back_from_each_format() -> Result<()> {
    let row = |id: u16| Row {
        id,
        image: vec![id as u8; usize::from(id % 3)],
        scores: vec![0.5; usize::from(id % 2)],
        note: id.is_multiple_of(5).then(|| format!("é{id}")),
        is_good: id > 7,
        animal: if id > 3 { Animal::Cat } else { Animal::Dog },
    };
    let (rows, folder) = (Vec::from_iter((0..2500).map(row)), tempfile::tempdir()?);
    for name in ["a.tfrecord", "b@3", "c.array_record", "d.arrow"] {
        Sink::new(folder.path().join(name)).serialize(&rows)?;
        assert_eq!(read::<Row>(folder.path().join(name))?, rows, "{name}");
    }
    let mut records = shardframe::tfrecord::RecordReader::new(std::fs::File::open(folder.path().join("a.tfrecord"))?);
    let example = SequenceExample::decode(&*records.nth(2).unwrap()?).unwrap();
    assert!(format!("{:?}", example.context.unwrap().feature["image/encoded"]).contains("[[2, 2]]"));
    Ok(())
}

#[test]
fn the_struct_gives_the_types() -> Result<()> {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Lists {
        n: Vec<i64>,
        absent: Vec<i64>,
        unknown: Option<f32>,
    }
    #[derive(Debug, Deserialize)]
    #[expect(dead_code)]
    struct Small {
        n: i8,
    }
    let records = |all: &[(&str, i64)]| Source::bytes(framed(all.iter().map(|&(name, n)| int_example(name, vec![n]))));
    assert_eq!(read::<Lists>(records(&[("n", 7)]))?, [Lists { n: vec![7], absent: vec![], unknown: None }]);
    for misfit in [[("n", 1), ("n", 300)], [("n", 1), ("other", 1)]] {
        assert!(read::<Small>(records(&misfit)).is_err());
    }
    assert!(read::<i64>(records(&[])).is_err());
    Ok(())
}
