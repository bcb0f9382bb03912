//! Plans and splits, as a pipeline with its own engine uses them.

use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{BooleanArray, RecordBatch};
use shardframe::{ErrorKind, Plan, Result, Scan, Sink, Source, Split};

use crate::proto::{framed, int_example};
use crate::support::{numbered, numbers, write_shard};

fn read_all(plan: &Plan, splits: &[Split]) -> Vec<RecordBatch> {
    splits.iter().flat_map(|split| plan.read(split).unwrap()).map(Result::unwrap).collect()
}

#[test]
fn splits_give_every_row_once_and_in_order() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (name, rows) in [("a", 0..3000), ("b", 3000..3000), ("c", 3000..3010), ("d", 3010..5000)] {
        write_shard(folder.path().join(format!("{name}.tfrecord")), rows);
    }
    let plan = Scan::new(folder.path()).with_row_index("row", 0).plan()?;
    for count in [0, 1, 2, 7, 1000] {
        let splits = plan.splits(count)?;
        assert!(splits.len() <= count.max(1) && splits.len() >= count.min(7), "{count}: {}", splits.len());
        let batches = read_all(&plan, &splits);
        let rows = batches.iter().flat_map(|batch| batch["row"].as_primitive::<UInt32Type>().values().to_vec());
        assert!(rows.eq(0..5000));
        assert_eq!(numbers(batches), Vec::from_iter(0..5000));
    }
    Ok(())
}

#[test]
fn splits_know_their_rows_where_the_files_state_them() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (array, shard) = (folder.path().join("a.npy"), write_shard(folder.path().join("a.tfrecord"), 0..5000));
    Sink::new(&array).write(numbered(0..5000))?;
    assert_eq!(Scan::new(&shard).plan()?.splits(1)?[0].num_rows(), None);
    Scan::new(&shard).index()?;
    for path in [array, shard] {
        let plan = Scan::new(path).plan()?;
        let splits = plan.splits(4)?;
        assert_eq!(splits.len(), 4);
        for split in splits {
            let rows: usize = plan.read(&split)?.map(|batch| batch.unwrap().num_rows()).sum();
            assert_eq!(split.num_rows(), Some(rows as u64));
        }
    }
    Ok(())
}

#[test]
fn a_row_limit_holds_for_all_splits_together() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let plan = Scan::new(write_shard(folder.path().join("a.tfrecord"), 0..5000)).with_n_rows(3001).plan()?;
    assert_eq!(numbers(read_all(&plan, &plan.splits(5)?)), Vec::from_iter(0..3001));
    Ok(())
}

#[test]
fn a_plan_and_its_splits_travel() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = write_shard(folder.path().join("a.tfrecord"), 0..5000);
    let plan = Scan::new(&path).plan()?;
    let json = serde_json::to_string(&(&plan, plan.splits(3)?)).unwrap();
    let (plan, splits): (Plan, Vec<Split>) = serde_json::from_str(&json).unwrap();
    assert_eq!(numbers(read_all(&plan, &splits)), Vec::from_iter(0..5000));

    write_shard(&path, 0..10);
    let error = shardframe::Error::from(plan.read(&splits[0])?.next().unwrap().unwrap_err());
    assert!(error.to_string().contains("changed"), "{error}");
    Ok(())
}

#[test]
fn a_split_of_another_plan_is_refused() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [first, second] = ["a", "b"].map(|name| Scan::new(write_shard(folder.path().join(name), 0..5000)));
    let (plan, splits) = (first.plan()?, first.plan()?.splits(2)?);
    let others = [second.plan()?, first.clone().with_slice(5, 9).plan()?, first.with_row_index("row", 0).plan()?];
    for other in others.into_iter().chain([plan.clone().with_limit(10)]) {
        for split in &splits {
            assert_eq!(other.read(split).map(drop).unwrap_err().kind(), ErrorKind::InvalidArgument);
        }
    }
    assert_eq!(numbers(read_all(&plan.with_columns(["n"])?, &splits)), Vec::from_iter(0..5000));
    Ok(())
}

#[test]
fn a_plan_is_narrowed_in_the_order_of_the_calls() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let plan = Scan::new(write_shard(folder.path().join("a"), 0..5000)).with_row_index("row", 0).plan()?;
    let thirds = |plan: Plan| {
        plan.with_predicate(["row"], |batch| {
            Ok(BooleanArray::from_unary(batch["row"].as_primitive::<UInt32Type>(), |row| row % 3 == 0))
        })
    };
    let read = |plan: Plan| Ok::<_, shardframe::Error>(numbers(read_all(&plan, &plan.splits(4)?)));
    let narrow = plan.clone().with_columns(["n"])?;
    assert_eq!(read(thirds(narrow.clone())?.with_limit(1500))?, Vec::from_iter((0..4500).step_by(3)));
    assert_eq!(read(thirds(narrow.clone().with_limit(1500))?)?, Vec::from_iter((0..1500).step_by(3)));
    assert_eq!(read(narrow.clone().with_limit(2).with_limit(7))?, [0, 1]);
    assert!(thirds(thirds(plan)?.with_limit(1)).is_err());
    assert!(narrow.with_columns(["row"]).is_err());
    Ok(())
}

#[test]
fn main_prints_the_message_of_an_error() {
    let error = Scan::new("no such file").plan().unwrap_err();
    assert!(format!("{error:?}").starts_with("no such file: "), "{error:?}");
}

#[test]
fn a_split_is_read_on_the_calling_thread() -> Result<()> {
    let mut data = framed((0..3).map(|n| int_example("n", vec![n])));
    *data.last_mut().unwrap() ^= 1;
    let options = shardframe::tfrecord::ReadOptions::new().with_on_corrupt(shardframe::tfrecord::OnCorrupt::Skip);
    let threads = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&threads);
    let plan = Scan::new(Source::bytes(data)).with_tfrecord_options(options).plan()?;
    // The decoder warns of the damage from the thread that it runs on.
    let plan = plan.with_warning_handler(move |_| seen.lock().unwrap().push(std::thread::current().id()));
    assert_eq!(numbers(read_all(&plan, &plan.splits(1)?)), [0, 1]);
    assert_eq!(*threads.lock().unwrap(), [std::thread::current().id()]);
    Ok(())
}

/// `scripts/record_release.py` runs this.
#[test]
#[ignore = "it writes a fixture"]
fn record() -> Result<()> {
    let plan = Scan::new(Source::bytes(framed((0..200).map(|n| int_example("n", vec![n]))))).plan()?;
    let json = serde_json::to_string(&(&plan, plan.splits(3)?)).unwrap();
    Ok(std::fs::write(std::env::var("SHARDFRAME_RELEASE").unwrap() + "/plan.json", json)?)
}

#[test]
fn a_plan_of_a_release_and_its_splits_are_read() {
    let json = include_str!("../data/releases/73691b3/plan.json");
    let (plan, splits): (Plan, Vec<Split>) = serde_json::from_str(json).unwrap();
    assert_eq!((splits.len(), numbers(read_all(&plan, &splits))), (3, Vec::from_iter(0..200)));

    let newer = serde_json::from_str::<(Plan, Vec<Split>)>(&json.replacen("\"version\":1", "\"version\":99", 1));
    assert!(newer.unwrap_err().to_string().contains("needs a newer shardframe"));
}
