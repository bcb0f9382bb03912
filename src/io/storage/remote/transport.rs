//! Stands between the object_store crate and HTTP. It times out only what has stalled, and notes the region that a server
//! names.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{Either, select};
use http_body_util::BodyExt;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::{ClientOptions, HeaderMap};
use tokio::sync::oneshot;

use super::answers::{self, Exchange, failure, header};
use super::conditional;
use super::fence::Fence;
use super::options::Kind;
use super::redirects::Redirects;
use super::retry::Patience;
use crate::base::fork;
use crate::base::sync::lock;

/// A server may take this many times longer to answer a write, since it must first store or copy the data.
const WRITE_PATIENCE: u32 = 4;

#[derive(Debug, Clone)]
pub(super) struct Connector {
    pub kind: Kind,
    /// A request fails once nothing has moved for this long.
    pub stall: Duration,
    pub patience: Patience,
    /// This gets the region that a server names when it refuses a request.
    pub named_region: Arc<Mutex<Option<String>>>,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let reads = ReqwestConnector::default().connect(&options.clone().with_read_timeout(self.stall))?;
        let (writes, anonymous, redirects) = Default::default();
        let (rules, options) = (self.clone(), options.clone());
        Ok(HttpClient::new(Transport { rules, options, reads, writes, anonymous, redirects }))
    }
}

#[derive(Debug)]
struct Transport {
    rules: Connector,
    options: ClientOptions,
    reads: HttpClient,
    /// reqwest's read timeout also runs while a body is sent, so writes need a client without it.
    writes: OnceLock<HttpClient>,
    /// This one lacks the token of the Hub, for the servers that it sends downloads to.
    anonymous: OnceLock<HttpClient>,
    redirects: Redirects,
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let send = |request: HttpRequest| async {
            if request.method().is_safe() {
                return self.read(request).await;
            }
            // Renewing a lock may need new credentials.
            if !Exchange::latest().is_for_credentials {
                Fence::pass(self.rules.patience.timeout).await?;
            }
            conditional::send(request, self.rules.kind == Kind::S3, |request| self.write(request)).await
        };
        Exchange::begin(&request);
        let response = Exchange::end(self.rules.patience.send(request, send).await?).await;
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

impl Transport {
    async fn read(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut response = match self.rules.kind {
            Kind::Hub => self.redirects.send(request.clone(), &self.reads, self.anonymous()?).await?,
            _ => self.reads.execute(request.clone()).await?,
        };
        if header(&response, "x-goog-stored-content-encoding") == Some("gzip")
            && header(&response, "content-encoding").is_none()
        {
            let reason = "the object is stored with Content-Encoding: gzip, so the server inflates it and serves no \
                          ranges; clear that with gcloud storage objects update --clear-content-encoding";
            return Err(failure(HttpErrorKind::Unknown, reason));
        }
        answers::mend_headers(&mut response);
        if !matches!(self.rules.kind, Kind::Web | Kind::Hub) {
            return Ok(response);
        }
        answers::mend(request, response, &self.reads).await
    }

    fn anonymous(&self) -> Result<&HttpClient, HttpError> {
        let options =
            || self.options.clone().with_read_timeout(self.rules.stall).with_default_headers(HeaderMap::new());
        connected(&self.anonymous, options)
    }

    /// Sends a body for as long as that takes. The kernel ends a connection on which it makes no progress.
    async fn write(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let client = connected(&self.writes, || self.options.clone().with_read_timeout_disabled())?;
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

/// Makes a client when it is first needed, since that loads the system's certificates.
fn connected(slot: &OnceLock<HttpClient>, options: impl Fn() -> ClientOptions) -> Result<&HttpClient, HttpError> {
    if let Some(client) = slot.get() {
        return Ok(client);
    }
    let made = fork::held_off(|| ReqwestConnector::default().connect(&options()));
    made.map(|made| slot.get_or_init(|| made)).map_err(|error| failure(HttpErrorKind::Unknown, error))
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
