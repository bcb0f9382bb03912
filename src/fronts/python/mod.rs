//! The native module `shardframe._native`. Options arrive as JSON, and data crosses as Arrow capsules.

mod arrays;
mod batches;
mod call;
mod capsules;
mod cluster;
mod credentials;
#[cfg(unix)]
mod forks;
mod handler;
#[cfg(feature = "plugin")]
mod plugin;
#[cfg(feature = "plugin")]
mod plugin_abi;
mod predicates;
mod scan;
mod stream;
mod training;
mod write;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::settings::Settings;
use crate::formats::registry;
use crate::formats::tfrecord;
use crate::fronts::cli::{self, FromPython};
use crate::fronts::display;
use crate::interface::report::Report;
use crate::jobs::convert::Convert;
use crate::jobs::scan::spec_of_rows;
use crate::jobs::write::Sink;
use crate::records::protobuf::options::MessageSource;
use call::{Call, parse_options, to_json};
use capsules::Table;
use predicates::Filter;
use scan::{Sources, make_scan};
use stream::ArrowStream;

/// Page faults rival decoding, and this allocator keeps and reuses its pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyfunction]
fn collect(py: Python, sources: Sources, options: &str) -> PyResult<Table> {
    let call = Call::with_progress(py, "Reading", "bytes")?;
    let (schema, batches) =
        call.run(py, || make_scan(sources, options, call.prompt_handlers())?.for_polars().collect())?;
    Ok(Table { schema, batches })
}

#[pyfunction]
fn inspect(py: Python, sources: Sources, options: &str, count: bool, save_schema: Option<PathBuf>) -> PyResult<String> {
    let call = Call::with_progress(py, "Inspecting", "bytes")?;
    call.run(py, || {
        let scan = make_scan(sources, options, call.handlers())?;
        let report = if count { scan.count() } else { scan.inspect() }?;
        if let Some(path) = &save_schema {
            report.save_schema(path)?;
        }
        to_json(&report)
    })
}

fn parse_report(json: &str) -> Result<Report> {
    serde_json::from_str(json).map_err(|error| Error::invalid(format!("the report is not valid: {error}")))
}

#[pyfunction]
fn report_to_text(py: Python, report: &str, width: Option<usize>) -> PyResult<String> {
    Call::new(py)?.run(py, || Ok(display::report::show(&parse_report(report)?, width)))
}

#[pyfunction]
fn report_to_html(py: Python, report: &str, sources: Sources, options: &str, is_page: bool) -> PyResult<String> {
    let call = Call::new(py)?;
    call.run(py, || {
        display::page::render(&parse_report(report)?, &make_scan(sources, options, call.handlers())?, is_page)
    })
}

#[pyfunction]
fn verify(py: Python, sources: Sources, options: &str, against: Option<Sources>) -> PyResult<String> {
    let call = Call::with_progress(py, "Verifying", "bytes")?;
    call.run(py, || {
        let scan = make_scan(sources, options, call.handlers())?;
        to_json(&against.map_or_else(|| scan.verify(), |other| scan.verify_against(other))?)
    })
}

#[pyfunction]
fn take(py: Python, sources: Sources, rows: Vec<u64>, options: &str) -> PyResult<Table> {
    let call = Call::new(py)?;
    let batch = call.run(py, || make_scan(sources, options, call.prompt_handlers())?.for_polars().take(&rows))?;
    Ok(Table { schema: batch.schema(), batches: vec![batch] })
}

#[pyfunction]
fn index(py: Python, sources: Sources, options: &str) -> PyResult<write::Summary> {
    let call = Call::new(py)?;
    call.run(py, || make_scan(sources, options, call.handlers())?.index().map(write::summary))
}

#[pyfunction]
fn feature_spec(py: Python, schema: &str, options: &str) -> PyResult<String> {
    Call::new(py)?.run(py, || {
        let schema = serde_json::from_str(schema).map_err(|error| Error::invalid(error.to_string()))?;
        to_json(&tfrecord::feature_spec(&schema, &parse_options(options)?.parse("writing TFRecord")?)?)
    })
}

#[pyfunction]
fn feature_spec_of_files(py: Python, sources: Sources, read: &str, write: &str) -> PyResult<String> {
    let call = Call::with_progress(py, "Reading", "bytes")?;
    call.run(py, || {
        let options = parse_options(write)?.parse("writing TFRecord")?;
        to_json(&make_scan(sources, read, call.handlers())?.feature_spec(&options)?)
    })
}

/// Takes `first` and each item of `rest` as [`write::write`] does.
#[pyfunction]
fn feature_spec_of_rows(first: &Bound<PyAny>, rest: Bound<PyIterator>, options: &str) -> PyResult<String> {
    let (py, stream) = (first.py(), ArrowStream::new(first)?);
    let schema = stream.schema.clone();
    let streams = std::iter::once(Ok(stream)).chain(rest.map(|data| ArrowStream::new(&data?)));
    let batches = streams.flat_map(|stream| -> Box<dyn Iterator<Item = Result<_>>> {
        match stream {
            Ok(mut stream) => Box::new(std::iter::from_fn(move || py.detach(|| stream.next())).map(|it| Ok(it?))),
            Err(raised) => Box::new(std::iter::once(Err(std::io::Error::other(raised).into()))),
        }
    });
    let specs = parse_options(options)
        .and_then(|options| spec_of_rows(&schema, batches, &options.parse("writing TFRecord")?, &Context::default()));
    specs.and_then(|specs| to_json(&specs)).map_err(|error| call::to_python(py, error))
}

/// Loads a message, and returns the descriptor that stands for it in a process that lacks its files.
#[pyfunction]
fn embed_descriptor(py: Python, options: &str) -> PyResult<String> {
    let call = Call::new(py)?;
    call.run(py, || {
        let mut options = parse_options(options)?;
        let context = Context::new(&call.handlers().take_from(&mut options)?);
        to_json(&options.parse::<MessageSource>("a message")?.embedded(&context)?.descriptor)
    })
}

#[pyfunction]
fn formats(py: Python) -> PyResult<String> {
    Call::new(py)?.run(py, || to_json(&registry::list()))
}

#[pyfunction]
fn option_groups(py: Python) -> PyResult<String> {
    Call::new(py)?.run(py, || to_json(&crate::fronts::options::python::groups()))
}

#[pyfunction]
fn find_format(py: Python, name: &str) -> PyResult<String> {
    Call::new(py)?.run(py, || to_json(&registry::find(name)?))
}

#[pyfunction]
fn detect_format(py: Python, sources: Sources, options: &str) -> PyResult<String> {
    let call = Call::new(py)?;
    call.run(py, || to_json(&make_scan(sources, options, call.handlers())?.format()?))
}

#[pyfunction]
fn convert(
    py: Python,
    sources: Sources,
    dest: PathBuf,
    read: &str,
    write: &str,
    filter: Option<(Vec<String>, Py<PyAny>)>,
    engine: (bool, Option<Py<PyAny>>),
) -> PyResult<write::Summary> {
    let call = Call::with_progress(py, "Converting", "bytes")?;
    call.run(py, || {
        let sink = Sink::from_options(&dest, parse_options(write)?, Settings::default())?;
        let (mut scan, held, (resume, cluster)) =
            (make_scan(sources, read, call.prompt_handlers())?, Filter::default(), engine);
        scan.predicates.extend(filter.map(|filter| held.predicate(filter)));
        let mut convert = Convert::new(scan, sink).with_resume(resume);
        if let Some(meter) = call.meter() {
            convert = convert.with_progress(move |done, total| {
                meter.done.store(done, std::sync::atomic::Ordering::Relaxed);
                meter.set_total(total);
            });
        }
        convert.engine = cluster.map(cluster::engine);
        convert.run().map(write::summary)
    })
}

#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>, cluster: Py<PyAny>) -> u8 {
    py.detach(|| {
        let held = Filter::default();
        let parse_sql = |condition: &str| {
            let parse = |py: Python| {
                let parsed =
                    py.import("shardframe._filter").and_then(|it| it.call_method1("of_sql", (condition,))?.extract());
                parsed.map_err(|raised: PyErr| Error::invalid(raised.value(py).to_string()))
            };
            Python::attach(parse).map(|filter| held.predicate(filter))
        };
        cli::run(arguments, Some(&FromPython { ray: cluster::engine(cluster), parse_sql: &parse_sql }))
    })
}

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::batches::{Batches, NumpyBatches};
    #[pymodule_export]
    use super::capsules::{Table, schema_to_json};
    #[pymodule_export]
    use super::cluster::{locate_shards, publish_shards, run_part, sweep};
    #[pymodule_export]
    use super::handler::{NativeFile, OutgoingBatches, register_format};
    #[pymodule_export]
    use super::scan::{Plan, Stop, load_plan};
    #[pymodule_export]
    use super::training::{Dataset, Loader, load_dataset, load_loader};
    #[pymodule_export]
    use super::write::{output_format, write, write_bytes};
    #[pymodule_export]
    use super::{
        collect, convert, detect_format, embed_descriptor, feature_spec, feature_spec_of_files, feature_spec_of_rows,
        find_format, formats, index, inspect, main, option_groups, report_to_html, report_to_text, take, verify,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::base::error::silence_parser_panics();
        crate::base::hint::Front::Python.activate();
        super::credentials::install();
        #[cfg(unix)]
        super::forks::install();
        Ok(())
    }
}
