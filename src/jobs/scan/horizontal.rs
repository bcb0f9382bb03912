//! Reads inputs whose files each give some columns of the same rows, each with the reader of its own format.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::options::FormatOptions;
use crate::base::parallel::one_task;
use crate::columns::arrays::new_batch;
use crate::formats::registry;
use crate::interface::format::{Format, FormatReader};
use crate::interface::request::{Decoded, Layout, OpenInput, PlanRequest, ReadRequest, name_errors};
use crate::interface::row_index::{Effort, IndexRequest, RowIndex, Section};
use crate::interface::row_reader::{DecodedRows, RowBlock, RowData, RowFile, RowReader};
use crate::io::input::{Input, Position, Span};

pub(super) const NAME: &str = "horizontal";

/// This stands for the format of paired files. No registry lists it.
pub(super) struct Horizontal;

/// Plans store this as the options of the format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sides {
    pub sides: Vec<SideOptions>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SideOptions {
    pub format: String,
    pub options: FormatOptions,
    pub root: Option<PathBuf>,
}

#[derive(Clone)]
struct Paired(Vec<(Arc<dyn FormatReader>, Option<PathBuf>)>);

#[derive(Serialize, Deserialize)]
struct Details {
    layouts: Vec<Layout>,
    /// Each column has its side here, and its position in the layout of that side.
    origins: Vec<(usize, usize)>,
}

/// What a read takes from each side.
struct Projection {
    layouts: Vec<Layout>,
    of_sides: Vec<Vec<usize>>,
    /// Each projected column has its side here, and its position in the batches of that side.
    places: Vec<(usize, usize)>,
    schema: SchemaRef,
}

impl Format for Horizontal {
    fn name(&self) -> &str {
        NAME
    }

    fn extensions(&self) -> Vec<String> {
        Vec::new()
    }

    fn sniff(&self, _: &[u8]) -> bool {
        false
    }

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        let Sides { sides } = options.resolve(NAME, "paired files")?;
        let reader = |side: SideOptions| Ok((registry::by_name(&side.format)?.reader(&side.options)?, side.root));
        Ok(Arc::new(Paired(sides.into_iter().map(reader).collect::<Result<_>>()?)))
    }
}

/// Returns the files of an input, each with the rows that the input has.
fn files(input: &Input) -> Vec<Input> {
    let alone = |file: &Input| {
        let mut file = file.clone();
        file.span = input.span.as_ref().map(|span| Span { bytes: None, near: None, ..span.clone() });
        file.beside.clear();
        file
    };
    input.files().map(alone).collect()
}

fn unequal(files: &[Input], rows: impl Iterator<Item = String>) -> Error {
    let each = Vec::from_iter(files.iter().zip(rows).map(|(file, rows)| format!("{} has {rows}", file.name())));
    Error::schema(format!("paired files differ in their rows: {}", each.join(", ")))
}

impl Projection {
    fn new(request: &ReadRequest) -> Result<Self> {
        let Details { layouts, origins } = request.layout.details()?;
        let (mut of_sides, mut places) = (vec![Vec::new(); layouts.len()], Vec::new());
        for &(side, position) in request.projection.iter().map(|&column| &origins[column]) {
            places.push((side, of_sides[side].len()));
            of_sides[side].push(position);
        }
        Ok(Self { layouts, of_sides, places, schema: request.schema()? })
    }

    fn request<'a>(&'a self, side: usize, whole: &ReadRequest<'a>) -> ReadRequest<'a> {
        let (layout, projection) = (&self.layouts[side], &self.of_sides[side]);
        ReadRequest { layout, projection, filter_columns: None, collected_bytes: None, ..*whole }
    }

    /// Sets batches of the same rows side by side.
    fn join(&self, batches: &[RecordBatch]) -> Result<RecordBatch> {
        let columns = self.places.iter().map(|&(side, position)| batches[side].column(position).clone());
        Ok(new_batch(self.schema.clone(), columns.collect(), batches[0].num_rows())?)
    }
}

impl Paired {
    /// Indexes each whole file, and fails if those that have an index disagree.
    fn indexes(&self, files: &[Input], request: &IndexRequest) -> Result<Vec<Option<RowIndex>>> {
        let (projection, mut indexes) = (request.read.map(Projection::new).transpose()?, Vec::new());
        for (side, ((reader, _), file)) in self.0.iter().zip(files).enumerate() {
            let read = projection.as_ref().zip(request.read).map(|(projection, read)| projection.request(side, read));
            let index = reader.index(file, &IndexRequest { until: Position::END, read: read.as_ref(), ..*request });
            let stated = file.described_rows().map(|rows| RowIndex::streamed(rows, file.size().unwrap_or(0)));
            indexes.push(index.map_err(|error| error.in_file(file.name()))?.or(stated));
        }
        let counts = Vec::from_iter(indexes.iter().flatten().map(|index| index.rows));
        if counts.iter().any(|&rows| rows != counts[0]) {
            let rows = indexes.iter().map(|index| index.as_ref().map_or("some".into(), |index| index.rows.to_string()));
            return Err(unequal(files, rows));
        }
        Ok(indexes)
    }
}

impl FormatReader for Paired {
    fn layout(&self, request: &PlanRequest) -> Result<Layout> {
        let (all_files, mut layouts) = (Vec::from_iter(request.inputs.iter().map(files)), Vec::new());
        for (side, (reader, root)) in self.0.iter().enumerate() {
            let inputs = Vec::from_iter(all_files.iter().map(|files| files[side].clone()));
            let own =
                PlanRequest { inputs: &inputs, every_split: &inputs, root: root.as_deref(), columns: None, ..*request };
            layouts.push(reader.layout(&own)?);
        }
        let (mut fields, mut origins, mut names) = (Vec::new(), Vec::new(), std::collections::HashSet::new());
        for (side, layout) in layouts.iter().enumerate() {
            for (position, field) in layout.schema.fields().iter().enumerate() {
                if names.insert(field.name()) {
                    fields.push(field.clone());
                    origins.push((side, position));
                } else if request.columns.is_none_or(|wanted| wanted.contains(field.name())) {
                    let error = Error::schema(format!("two of the sources have a column {:?}", field.name()));
                    return Err(error.with_hint(format!("choose others with {}", option("columns"))));
                }
            }
        }
        let is_guess = layouts.iter().any(|layout| layout.is_guess);
        Layout::new(Arc::new(Schema::new(fields)), is_guess, &Details { layouts, origins })
    }

    fn open(&self, request: &ReadRequest) -> Result<OpenInput> {
        let projection = Arc::new(Projection::new(request)?);
        let open =
            |(side, (reader, _)): (usize, &(Arc<dyn FormatReader>, _))| reader.open(&projection.request(side, request));
        let opens = self.0.iter().enumerate().map(open).collect::<Result<Vec<_>>>()?;
        let (paired, layout, columns) = (self.clone(), request.layout.clone(), request.projection.to_vec());
        let (n_rows, context) = (request.n_rows, request.context.uninterrupted());
        Ok(Box::new(move |input| {
            let (files, wanted) = (files(input), input.wanted_rows(n_rows));
            // A read of some rows would not get to the ends of the files, so those are counted first.
            let effort = if wanted == (0..u64::MAX) { Effort::Stated } else { Effort::Count };
            let read = ReadRequest::new(&layout, &columns, &context);
            paired.indexes(&files, &IndexRequest { read: Some(&read), ..IndexRequest::new(effort, &context) })?;
            let side = |(open, file): (&OpenInput, &Input)| {
                let (tasks, wanted) = (name_errors(file, open(file))?, wanted.clone());
                let batches = tasks.flatten().map(move |decoded| decoded.map(|decoded| decoded.within(&wanted).batch));
                Ok(Side { batches: Box::new(batches), rest: None })
            };
            let sides = opens.iter().zip(&files).map(side).collect::<Result<_>>()?;
            let mut rows = InStep { sides, files, rows: wanted, projection: Arc::clone(&projection) };
            Ok(one_task(std::iter::from_fn(move || rows.next_batch().transpose())))
        }))
    }

    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        let Some(indexes) = self.indexes(&files(input), request)?.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let bytes = indexes.iter().map(|index| index.bytes).fold(0, u64::saturating_add);
        let is_seekable = indexes.iter().all(|index| index.is_seekable);
        Ok(Some(if is_seekable { RowIndex::computed } else { RowIndex::streamed }(indexes[0].rows, bytes)))
    }

    fn open_rows(&self, request: &ReadRequest) -> Result<Box<dyn RowReader>> {
        let projection = Arc::new(Projection::new(request)?);
        let open = |(side, (reader, _)): (usize, &(Arc<dyn FormatReader>, _))| {
            reader.open_rows(&projection.request(side, request))
        };
        let readers: Arc<[_]> = self.0.iter().enumerate().map(open).collect::<Result<_>>()?;
        let (paired, layout, columns) = (self.clone(), request.layout.clone(), request.projection.to_vec());
        let context = request.context.uninterrupted();
        DecodedRows::boxed(self.open(request)?, request, move |input| {
            let (files, read, mut sides) = (files(input), ReadRequest::new(&layout, &columns, &context), Vec::new());
            let indexes = paired
                .indexes(&files, &IndexRequest { read: Some(&read), ..IndexRequest::new(Effort::Locate, &context) })?;
            for ((file, index), reader) in files.iter().zip(indexes).zip(readers.iter()) {
                let Some((index, opened)) = index.filter(|it| it.is_seekable).zip(reader.open(file)?) else {
                    return Ok(None);
                };
                sides.push((Arc::clone(file.name()), index, opened));
            }
            Ok(Some(Box::new(PairedFiles {
                sides,
                readers: Arc::clone(&readers),
                projection: Arc::clone(&projection),
            })))
        })
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        let codecs = self.0.iter().zip(files(input)).map(|((reader, _), file)| reader.compression(&file, context));
        Ok(codecs.collect::<Result<Vec<_>>>()?.join(", "))
    }
}

struct Side {
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
    rest: Option<RecordBatch>,
}

/// Reads the files of one input in step.
struct InStep {
    sides: Vec<Side>,
    files: Vec<Input>,
    /// These rows are still to come.
    rows: Range<u64>,
    projection: Arc<Projection>,
}

impl InStep {
    fn next_batch(&mut self) -> Result<Option<Decoded>> {
        let mut heads = Vec::new();
        for side in self.sides.iter_mut().filter(|_| !self.rows.is_empty()) {
            let mut batches = side.rest.take().map(Ok).into_iter().chain(&mut side.batches);
            heads.push(batches.find(|next| !matches!(next, Ok(batch) if batch.num_rows() == 0)).transpose()?);
        }
        if heads.iter().all(Option::is_none) {
            return Ok(None);
        }
        let first_row = self.rows.start;
        let Some(heads) = heads.iter().map(Option::as_ref).collect::<Option<Vec<_>>>() else {
            self.rows.end = first_row;
            return Err(unequal(
                &self.files,
                heads.iter().map(|it| it.as_ref().map_or(first_row.to_string(), |_| "more".into())),
            ));
        };
        let len = heads.iter().map(|batch| batch.num_rows()).min().unwrap_or(0);
        for (side, batch) in self.sides.iter_mut().zip(&heads) {
            side.rest = Some(batch.slice(len, batch.num_rows() - len));
        }
        self.rows.start += len as u64;
        let batch = self.projection.join(&Vec::from_iter(heads.iter().map(|batch| batch.slice(0, len))))?;
        Ok(Some(Decoded::new(batch, first_row)))
    }
}

/// An open file, with its name and its own index.
type OpenSide = (Arc<str>, RowIndex, Box<dyn RowFile>);

/// The open files of one input.
struct PairedFiles {
    sides: Vec<OpenSide>,
    readers: Arc<[Box<dyn RowReader>]>,
    projection: Arc<Projection>,
}

impl RowFile for PairedFiles {
    fn read(&self, Section { rows, .. }: &Section) -> Result<RowData> {
        let read = |((name, index, file), reader): (&OpenSide, &dyn RowReader)| {
            let section = index.around(rows.clone());
            let data = file.read(&section).map_err(|error| error.in_file(name))?;
            let block = RowBlock::new(name, section.rows.start, data);
            reader.gather(&Vec::from_iter(rows.clone().map(|row| (&block, block.position_of(row)))))
        };
        let batches =
            self.sides.iter().zip(self.readers.iter().map(AsRef::as_ref)).map(read).collect::<Result<Vec<_>>>()?;
        self.projection.join(&batches).map(RowData::Decoded)
    }
}
