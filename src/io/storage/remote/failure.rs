//! Translates a store's errors into ours, without secrets.

use std::io;

use object_store::client::{HttpError, HttpErrorKind};

use super::config::Config;
use crate::base::error::Error;
use crate::base::hint::option;

pub(super) fn translate(error: &object_store::Error, config: &Config) -> Error {
    use object_store::Error::*;
    let mut message = error.to_string();
    // The reason, such as a refused connection, is often only in the innermost cause.
    if let Some(cause) = causes(error).last().map(ToString::to_string).filter(|cause| !message.contains(cause)) {
        message = format!("{message}: {cause}");
    }
    let message = scrub(&message, config);
    match error {
        _ if message.contains("NoSuchBucket") => Error::not_found("there is no such bucket"),
        NotFound { .. } => missing(),
        Precondition { .. } => Error::file_changed(),
        PermissionDenied { .. } | Unauthenticated { .. } => denied(message),
        // Listings have no error of their own for denied access.
        _ if ["400", "401", "403"].iter().any(|code| message.contains(&format!("status code: {code}"))) => {
            denied(message)
        }
        _ => io::Error::other(message).into(),
    }
}

fn denied(message: String) -> Error {
    Error::from(io::Error::new(io::ErrorKind::PermissionDenied, message))
        .with_hint(format!("check the credentials in {} or the environment", option("storage_options")))
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
}

/// Returns true if a connection broke in the middle of an answer, which the crate retries only for downloads.
pub(super) fn was_cut(error: &object_store::Error) -> bool {
    let mut transport = causes(error).filter_map(|cause| cause.downcast_ref::<HttpError>());
    transport.any(|error| !matches!(error.kind(), HttpErrorKind::Connect | HttpErrorKind::Timeout))
}

/// Drops the queries of URLs, all but the gist of a server's answer, and every known secret.
pub(super) fn scrub(message: &str, config: &Config) -> String {
    let element = |name: &str| Some(message.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next()?.to_owned());
    let before_body = message.split(['<', '\n']).next().unwrap_or_default();
    let words = before_body.split_whitespace().map(|word| match word.split_once('?') {
        Some((url, _)) if url.contains("://") => url.to_owned(),
        _ => word.to_owned(),
    });
    let gist = words.chain(element("Code")).chain(element("Message")).collect::<Vec<_>>().join(" ");
    config.secrets().filter(|secret| secret.len() > 2).fold(gist, |text, secret| text.replace(secret, "***"))
}

pub(super) fn missing() -> Error {
    Error::not_found("there is no such object")
}
