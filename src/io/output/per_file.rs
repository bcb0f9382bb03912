//! Encodes the files of one write with encoders that differ, as in their codecs.

use std::fs::File;
use std::iter::Peekable;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::encoding::EncodedRows;
use super::{Companion, DynEncoder, Numbered, Written};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::sync::lock;

/// This has the encoder of each file. All encode rows alike, and differ only in how they store them.
pub(crate) struct PerFile(pub Vec<Arc<dyn DynEncoder>>);

struct Running {
    encoders: Arc<PerFile>,
    batches: Arc<Mutex<Peekable<Numbered>>>,
    /// An encoder takes the files before this one, as long as they follow each other.
    current: Option<(usize, Box<dyn EncodedRows>)>,
    context: Context,
}

impl DynEncoder for PerFile {
    fn start(self: Arc<Self>, batches: Numbered, _: Option<usize>, context: &Context) -> Box<dyn EncodedRows> {
        let batches = Arc::new(Mutex::new(batches.peekable()));
        Box::new(Running { encoders: self, batches, current: None, context: context.clone() })
    }

    fn warn(&self) {
        self.0.iter().for_each(|encoder| encoder.warn());
    }

    fn companions(&self, files: &[Written], stale: &[PathBuf], context: &Context) -> Result<Vec<Companion>> {
        self.0[0].companions(files, stale, context)
    }
}

impl EncodedRows for Running {
    fn write_file(&mut self, number: usize, file: File, on_progress: &dyn Fn()) -> Result<u64> {
        let running = self.current.take().filter(|(end, _)| number < *end).unwrap_or_else(|| {
            let (encoders, batches) = (&self.encoders.0[number..], Arc::clone(&self.batches));
            let end = number + encoders.iter().take_while(|next| Arc::ptr_eq(next, &encoders[0])).count();
            let own = move || lock(&batches).next_if(|next| !matches!(next, Ok((file, _)) if *file >= end));
            (end, Arc::clone(&encoders[0]).start(Box::new(std::iter::from_fn(own).fuse()), None, &self.context))
        });
        self.current.insert(running).1.write_file(number, file, on_progress)
    }

    fn has_more(&self) -> bool {
        false
    }
}
