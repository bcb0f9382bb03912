//! Looks at the answers of servers, and mends those that HTTP allows and the object_store crate refuses.

use std::cell::RefCell;
use std::io::{Read, Seek, Write};

use bytes::Bytes;
use futures_util::TryStreamExt;
use http_body::Frame;
use http_body_util::StreamBody;
use object_store::HeaderValue;
use object_store::client::{HttpClient, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody};

const SPOOLED_CHUNK_BYTES: u64 = 1 << 20;
/// This stands for the length of a file whose server does not tell it with a range.
pub(super) const UNKNOWN_LEN: u64 = u64::MAX;

tokio::task_local! {
    static LATEST: RefCell<Exchange>;
}

/// The latest request of a task, and its answer. The crate's errors tell these only as text.
#[derive(Clone, Default)]
pub(super) struct Exchange {
    pub is_for_credentials: bool,
    pub status: Option<u16>,
    /// The store has said that the bucket itself is missing.
    pub lacks_bucket: bool,
}

impl Exchange {
    pub async fn recording<T>(work: impl Future<Output = T>) -> (T, Self) {
        LATEST.scope(RefCell::default(), async { (work.await, Self::latest()) }).await
    }

    pub fn latest() -> Self {
        LATEST.try_with(|latest| latest.borrow().clone()).unwrap_or_default()
    }

    pub fn begin(request: &HttpRequest) {
        let (uri, starts) = (request.uri(), ["/latest/api/token", "/latest/meta-data/", "/computeMetadata/"]);
        let is_for_credentials = !request.headers().contains_key("authorization")
            && (starts.iter().any(|start| uri.path().starts_with(start))
                || ["/oauth2/token", "/oauth2/v2.0/token"].iter().any(|end| uri.path().ends_with(end))
                || uri.host() == Some("oauth2.googleapis.com"));
        let _ = LATEST.try_with(|latest| latest.replace(Self { is_for_credentials, ..Self::default() }));
    }

    pub async fn end(mut response: HttpResponse) -> HttpResponse {
        let (status, mut lacks_bucket) = (Some(response.status().as_u16()), false);
        if status == Some(404) {
            let (head, body) = response.into_parts();
            let body = body.bytes().await.unwrap_or_default();
            lacks_bucket = String::from_utf8_lossy(&body).contains("<Code>NoSuchBucket</Code>");
            response = HttpResponse::from_parts(head, body.into());
        }
        let _ = LATEST.try_with(|latest| latest.replace_with(|own| Self { status, lacks_bucket, ..*own }));
        response
    }
}

pub(super) fn header<'a>(response: &'a HttpResponse, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) async fn text_of(response: HttpResponse) -> String {
    String::from_utf8_lossy(&response.into_body().bytes().await.unwrap_or_default()).into_owned()
}

pub(super) fn failure(kind: HttpErrorKind, reason: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> HttpError {
    HttpError::new_boxed(kind, reason.into())
}

fn set_header(response: &mut HttpResponse, name: &'static str, value: Option<String>) {
    match value.and_then(|text| HeaderValue::try_from(text).ok()) {
        Some(value) => response.headers_mut().insert(name, value),
        None => response.headers_mut().remove(name),
    };
}

/// Drops the headers that are not ASCII, none of which we need, and spells the others as the crate parses them.
pub(super) fn mend_headers(response: &mut HttpResponse) {
    let odd = response.headers().iter().filter(|(_, value)| value.to_str().is_err()).map(|(name, _)| name.clone());
    Vec::from_iter(odd).into_iter().for_each(|name| drop(response.headers_mut().remove(name)));
    if let Some(time) = header(response, "last-modified").and_then(|text| httpdate::parse_http_date(text).ok()) {
        set_header(response, "last-modified", Some(httpdate::fmt_http_date(time)));
    }
    let length = header(response, "content-length").and_then(|list| list.split(',').next());
    set_header(response, "content-length", length.map(|length| length.trim().into()));
    let range = header(response, "content-range").map(str::to_ascii_lowercase);
    set_header(response, "content-range", range.map(|range| range.replace("/*", &format!("/{UNKNOWN_LEN}"))));
}

/// Mends the answer of a web server, which promises less than a store does.
pub(super) async fn mend(
    request: HttpRequest,
    mut response: HttpResponse,
    client: &HttpClient,
) -> Result<HttpResponse, HttpError> {
    let (is_head, is_ranged) = (request.method() == "HEAD", request.headers().contains_key("range"));
    if header(&response, "last-modified").is_some_and(|text| httpdate::parse_http_date(text).is_err()) {
        set_header(&mut response, "last-modified", None);
    }
    // The crate takes a 405 for a missing file, and tries again many times after a 501.
    if is_head && matches!(response.status().as_u16(), 405 | 501) {
        *response.status_mut() = 403.try_into().unwrap_or_default();
    }
    if response.status() == 206 {
        response = complete_range(request, response, client).await?;
    }
    if is_head || !response.status().is_success() || response.headers().contains_key("content-length") {
        return Ok(response);
    }
    // The crate needs a length even where it goes by the range, or will not read the body at all.
    let (mut response, len) = if is_ranged { (response, 0) } else { spool(response).await? };
    response.headers_mut().insert("content-length", len.into());
    Ok(response)
}

/// Returns the first byte, the last byte and the length of the file.
fn content_range(response: &HttpResponse) -> Option<[u64; 3]> {
    let numbers = header(response, "content-range")?.strip_prefix("bytes ")?.split(['-', '/']);
    numbers.map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// Asks for the rest of a range of which the server has sent only the start.
async fn complete_range(
    mut request: HttpRequest,
    response: HttpResponse,
    client: &HttpClient,
) -> Result<HttpResponse, HttpError> {
    let wanted = request.headers().get("range").and_then(|range| range.to_str().ok()?.rsplit('-').next()?.parse().ok());
    let Some(([first, mut last, len], wanted)) = content_range(&response).zip::<u64>(wanted) else {
        return Ok(response);
    };
    let wanted = wanted.min(len.saturating_sub(1));
    if last >= wanted {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let mut bytes = Vec::from(body.bytes().await?);
    while last < wanted {
        let range = format!("bytes={}-{wanted}", last + 1).try_into();
        request.headers_mut().insert("range", range.map_err(|error| failure(HttpErrorKind::Unknown, error))?);
        let mut next = client.execute(request.clone()).await?;
        mend_headers(&mut next);
        let is_same = ["etag", "last-modified"].iter().all(|&name| next.headers().get(name) == head.headers.get(name));
        last = match content_range(&next) {
            Some([start, end, _]) if is_same && start == last + 1 && end >= start => end,
            _ => return Err(failure(HttpErrorKind::Unknown, "the server sent a part of a range, and not its rest")),
        };
        bytes.extend_from_slice(&next.into_body().bytes().await?);
    }
    let (sent, mut response) = (bytes.len(), HttpResponse::from_parts(head, Bytes::from(bytes).into()));
    set_header(&mut response, "content-range", Some(format!("bytes {first}-{last}/{len}")));
    set_header(&mut response, "content-length", Some(sent.to_string()));
    Ok(response)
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
