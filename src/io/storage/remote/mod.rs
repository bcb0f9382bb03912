//! Reaches S3, Google Cloud Storage, Azure and web servers, through the object_store crate.

mod client;
mod conditional;
mod config;
mod failure;
mod listing;
mod object;
mod upload;

pub(crate) use config::environment;
pub(crate) use listing::{forget_listings, head, list, stat};
pub(crate) use object::{Object, Window};
pub(crate) use upload::{Upload, copy, delete, put, put_file};
