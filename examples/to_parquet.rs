//! Filters record batches on their way into the Parquet writer of arrow-rs.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{BooleanArray, RecordBatchReader};
use arrow_select::filter::filter_record_batch;
use parquet::arrow::ArrowWriter;
use shardframe::Scan;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let batches = Scan::new("examples/data/clicks@2").with_columns(["label", "user", "query"]).reader()?;
    let mut writer = ArrowWriter::try_new(tempfile::tempfile()?, batches.schema(), None)?;
    for batch in batches {
        let batch = batch?;
        let is_clicked = BooleanArray::from_unary(batch.column(0).as_primitive::<Int64Type>(), |label| label == 1);
        writer.write(&filter_record_batch(&batch, &is_clicked)?)?;
    }
    println!("{} clicks", writer.close()?.file_metadata().num_rows());
    Ok(())
}
