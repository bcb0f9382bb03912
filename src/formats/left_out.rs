//! Stands in for the formats that a build may lack, so that their files are refused and never passed over.

use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::options::FormatOptions;
use crate::interface::encode::EncodeRequest;
use crate::interface::format::{Format, FormatReader};
use crate::io::output::DynEncoder;

pub(crate) struct LeftOut {
    name: &'static str,
    feature: &'static str,
    extensions: [&'static str; 2],
    magic: &'static [u8],
}

#[cfg_attr(feature = "array-record", expect(dead_code))]
pub(crate) const ARRAY_RECORD: LeftOut = LeftOut {
    name: "array_record",
    feature: "array-record",
    extensions: ["array_record", "arrayrecord"],
    magic: b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f",
};

#[cfg_attr(feature = "parquet", expect(dead_code))]
pub(crate) const PARQUET: LeftOut =
    LeftOut { name: "parquet", feature: "parquet", extensions: ["parquet", "pq"], magic: b"PAR1" };

impl LeftOut {
    pub fn error(&self) -> Error {
        Error::left_out(format_args!("the format {}", self.name), self.feature)
    }
}

impl Format for LeftOut {
    fn name(&self) -> &str {
        self.name
    }

    fn extensions(&self) -> Vec<String> {
        self.extensions.map(String::from).into()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        head.starts_with(self.magic)
    }

    fn reader(&self, _: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        Err(self.error())
    }

    fn encoder(&self, _: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        Err(self.error())
    }
}
