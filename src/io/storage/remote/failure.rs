//! Translates a store's errors into ours, without secrets.

use std::io;

use object_store::client::{HttpError, HttpErrorKind};

use super::config::Config;
use super::credentials::PROVIDER_FAILED;
use crate::base::error::Error;
use crate::base::hint::option;

/// A request to one of these was for credentials, so its failure means that there are none.
const SIGN_IN_PATHS: [&str; 5] =
    ["/latest/api/token", "/latest/meta-data/", "/computeMetadata/", "/oauth2/", "oauth2.googleapis.com"];

/// Returns the message with the innermost cause, which often alone has the reason, such as a refused connection.
pub(super) fn with_causes(error: &object_store::Error) -> String {
    let message = error.to_string();
    match causes(error).last().map(ToString::to_string).filter(|cause| !message.contains(cause)) {
        Some(cause) => format!("{message}: {cause}"),
        None => message,
    }
}

pub(super) fn translate(error: &object_store::Error, config: &Config) -> Error {
    use object_store::Error::*;
    let message = scrub(&with_causes(error), config);
    let failed = |message: String, hint: String| Error::from(io::Error::other(message)).with_hint(hint);
    let options = option("storage_options");
    match error {
        Generic { store: PROVIDER_FAILED, source } => failed(
            format!("signing in failed: {}", scrub(&source.to_string().replace(['<', '\n'], " "), config)),
            format!("check the credential provider, or give credentials in {options}"),
        ),
        Generic { .. }
            if SIGN_IN_PATHS.iter().any(|path| message.contains(path)) && !config.url.starts_with("http") =>
        {
            failed(
                format!("signing in failed, since no credentials were found or they were refused: {message}"),
                format!("give credentials in {options}, or skip_signature=true there for a public bucket"),
            )
        }
        _ if message.contains("invalid peer certificate") => {
            failed(message, "name the certificate of its authority in SSL_CERT_FILE".into())
        }
        _ if message.contains("timed out") && !message.contains("os error") => {
            failed(message, format!("read_timeout in {options} sets how long to wait"))
        }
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
