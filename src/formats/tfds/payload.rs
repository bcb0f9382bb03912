//! Reads the Examples of a TFDS folder as the columns that its `features.json` describes.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, SchemaRef};
use serde::{Deserialize, Serialize};

use super::features::{Column, FeatureFiles, Sampled};
use super::paths::choose;
use super::shards::format_by_name;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::limits::Limits;
use crate::columns::{dtype, structs, unify};
use crate::interface::request::{Layout, PlanRequest, ReadRequest};
use crate::io::input::Input;
use crate::records::block::{Abridge, RecordBlock};
use crate::records::container::Container;
use crate::records::example::payload::{Details as RecordDetails, Examples};
use crate::records::example::{RecordType, Storage, StoredForm, Strings, without_form};
use crate::records::payload::{BlockDecoder, Decoding, Payload};
use crate::records::tensors::TensorForm;

/// The payload of a TFDS folder: Examples, whose features `features.json` makes into columns.
pub(super) struct Features(pub Examples);

#[derive(Serialize, Deserialize)]
struct Details {
    stored: Layout,
    /// Each column comes with the positions of its features in `stored`. One with no leaves is given as it is stored.
    columns: Vec<(Column, Vec<usize>)>,
}

/// Decodes the stored features, and turns them into the projected columns.
struct Assembly {
    stored: Arc<dyn BlockDecoder>,
    schema: SchemaRef,
    columns: Vec<Column>,
    limits: Limits,
}

impl BlockDecoder for Assembly {
    fn least_row_bytes(&self) -> usize {
        self.stored.least_row_bytes()
    }

    fn largest_record(&self) -> usize {
        self.stored.largest_record()
    }

    fn abridge(&self) -> Option<Arc<dyn Abridge>> {
        self.stored.abridge()
    }

    fn decode(&self, block: &RecordBlock, records: Range<usize>) -> Result<RecordBatch> {
        let stored = self.stored.decode(block, records)?;
        let (mut features, mut arrays) = (stored.columns(), Vec::new());
        for Column { field, leaves } in &self.columns {
            let mut next = |count: usize| features.split_off(..count).unwrap_or_default();
            let flat = leaves
                .iter()
                .map(|leaf| leaf.decode(next(leaf.stored().len()), &self.limits))
                .collect::<Result<Vec<_>>>()?;
            arrays.push(if leaves.is_empty() { next(1)[0].clone() } else { structs::assemble(field, &flat)? });
        }
        unify::batch(self.schema.clone(), arrays, stored.num_rows())
    }
}

impl Payload for Features {
    fn layout(&self, container: &Arc<dyn Container>, request: &PlanRequest) -> Result<Layout> {
        let mut asked = self.0.0.clone();
        let as_stored = || {
            let stored = option("format").text(request.inputs.iter().find_map(format_by_name).unwrap_or("tfrecord"));
            format!("{stored} reads its features as they are stored")
        };
        if asked.columns.record_type != RecordType::Auto || asked.names_types() {
            return Err(Error::invalid("a TFDS folder has its own types").with_hint(as_stored()));
        }
        asked.columns.record_type = RecordType::Example;
        let inferred = Examples(asked.clone()).layout(container, &PlanRequest { columns: None, ..*request })?;
        let mut details: RecordDetails = inferred.details()?;
        let sampled = |key: &str| {
            let names = [key.into(), format!("{key}/ragged_flat_values")];
            let Some(spec) = details.records.columns.iter().find(|spec| names.contains(&spec.feature)) else {
                return Sampled::Other;
            };
            match dtype::list_item(spec.field.data_type()).unwrap_or(&spec.field).data_type() {
                DataType::Utf8View => Sampled::Text,
                _ if spec.has_invalid_utf8 => Sampled::NotUtf8,
                _ => Sampled::Other,
            }
        };
        let keeps_bytes = asked.columns.strings == Strings::Never;
        let files = common_features(request)?;
        let described = files.as_ref().map(|files| files.columns(&sampled, keeps_bytes, request.context));

        let (mut columns, mut used) = (Vec::new(), HashSet::new());
        for column in described.transpose()?.unwrap_or_default() {
            let stored = column.leaves.iter().flat_map(|leaf| leaf.stored());
            let positions = stored
                .map(|(key, data_type)| details.records.require(&key, data_type, "features.json"))
                .collect::<Result<Vec<_>>>()?;
            if details.records.has_records
                && positions.iter().any(|&position| position >= inferred.schema.fields().len())
            {
                request.context.warn(format!(
                    "no sampled record has all the features of {:?}; what is absent is null",
                    column.field.name()
                ));
            }
            if !positions.iter().all(|&position| used.insert(position)) {
                return Err(Error::schema(format!(
                    "features.json describes a part of {:?} twice",
                    column.field.name()
                )));
            }
            columns.push((column, positions));
        }
        for (position, field) in
            inferred.schema.fields().iter().enumerate().filter(|(position, _)| !used.contains(position))
        {
            if columns.iter().any(|(column, _)| column.field.name() == field.name()) {
                let message = format!("the records store {:?} in another way than features.json says", field.name());
                return Err(Error::schema(message).with_hint(as_stored()));
            }
            columns.push((Column { field: Field::clone(&without_form(field)), leaves: Vec::new() }, vec![position]));
        }
        if !used.is_empty() {
            columns.sort_by(|(a, _), (b, _)| a.field.name().cmp(b.field.name()));
        }
        if let Some(paths) = request.columns {
            columns = columns.into_iter().map(|column| choose(column, paths)).collect::<Result<_>>()?;
        }
        let mut form = StoredForm::of_fields(inferred.schema.fields())?;
        for (Column { field, leaves }, _) in &columns {
            let mut node = files.as_ref().and_then(|files| files.root["featuresDict"]["features"].get(field.name()));
            for leaf in leaves {
                let tensor = TensorForm::is_needed(leaf).then(|| TensorForm::of(leaf));
                form.set(&leaf.key, Storage { tensor, tfds_feature: node.take().cloned(), ..Storage::default() });
            }
        }
        let schema =
            form.attach(&Vec::from_iter(columns.iter().map(|(column, _)| FieldRef::new(column.field.clone()))));
        let stored = Layout::new(details.records.schema(), inferred.is_guess, &details)?;
        let leaves = columns.iter().flat_map(|(column, _)| &column.leaves);
        let semantic_types = leaves.filter_map(|leaf| Some((leaf.key.clone(), leaf.semantic_type?))).collect();
        let mut layout = Layout::new(schema, inferred.is_guess, &Details { stored, columns })?;
        (layout.semantic_types, layout.has_nested_paths) = (semantic_types, true);
        Ok(layout)
    }

    fn decoding(&self, _: &Arc<dyn Container>, request: &ReadRequest) -> Result<Decoding> {
        let Details { stored, columns } = request.layout.details()?;
        let (columns, features): (_, Vec<_>) = request.projection.iter().map(|&column| columns[column].clone()).unzip();
        let stored = Examples::decoder(&ReadRequest { layout: &stored, projection: &features.concat(), ..*request })?;
        let assembly = Assembly { stored, schema: request.schema()?, columns, limits: request.context.limits };
        Ok(Decoding::ByBlock(Arc::new(assembly)))
    }

    fn verify(
        &self,
        container: &Arc<dyn Container>,
        request: &PlanRequest,
        fault: &mut dyn FnMut(Error),
    ) -> Result<u64> {
        self.0.verify(container, request, fault)
    }
}

/// Reads the features of the folders that hold the inputs, which must be the same in all.
fn common_features(request: &PlanRequest) -> Result<Option<FeatureFiles>> {
    let Some(root) = request.root else { return Ok(None) };
    let mut first = None::<(&Path, Option<FeatureFiles>)>;
    for folder in BTreeSet::from_iter(request.inputs.iter().filter_map(Input::path).filter_map(Path::parent)) {
        // A description may put its shards into folders of their own.
        let above = folder.ancestors().take_while(|folder| folder.starts_with(root));
        let own = above.filter_map(|it| FeatureFiles::read(it, request.context).transpose()).next().transpose()?;
        match &first {
            Some((other, known))
                if known.as_ref().map(FeatureFiles::content) != own.as_ref().map(FeatureFiles::content) =>
            {
                let error = Error::schema(format!("its features or labels are not those of {}", other.display()));
                return Err(error.in_file(folder.display()).with_hint("read the folders one by one"));
            }
            Some(_) => {}
            None => first = Some((folder, own)),
        }
    }
    Ok(first.and_then(|(_, features)| features))
}
