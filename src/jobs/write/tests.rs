//! Rng writes of every kind into one folder, which fail at each of their steps in turn, against a model of the
//! rows that the folder must then hold. It is a unit test because only those can make a step fail.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::*;
use arrow_schema::{DataType, TimeUnit};

use super::{OtherPartitions, Sink};
use crate::base::error::{ErrorKind, Result};
use crate::base::rng::Rng;
use crate::base::settings::Settings;
use crate::jobs::convert::Convert;
use crate::jobs::scan::Scan;

const DAYS: [&str; 4] = ["007", "7", "", "a/b"];
const DAY_FOLDERS: [&str; 4] = ["day=007", "day=7", "day=", "day=a%2Fb"];
const SPLITS: [&str; 2] = ["left", "right"];

/// The numbers of the rows in each part of a dataset. A part is named by its partition and its file or set.
type State = BTreeMap<(String, String), Vec<i64>>;

#[derive(Debug, Clone)]
enum Write {
    File,
    Append,
    /// The spelling has `{}` for the count.
    Set {
        spelling: &'static str,
        count: usize,
    },
    /// Replaces the first shard of the set.
    Shard,
    /// Reads the set, and writes it back with other numbers.
    InPlace {
        count: usize,
    },
    Partitions {
        days: Vec<usize>,
        others: OtherPartitions,
        rows_per_file: usize,
        has_extra: bool,
    },
    Day {
        day: usize,
        name: &'static str,
        count: usize,
    },
    /// Converts a folder that has this many parts for each of these splits and days.
    Mirror {
        parts: Vec<(usize, usize, usize)>,
        is_resumed: bool,
    },
    Events {
        runs: usize,
    },
}

struct Dice(Rng, u64);

impl Dice {
    fn below(&mut self, end: usize) -> usize {
        self.1 += 1;
        (self.0.at(self.1) % end as u64) as usize
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn write(&mut self) -> Write {
        let count = 1 + self.below(3);
        match self.below(12) {
            0 => Write::File,
            1 => Write::Append,
            2 | 3 => Write::Set { spelling: self.pick(&["set@{}", "set@{}.gz", "set.tfrecord@{}"]), count },
            4 => Write::Shard,
            5 => Write::InPlace { count },
            6 | 7 => Write::Partitions {
                days: (0..DAYS.len()).filter(|_| self.below(2) == 0).collect(),
                others: self.pick(&[OtherPartitions::Keep, OtherPartitions::Keep, OtherPartitions::Delete]),
                rows_per_file: 2 * count,
                has_extra: self.below(2) == 0,
            },
            8 => Write::Day { day: self.below(DAYS.len()), name: self.pick(&["part", "part", "late"]), count },
            9 | 10 => {
                let days = [(0, self.below(2)), (1, self.below(2))].into_iter();
                let parts = days.map(|(split, day)| (split, day, 1 + self.below(2))).collect();
                Write::Mirror { parts, is_resumed: self.below(2) == 0 }
            }
            _ => Write::Events { runs: count },
        }
    }
}

impl Write {
    fn dataset(&self) -> &'static str {
        match self {
            Self::File => "file.tfrecord",
            Self::Append => "rows.npy",
            Self::Set { .. } | Self::Shard | Self::InPlace { .. } => "set*",
            Self::Partitions { .. } | Self::Day { .. } => "days",
            Self::Mirror { .. } => "mirror",
            Self::Events { .. } => "logs",
        }
    }

    /// Returns what the dataset holds after this write of the rows from `first` on.
    fn apply(&self, mut state: State, first: i64) -> State {
        let part = |partition: &str, name: &str| (partition.to_owned(), name.to_owned());
        let as_set = |rows: Vec<i64>, count: usize| {
            let (each, longer) = (rows.len() / count, rows.len() % count);
            let start = |shard: usize| shard * each + longer.min(shard);
            (0..count)
                .map(|shard| (part("", &shard.to_string()), rows[start(shard)..start(shard + 1)].to_vec()))
                .collect()
        };
        match self {
            Self::File => state = State::from([(part("", ""), numbers(first, 0))]),
            Self::Append | Self::Events { .. } => state.entry(part("", "")).or_default().extend(numbers(first, 0)),
            Self::Set { count, .. } => state = as_set(numbers(first, 0), *count),
            Self::Shard => drop(state.insert(part("", "0"), numbers(first, 0))),
            Self::InPlace { count } => {
                state = as_set(state.into_values().flatten().map(|n| n + first).collect(), *count)
            }
            Self::Partitions { days, others, .. } => {
                state
                    .retain(|(day, _), _| *others == OtherPartitions::Keep && days.iter().all(|&own| DAYS[own] != day));
                state.extend(days.iter().map(|&day| (part(DAYS[day], "part"), numbers(first, day))));
            }
            Self::Day { day, name, .. } => drop(state.insert(part(DAYS[*day], name), numbers(first, 0))),
            Self::Mirror { parts, .. } => {
                for &(split, day, count) in parts {
                    let rows = (0..count).flat_map(|number| numbers(first, 2 * split + number));
                    state.insert(part(&day.to_string(), SPLITS[split]), rows.collect());
                }
            }
        }
        state
    }
}

fn numbers(first: i64, group: usize) -> Vec<i64> {
    (0..6).map(|row| first + 10 * group as i64 + row).collect()
}

/// Makes rows with types that Examples have only through a sidecar.
fn typed(numbers: Vec<i64>, more: Vec<(&str, ArrayRef)>) -> RecordBatch {
    let columns: [(_, ArrayRef); 3] = [
        ("is_odd", Arc::new(BooleanArray::from_iter(numbers.iter().map(|n| Some(n % 2 == 1))))),
        ("at", Arc::new(TimestampMillisecondArray::from(numbers.clone()))),
        ("step", Arc::new(Int64Array::from(numbers))),
    ];
    RecordBatch::try_from_iter(columns.into_iter().chain(more)).unwrap()
}

fn steps(batch: &RecordBatch) -> &[i64] {
    batch.column_by_name("step").unwrap_or(batch.column(0)).as_primitive::<Int64Type>().values()
}

struct Folder {
    root: PathBuf,
    settings: Settings,
    /// The partitions and the mirror have this format.
    format: &'static str,
    /// This holds the sources of conversions.
    scratch: tempfile::TempDir,
}

impl Folder {
    fn new(is_remote: bool, format: &'static str) -> Self {
        let (scratch, mut settings) = (tempfile::tempdir().unwrap(), Settings::default());
        settings.on_warning = Some(Arc::new(|warning| panic!("{warning}")));
        #[cfg(feature = "object-store")]
        settings.object_stores.insert("memory://bucket".into(), Arc::new(object_store::memory::InMemory::new()));
        let root = if is_remote { "memory://bucket/out".into() } else { scratch.path().join("out") };
        Self { root, settings, format, scratch }
    }

    fn scan(&self, path: &Path) -> Scan {
        let mut scan = Scan::new(path);
        scan.settings = self.settings.clone();
        scan
    }

    fn first_shard(&self) -> Result<PathBuf> {
        Ok(self.scan(&self.root.join("set*")).count()?.files[0].path.clone().into())
    }

    fn run(&self, write: &Write, first: i64, settings: &Settings) -> Result<()> {
        let sink = |name: &Path| Sink::with_settings(&self.root.join(name), settings.clone()).with_overwrite(true);
        let (mut batch, dataset) = (typed(numbers(first, 0), Vec::new()), Path::new(write.dataset()));
        let sink = match write {
            Write::File => sink(dataset),
            Write::Append => {
                batch = batch.project(&[2])?;
                sink(dataset).with_append(true)
            }
            Write::Set { spelling, count } => sink(spelling.replace("{}", &count.to_string()).as_ref()),
            Write::Shard => sink(self.first_shard()?.file_name().unwrap().as_ref()).with_format("tfrecord"),
            Write::InPlace { count } => {
                let old = self.scan(&self.root.join(dataset)).collect()?.1;
                batch = typed(old.iter().flat_map(steps).map(|n| n + first).collect(), Vec::new());
                sink(format!("set@{count}").as_ref())
            }
            Write::Partitions { days, others, rows_per_file, has_extra } => {
                let rows = Vec::from_iter(days.iter().flat_map(|&day| numbers(first, day)));
                let keys = Arc::new(StringArray::from_iter_values(Vec::from_iter(
                    days.iter().flat_map(|&day| [DAYS[day]; 6]),
                )));
                let extra = has_extra.then(|| ("extra", Arc::new(UInt8Array::from(vec![1; rows.len()])) as _));
                batch = typed(rows, [("day", keys as _)].into_iter().chain(extra).collect());
                let sink = sink(dataset).with_format(self.format).with_partition_by(["day"]).with_include_key(false);
                sink.with_other_partitions(*others).with_max_rows_per_file(*rows_per_file)
            }
            Write::Day { day, name, count } => {
                let suffix = super::targets::shard_suffix(&*crate::formats::registry::by_name(self.format)?);
                sink(&dataset.join(DAY_FOLDERS[*day]).join(format!("{name}@{count}{suffix}"))).with_format(self.format)
            }
            Write::Mirror { parts, is_resumed } => {
                let source = self.scratch.path().join(first.to_string());
                for &(split, day, count) in parts.iter().filter(|_| !source.join("_done").exists()) {
                    for number in 0..count {
                        let batch = typed(numbers(first, 2 * split + number), Vec::new());
                        let path = source.join(format!("{}/day={day}/part-{number}.arrow", SPLITS[split]));
                        Sink::new(path).write(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))?;
                    }
                }
                std::fs::write(source.join("_done"), "")?;
                let mut scan = Scan::new(source);
                scan.settings = settings.clone();
                return Convert::new(scan, sink(&dataset.join("")).with_format(self.format))
                    .with_resume(*is_resumed)
                    .run()
                    .map(drop);
            }
            Write::Events { runs } => {
                let text =
                    |text: &dyn Fn(usize) -> String| Arc::new(StringArray::from_iter_values((0..6).map(text))) as _;
                let value = Arc::new(Float32Array::from(vec![0.5; 6])) as _;
                let more = vec![
                    ("run", text(&|row| (row % runs).to_string())),
                    ("tag", text(&|_| "loss".into())),
                    ("value", value),
                ];
                batch = typed(numbers(first, 0), more).project(&[2, 3, 4, 5])?;
                sink(dataset).with_format("events").with_append(true)
            }
        };
        sink.write(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())).map(drop)
    }

    /// Returns the partition and the number of each row, and checks the types.
    fn read(&self, dataset: &str) -> Result<BTreeSet<(String, i64)>> {
        let (schema, batches) = match self.scan(&self.root.join(dataset)).collect() {
            Err(error) if error.kind() == ErrorKind::NotFound && !error.to_string().contains("are missing") => {
                return Ok(BTreeSet::new());
            }
            read => read?,
        };
        if !["rows.npy", "logs", "file.tfrecord"].contains(&dataset) {
            assert_eq!(schema.field_with_name("is_odd")?.data_type(), &DataType::Boolean);
            assert_eq!(schema.field_with_name("at")?.data_type(), &DataType::Timestamp(TimeUnit::Millisecond, None));
        }
        let mut rows = BTreeSet::new();
        for batch in &batches {
            let days = batch.column_by_name("day").map(|days| crate::io::source::hive::spell(days)).transpose()?;
            for (row, &number) in steps(batch).iter().enumerate() {
                let day = days.as_ref().map_or("", |days| if days.is_null(row) { "null" } else { days.value(row) });
                assert!(rows.insert((day.into(), number)), "row {number} comes twice");
            }
        }
        Ok(rows)
    }
}

fn rows_of(state: &State) -> BTreeSet<(String, i64)> {
    state.iter().flat_map(|((partition, _), rows)| rows.iter().map(|&row| (partition.clone(), row))).collect()
}

/// Returns settings whose step `at` fails, with a count of the steps. A process that is killed takes no later step
/// either, so it cannot clean up.
fn failing(settings: &Settings, at: usize, is_killed: bool) -> (Settings, Arc<AtomicUsize>) {
    let taken = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&taken);
    let should_fail = move || match counter.fetch_add(1, Ordering::Relaxed) {
        step if is_killed => step >= at,
        step => step == at,
    };
    (Settings { should_fail: Some(Arc::new(should_fail)), ..settings.clone() }, taken)
}

/// Returns how many writes failed.
fn run_sequence(seed: u64, is_remote: bool) -> usize {
    let mut dice = Dice(Rng::new(&[seed]), 0);
    let formats = ["tfrecord", "array_record", "ipc", if cfg!(feature = "parquet") { "parquet" } else { "tfrecord" }];
    let (folder, mut first, mut failures) = (Folder::new(is_remote, formats[seed as usize % 4]), 0, 0);
    // After a failure that nobody has looked at, a dataset may be in one of several states.
    let mut model = BTreeMap::<_, BTreeSet<State>>::new();
    let look = |dataset: &str, states: &mut BTreeSet<State>, story: &str| {
        let (rows, before) = (folder.read(dataset).unwrap_or_else(|error| panic!("{story}: {error}")), states.clone());
        states.retain(|state| rows_of(state) == rows);
        assert!(!states.is_empty(), "{story}: {dataset} has {rows:?}, and should have one of {before:?}");
    };
    for _ in 0..14 {
        let write = dice.write();
        let states = model.entry(write.dataset()).or_insert_with(|| BTreeSet::from([State::new()]));
        let has_rows = states.iter().all(|state| !state.is_empty());
        let has_text_key = states.iter().all(|state| state.keys().any(|(day, _)| day == "007"));
        match write {
            Write::Append if is_remote => continue,
            Write::Shard | Write::InPlace { .. } if !has_rows => continue,
            // Only a partitioned write can say that the names of the folders are text.
            Write::Day { .. } if !has_text_key => continue,
            _ => {}
        }
        let is_resumed = matches!(write, Write::Mirror { is_resumed: true, .. });
        for at in 0.. {
            if at == 0 || !is_resumed {
                first += 1000;
            }
            let (is_killed, story) = (dice.below(3) > 0, format!("seed {seed}, {write:?}, step {at}"));
            let (settings, taken) = failing(&folder.settings, at, is_killed);
            let result = folder.run(&write, first, &settings);
            let new = BTreeSet::from_iter(states.iter().map(|state| write.apply(state.clone(), first)));
            if result.is_ok() {
                *states = new;
            } else {
                assert!(taken.load(Ordering::Relaxed) > at, "{story}: {result:?}");
                states.extend(new);
                failures += 1;
            }
            let is_unfinished =
                || folder.read(write.dataset()).is_err_and(|error| error.to_string().contains("not finished"));
            if result.is_ok() || (dice.below(4) > 0 && !(is_resumed && is_unfinished())) {
                look(write.dataset(), states, &story);
            }
            // A user may also give up, and write something else.
            if taken.load(Ordering::Relaxed) <= at || (!is_resumed && dice.below(40) == 0) {
                break;
            }
        }
        if matches!(write, Write::Set { spelling: "set@{}", .. }) && dice.below(2) == 0 {
            // An index that outlived its shard would get a warning.
            let _ = folder.scan(&folder.root.join("set*")).index();
        }
        for (dataset, states) in model.iter_mut().filter(|(_, states)| states.len() == 1) {
            look(dataset, states, &format!("seed {seed}, after {write:?}"));
        }
    }
    failures
}

#[test]
fn a_folder_holds_the_old_rows_or_the_new_whatever_step_fails() {
    assert!((0..12).map(|seed| run_sequence(seed, false)).sum::<usize>() > 500);
}

#[cfg(feature = "object-store")]
#[test]
fn so_does_a_store() {
    assert!((12..16).map(|seed| run_sequence(seed, true)).sum::<usize>() > 150);
}

#[test]
fn writers_that_race_leave_the_rows_of_one_order() {
    let partitions = |days: Vec<usize>| Write::Partitions {
        days,
        others: OtherPartitions::Keep,
        rows_per_file: 4,
        has_extra: false,
    };
    let set = |spelling, count| Write::Set { spelling, count };
    let races = [
        [set("set@{}", 3), set("set@{}", 3), set("set@{}.gz", 2)],
        [partitions(vec![0, 1]), partitions(vec![0, 1, 2]), Write::Day { day: 0, name: "part", count: 3 }],
    ];
    for (round, writes) in races.iter().cycle().take(24).enumerate() {
        let folder = Folder::new(cfg!(feature = "object-store") && round % 4 > 1, "tfrecord");
        folder.run(&writes[0], 0, &folder.settings).unwrap();
        std::thread::scope(|scope| {
            for (write, first) in writes.iter().zip([1000, 2000, 3000]) {
                let folder = &folder;
                scope.spawn(move || folder.run(write, first, &folder.settings).unwrap());
            }
        });
        let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        let after = |order: &[usize; 3]| {
            rows_of(
                &order.iter().fold(State::new(), |state, &next| writes[next].apply(state, 1000 * (next as i64 + 1))),
            )
        };
        let rows = folder.read(writes[0].dataset()).unwrap();
        assert!(orders.iter().any(|order| after(order) == rows), "round {round}: {rows:?}");
    }
}
