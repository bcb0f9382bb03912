//! Describes the columns of any format from its decoded rows.

use arrow_array::{Array, ArrayRef};
use arrow_schema::{FieldRef, Schema};

use super::contents::Contents;
use super::report::{FeatureReport, FileReport, Report};
use super::request::{Decoded, OpenInput, PlanRequest, name_errors};
use crate::base::error::Result;
use crate::base::parallel::Ordered;
use crate::columns::arrays::{as_bytes, list_parts};
use crate::columns::dtype;
use crate::columns::show::show_cell;
use crate::io::input::Input;

const BUDGET: usize = 64 << 20;

/// Makes a report from every row, or from as many as `request` asks for.
pub(super) fn describe_rows(
    schema: &Schema,
    open: OpenInput,
    files: Vec<FileReport>,
    request: &PlanRequest,
) -> Result<Report> {
    let feature = |field: &FieldRef| FeatureReport {
        name: field.name().clone(),
        dtype: dtype::name_of(field),
        ..FeatureReport::default()
    };
    let mut report = Report { files, features: schema.fields().iter().map(feature).collect(), ..Report::default() };
    let mut contents = vec![Contents::default(); report.features.len()];
    // A report is about whole files.
    let inputs: Vec<_> = request.inputs.iter().map(Input::whole).collect();
    let open = move |number: usize| name_errors(&inputs[number], open(&inputs[number]));
    for next in Ordered::new(request.inputs.len(), BUDGET, request.context, open) {
        let (number, Decoded { batch, .. }) = next?;
        let left = request.n_rows.map_or(usize::MAX, |rows| rows - report.records as usize);
        let batch = batch.slice(0, left.min(batch.num_rows()));
        report.records += batch.num_rows() as u64;
        report.files[number].records += batch.num_rows() as u64;
        for ((feature, contents), column) in report.features.iter_mut().zip(&mut contents).zip(batch.columns()) {
            feature.present += (column.len() - column.logical_null_count()) as u64;
            if feature.sample.is_none() && feature.present > 0 {
                let first_valid = column.logical_nulls().and_then(|nulls| nulls.valid_indices().next());
                feature.sample = Some(show_cell(column, first_valid.unwrap_or(0)));
            }
            add_values(contents, column)?;
        }
        if batch.num_rows() == left {
            report.is_partial = true;
            break;
        }
    }
    contents.iter().zip(&mut report.features).for_each(|(contents, feature)| contents.add_to(feature));
    Ok(report)
}

fn add_values(contents: &mut Contents, column: &ArrayRef) -> Result<()> {
    if let Some((items, _)) = list_parts(column) {
        return add_values(contents, &items);
    }
    if column.data_type().is_binary() || column.data_type().is_string() {
        as_bytes(column)?.iter().flatten().for_each(|value| contents.add(value));
    }
    Ok(())
}
