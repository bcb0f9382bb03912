//! Registers a format of one column of text, and converts to and from it.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use shardframe::format::{self, Handler, InputFile, OutputFile};
use shardframe::{Convert, Scan};

const MAGIC: &str = "#lines\n";

struct Lines;

impl Handler for Lines {
    fn name(&self) -> &str {
        "lines"
    }

    fn extensions(&self) -> Vec<String> {
        vec!["lines".into()]
    }

    fn sniff(&self, head: &[u8]) -> bool {
        head.starts_with(MAGIC.as_bytes())
    }

    fn read(&self, file: InputFile) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let schema = Arc::new(Schema::new(vec![Field::new("line", DataType::Utf8, true)]));
        let (mut lines, for_batches) = (BufReader::new(file).lines().skip(1), schema.clone());
        let next = move || match lines.by_ref().take(1024).collect::<Result<Vec<_>, _>>() {
            Ok(lines) if lines.is_empty() => None,
            Ok(lines) => Some(RecordBatch::try_new(for_batches.clone(), vec![Arc::new(StringArray::from(lines))])),
            Err(error) => Some(Err(error.into())),
        };
        Ok(Box::new(RecordBatchIterator::new(std::iter::from_fn(next), schema)))
    }

    fn write(&self, batches: Box<dyn RecordBatchReader + Send>, file: OutputFile) -> Result<(), ArrowError> {
        let refuse = || ArrowError::InvalidArgumentError("lines are one column, with no nulls or line ends".into());
        let mut file = BufWriter::new(file);
        file.write_all(MAGIC.as_bytes())?;
        for batch in batches {
            let batch = batch?;
            let [column] = batch.columns() else { return Err(refuse()) };
            for line in arrow_cast::cast(column, &DataType::Utf8)?.as_string::<i32>() {
                writeln!(file, "{}", line.filter(|line| !line.contains(['\r', '\n'])).ok_or_else(refuse)?)?;
            }
        }
        Ok(file.flush()?)
    }
}

fn main() -> shardframe::Result<()> {
    format::register(Lines)?;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("queries.lines");
    Convert::new(Scan::new("examples/data/clicks@2").with_columns(["query"]), &path).run()?;

    let report = Scan::new(&path).inspect()?;
    assert_eq!((report.format.as_str(), report.records), ("lines", 200));
    println!("{} rows of {}", report.records, report.format);
    Ok(())
}
