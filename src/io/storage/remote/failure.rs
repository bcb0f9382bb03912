//! Translates a store's errors into ours, without secrets.

use std::io;

use object_store::client::{HttpError, HttpErrorKind};

use super::answers::Exchange;
use super::config::Config;
use super::credentials::PROVIDER_FAILED;
use super::retry::GaveUp;
use crate::base::error::Error;
use crate::base::hint::option;

/// Returns the message with the innermost cause, which often alone has the reason, such as a refused connection.
pub(super) fn with_causes(error: &object_store::Error) -> String {
    let message = error.to_string();
    match causes(error).last().map(ToString::to_string).filter(|cause| !message.contains(cause)) {
        Some(cause) => format!("{message}: {cause}"),
        None => message,
    }
}

pub(super) fn translate(error: &object_store::Error, exchange: &Exchange, config: &Config) -> Error {
    use object_store::Error::*;
    let message = scrub(&with_causes(error), config);
    let failed = |message: String, hint: String| Error::from(io::Error::other(message)).with_hint(hint);
    let options = option("storage_options");
    let is = |wanted| transport_errors(error).any(|kind| kind == wanted);
    let system = || causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>());
    match error {
        Generic { store: PROVIDER_FAILED, source } => failed(
            format!("signing in failed: {}", scrub(&source.to_string().replace(['<', '\n'], " "), config)),
            format!("check the credential provider, or give credentials in {options}"),
        ),
        Generic { .. } if exchange.is_for_credentials && !config.url.starts_with("http") => failed(
            format!("signing in failed, since no credentials were found or they were refused: {message}"),
            format!("give credentials in {options}, or skip_signature=true there for a public bucket"),
        ),
        // rustls reports what it refuses as invalid data.
        _ if is(HttpErrorKind::Connect) && system().any(|error| error.kind() == io::ErrorKind::InvalidData) => {
            failed(message, "if its certificate is your own, name that of its authority in SSL_CERT_FILE".into())
        }
        _ if is(HttpErrorKind::Timeout) && system().all(|error| error.raw_os_error().is_none()) => {
            failed(message, format!("read_timeout in {options} sets how long to wait"))
        }
        _ if has_given_up(error) => failed(message, format!("retry_timeout_ms in {options} sets how long to try")),
        _ if exchange.lacks_bucket => Error::not_found("there is no such bucket"),
        NotFound { .. } => missing(),
        Precondition { .. } => Error::file_changed(),
        PermissionDenied { .. } | Unauthenticated { .. } => denied(message, config),
        // Listings have no error of their own for denied access.
        _ if matches!(exchange.status, Some(400 | 401 | 403)) => denied(message, config),
        _ => io::Error::other(message).into(),
    }
}

fn denied(message: String, config: &Config) -> Error {
    let hint = match config.url.starts_with("http") {
        true => {
            "check the link; keys for a store are used only with its own scheme, such as s3://, gs:// or az://".into()
        }
        false => format!("check the credentials in {} or the environment", option("storage_options")),
    };
    Error::from(io::Error::new(io::ErrorKind::PermissionDenied, message)).with_hint(hint)
}

type Cause = dyn std::error::Error + 'static;

fn causes(error: &object_store::Error) -> impl Iterator<Item = &Cause> {
    // The source of an I/O error is that of the error within it, which would be passed over.
    std::iter::successors(Some(error as &Cause), |error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &Cause),
        None => error.source(),
    })
}

fn transport_errors(error: &object_store::Error) -> impl Iterator<Item = HttpErrorKind> {
    causes(error).filter_map(|cause| cause.downcast_ref().map(HttpError::kind))
}

pub(super) fn has_given_up(error: &object_store::Error) -> bool {
    causes(error).any(|cause| cause.is::<GaveUp>())
}

/// Returns true if a connection broke in the middle of an answer, which the crate retries only for downloads.
pub(super) fn was_cut(error: &object_store::Error) -> bool {
    !has_given_up(error)
        && transport_errors(error).any(|kind| !matches!(kind, HttpErrorKind::Connect | HttpErrorKind::Timeout))
}

/// Drops the queries of URLs, all but the gist of a server's answer, and every known secret.
pub(super) fn scrub(message: &str, config: &Config) -> String {
    let element = |name: &str| Some(message.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next()?.to_owned());
    let before_body = message.split(['<', '\n']).next().unwrap_or_default();
    let words = before_body.split_whitespace().map(|word| match word.split_once('?') {
        Some((url, _)) if url.contains('/') => url.to_owned(),
        _ => word.to_owned(),
    });
    let gist = words.chain(element("Code")).chain(element("Message")).collect::<Vec<_>>().join(" ");
    config.secrets().filter(|secret| secret.len() > 2).fold(gist, |text, secret| text.replace(secret, "***"))
}

pub(super) fn missing() -> Error {
    Error::not_found("there is no such object")
}
