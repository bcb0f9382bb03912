//! Draws the scalars of TensorBoard logs: a chart for each tag, with a line for each run.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use indicatif::HumanCount;
use serde_json::{Value, json};

use crate::base::error::Result;
use crate::interface::report::Report;

const COLUMNS: [&str; 5] = ["run", "step", "wall_time", "tag", "value"];
/// A line is cut into at most so many stretches of steps, and goes through the lowest and the highest point of each.
const MOST_STRETCHES: usize = 200;
const MOST_LINES: usize = 2000;
/// The style has so many colours for runs.
const COLOURS: usize = 8;

type Point = (i64, f64);

/// The lines by their tags, and then by their runs.
#[derive(Default)]
pub(super) struct Curves {
    lines: BTreeMap<String, BTreeMap<String, Line>>,
    count: usize,
    has_more: bool,
}

#[derive(Default)]
struct Line {
    /// A stretch has the steps that are equal after so many bits are shifted out.
    shift: u32,
    stretches: BTreeMap<i64, [Point; 2]>,
    steps: Option<[i64; 2]>,
    points: u64,
    not_finite: u64,
}

impl Line {
    fn add(&mut self, point @ (step, value): Point) {
        if !value.is_finite() {
            return self.not_finite += 1;
        }
        self.points += 1;
        self.steps = Some(self.steps.map_or([step; 2], |[first, last]| [first.min(step), last.max(step)]));
        self.keep(point);
        while self.stretches.len() > MOST_STRETCHES {
            self.shift += 1;
            std::mem::take(&mut self.stretches).into_values().flatten().for_each(|point| self.keep(point));
        }
    }

    fn keep(&mut self, point: Point) {
        let [low, high] = self.stretches.entry(point.0 >> self.shift).or_insert([point; 2]);
        (*low, *high) = (if point.1 < low.1 { point } else { *low }, if point.1 > high.1 { point } else { *high });
    }

    fn kept(&self) -> impl Iterator<Item = Point> {
        self.stretches.values().flat_map(|&[low, high]| if low.0 <= high.0 { [low, high] } else { [high, low] })
    }
}

impl Curves {
    /// Says whether the report is of all columns of scalars.
    pub fn suit(report: &Report) -> bool {
        report.format == "events" && report.features.iter().map(|feature| &feature.name).eq(COLUMNS)
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let [runs, tags] = ["run", "tag"].map(|name| batch[name].as_string_view());
        let (steps, values) = (batch["step"].as_primitive::<Int64Type>(), batch["value"].as_primitive::<Float64Type>());
        for (row, value) in values.iter().enumerate() {
            let (tag, run, point) = (tags.value(row), runs.value(row), (steps.value(row), value.unwrap_or(f64::NAN)));
            match self.lines.get_mut(tag).and_then(|lines| lines.get_mut(run)) {
                Some(line) => line.add(point),
                None if self.count == MOST_LINES => self.has_more = true,
                None => {
                    self.count += 1;
                    self.lines.entry(tag.into()).or_default().entry(run.into()).or_default().add(point);
                }
            }
        }
        Ok(())
    }

    pub fn view(mut self, rename: &dyn Fn(&str) -> String) -> Value {
        for lines in self.lines.values_mut() {
            *lines = std::mem::take(lines).into_iter().map(|(run, line)| (rename(&run), line)).collect();
        }
        let runs = Vec::from_iter(BTreeSet::from_iter(self.lines.values().flat_map(BTreeMap::keys)));
        let colour = |run: &String| runs.binary_search(&run).unwrap_or(0) % COLOURS;
        let charts = Vec::from_iter(self.lines.iter().map(|(tag, lines)| chart(tag, lines, &colour)));
        json!({"charts": charts, "most": self.has_more.then_some(MOST_LINES)})
    }
}

fn chart(tag: &str, lines: &BTreeMap<String, Line>, colour: &dyn Fn(&String) -> usize) -> Value {
    let (steps, values) = (
        || lines.values().flat_map(|line| line.steps).flatten(),
        || lines.values().flat_map(Line::kept).map(|it| it.1),
    );
    let [first, last] = [steps().min(), steps().max()].map(|step| step.unwrap_or(0));
    let [least, greatest] = [f64::min, f64::max].map(|pick| values().reduce(pick).unwrap_or(f64::NAN));
    // Halving keeps the difference of two huge floats finite.
    let percent = |of: f64, low: f64, high: f64| {
        if low < high { 100.0 * ((of / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0)) } else { 50.0 }
    };
    let place = |(step, value): Point| {
        format!("{:.1},{:.1}", percent(step as f64, first as f64, last as f64), 100.0 - percent(value, least, greatest))
    };
    let line = |(run, line): (&String, &Line)| json!({"run": run, "colour": colour(run), "points": Vec::from_iter(line.kept().map(place)).join(" ")});
    let sum = |of: fn(&Line) -> u64| HumanCount(lines.values().map(of).sum());
    let mut facts =
        vec![format!("{} points", sum(|line| line.points)), format!("{} NaN or infinite", sum(|line| line.not_finite))];
    facts
        .extend(lines.values().any(|line| line.shift > 0).then(|| "drawn through the extremes of each stretch".into()));
    let spell = |value: f64| {
        if f64::from(value as f32) == value { format!("{:?}", value as f32) } else { format!("{value:?}") }
    };
    json!({
        "tag": tag, "facts": facts, "first": first, "last": last, "least": spell(least), "greatest": spell(greatest),
        "lines": Vec::from_iter(lines.iter().map(line)),
    })
}
