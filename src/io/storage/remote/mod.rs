//! Reaches S3, Google Cloud Storage, Azure, the Hugging Face Hub and web servers, through the object_store crate.

mod answers;
mod client;
mod conditional;
mod config;
mod connection;
pub(crate) mod credentials;
mod failure;
mod fence;
mod hub;
mod lease;
mod listing;
mod object;
mod options;
mod redirects;
mod retry;
mod transport;
mod upload;

pub(crate) use lease::Lease;
pub(crate) use listing::{forget_listings, head, list, stat};
pub(crate) use object::{Object, Window};
pub(crate) use options::has_variables_of_clouds;
pub(crate) use upload::{Upload, copy, delete, has_upload_ids, put, put_file};
