//! Signs in with credentials that the host program provides, and asks for new ones before they expire.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use object_store::aws::AwsCredential;
use object_store::azure::{AzureAccessKey, AzureCredential};
use object_store::gcp::GcpCredential;

use super::options::{Kind, Pairs, StoreOptions};
use crate::base::error::{Error, Result};

/// Credentials are renewed this long before they expire, but no more often than [`LEAST_AGE`].
const MARGIN: Duration = Duration::from_secs(60);
const LEAST_AGE: Duration = Duration::from_secs(1);

/// Gives credentials under Polars' names, and the second since 1970 at which they expire.
pub(crate) type Provider = Arc<dyn Fn() -> Result<(BTreeMap<String, String>, Option<f64>)> + Send + Sync>;

/// What a [`Finder`] is told of a store.
#[cfg_attr(not(feature = "python"), expect(dead_code))]
pub(crate) struct Wanted<'a> {
    pub url: &'a str,
    /// This stands for a provider that the user gave. Without it, the finder looks for the user's own identity.
    pub token: Option<&'a str>,
    pub profile: Option<&'a str>,
    /// The environment has secrets, which only a default provider that the user has set may overrule.
    pub has_ambient_secret: bool,
    pub options: &'a Pairs,
}

/// A provider if there is one, and the options that a profile adds.
pub(crate) type Found = (Option<Provider>, Pairs);
pub(crate) type Finder = fn(Wanted) -> Result<Found>;

/// The Python package sets this, so that it serves the command and unpickled scans too.
pub(crate) static FINDER: OnceLock<Finder> = OnceLock::new();

/// Finds the provider for a store, unless its options say who signs in.
pub(super) fn find(url: &str, options: &mut StoreOptions) -> Result<Option<Provider>> {
    let is_off = options.provider.as_deref() == Some("false");
    let (token, profile) = (options.provider.as_deref().filter(|_| !is_off), options.profile.as_deref());
    let refuse = |reason: &str| Err(Error::invalid(format!("the storage option \"aws_profile\" {reason}")));
    let finder = match FINDER.get().filter(|_| !is_off && !matches!(options.kind, Kind::Web | Kind::Hub)) {
        _ if profile.is_some() && (token.is_some() || options.names_identity()) => {
            return refuse("does not go with other credentials");
        }
        None if profile.is_some() => return refuse("needs the Python package, with its automatic provider"),
        Some(finder) if token.or(profile).is_some() || !(options.names_identity() || options.names_machine()) => finder,
        _ => return Ok(None),
    };
    let (provider, added) = finder(Wanted {
        url,
        token,
        profile,
        has_ambient_secret: options.has_ambient_secret(),
        options: &options.given,
    })?;
    options.add_from_profile(added);
    Ok(provider)
}

/// The credentials of one kind of store.
pub(super) trait Credential: Sized + Send + Sync + 'static {
    /// This says which names a provider must give.
    const NEEDS: &str;

    fn new(names: BTreeMap<String, String>) -> Option<Self>;
}

impl Credential for AwsCredential {
    const NEEDS: &str = "aws_access_key_id and aws_secret_access_key";

    fn new(mut names: BTreeMap<String, String>) -> Option<Self> {
        let (key_id, secret_key) = (names.remove("aws_access_key_id")?, names.remove("aws_secret_access_key")?);
        Some(Self { key_id, secret_key, token: names.remove("aws_session_token") })
    }
}

impl Credential for GcpCredential {
    const NEEDS: &str = "bearer_token";

    fn new(mut names: BTreeMap<String, String>) -> Option<Self> {
        Some(Self { bearer: names.remove("bearer_token")? })
    }
}

impl Credential for AzureCredential {
    const NEEDS: &str = "bearer_token, or account_key in base64";

    fn new(mut names: BTreeMap<String, String>) -> Option<Self> {
        let key = || AzureAccessKey::try_new(names.get("account_key")?).ok().map(Self::AccessKey);
        key().or_else(|| names.remove("bearer_token").map(Self::BearerToken))
    }
}

pub(super) struct Renewing<T> {
    provider: Provider,
    /// These are the latest credentials, and when to ask again.
    latest: tokio::sync::Mutex<Option<(Arc<T>, Option<Instant>)>>,
}

impl<T> Renewing<T> {
    pub fn new(provider: &Provider) -> Arc<Self> {
        Arc::new(Self { provider: Arc::clone(provider), latest: None.into() })
    }
}

impl<T> fmt::Debug for Renewing<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Renewing")
    }
}

/// Errors of a provider have this as the name of their store.
pub(super) const PROVIDER_FAILED: &str = "credential provider";

#[async_trait::async_trait]
impl<T: Credential> object_store::CredentialProvider for Renewing<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let mut latest = self.latest.lock().await;
        if let Some((credential, renewal)) = &*latest
            && renewal.is_none_or(|renewal| Instant::now() < renewal)
        {
            return Ok(Arc::clone(credential));
        }
        let failed = |reason: String| object_store::Error::Generic { store: PROVIDER_FAILED, source: reason.into() };
        let provider = Arc::clone(&self.provider);
        let answer =
            tokio::task::spawn_blocking(move || provider()).await.map_err(|error| failed(error.to_string()))?;
        let (names, expiry) = answer.map_err(|error| failed(error.to_string()))?;
        // A header cannot hold other characters, and the crate would panic on them.
        let is_printable = names.values().all(|value| value.bytes().all(|byte| byte.is_ascii_graphic()));
        let credential = T::new(names).filter(|_| is_printable);
        let credential =
            Arc::new(credential.ok_or_else(|| failed(format!("it must give {} as plain text", T::NEEDS)))?);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let renewal = expiry.and_then(|expiry| {
            let left = Duration::try_from_secs_f64((expiry - now).max(0.0)).ok()?;
            Instant::now().checked_add(left.saturating_sub(MARGIN).max(LEAST_AGE.min(left)))
        });
        *latest = Some((Arc::clone(&credential), renewal));
        Ok(credential)
    }
}
