//! A store of the caller's own.

use std::sync::Arc;

use futures_executor::block_on;
use shardframe::object_store::ObjectStoreExt;
use shardframe::object_store::memory::InMemory;
use shardframe::{Convert, Scan};

use crate::proto::{framed, int_example};
use crate::support::numbers;

#[test]
fn a_store_of_the_callers_own_is_read_and_written() -> Result<(), Box<dyn std::error::Error>> {
    let (store, content) = (Arc::new(InMemory::new()), framed((0..3).map(|n| int_example("n", vec![n]))));
    block_on(store.put(&"in/a.tfrecord".into(), content.clone().into()))?;
    let scan = Scan::new("memory://logs/in").with_object_store("memory://logs", store.clone());
    assert_eq!(numbers(scan.reader()?.flatten()), [0, 1, 2]);

    let plan = scan.plan()?;
    assert_eq!(numbers(plan.read(&plan.splits(1)?[0])?.flatten()), [0, 1, 2]);

    Convert::new(scan, "memory://logs/out.tfrecord").run()?;
    assert_eq!(block_on(block_on(store.get(&"out.tfrecord".into()))?.bytes())?, content);
    Ok(())
}
