//! Stands between the object_store crate and HTTP. It times out only what has stalled, notes the region that a server
//! names, and mends the answers of servers that the crate does not expect.

use std::io::{Read, Seek, Write};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::future::{Either, select};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
    ReqwestConnector,
};
use tokio::sync::oneshot;

use super::conditional;
use super::options::Kind;
use crate::base::sync::lock;

/// A server may take this many times longer to answer a write, since it must first store or copy the data.
const WRITE_PATIENCE: u32 = 4;
const SPOOLED_CHUNK_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub(super) struct Connector {
    pub kind: Kind,
    /// A request fails once nothing has moved for this long.
    pub stall: Duration,
    /// This gets the region that a server names when it refuses a request.
    pub named_region: Arc<Mutex<Option<String>>>,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let reads = ReqwestConnector::default().connect(&options.clone().with_read_timeout(self.stall))?;
        let write_options = options.clone().with_read_timeout_disabled();
        Ok(HttpClient::new(Transport { rules: self.clone(), reads, write_options, writes: OnceLock::new() }))
    }
}

#[derive(Debug)]
struct Transport {
    rules: Connector,
    reads: HttpClient,
    /// reqwest's read timeout also runs while a body is sent, so writes need a client without it.
    writes: OnceLock<HttpClient>,
    write_options: ClientOptions,
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let response = if request.method().is_safe() {
            self.read(request).await?
        } else {
            conditional::send(request, self.rules.kind == Kind::S3, |request| self.write(request)).await?
        };
        // The name goes into a host name, so it must be nothing but a name.
        let is_name =
            |name: &&str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if matches!(response.status().as_u16(), 301 | 307 | 400)
            && let Some(region) = header(&response, "x-amz-bucket-region").filter(is_name)
        {
            *lock(&self.rules.named_region) = Some(region.into());
        }
        Ok(response)
    }
}

fn header<'a>(response: &'a HttpResponse, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn failure(kind: HttpErrorKind, reason: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> HttpError {
    HttpError::new_boxed(kind, reason.into())
}

impl Transport {
    async fn read(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (is_head, is_ranged) = (request.method() == "HEAD", request.headers().contains_key("range"));
        let mut response = self.reads.execute(request).await?;
        if header(&response, "x-goog-stored-content-encoding") == Some("gzip")
            && header(&response, "content-encoding").is_none()
        {
            let reason = "the object is stored with Content-Encoding: gzip, so the server inflates it and serves no \
                          ranges; clear that with gcloud storage objects update --clear-content-encoding";
            return Err(failure(HttpErrorKind::Unknown, reason));
        }
        if !matches!(self.rules.kind, Kind::Web | Kind::Hub) {
            return Ok(response);
        }
        // The crate takes a 405 for a missing file, and tries again many times after a 501.
        if is_head && matches!(response.status().as_u16(), 405 | 501) {
            *response.status_mut() = 403.try_into().unwrap_or_default();
        }
        if is_head || !response.status().is_success() || response.headers().contains_key("content-length") {
            return Ok(response);
        }
        // The crate needs a length even where it goes by the range, or will not read the body at all.
        let (mut response, len) = if is_ranged { (response, 0) } else { spool(response).await? };
        response.headers_mut().insert("content-length", len.into());
        Ok(response)
    }

    /// Sends a body for as long as that takes. The kernel ends a connection on which it makes no progress.
    async fn write(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let client = match self.writes.get() {
            Some(client) => client,
            None => {
                let made = ReqwestConnector::default().connect(&self.write_options);
                let made = made.map_err(|error| failure(HttpErrorKind::Unknown, error))?;
                self.writes.get_or_init(|| made)
            }
        };
        let ((head, body), (guard, is_sent)) = (request.into_parts(), oneshot::channel());
        let body = Sending { bytes: body.collect().await?.to_bytes(), _guard: guard };
        // A payload goes out as a stream, which is dropped at its end. Plain bytes would be kept for a redirect.
        let body = match body.bytes.len() {
            ..SMALL_BODY_BYTES => body.into_bytes().into(),
            _ => object_store::PutPayload::from(Bytes::from_owner(body)).into(),
        };
        let exchange = Box::pin(async {
            let (head, body) = client.execute(HttpRequest::from_parts(head, body)).await?.into_parts();
            Ok(HttpResponse::from_parts(head, body.bytes().await?.into()))
        });
        match select(exchange, is_sent).await {
            Either::Left((response, _)) => response,
            Either::Right((_, exchange)) => tokio::time::timeout(self.rules.stall * WRITE_PATIENCE, exchange)
                .await
                .unwrap_or_else(|_| Err(failure(HttpErrorKind::Timeout, "the request timed out with no answer"))),
        }
    }
}

/// A body under this size counts as sent at once.
const SMALL_BODY_BYTES: usize = 16 << 10;

/// The body of a request. It is dropped once it is sent, which wakes whoever holds the other end of the guard.
struct Sending {
    bytes: Bytes,
    _guard: oneshot::Sender<()>,
}

impl Sending {
    fn into_bytes(self) -> Bytes {
        self.bytes
    }
}

impl AsRef<[u8]> for Sending {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Takes a chunked answer into a temporary file, to learn its length.
async fn spool(response: HttpResponse) -> Result<(HttpResponse, u64), HttpError> {
    let local = |error: std::io::Error| failure(HttpErrorKind::Unknown, error);
    let ((head, body), mut file) = (response.into_parts(), tempfile::tempfile().map_err(local)?);
    let mut chunks = body.bytes_stream();
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk).map_err(local)?;
    }
    let len = file.stream_position().map_err(local)?;
    file.rewind().map_err(local)?;
    let frames = (0..len.div_ceil(SPOOLED_CHUNK_BYTES)).map(move |_| {
        let mut chunk = Vec::new();
        (&file).take(SPOOLED_CHUNK_BYTES).read_to_end(&mut chunk).map_err(local)?;
        Ok(Frame::data(Bytes::from(chunk)))
    });
    let body = HttpResponseBody::new(StreamBody::new(futures_util::stream::iter(frames)));
    Ok((HttpResponse::from_parts(head, body), len))
}
