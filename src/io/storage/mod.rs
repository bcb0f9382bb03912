//! Works on files and folders, on this machine or in an object store. A URL travels as a `Path`.

mod changes;
mod entry;
mod fingerprint;
#[cfg(feature = "object-store")]
mod local_copy;
mod lock;
mod lookup;
mod paths;
mod positional;
mod random_access;
#[cfg_attr(not(feature = "object-store"), path = "no_remote.rs")]
pub(crate) mod remote;

pub(crate) use changes::{remove, remove_folder, sync_file, sync_folder, touch};
pub(crate) use entry::{Child, Entry, Mode, Stamp, UploadId, is_absent};
pub(crate) use fingerprint::Fingerprint;
pub(crate) use lock::Lock;
pub(crate) use lookup::{
    check_replaceable, children, find, find_file, find_files, find_outputs, has_arrived, is_folder, list, paths_in,
    read, stat,
};
pub(crate) use paths::{
    absolute, check_writable, ends_in_separator, follow, lies_in, or_current, resolve, stays_inside, without_dead_ends,
};
#[cfg(feature = "mmap")]
pub(crate) use random_access::map_file;
pub(crate) use random_access::{RandomAccess, read_up_to};
pub(crate) use remote::forget_listings;

pub(crate) use crate::base::parallel::for_each;
pub(crate) use crate::base::url::{is_url, is_web, with_slashes};
