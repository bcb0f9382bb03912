//! The columns that a read wants of an agreed layout, and what to say of a record that does not fit them.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};

use arrow_schema::SchemaRef;

use super::infer::{CLASH_SUFFIX, odd_record};
use super::keys::Keys;
use super::normalize::malformed;
use super::shortcuts::Shortcuts;
use super::spec::{ColumnSpec, RecordLayout, Shape};
use super::values::Fault;
use super::{Kind, RecordType, Section, is_text};
use crate::context::Context;
use crate::error::{Error, Place, Result};
use crate::{dtype, structs};

const MORE_INFERENCE: &str = "`infer_schema_length=None` infers from every record";
/// With fewer, the order of features is easy to predict.
const GRID_FEATURES: usize = 4;
/// Stand for a column number: a feature that is not read, and one that has a claim to the name of a column.
pub(super) const SKIPPED: usize = usize::MAX;
pub(super) const MISPLACED: usize = usize::MAX - 1;

/// Shared by all threads of a read.
pub(crate) struct Selection {
    pub(super) asked: RecordType,
    pub(super) found: RecordType,
    pub(super) ignore_extra: bool,
    pub(super) schema: SchemaRef,
    /// How many of `columns` make each field of the schema.
    pub(super) widths: Vec<usize>,
    pub(super) columns: Vec<Selected>,
    /// For each section its names, and the column of each.
    pub(super) routes: [(Keys, Vec<usize>); 2],
    /// Only where records may go through a grid.
    pub(super) shortcuts: Option<Box<Shortcuts>>,
    pub(super) context: Context,
}

pub(super) struct Selected {
    pub(super) spec: ColumnSpec,
    pub(super) shape: Shape,
    /// The first kind met by the sample or by any thread.
    kind: OnceLock<(Kind, Place)>,
    /// Values for each byte of input in the last batch, as the bits of an `f32`.
    pub(super) density: AtomicU32,
}

impl Selection {
    pub fn new(layout: &RecordLayout, projection: &[usize], context: &Context) -> Result<Arc<Self>> {
        let mut targets = vec![SKIPPED; layout.columns.len()];
        let mut columns = Vec::new();
        let mut bounds = vec![0];
        for field in &layout.fields {
            bounds.push(bounds[bounds.len() - 1] + structs::leaves(field)?.len());
        }
        let widths = projection.iter().map(|&field| bounds[field + 1] - bounds[field]).collect();
        for (target, index) in projection.iter().flat_map(|&field| bounds[field]..bounds[field + 1]).enumerate() {
            let spec = layout.columns[index].clone();
            targets[index] = target;
            columns.push(Selected {
                shape: spec.shape()?,
                kind: spec.kind.clone().map_or_else(OnceLock::new, OnceLock::from),
                density: AtomicU32::new(0),
                spec,
            });
        }
        let (mut routes, mut in_context): ([(Keys, Vec<usize>); 2], _) = (Default::default(), Vec::new());
        let expected =
            layout.columns.iter().zip(targets).map(|(spec, target)| (spec.section, spec.feature.as_str(), target));
        let rivals = columns.iter().filter(|_| !layout.is_complete).flat_map(|column| rivals(&column.spec));
        for (section, feature, target) in expected.chain(rivals.map(|(section, feature)| (section, feature, MISPLACED)))
        {
            let (keys, targets) = &mut routes[section as usize];
            if keys.get(feature.as_bytes(), &[]).is_none() {
                keys.insert(feature.as_bytes());
                targets.push(target);
                if section == Section::Context && target != MISPLACED {
                    in_context.push((feature.as_bytes(), target.min(columns.len())));
                }
            }
        }
        let is_flat = layout.found == RecordType::Example && routes[1].1.iter().all(|&target| target >= MISPLACED);
        let suits_grid = is_flat && routes[0].1.len() >= GRID_FEATURES;
        Ok(Arc::new(Self {
            asked: layout.asked,
            found: layout.found,
            ignore_extra: layout.ignore_extra,
            schema: Arc::new(layout.schema().project(projection)?),
            widths,
            shortcuts: suits_grid.then(|| Shortcuts::new(in_context.into_iter(), columns.len())),
            columns,
            routes,
            context: context.clone(),
        }))
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The memory that even a row of nulls takes, in bytes.
    pub fn least_row_bytes(&self) -> usize {
        let bytes = |Selected { shape, .. }: &Selected| {
            let cell = (shape.values.least() * shape.value_bytes()).max(if shape.wrappers.is_empty() { 1 } else { 8 });
            shape.steps.map_or(cell, |steps| (steps.least() * cell).max(8))
        };
        self.columns.iter().map(bytes).sum()
    }
}

/// The features that a larger sample might have given this column's name to.
fn rivals(spec: &ColumnSpec) -> impl Iterator<Item = (Section, &str)> {
    let name = spec.field.name().as_str();
    let stems = std::iter::successors(Some(name), |name| name.strip_suffix(CLASH_SUFFIX)).filter(|_| !spec.seen);
    stems.map(|stem| (Section::FeatureLists, stem)).chain([(Section::Context, name)])
}

/// Why a record did not go in as it is.
pub(super) enum Refusal<'a> {
    Irregular,
    FeatureLists,
    Unexpected(Section, &'a [u8]),
    Column(usize, Fault),
}

impl Selection {
    pub(super) fn explain(&self, refusal: Refusal) -> Error {
        match refusal {
            Refusal::Irregular | Refusal::Column(_, Fault::Irregular) => malformed(self.found),
            Refusal::Column(index, fault) => self.columns[index].explain(fault),
            Refusal::FeatureLists => Error::drift("the record has feature lists, but the sampled ones had none")
                .with_hint(format!("{MORE_INFERENCE}, and `record_type=\"example\"` reads the context alone")),
            Refusal::Unexpected(_, key) if self.asked == RecordType::Auto && !is_text(key) => {
                odd_record("unlike those sampled")
            }
            Refusal::Unexpected(section, key) => {
                let error = Error::drift(format!("{section} {:?} is not in the schema", String::from_utf8_lossy(key)));
                error.with_hint(match self.ignore_extra {
                    true => MORE_INFERENCE.into(),
                    false => format!("{MORE_INFERENCE}, and `extra_columns=\"ignore\"` leaves new features out"),
                })
            }
        }
    }
}

impl Selected {
    /// Decides whether a kind that the sample did not show may go into the column.
    pub(super) fn admit(&self, kind: Kind, place: &Place) -> Result<()> {
        if !self.spec.declared && self.spec.kind.is_none() {
            return Err(self.explain(Fault::Kind(kind)));
        }
        let first = self.kind.get_or_init(|| (kind, place.clone()));
        if first.0 != kind && !(self.spec.declared && self.shape.mixes(first.0, kind)) {
            return Err(self.spec.conflict(first, &(kind, place.clone())));
        }
        self.spec.check_kind(&self.shape, kind, place.clone())
    }

    pub(super) fn explain(&self, fault: Fault) -> Error {
        let found = match &fault {
            Fault::Expansion => {
                let message = format!("the null steps of {} take too much room as Arrays", self.spec.label());
                return Error::unsupported(message).with_hint("the limit is `max_expansion_bytes`");
            }
            Fault::Irregular => "a malformed value".into(),
            Fault::Kind(kind) => format!("{kind} values"),
            Fault::Values(count) => format!("{count} values"),
            Fault::Steps(count) => format!("{count} steps"),
            Fault::NotText => "bytes that are not UTF-8".into(),
            Fault::Value(description) => description.to_string(),
        };
        let target = dtype::name(self.spec.field.data_type());
        let message = format!("{} has {found}, which a column of {target} cannot hold", self.spec.label());
        let option = match fault {
            _ if self.spec.declared => {
                return Error::schema(message).with_hint("give it a wider type in `schema` or `schema_overrides`");
            }
            Fault::Value(_) => return Error::unsupported(message),
            Fault::Values(_) => "`lists=\"always\"` makes every feature a List",
            Fault::NotText => "`strings=\"never\"` keeps bytes Binary",
            _ => "`schema_overrides` sets its type",
        };
        Error::drift(message).with_hint(format!("{MORE_INFERENCE}, and {option}"))
    }
}
