//! Uses every released public item with its released types, so that the tests stop compiling if one changes.
//!
//! Nothing here runs. Add to it with each release, and never change what is there.

#![expect(dead_code)]

use std::fmt::{Debug, Display};
use std::fs::File;
use std::hash::Hash;
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::str::FromStr;

use arrow_array::{RecordBatch, RecordBatchReader, RecordBatchWriter};
use arrow_schema::{ArrowError, SchemaRef};
use shardframe::report::{Fault, FeatureReport, FileReport, Report, Verification};
use shardframe::{
    Convert, Error, ErrorKind, Limits, Result, Scan, ScanReader, Sink, Source, Warning, WriteSummary, events, format,
    ipc, npy, npz, tfrecord,
};

/// Asserts that each of the types has the traits.
macro_rules! implement {
    ([$($bounds:tt)+] $($type:ty),+) => {{
        fn check<T: $($bounds)+>() {}
        $(check::<$type>();)+
    }};
}

/// Calls the setters that all builders of readers have.
macro_rules! reading {
    ($builder:expr) => {
        $builder
            .with_columns(["a"])
            .with_n_rows(1_usize)
            .with_batch_size(1_usize)
            .with_batch_bytes(1_usize)
            .with_limits(Limits::default())
            .with_warning_handler(|_: &Warning| {})
    };
}

fn traits() {
    implement!([Clone + Debug + Send + Sync] Scan, Sink, Convert, Source, Warning, format::FormatInfo);
    implement!([Clone + Debug + Default + Send + Sync]
        WriteSummary, Report, FileReport, FeatureReport, Verification, Fault, tfrecord::ReadOptions,
        tfrecord::WriteOptions, tfrecord::ReaderBuilder, tfrecord::WriterBuilder, npy::ReadOptions, npy::WriteOptions,
        npy::ReaderBuilder, npy::WriterBuilder, npz::ReadOptions, npz::WriteOptions, npz::ReaderBuilder,
        npz::WriterBuilder, events::ReadOptions, ipc::WriteOptions);
    implement!([Copy + Debug + Default + Eq + Send + Sync]
        Limits, tfrecord::Compression, tfrecord::ExtraColumns, tfrecord::Float64, tfrecord::Lists, tfrecord::OnCorrupt,
        tfrecord::RecordType, tfrecord::Strings, npy::Order, events::Kind, ipc::Compression);
    implement!([Copy + Debug + Eq] ErrorKind, npy::VoidType);
    implement!([Eq] WriteSummary, format::FormatInfo);
    implement!([serde::Serialize] Report, Verification, format::FormatInfo, tfrecord::FeatureSpec);
    implement!([Display] Warning, tfrecord::Compression, tfrecord::RecordType, npy::Header, npy::Dtype);
    implement!([Clone + Debug + PartialEq + Send + Sync] npy::Header, npy::Dtype);
    implement!([Clone + Debug + Send + Sync] npy::Array, npz::Archive);
    implement!([Eq + Hash] Warning);
    implement!([FromStr<Err = Error>] npy::Dtype);
    implement!([std::error::Error + From<std::io::Error> + From<ArrowError> + Send + Sync] Error);
    implement!([From<Error>] std::io::Error, ArrowError);
    implement!([From<&'static str> + From<PathBuf>] Source, Scan, Sink);
    implement!([RecordBatchReader + Debug + Send] ScanReader, tfrecord::Reader<File>, npy::Reader<File>, npz::Reader);
    implement!([RecordBatchWriter + Debug + Send] tfrecord::Writer<File>, npy::Writer<File>, npz::Writer<File>);
    implement!([Iterator<Item = Result<Vec<u8>>> + Debug] tfrecord::RecordReader<File>);
    implement!([Read + Seek + Debug + Send] format::InputFile);
    implement!([Write + Seek + Debug + Send] format::OutputFile);
    implement!([npy::Element] bool, i8, i16, i32, i64, u8, u16, u32, u64, half::f16, f32, f64, [f32; 2], [f64; 2]);
}

fn variants() {
    use tfrecord::{Compression, ExtraColumns, Float64, Lists, OnCorrupt, RecordType, Strings};
    use {ErrorKind::*, events::Kind};

    let _ = [Io, NotFound, AlreadyExists, CorruptData, Schema, Unsupported, InvalidArgument, Interrupted];
    let _ = [Compression::Auto, Compression::None, Compression::Gzip, Compression::Zlib];
    let _ = [Compression::Zstd, Compression::Bzip2, Compression::Snappy];
    let _ = [RecordType::Auto, RecordType::Raw, RecordType::Example, RecordType::SequenceExample];
    let _ = ([Lists::Auto, Lists::Always], [Strings::Auto, Strings::Never], [OnCorrupt::Raise, OnCorrupt::Skip]);
    let _ = ([ExtraColumns::Raise, ExtraColumns::Ignore], [Float64::Warn, Float64::Bytes, Float64::Raise]);
    let _ = [Kind::Scalars, Kind::Histograms, Kind::Images, Kind::Text, Kind::Hparams, Kind::Tensors];
    let _ = ([npy::Order::C, npy::Order::Fortran], npy::VoidType::Bfloat16);
    let _ = [ipc::Compression::None, ipc::Compression::Lz4, ipc::Compression::Zstd];
}

fn errors(error: Error) {
    let _: (ErrorKind, Option<&str>, Option<&str>) = (error.kind(), error.file(), error.hint());
    let _: [Option<u64>; 2] = [error.record(), error.offset()];
    let _: Limits = Limits::default()
        .with_max_record_bytes(1_u64)
        .with_max_features(1_usize)
        .with_max_nesting(1_usize)
        .with_max_header_bytes(1_usize)
        .with_max_expansion_bytes(1_u64);
}

fn jobs(schema: SchemaRef, file: File) -> Result<()> {
    let sources = [Source::bytes(vec![0_u8]), Source::reader("name", file)];
    let scan: Scan = reading!(Scan::from_sources(sources))
        .with_format("npy")
        .with_split("train")
        .with_tfrecord_options(tfrecord::ReadOptions::new())
        .with_events_options(events::ReadOptions::new())
        .with_npy_options(npy::ReadOptions::new())
        .with_npz_options(npz::ReadOptions::new())
        .with_storage_options([("name", "value")])
        .with_shard(0_usize, 1_usize)
        .with_include_file_paths("path")
        .with_row_index("row", 0_u32)
        .with_hive_partitioning(true)
        .with_hive_schema(schema)
        .with_hidden_file_prefix(["_"])
        .with_allow_missing_shards(true)
        .with_n_threads(1_usize)
        .with_interrupt(|| false);
    // SAFETY: this never runs.
    let scan = unsafe { scan.with_memory_map(true) };
    let _: (SchemaRef, Vec<RecordBatch>) = scan.collect()?;
    let _: ([Report; 2], Verification) = ([scan.inspect()?, scan.count()?], scan.verify()?);
    let _: (WriteSummary, RecordBatch, format::FormatInfo) = (scan.index()?, scan.take(&[0_u64])?, scan.format()?);
    let sink: Sink = Sink::new("out")
        .with_format("npy")
        .with_overwrite(true)
        .with_append(true)
        .with_max_rows_per_file(1_usize)
        .with_approximate_bytes_per_file(1_usize)
        .with_tfrecord_options(tfrecord::WriteOptions::new())
        .with_npy_options(npy::WriteOptions::new())
        .with_npz_options(npz::WriteOptions::new())
        .with_ipc_options(ipc::WriteOptions::new().with_compression(ipc::Compression::Lz4))
        .with_n_threads(1_usize)
        .with_limits(Limits::default())
        .with_storage_options([("name", "value")])
        .with_warning_handler(|_: &Warning| {});
    let reader: ScanReader = scan.reader()?;
    let _: WriteSummary = sink.write(reader)?;
    let convert = Convert::new(Scan::new("in"), sink).with_progress(|_: u64, _: Option<u64>| {}).with_resume(true);
    let summary: WriteSummary = convert.run()?;
    let _: (Vec<PathBuf>, u64, u64) = (summary.files, summary.rows, summary.bytes);
    Ok(())
}

fn reports(report: Report, file: FileReport, feature: FeatureReport, verified: Verification, fault: Fault) {
    let _: Result<()> = report.save_schema("path");
    let _: (String, Option<String>, u64) = (report.format, report.record_type, report.records);
    let _: (Vec<FileReport>, Vec<FeatureReport>) = (report.files, report.features);
    let _: (String, String, Option<u64>, u64) = (file.path, file.compression, file.bytes, file.records);
    let _: (String, String, Vec<String>, u64) = (feature.name, feature.dtype, feature.kinds, feature.present);
    let _: [Option<usize>; 2] = [feature.min_length, feature.max_length];
    let _: (Option<Vec<usize>>, Option<String>) = (feature.shape, feature.sample);
    let _: (u64, u64, Vec<Fault>) = (verified.files, verified.records, verified.faults);
    let _: (Option<String>, [Option<u64>; 2], String) = (fault.file, [fault.record, fault.offset], fault.message);
}

struct Custom;

impl format::Handler for Custom {
    fn name(&self) -> &str {
        "custom"
    }

    fn extensions(&self) -> Vec<String> {
        Vec::new()
    }

    fn sniff(&self, _: &[u8]) -> bool {
        false
    }
}

fn formats(input: format::InputFile, output: format::OutputFile) -> Result<()> {
    let batches: Box<dyn RecordBatchReader + Send> = format::Handler::read(&Custom, input)?;
    let _: Result<(), ArrowError> = format::Handler::write(&Custom, batches, output);
    let _: (Vec<format::FormatInfo>, format::FormatInfo) = (format::list(), format::detect(b"head")?);
    let found: format::FormatInfo = format::find("npy")?;
    let _: (String, Vec<String>) = (found.name, found.extensions);
    format::register(Custom)
}

fn records(schema: SchemaRef, batch: &RecordBatch, bytes: &[u8]) -> Result<()> {
    use tfrecord::*;

    let read = ReadOptions::new()
        .with_record_type(RecordType::Raw)
        .with_compression(Compression::Gzip)
        .with_verify_crc(true)
        .with_on_corrupt(OnCorrupt::Skip)
        .with_infer_schema_length(Some(1_usize))
        .with_schema(schema.clone())
        .with_schema_file("path")
        .with_schema_overrides(schema.clone())
        .with_lists(Lists::Always)
        .with_strings(Strings::Never)
        .with_extra_columns(ExtraColumns::Ignore);
    let _: Reader<&[u8]> = reading!(ReaderBuilder::new()).with_options(read).build(bytes)?;
    let write = WriteOptions::new()
        .with_record_type(RecordType::Raw)
        .with_compression(Compression::Gzip)
        .with_compression_level(1_i32)
        .with_float64(Float64::Bytes)
        .with_feature_lists(["a"])
        .with_write_schema(true);
    let specs: Vec<FeatureSpec> = feature_spec(&schema, &write)?;
    let _: (&String, bool, &Vec<Option<usize>>) = (&specs[0].name, specs[0].is_feature_list, &specs[0].shape);
    let _: &String = &specs[0].dtype;
    let builder = WriterBuilder::new().with_options(write).with_limits(Limits::default());
    let mut writer: Writer<Vec<u8>> = builder.with_warning_handler(|_: &Warning| {}).build(Vec::new(), schema)?;
    let _: (Result<()>, Vec<u8>) = (writer.write(batch), writer.finish()?);

    let reader = RecordReader::new(bytes).with_compression(Compression::Gzip).with_verify_crc(true);
    let _: Option<&[u8]> = reader.with_limits(Limits::default()).read()?;
    let mut writer = RecordWriter::new(Vec::new());
    let _: ([Result<()>; 2], Vec<u8>) = ([writer.write(bytes), writer.flush()], writer.into_inner()?);
    let events = events::ReadOptions::new().with_kind(events::Kind::Text).with_verify_crc(true);
    let _: events::ReadOptions = events.with_on_corrupt(OnCorrupt::Skip);
    Ok(())
}

fn npy_tables(schema: SchemaRef, batch: &RecordBatch, bytes: &[u8], file: File) -> Result<()> {
    use npy::*;

    let read = ReadOptions::new().with_column_name("a").with_split_columns(true).with_split_column_names(["a"]);
    let read = read.with_row_per_file(true).with_dtype(VoidType::Bfloat16).with_fixed_shape_tensor(true);
    let _: Reader<&[u8]> = reading!(ReaderBuilder::new()).with_options(read).build(bytes)?;
    let write = WriteOptions::new().with_stack(true).with_order(Order::C).with_fill_null(0);
    let builder = WriterBuilder::new().with_options(write).with_spool_folder("folder");
    let mut writer: Writer<File> = builder.with_warning_handler(|_: &Warning| {}).build(file, schema)?;
    let _: (Result<()>, File) = (writer.write(batch), writer.finish()?);
    Ok(())
}

fn npy_arrays(bytes: &[u8], file: File) -> Result<()> {
    use npy::*;

    let header: Header = Header::new(f32::dtype(), &[1_usize], Order::C)?;
    let _: [Header; 2] = [Header::read(bytes)?, Header::read_with_limits(bytes, &Limits::default())?];
    let _: (&Dtype, &[usize], Order) = (header.dtype(), header.shape(), header.order());
    let _: (Vec<u8>, usize, usize) = (header.to_bytes(), header.data_bytes(), header.dtype().item_size());
    // SAFETY: this never runs.
    let (array, mut mapped): (Array, ArrayMut) = unsafe { (Array::map("path")?, ArrayMut::map("path")?) };
    let _: [Array; 2] = [Array::from_bytes(header, vec![0_u8])?, Array::read(bytes)?];
    let _: (&Header, &[u8], Vec<f32>) = (array.header(), array.as_bytes(), array.to_vec()?);
    let _: [Result<()>; 3] = [array.write(&file), write_array(&file, &[1], Order::C, &[1_f32]), mapped.flush()];
    let view: View<f32, 1> = array.view(Order::C)?;
    let _: ([usize; 1], Order, Option<&f32>) = (view.shape(), view.order(), view.get([0]));
    let _: [&[f32]; 2] = [view.as_slice(), &view];
    let _: &Header = mapped.header();
    let _: &mut [u8] = mapped.as_bytes_mut();
    let mut view: ViewMut<f32, 1> = mapped.view_mut(Order::C)?;
    let _: ([usize; 1], Order, Option<&f32>) = (view.shape(), view.order(), view.get([0]));
    let _: Option<&mut f32> = view.get_mut([0]);
    let _: &mut [f32] = &mut view;
    let mut writer: ArrayWriter<File, f32> = ArrayWriter::new(file, &[1_usize])?;
    let _: (Result<()>, File) = (writer.write(&[1.0]), writer.finish()?);
    Ok(())
}

fn archives(schema: SchemaRef, batch: &RecordBatch, [first, second]: [File; 2]) -> Result<()> {
    use npz::*;

    let read = ReadOptions::new().with_members(["a"]).with_row_per_file(true);
    let read = read.with_dtype(npy::VoidType::Bfloat16).with_fixed_shape_tensor(true);
    let _: Reader = reading!(ReaderBuilder::new()).with_options(read).build(first)?;
    let write = WriteOptions::new().with_compressed(true).with_compression_level(1_i32).with_fill_null(0);
    let builder = WriterBuilder::new().with_options(write).with_spool_folder("folder").with_n_threads(1_usize);
    let mut writer: Writer<Vec<u8>> = builder.with_warning_handler(|_: &Warning| {}).build(Vec::new(), schema)?;
    let _: (Result<()>, Vec<u8>) = (writer.write(batch), writer.finish()?);

    let archive: Archive = Archive::open("path").or(Archive::new(second))?.with_limits(Limits::default());
    let _: (usize, Option<&str>, npy::Header) = (archive.names().len(), archive.names().next(), archive.header("a")?);
    let mut writer: ArchiveWriter<Vec<u8>> = ArchiveWriter::new(Vec::new()).with_compressed(true);
    writer.write_array("a", &[1], npy::Order::C, &[1_f32])?;
    let _: (Result<()>, Vec<u8>) = (writer.write("b", &archive.read("a")?), writer.finish()?);
    Ok(())
}

#[cfg(feature = "parquet")]
fn parquet(sink: Sink) -> Sink {
    use shardframe::parquet::{Compression, WriteOptions};

    implement!([Copy + Debug + Default + Eq] Compression);
    implement!([Clone + Debug + Default] WriteOptions);
    let _ = [Compression::None, Compression::Snappy, Compression::Gzip, Compression::Lz4];
    let options = WriteOptions::new().with_compression(Compression::Zstd).with_compression_level(1_i32);
    sink.with_parquet_options(options.with_row_group_size(1_usize).with_row_group_bytes(1_usize))
}

#[cfg(feature = "async")]
async fn asynchronous(schema: SchemaRef, batch: &RecordBatch, bytes: &[u8]) -> Result<()> {
    use futures_util::Stream;
    use tfrecord::asynchronous::{Reader, RecordReader, RecordWriter, Writer};

    implement!([Stream<Item = Result<RecordBatch>> + Debug + Send] Reader<&[u8]>);
    implement!([Stream<Item = Result<Vec<u8>>> + Debug + Send] RecordReader<&[u8]>);
    let reader: Reader<&[u8]> = tfrecord::ReaderBuilder::new().build_async(bytes).await?;
    let _: SchemaRef = reader.schema();
    let mut writer: Writer<Vec<u8>> = tfrecord::WriterBuilder::new().build_async(Vec::new(), schema)?;
    let _: ([Result<()>; 2], Vec<u8>) = ([writer.write(batch).await, writer.flush().await], writer.finish().await?);

    let reader = RecordReader::new(bytes).with_compression(tfrecord::Compression::Gzip).with_verify_crc(true);
    let mut reader = reader.with_limits(Limits::default());
    let _: (Option<u64>, bool) = (reader.read_len().await?, reader.skip_record().await?);
    let _: Option<&[u8]> = reader.read().await?;
    let mut writer = RecordWriter::new(Vec::new());
    let _: [Result<()>; 2] = [writer.write(bytes).await, writer.flush().await];
    let _: Vec<u8> = writer.into_inner().await?;
    Ok(())
}

#[cfg(feature = "polars")]
fn frames() {
    use ::polars::prelude::{DataFrame, LazyFrame, PolarsResult};
    use shardframe::polars::*;

    let _: [fn(Scan) -> PolarsResult<LazyFrame>; 4] = [scan, scan_tfrecord, scan_npy, scan_npz];
    let _: [fn(Scan) -> PolarsResult<DataFrame>; 4] = [read, read_tfrecord, read_npy, read_npz];
    type Write = fn(&DataFrame, Sink) -> PolarsResult<WriteSummary>;
    let _: [Write; 4] = [write, write_tfrecord, write_npy, write_npz];
}

/// These were added after 91aea25.
mod second_release {
    use arrow_array::BooleanArray;
    use serde::{Serialize, de::DeserializeOwned};
    use shardframe::report::{FieldOutline, LogReport, PartitionReport, SplitReport};
    use shardframe::tfrecord::{Encoding, Enums, TimeUnit};
    use shardframe::{Balance, Dataset, Loader, LoaderOptions, Plan, Split, array_record};

    use super::*;

    /// Calls the setters that name a message, and those of encodings.
    macro_rules! message {
        ($options:expr) => {
            $options
                .with_message("Song")
                .with_descriptor("song.proto")
                .with_descriptor_set(vec![0_u8])
                .with_include_paths(["protos"])
                .with_encodings([("x", Encoding::Raw)])
        };
    }

    fn traits() {
        implement!([Clone + Debug + Send + Sync + Serialize + DeserializeOwned] Plan, Split);
        implement!([Clone + Debug + Send + Sync] Loader);
        implement!([Debug + Send + Sync] Dataset);
        implement!([Clone + Debug + Default + Send + Sync]
            LoaderOptions, array_record::WriteOptions, events::WriteOptions, FieldOutline, LogReport, PartitionReport,
            SplitReport);
        implement!([Copy + Debug + Eq + Send + Sync] Balance, Encoding, Enums, TimeUnit, array_record::Compression);
        implement!([Eq] Split);
    }

    fn variants() {
        use array_record::Compression;

        let _ = ([ErrorKind::Internal, ErrorKind::Handler], [Balance::Bytes, Balance::Rows]);
        let _ = ([Encoding::Raw, Encoding::Tensor, Encoding::Npy], [Enums::Names, Enums::Numbers]);
        let _ = [TimeUnit::Ns, TimeUnit::Us, TimeUnit::Ms];
        let _ = [Compression::None, Compression::Zstd, Compression::Snappy];
    }

    fn queries_and_plans(scan: Scan) -> Result<()> {
        let scan =
            scan.with_slice(-1_i64, 1_usize).with_predicate(["a"], |_: &RecordBatch| Ok(BooleanArray::new_null(0)));
        let _: u64 = scan.num_rows()?;
        let plan: Plan = scan.plan()?.with_storage_options([("name", "value")]).with_warning_handler(|_: &Warning| {});
        let splits: Vec<Split> = plan.splits(2_usize)?;
        let _: (SchemaRef, ScanReader) = (plan.schema(), plan.read(&splits[0])?);
        let _: (Option<u64>, u64) = (splits[0].num_rows(), splits[0].stored_bytes());
        Ok(())
    }

    fn training(scan: Scan) -> Result<()> {
        let data: Dataset = scan.dataset()?;
        let _: (SchemaRef, u64, RecordBatch) = (data.schema(), data.num_rows(), data.take(&[0_u64])?);
        let options = LoaderOptions::new().with_shuffle(true).with_seed(0_u64).with_shuffle_buffer_bytes(1_u64);
        let loader: Loader = scan.loader(options.with_balance(Balance::Rows).with_drop_last(true))?;
        let loader = loader.with_epoch(0_u64).with_shard(0_usize, 1_usize).with_start_batch(0_u64);
        let _: (SchemaRef, u64, ScanReader) = (loader.schema(), loader.num_batches()?, loader.reader()?);
        Ok(())
    }

    fn options(sink: Sink) {
        let read = message!(tfrecord::ReadOptions::new()).with_enums(Enums::Names).with_defaults(true);
        let _: tfrecord::ReadOptions = read.with_time_unit(TimeUnit::Ns).with_list_names(["box/*"]);
        let _: npy::ReadOptions = npy::ReadOptions::new().with_column_per_file(true);
        let chunks = message!(array_record::WriteOptions::new())
            .with_group_size(1_usize)
            .with_compression(array_record::Compression::Zstd)
            .with_compression_level(1_i32)
            .with_record_type(tfrecord::RecordType::Raw)
            .with_float64(tfrecord::Float64::Warn)
            .with_feature_lists(["a"])
            .with_write_schema(true);
        let _: Sink = sink
            .with_tfrecord_options(message!(tfrecord::WriteOptions::new()))
            .with_array_record_options(chunks)
            .with_events_options(events::WriteOptions::new().with_kind(events::Kind::Text))
            .with_ipc_options(ipc::WriteOptions::new().with_view_types(true))
            .with_partition_by(["day"])
            .with_include_key(true)
            .with_shuffle(true)
            .with_seed(0_u64);
    }

    fn reports(report: Report, feature: FeatureReport, field: FieldOutline) {
        let _: (Vec<FieldOutline>, bool) = (report.outline, report.is_partial);
        let _: ([Option<usize>; 2], Option<String>) = ([feature.min_bytes, feature.max_bytes], feature.content);
        let _: ([String; 3], bool) = ([field.path, field.wire_type, field.sample], field.is_repeated);
        for SplitReport { name, files, records, .. } in report.splits {
            let _: (String, [u64; 2]) = (name, [files, records]);
        }
        for PartitionReport { name, dtype, values, sample, .. } in report.partitions {
            let _: ([String; 3], u64) = ([name, dtype, sample], values);
        }
        for LogReport { run, kind, tag, count, .. } in report.logs {
            let _: ([String; 3], u64) = ([run, kind, tag], count);
        }
    }

    #[cfg(feature = "parquet")]
    fn parquet(options: shardframe::parquet::WriteOptions) -> shardframe::parquet::WriteOptions {
        options.with_huggingface(true)
    }

    #[cfg(feature = "object-store")]
    fn stores(
        scan: Scan,
        sink: Sink,
        store: std::sync::Arc<dyn shardframe::object_store::ObjectStore>,
    ) -> (Scan, Sink) {
        (scan.with_object_store("s3://bucket", store.clone()), sink.with_object_store("s3://bucket", store))
    }

    #[cfg(feature = "polars")]
    fn frames(scan: Scan, filter: ::polars::prelude::Expr) -> Scan {
        scan.with_filter(filter)
    }
}
