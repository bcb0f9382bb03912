//! Selects the columns of a layout that a read wants, and explains why a record does not fit them.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use arrow_schema::SchemaRef;

use super::convert::Fault;
use super::infer::{CLASH_SUFFIX, odd_record};
use super::keys::Keys;
use super::normalize::malformed;
use super::shortcuts::Shortcuts;
use super::spec::{ColumnSpec, RecordLayout, Shape};
use super::{Kind, RecordType, Section};
use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::base::hint::{self, option};
use crate::columns::text::is_text;
use crate::columns::{dtype, structs};

fn more_inference() -> String {
    format!("{} infers from every record", option("infer_schema_length").unlimited())
}

/// A grid needs this many features to pay off, since the order of fewer is easy to predict.
const GRID_FEATURES: usize = 4;
/// These replace a column number, for a feature that is not read and for one that competes for the name of a column.
pub(super) const SKIPPED: usize = usize::MAX;
pub(super) const MISPLACED: usize = usize::MAX - 1;

/// The columns that a read decodes. All threads of the read share it.
pub(crate) struct Selection {
    pub(super) asked: RecordType,
    pub(super) found: RecordType,
    ignore_extra: AtomicBool,
    /// The first feature that the schema lacks gets a warning, and all are then passed over.
    pub(super) is_lenient: bool,
    sampled_records: u64,
    pub(super) required: Vec<String>,
    pub(super) schema: SchemaRef,
    /// Each field of the schema is made of this many of `columns`.
    pub(super) widths: Vec<usize>,
    /// Those of the fields are followed by one for each struct, which reads the feature that marks a struct of nulls.
    pub(super) columns: Vec<Selected>,
    /// Each section has its names here, and the column of each name.
    pub(super) routes: [(Keys, Vec<usize>); 2],
    /// This is set only if records may go through a grid.
    pub(super) shortcuts: Option<Shortcuts>,
    pub(super) context: Context,
}

pub(super) struct Selected {
    pub(super) spec: ColumnSpec,
    pub(super) shape: Shape,
    /// The first kind met by the sample or by any thread.
    kind: OnceLock<(Kind, Place)>,
    /// The number of values for each byte of input in the last batch, as the bits of an `f32`.
    pub(super) density: AtomicU32,
}

impl Selection {
    pub fn new(layout: &RecordLayout, projection: &[usize], context: &Context) -> Result<Arc<Self>> {
        Self::for_query(layout, projection, false, context)
    }

    /// `is_lenient` says that a query chose a few columns, and so has no use for a feature that the schema lacks.
    pub fn for_query(
        layout: &RecordLayout,
        projection: &[usize],
        is_lenient: bool,
        context: &Context,
    ) -> Result<Arc<Self>> {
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
        let stored_count = columns.len();
        let mut markers = Vec::new();
        for name in projection.iter().flat_map(|&field| structs::paths(&layout.fields[field])) {
            let spec = ColumnSpec::kindless(&name);
            markers.push((name, columns.len()));
            columns.push(Selected { shape: spec.shape()?, kind: OnceLock::new(), density: AtomicU32::new(0), spec });
        }
        // The first route of a key counts, so these are for the structs that are not read.
        markers.extend(layout.fields.iter().flat_map(|field| structs::paths(field)).map(|name| (name, SKIPPED)));
        let (mut routes, mut in_context): ([(Keys, Vec<usize>); 2], _) = (Default::default(), Vec::new());
        let expected =
            layout.columns.iter().zip(targets).map(|(spec, target)| (spec.section, spec.feature.as_str(), target));
        let expected = expected.chain(markers.iter().map(|(name, target)| (Section::Context, name.as_str(), *target)));
        let contested = if layout.is_complete { &[] } else { &columns[..stored_count] };
        let rivals = contested.iter().flat_map(|column| rivals(&column.spec));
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
            // Counting rows leaves out no feature that anyone asked for.
            ignore_extra: AtomicBool::new(layout.ignore_extra || (is_lenient && projection.is_empty())),
            is_lenient,
            sampled_records: layout.sampled_records,
            required: layout.required.clone(),
            schema: Arc::new(layout.schema().project(projection)?),
            widths,
            shortcuts: suits_grid.then(|| Shortcuts::new(in_context, columns.len())),
            columns,
            routes,
            context: context.clone(),
        }))
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Returns the bytes of memory that even a row of nulls takes.
    pub fn least_row_bytes(&self) -> usize {
        let least = |Selected { spec, shape, .. }: &Selected| match spec.serialized {
            Some(_) => dtype::null_bytes(spec.field.data_type()),
            None => shape.least_row_bytes(),
        };
        self.columns.iter().map(least).sum()
    }

    #[inline]
    pub(super) fn ignores_extra(&self) -> bool {
        self.ignore_extra.load(Ordering::Relaxed)
    }

    /// Refuses columns that are nearly all null, in a table that would be out of all proportion to its records.
    ///
    /// `collected` has the rows at most and the stored bytes of a read that keeps all its batches. Any other read
    /// may be sparse, as long as its keys do not differ in every record, which would make its work quadratic.
    pub fn check_nulls(&self, layout: &RecordLayout, collected: Option<(Option<usize>, u64)>) -> Result<()> {
        let counts = |present: &u64| collected.is_some() || *present == 1;
        let nulls = self.columns.iter().filter(|column| !column.spec.declared).filter_map(
            |Selected { spec, shape, .. }| {
                Some(
                    layout.sampled_records.saturating_sub(spec.present.filter(counts)?) as f64
                        * shape.least_row_bytes() as f64,
                )
            },
        );
        let mut scale = 1.0;
        if let Some((most_rows, stored_bytes)) = collected {
            let whole = (stored_bytes as f64 / layout.sampled_bytes.max(1) as f64).max(1.0);
            let asked = most_rows.map_or(f64::MAX, |rows| rows as f64 / layout.sampled_records.max(1) as f64);
            scale = asked.min(if layout.is_complete { 1.0 } else { whole });
        }
        let (nulls, stored) = (nulls.sum::<f64>() * scale, layout.sampled_bytes as f64 * scale);
        let subject =
            format!("the records have few keys in common, and the nulls of their {} columns", self.columns.len());
        self.context.limits.check_expansion(nulls as usize, stored as usize, subject).map_err(|error| {
            error.with_hint(format!(
                "choose features with {}, read with {}, or raise {}",
                option("columns"),
                option("record_type").variant("raw"),
                option("max_expansion_bytes")
            ))
        })
    }
}

/// Returns the features that a larger sample might have given this column's name to.
fn rivals(spec: &ColumnSpec) -> impl Iterator<Item = (Section, &str)> {
    let name = spec.field.name().as_str();
    let first_stem = if spec.seen { None } else { Some(name) };
    let stems = std::iter::successors(first_stem, |name| name.strip_suffix(CLASH_SUFFIX));
    stems.map(|stem| (Section::FeatureLists, stem)).chain([(Section::Context, name)])
}

/// The reason why a record could not be added as it is.
pub(super) enum Refusal<'a> {
    Irregular,
    FeatureLists,
    Unexpected(Section, &'a [u8]),
    Column(usize, Fault),
}

impl Selection {
    /// Returns whether a feature that the schema lacks may be left out. Only the first such feature gets a warning.
    pub(super) fn pass_over(&self, section: Section, key: &[u8], place: &Place) -> bool {
        let is_rival = self.routes[section as usize].0.get(key, &[]).is_some();
        if !self.is_lenient || is_rival || (self.asked == RecordType::Auto && !is_text(key)) {
            return false;
        }
        if !self.ignore_extra.swap(true, Ordering::Relaxed) {
            self.context.warn_once("features that a query leaves out", || {
                format!(
                    "{place}: {section} {:?} is not in the schema, and the query leaves out all such features; {}",
                    String::from_utf8_lossy(key),
                    more_inference()
                )
            });
        }
        true
    }

    /// Adds the size of the sample to an error that a larger one may cure.
    pub(super) fn with_sample(&self, error: Error) -> Error {
        match self.sampled_records {
            records if records == 0 || !error.is_drift() => error,
            1 => error.remarking("the schema comes from 1 sampled record"),
            records => error.remarking(format!("the schema comes from {records} sampled records")),
        }
    }

    pub(super) fn explain(&self, refusal: Refusal) -> Error {
        self.with_sample(match refusal {
            Refusal::Irregular | Refusal::Column(_, Fault::Irregular) => malformed(self.found),
            Refusal::Column(index, fault) => self.columns[index].explain(fault),
            Refusal::FeatureLists => Error::drift("the record has feature lists, but the sampled ones had none")
                .with_hint(format!(
                    "{}, and {} reads the context alone",
                    more_inference(),
                    option("record_type").variant("example")
                )),
            Refusal::Unexpected(_, key) if self.asked == RecordType::Auto && !is_text(key) => {
                odd_record("unlike those sampled")
            }
            Refusal::Unexpected(section, key) => {
                let error = Error::drift(format!("{section} {:?} is not in the schema", String::from_utf8_lossy(key)));
                error.with_hint(if self.ignores_extra() {
                    more_inference()
                } else {
                    format!(
                        "{}, and {} leaves new features out",
                        more_inference(),
                        option("extra_columns").variant("ignore")
                    )
                })
            }
        })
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
                return Error::unsupported(message).with_hint(hint::limit("max_expansion_bytes"));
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
        let remedy = match fault {
            _ if self.spec.declared => {
                return Error::schema(message).with_hint(format!(
                    "give it a type that fits in {} or {}",
                    option("schema"),
                    option("schema_overrides")
                ));
            }
            Fault::Value(_) => return Error::unsupported(message),
            Fault::Values(_) => {
                format!("{}, or its name in {}, makes it a List", option("lists").variant("always"), option("lists"))
            }
            Fault::NotText => format!("{} keeps bytes Binary", option("strings").variant("never")),
            _ => format!("{} sets its type", option("schema_overrides")),
        };
        Error::drift(message).with_hint(format!("{}, and {remedy}", more_inference()))
    }
}
