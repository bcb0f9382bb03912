//! What becomes of the failures of a user's format.

use std::io::Read;

use arrow_array::RecordBatchReader;
use arrow_schema::ArrowError;
use shardframe::format::{Handler, InputFile, register};
use shardframe::{ErrorKind, Result, Scan, Source};

struct Failing;

impl Handler for Failing {
    fn name(&self) -> &str {
        "failing"
    }

    fn extensions(&self) -> Vec<String> {
        Vec::new()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        head.starts_with(b"#failing")
    }

    fn read(&self, mut file: InputFile) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        assert!(!text.ends_with("panic"));
        Err(ArrowError::ParseError("line 2 is no number".into()))
    }
}

#[test]
fn an_error_or_a_panic_of_a_handler_is_a_fault_of_its_own_kind() -> Result<()> {
    register(Failing)?;
    for content in ["#failing error", "#failing panic"] {
        let scan = Scan::new(Source::bytes(content.as_bytes().to_vec()));
        assert_eq!(scan.collect().unwrap_err().kind(), ErrorKind::Handler);
        assert_eq!(scan.verify()?.faults.len(), 1);
    }
    Ok(())
}
