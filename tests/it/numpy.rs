//! Against files that NumPy wrote. The cube is `arange(24)` in the shape (2, 3, 4).

use std::fs::{self, File};
use std::io::Cursor;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int32Type};
use arrow_array::{ArrayRef, Int32Array, RecordBatch, RecordBatchReader};
use shardframe::npy::{self, Array, ArrayMut, ArrayWriter, Header, Order, write_array};
use shardframe::npz::{self, Archive, ArchiveWriter};
use shardframe::{Error, ErrorKind, Result, Sink};

const CUBE: &[u8] = include_bytes!("../data/cube.npy");
const FORTRAN: &[u8] = include_bytes!("../data/cube-fortran.npy");
const BIG_FORTRAN: &[u8] = include_bytes!("../data/cube-big-fortran.npy");
const TABLE: &str = "tests/data/table.npz";

fn cube() -> Vec<i32> {
    (0..24).collect()
}

fn leaves(column: &ArrayRef) -> &[i32] {
    column.as_fixed_size_list().values().as_fixed_size_list().values().as_primitive::<Int32Type>().values()
}

#[test]
fn a_header_is_read_alone() -> Result<()> {
    let header = Header::read(&BIG_FORTRAN[..128])?;
    assert_eq!((header.dtype(), header.shape(), header.order()), (&">i4".parse()?, &[2, 3, 4][..], Order::Fortran));
    Ok(())
}

#[test]
fn views_check_type_order_and_rank() -> Result<()> {
    let array = Array::read(FORTRAN)?;
    let view = array.view::<i32, 3>(Order::Fortran)?;
    assert_eq!((view.get([1, 0, 2]), view.get([2, 0, 0])), (Some(&14), None));
    assert_eq!(
        array.view::<f32, 2>(Order::C).unwrap_err().to_string(),
        "the array is <i4 of rank 3 in Fortran order, but the view is <f4 of rank 2 in C order"
    );
    assert!(array.view::<i32, 3>(Order::C).is_err() && array.view::<i32, 2>(Order::Fortran).is_err());
    let big = Array::read(BIG_FORTRAN)?;
    assert!(big.view::<i32, 3>(Order::Fortran).is_err());
    assert_eq!(big.to_vec::<i32>()?, cube());
    Ok(())
}

#[test]
fn arrays_are_written_as_numpy_writes_them() -> Result<()> {
    let (mut whole, mut fortran) = (Vec::new(), Vec::new());
    write_array(&mut whole, &[2, 3, 4], Order::C, &cube())?;
    write_array(&mut fortran, &[2, 3, 4], Order::Fortran, &Array::read(FORTRAN)?.view::<i32, 3>(Order::Fortran)?)?;
    let mut growing = ArrayWriter::new(Cursor::new(Vec::new()), &[3, 4])?;
    assert_eq!(growing.write(&[0; 5]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    cube().chunks(12).try_for_each(|row| growing.write(row))?;
    assert_eq!([whole, fortran, growing.finish()?.into_inner()], [CUBE, FORTRAN, CUBE]);
    Ok(())
}

#[test]
fn a_map_changes_its_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("cube.npy");
    fs::write(&path, CUBE)?;
    // SAFETY: nothing else knows this file.
    let mut array = unsafe { ArrayMut::map(&path) }?;
    *array.view_mut::<i32, 3>(Order::C)?.get_mut([1, 2, 3]).unwrap() = -1;
    array.flush()?;
    drop(array);
    assert_eq!(fs::read(&path)?, [&CUBE[..CUBE.len() - 4], &[0xff; 4]].concat());
    // SAFETY: as above.
    assert_eq!(unsafe { Array::map(&path) }?.view::<i32, 3>(Order::C)?[22..], [22, -1]);
    Ok(())
}

#[test]
fn npy_batches_in_both_directions() -> Result<()> {
    let reader = npy::ReaderBuilder::new().with_batch_size(1).build(BIG_FORTRAN)?;
    let mut writer = npy::WriterBuilder::new().build(Cursor::new(Vec::new()), reader.schema())?;
    for (batch, row) in reader.zip(cube().chunks(12)) {
        let batch = batch?;
        assert_eq!(leaves(batch.column(0)), row);
        writer.write(&batch)?;
    }
    assert_eq!(writer.finish()?.into_inner(), CUBE);
    let cut = npy::ReaderBuilder::new().build(&CUBE[..200])?.next().unwrap();
    assert_eq!(Error::from(cut.unwrap_err()).kind(), ErrorKind::CorruptData);
    Ok(())
}

#[test]
fn plain_bytes_are_read_as_the_dtype_given() -> Result<()> {
    let header = Header::new("|V2".parse()?, &[2], Order::C)?;
    let file = [&header.to_bytes()[..], b"\x80\x3f\x00\xc0"].concat();
    let options = npy::ReadOptions::new().with_dtype(npy::VoidType::Bfloat16);
    let batch = npy::ReaderBuilder::new().with_options(options).build(&file[..])?.next().unwrap()?;
    assert_eq!(batch.column(0).as_primitive::<Float32Type>().values(), &[1.0, -2.0]);
    Ok(())
}

#[test]
fn a_writer_does_not_finish_after_an_error() -> Result<()> {
    let batch = RecordBatch::try_from_iter([("x", Arc::new(Int32Array::from(vec![None])) as ArrayRef)])?;
    let mut writer = npy::WriterBuilder::new().build(Cursor::new(Vec::new()), batch.schema())?;
    assert_eq!(writer.write(&batch).unwrap_err().kind(), ErrorKind::Schema);
    assert!(writer.finish().is_err());
    Ok(())
}

#[test]
fn members_by_name() -> Result<()> {
    let archive = Archive::open(TABLE)?;
    assert_eq!(archive.names().collect::<Vec<_>>(), ["cube", "name"]);
    assert_eq!(archive.header("name")?.dtype().to_string(), "<U1");
    assert_eq!(archive.read("cube")?.to_vec::<i32>()?, cube());
    assert!(archive.read("other").unwrap_err().to_string().contains(r#""cube", "name""#));

    let mut writer = ArchiveWriter::new(Vec::new());
    writer.write("copy", &archive.read("cube")?)?;
    assert!(writer.write_array("copy", &[], Order::C, &[0_u8]).is_err());
    assert!(writer.write_array("../up", &[], Order::C, &[0_u8]).is_err());
    assert_eq!(&writer.finish()?[64..][..CUBE.len()], CUBE);
    Ok(())
}

#[test]
fn npz_batches_in_both_directions() -> Result<()> {
    let batch = npz::ReaderBuilder::new().build(File::open(TABLE)?)?.next().unwrap()?;
    assert_eq!((leaves(batch.column(0)), batch.column(1).as_string_view().value(1)), (&cube()[..], "é"));
    let mut writer = npz::WriterBuilder::new().build(Vec::new(), batch.schema())?;
    writer.write(&batch)?;
    let (ours, numpys) = (Archive::new(Cursor::new(writer.finish()?))?, Archive::open(TABLE)?);
    for name in numpys.names() {
        assert_eq!(
            (ours.header(name)?, ours.read(name)?.as_bytes()),
            (numpys.header(name)?, numpys.read(name)?.as_bytes())
        );
    }
    Ok(())
}

#[test]
fn a_sink_appends_and_replaces_only_on_request() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (sink, rows) = (Sink::new(folder.path().join("a.npy")), || npy::ReaderBuilder::new().build(CUBE));
    sink.write(rows()?)?;
    assert_eq!(sink.write(rows()?).unwrap_err().kind(), ErrorKind::AlreadyExists);
    let summary = sink.with_append(true).write(rows()?)?;
    assert_eq!(Array::read(File::open(&summary.files[0])?)?.to_vec::<i32>()?, cube().repeat(2));
    Ok(())
}

#[test]
fn archives_agree_with_the_zip_crate() -> std::result::Result<(), Box<dyn std::error::Error>> {
    for (is_compressed, method) in [(false, zip::CompressionMethod::Stored), (true, zip::CompressionMethod::Deflated)] {
        let mut ours = ArchiveWriter::new(Vec::new()).with_compressed(is_compressed);
        ours.write_array("cube", &[2, 3, 4], Order::C, &cube())?;
        let mut archive = zip::ZipArchive::new(Cursor::new(ours.finish()?))?;
        let (mut member, mut content) = (archive.by_name("cube.npy")?, Vec::new());
        std::io::copy(&mut member, &mut content)?;
        assert_eq!((member.compression(), content.as_slice()), (method, CUBE));

        let mut theirs = zip::ZipWriter::new(Cursor::new(Vec::new()));
        theirs.start_file("cube.npy", zip::write::SimpleFileOptions::default().compression_method(method))?;
        std::io::Write::write_all(&mut theirs, CUBE)?;
        let array = Archive::new(Cursor::new(theirs.finish()?.into_inner()))?.read("cube")?;
        assert_eq!(array.to_vec::<i32>()?, cube());
    }
    Ok(())
}

#[test]
#[cfg(feature = "ndarray")]
fn ndarrays_have_the_items_that_numpy_wrote() -> shardframe::Result<()> {
    let cube: ndarray::Array3<i32> = Array::read(std::fs::File::open("tests/data/cube.npy")?)?.to_ndarray()?;
    assert_eq!(cube, ndarray::Array::from_iter(0..24).into_shape_with_order((2, 3, 4)).unwrap());
    let strided = Array::from_ndarray(&cube.slice(ndarray::s![1, ..;-1, ..;2]).t())?;
    assert_eq!((strided.header().shape(), strided.to_vec::<i32>()?), (&[2, 3][..], vec![20, 16, 12, 22, 18, 14]));
    assert!(strided.to_ndarray::<i32, ndarray::Ix3>().is_err() && strided.to_ndarray::<f32, ndarray::IxDyn>().is_err());
    Ok(())
}
