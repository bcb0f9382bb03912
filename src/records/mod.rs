//! Files of records.

pub(crate) mod example;
pub(crate) mod tensor;
pub(crate) mod wire;
