//! Remembers where the Hub sends the download of a file. The Hub limits the requests to itself, and not those to there.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use object_store::client::{HttpClient, HttpError, HttpRequest, HttpResponse};
use tower_http::follow_redirect::RequestUri;

use super::retry::is_busy;
use crate::base::sync::lock;

const MAX_FILES: usize = 4096;

/// Requests for the same file wait on this while one of them asks the Hub.
type Location = Arc<tokio::sync::Mutex<Option<RequestUri>>>;

#[derive(Default)]
pub(super) struct Redirects(Mutex<HashMap<String, Location>>);

impl std::fmt::Debug for Redirects {
    /// The links are signed, and so are secrets.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Redirects")
    }
}

impl Redirects {
    /// Sends a request for a range straight to where the file is, and any other to the Hub. Only `hub` has the token.
    pub async fn send(
        &self,
        request: HttpRequest,
        hub: &HttpClient,
        anonymous: &HttpClient,
    ) -> Result<HttpResponse, HttpError> {
        if !request.headers().contains_key("range") {
            return hub.execute(request).await;
        }
        let (origin, location) = (request.uri(), self.location(&request));
        let mut known = location.lock().await;
        if known.is_none() {
            // A link may be good only for the range that it was asked for with.
            let mut probe = request.clone();
            *probe.method_mut() = "HEAD".try_into().unwrap_or_default();
            probe.headers_mut().clear();
            let answer = hub.execute(probe).await?;
            if is_busy(&answer) {
                return Ok(answer);
            }
            let found = answer.extensions().get::<RequestUri>().filter(|_| answer.status().is_success());
            *known = Some(found.cloned().unwrap_or_else(|| RequestUri(origin.clone())));
        }
        let target = known.clone().map(|known| known.0).filter(|target| target != origin);
        drop(known);
        let Some(target) = target else { return hub.execute(request).await };
        let is_hub = (target.scheme(), target.authority()) == (origin.scheme(), origin.authority());
        let mut direct = request.clone();
        *direct.uri_mut() = target;
        let answer = if is_hub { hub } else { anonymous }.execute(direct).await?;
        if !answer.status().is_client_error() || is_busy(&answer) {
            return Ok(answer);
        }
        // The link has expired.
        *location.lock().await = None;
        hub.execute(request).await
    }

    fn location(&self, request: &HttpRequest) -> Location {
        let mut all = lock(&self.0);
        if all.len() >= MAX_FILES {
            all.clear();
        }
        Arc::clone(all.entry(request.uri().to_string()).or_default())
    }
}
