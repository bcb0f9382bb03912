//! Sends a request again for as long as a server is busy or out of reach.
//!
//! The object_store crate counts its tries, which are over in seconds, and ignores `Retry-After`. They are left to it
//! only where no more patience is due: for a server that has never answered, and for what only it knows to be safe.

use std::collections::BTreeSet;
use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use object_store::BackoffConfig;
use object_store::client::{HttpError, HttpErrorKind, HttpRequest, HttpResponse};

use super::answers::{failure, header, text_of};
use crate::base::fork::Global;
use crate::base::rng::Rng;

/// These servers have answered this process, so a failure to reach one is no mistake in its name.
static REACHED: Global<BTreeSet<String>> = Global::new(BTreeSet::new());

#[derive(Debug, Clone)]
pub(super) struct Patience {
    pub timeout: Duration,
    pub max_retries: Option<usize>,
    pub backoff: BackoffConfig,
}

/// The last failure of a request, after which no time or no try was left.
#[derive(Debug)]
pub(super) struct GaveUp {
    tries: usize,
    elapsed: Duration,
    asked_wait: Option<Duration>,
    last: Last,
}

#[derive(Debug)]
enum Last {
    Refusal(u16, String),
    Transport(HttpError),
}

impl fmt::Display for GaveUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gave up after {} retries in {:.1?}", self.tries - 1, self.elapsed)?;
        self.asked_wait.iter().try_for_each(|wait| write!(f, ", with {wait:.0?} still to wait"))?;
        match &self.last {
            Last::Refusal(status, body) => write!(f, ": the server answered {status} {body}"),
            Last::Transport(error) => write!(f, ": {error}"),
        }
    }
}

impl std::error::Error for GaveUp {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        if let Last::Transport(error) = &self.last { Some(error) } else { None }
    }
}

impl Patience {
    pub async fn send<F: Future<Output = Result<HttpResponse, HttpError>>>(
        &self,
        request: HttpRequest,
        execute: impl Fn(HttpRequest) -> F,
    ) -> Result<HttpResponse, HttpError> {
        let server = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let (start, mut backoff, mut tries) = (Instant::now(), self.backoff.init_backoff, 0);
        loop {
            let answer = execute(request.clone()).await;
            let is_reached =
                REACHED.with(|all| all.contains(&server) || (answer.is_ok() && all.insert(server.clone())));
            let asked_wait = match &answer {
                Ok(response) if is_busy(response) => asked_wait(response),
                Err(error) if is_reached && may_repeat(&request, error) => None,
                _ => return answer,
            };
            // Threads that were refused together must not all come back together.
            let jitter = Rng::new(&[start.elapsed().subsec_nanos().into()]).at(0) as f64 / u64::MAX as f64;
            let (elapsed, own_wait) = (start.elapsed(), backoff.mul_f64(0.5 + jitter / 2.0));
            let wait = asked_wait.unwrap_or_default().saturating_add(own_wait);
            tries += 1;
            if elapsed.saturating_add(wait) > self.timeout || self.max_retries.is_some_and(|most| tries > most) {
                let last = match answer {
                    Ok(it) => Last::Refusal(it.status().as_u16(), text_of(it).await),
                    Err(error) => Last::Transport(error),
                };
                // The crate does not repeat a failure of this kind.
                return Err(failure(HttpErrorKind::Unknown, GaveUp { tries, elapsed, asked_wait, last }));
            }
            drop(answer);
            tokio::time::sleep(wait).await;
            backoff = backoff.mul_f64(self.backoff.base).min(self.backoff.max_backoff);
        }
    }
}

pub(super) fn is_busy(response: &HttpResponse) -> bool {
    matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=504)
}

fn may_repeat(request: &HttpRequest, error: &HttpError) -> bool {
    match error.kind() {
        HttpErrorKind::Connect | HttpErrorKind::Request => true,
        HttpErrorKind::Timeout | HttpErrorKind::Interrupted => request.method().is_safe(),
        _ => false,
    }
}

/// Reads `Retry-After`, or else the `t` of `RateLimit`, in which the Hub tells when its quota is renewed.
fn asked_wait(response: &HttpResponse) -> Option<Duration> {
    let seconds = |text: &str| text.trim().parse().ok().map(Duration::from_secs);
    let until = |text| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    let renewal =
        || header(response, "ratelimit")?.split([';', ',']).find_map(|it| seconds(it.trim().strip_prefix("t=")?));
    match header(response, "retry-after") {
        Some(text) => seconds(text).or_else(|| until(text)),
        None => renewal().filter(|_| response.status() == 429),
    }
}
