//! Keeps the download of a file whose server has no ranges, for as long as a plan has that file.

use std::fs::File;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

/// Each copy holds a file descriptor and room in the temporary folder. The first are those that the sample has read.
const MAX_KEPT: usize = 32;

static KEPT: AtomicUsize = AtomicUsize::new(0);

/// All clones share one copy. It says nothing of the file's version, so any two are equal.
#[derive(Clone, Default)]
pub(crate) struct LocalCopy(Arc<OnceLock<Kept>>);

struct Kept(Arc<File>);

impl LocalCopy {
    pub fn get(&self) -> Option<&Arc<File>> {
        self.0.get().map(|kept| &kept.0)
    }

    /// Keeps the file, unless the process keeps too many.
    pub fn offer(&self, file: &Arc<File>) {
        let kept = Kept(Arc::clone(file));
        if KEPT.fetch_add(1, Ordering::Relaxed) < MAX_KEPT {
            let _ = self.0.set(kept);
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        KEPT.fetch_sub(1, Ordering::Relaxed);
    }
}

impl PartialEq for LocalCopy {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for LocalCopy {}

impl std::fmt::Debug for LocalCopy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("LocalCopy")
    }
}
