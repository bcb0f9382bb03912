//! Makes writes that must not replace an object.
//!
//! The object_store crate has conditional PUTs, but cannot complete a multipart upload on a condition, and
//! does not say whether a refusal answered its first try. Our transport adds both, through `send`.

use std::cell::Cell;

use object_store::HeaderValue;
use object_store::client::{HttpError, HttpRequest, HttpResponse};

use super::answers::Exchange;

tokio::task_local! {
    /// This counts the requests that the running conditional write has sent.
    static REQUESTS: Cell<usize>;
}

/// An outcome says how a conditional write ended.
pub(super) enum Outcome {
    Created,
    Exists,
    /// The object may be that of an earlier try, whose answer was lost.
    ExistsAfterRetry,
    /// The store has no conditional PUT, and has written nothing.
    NotImplemented,
}

/// Runs a conditional PUT, or makes the completion of an upload to S3 conditional.
pub(super) async fn create<T>(write: impl Future<Output = object_store::Result<T>>) -> object_store::Result<Outcome> {
    use object_store::Error::{AlreadyExists, NotImplemented, Precondition};

    let counted = async { (write.await, REQUESTS.with(Cell::get)) };
    match REQUESTS.scope(Cell::new(0), counted).await {
        (Ok(_), _) => Ok(Outcome::Created),
        (Err(AlreadyExists { .. } | Precondition { .. }), 1) => Ok(Outcome::Exists),
        (Err(AlreadyExists { .. } | Precondition { .. }), _) => Ok(Outcome::ExistsAfterRetry),
        (Err(NotImplemented { .. }), _) => Ok(Outcome::NotImplemented),
        (Err(_), _) if Exchange::latest().status == Some(501) => Ok(Outcome::NotImplemented),
        (Err(error), _) => Err(error),
    }
}

/// Sends a request with `execute`, and counts it if it belongs to a conditional write.
///
/// Only S3 takes a header that was added after signing. Google has no condition for completing an upload.
pub(super) async fn send<F: Future<Output = Result<HttpResponse, HttpError>>>(
    request: HttpRequest,
    is_s3: bool,
    execute: impl Fn(HttpRequest) -> F,
) -> Result<HttpResponse, HttpError> {
    let is_conditional = REQUESTS.try_with(|sent| sent.set(sent.get() + 1)).is_ok();
    let is_of_upload = request.uri().query().is_some_and(|query| query.contains("uploadId="));
    if is_conditional && is_s3 && is_of_upload && request.method() == "POST" {
        let mut conditional = request.clone();
        conditional.headers_mut().insert("if-none-match", HeaderValue::from_static("*"));
        let response = execute(conditional).await?;
        // The crate can complete an upload only once, so the second try for a store without conditions is made here.
        if response.status() != 501 {
            return Ok(response);
        }
    }
    execute(request).await
}
