//! Stands in for `remote` in a build without object stores, and refuses every URL.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use super::{Child, Entry, Fingerprint, Mode, Stamp, UploadId};
use crate::base::context::Context;
use crate::base::error::{Error, Result};

fn refuse<T>() -> Result<T> {
    Err(Error::unsupported("URLs need the Cargo feature \"object-store\""))
}

pub(crate) fn forget_listings(_: &Context) {}

#[derive(Clone, Default)]
pub(crate) struct Window {}

pub(crate) enum Object {}

impl Object {
    pub fn open(_: &Path, _: &Stamp, _: &Context) -> Result<std::sync::Arc<Self>> {
        refuse()
    }

    pub fn append(&self, _: &mut Vec<u8>, _: impl Iterator<Item = Range<u64>>) -> Result<()> {
        match *self {}
    }

    pub fn read(&self, _: &mut Window, _: &mut [u8], _: Range<u64>) -> Result<usize> {
        match *self {}
    }
}

pub(crate) enum Upload {}

impl Upload {
    pub fn start(_: &Path, _: File, _: &Context) -> Result<Self> {
        refuse()
    }

    pub fn resume(_: &Path, _: &UploadId, _: Fingerprint, _: &Context) -> Result<Self> {
        refuse()
    }

    pub fn settle(&mut self, _: &Context) -> Result<Option<UploadId>> {
        match *self {}
    }

    pub fn abort(&mut self) -> Result<()> {
        match *self {}
    }

    pub fn abandon(self) {}

    pub fn complete(&mut self, _: Mode, _: &Context) -> Result<()> {
        match *self {}
    }
}

pub(crate) fn has_upload_ids(_: &Path, _: &Context) -> Result<bool> {
    refuse()
}

pub(crate) enum Lease {}

impl Lease {
    pub fn acquire(_: &Path, _: &Context) -> Result<Self> {
        refuse()
    }

    pub fn check(&self) -> Result<()> {
        match *self {}
    }
}

pub(crate) fn head(_: &Path, _: &Context) -> Result<Stamp> {
    refuse()
}

pub(crate) fn stat(_: &Path, _: &Context) -> Result<Entry> {
    refuse()
}

pub(crate) fn list(_: &Path, _: bool, _: &Context) -> Result<Vec<Child>> {
    refuse()
}

pub(crate) fn put(_: &Path, _: Vec<u8>, _: Mode, _: &Context) -> Result<()> {
    refuse()
}

pub(crate) fn put_file(_: &Path, _: File, _: Mode, _: &Context) -> Result<()> {
    refuse()
}

pub(crate) fn copy(_: &Path, _: &Path, _: &Context) -> Result<()> {
    refuse()
}

pub(crate) fn delete(_: &Path, _: &Context) -> Result<()> {
    refuse()
}

pub(crate) fn has_variables_of_clouds() -> bool {
    false
}
