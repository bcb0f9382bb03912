//! Turns a URL and `storage_options` into a store and a key.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::http::HttpBuilder;
use object_store::path::Path as Key;
use object_store::{ClientConfigKey, ClientOptions, HeaderMap, HeaderValue, ObjectStore, RetryConfig};
use percent_encoding::percent_decode_str;

use super::conditional::Connector;
use super::failure::scrub;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::storage_options::StorageOptions;
use crate::io::storage::{ends_in_separator, is_web, split_url, usual_scheme};

/// A config holds all that goes into making a store. Equal configs share their connections.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Config {
    /// This names the bucket or the server. It names one file if the link to that has a query.
    url: String,
    /// This is the login for a web server, as `user:password`.
    login: Option<String>,
    options: Vec<(String, String)>,
    environment: Vec<(String, String)>,
}

/// Returns the variables that the stores' builders read.
pub(crate) fn environment() -> Vec<(String, String)> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    variables.filter(|(name, _)| ["AWS_", "GOOGLE_", "AZURE_"].iter().any(|start| name.starts_with(start))).collect()
}

/// Returns the URL that `path` was given as, or that of the set or folder that it lies in.
fn link<'a>(path: &Path, options: &'a StorageOptions) -> Option<&'a String> {
    let covers = |name: &Path| {
        if ends_in_separator(name) {
            path.starts_with(name)
        } else {
            name.parent() == path.parent() && name.to_string_lossy().contains('@')
        }
    };
    let wider = || options.0.iter().find(|(name, _)| covers(Path::new(name))).map(|(_, link)| link);
    options.0.get(path.to_str()?).or_else(wider)
}

impl Config {
    pub fn new(path: &Path, options: &StorageOptions) -> Result<(Self, Key)> {
        let (scheme, rest) = split_url(path).ok_or_else(|| Error::invalid("not a URL"))?;
        let (scheme, rest) = (scheme.to_ascii_lowercase(), rest.replace(std::path::MAIN_SEPARATOR, "/"));
        let link = link(path, options).and_then(|link| split_url(Path::new(link))).map(|(_, link)| link);
        if link.is_some() && !is_web(path) {
            return Err(Error::invalid("this URL cannot hold credentials")
                .with_hint(format!("give {}", option("storage_options"))));
        }
        let (authority, mut key) = rest.split_once('/').unwrap_or((&rest, ""));
        let (before_query, query) = link.map_or(("", ""), |link| link.split_at(link.find('?').unwrap_or(link.len())));
        let (link_authority, link_key) = before_query.split_once('/').unwrap_or((before_query, ""));
        let login =
            link_authority.rsplit_once('@').map(|(user, _)| percent_decode_str(user).decode_utf8_lossy().into());
        // Redaction may have changed the name to tell it from another, so the key comes from the link.
        if path.to_str().is_some_and(|name| options.0.contains_key(name)) {
            key = link_key;
        }
        let mut url = format!("{scheme}://{authority}");
        if is_web(path)
            && let Some((before_fragment, _)) = key.split_once('#')
        {
            key = before_fragment;
        }
        let parsed = if !is_web(path) {
            Key::parse(key)
        } else if query.is_empty() && !key.to_ascii_lowercase().contains("%2f") {
            Key::from_url_path(key)
        } else {
            // A key cannot hold a query or an encoded slash, so they stay in the URL.
            url = format!("{url}/{key}{query}");
            Ok(Key::default())
        };
        let parsed = parsed.map_err(|error| Error::invalid(format!("no store takes this name: {error}")))?;
        let options = options.0.iter().filter(|(name, _)| !name.contains("://"));
        let options = options.map(|(name, value)| (name.to_ascii_lowercase(), value.clone())).collect();
        Ok((Self { url, login, options, environment: environment() }, parsed))
    }

    /// Returns the values that no message may show.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let all = self.options.iter().chain(&self.environment);
        let secret = all.filter(|(name, value)| crate::base::storage_options::is_secret(name, value));
        secret.map(|(_, value)| value.as_str()).chain(self.login.as_deref())
    }

    pub fn build(&self) -> Result<Arc<dyn ObjectStore>> {
        let (retry, options) = self.split_options()?;
        let scheme = self.url.split_once("://").map_or("", |(scheme, _)| usual_scheme(scheme));
        macro_rules! configure {
            ($builder:expr) => {{
                let known = options.iter().filter_map(|(name, value)| Some((name.parse().ok()?, *value)));
                let builder = known.fold($builder, |builder, (name, value)| builder.with_config(name, value));
                let builder = builder.with_http_connector(Connector { is_s3: scheme == "s3" });
                builder.with_url(&self.url).with_retry(retry).build().map(|store| Arc::new(store) as _)
            }};
        }
        let store = match scheme {
            "s3" => configure!(AmazonS3Builder::from_env()),
            "gs" => configure!(GoogleCloudStorageBuilder::from_env()),
            "az" => configure!(MicrosoftAzureBuilder::from_env()),
            "http" | "https" => configure!(HttpBuilder::new().with_client_options(self.with_login())),
            other => {
                return Err(Error::unsupported(format!("there is no store for {other}://; try s3, gs, az or https")));
            }
        };
        store.map_err(|error| Error::invalid(scrub(&error.to_string(), self)).with_hint(hint::check("storage_options")))
    }

    fn with_login(&self) -> ClientOptions {
        let basic = self.login.as_ref().map(|login| {
            let login = if login.contains(':') { login.clone() } else { format!("{login}:") };
            format!("Basic {}", BASE64_STANDARD.encode(login))
        });
        let mut headers = HeaderMap::new();
        if let Some(value) = basic.and_then(|basic| HeaderValue::from_str(&basic).ok()) {
            headers.insert("authorization", value);
        }
        ClientOptions::new().with_default_headers(headers)
    }

    /// Separates the options for retries, which Polars adds, from those of the crate.
    fn split_options(&self) -> Result<(RetryConfig, Vec<(&str, &str)>)> {
        let (mut retry, mut rest) = (RetryConfig::default(), Vec::new());
        // As in Polars, whoever gives an `http://` endpoint means it.
        if !self.environment.iter().any(|(name, _)| name.ends_with("ALLOW_HTTP")) {
            rest.push(("allow_http", "true"));
        }
        for (name, value) in &self.options {
            // A value that was meant to follow the name must not be shown.
            let shown =
                name.split(|letter: char| !(letter.is_alphanumeric() || letter == '_')).next().unwrap_or_default();
            let refuse = |reason| Error::invalid(format!("the storage option {shown:?} {reason}"));
            let number = || value.parse::<u32>().map_err(|_| refuse("is no whole number"));
            let milliseconds = || number().map(|number| Duration::from_millis(number.max(1).into()));
            match name.as_str() {
                "max_retries" => retry.max_retries = number()? as usize,
                "retry_timeout_ms" => retry.retry_timeout = milliseconds()?,
                "retry_init_backoff_ms" => retry.backoff.init_backoff = milliseconds()?,
                "retry_max_backoff_ms" => retry.backoff.max_backoff = milliseconds()?,
                "retry_base_multiplier" => {
                    let base = value.parse().ok().filter(|base| (1.001..1e3).contains(base));
                    retry.backoff.base = base.ok_or_else(|| refuse("is no number above 1"))?;
                }
                "file_cache_ttl" => {}
                "anon" | "anonymous" => rest.push(("skip_signature", value)),
                // A conversion may have options for two stores. A typing error must not change who signs in.
                known if is_known(known) => rest.push((known, value)),
                _ => return Err(refuse("is known to no store")),
            }
        }
        retry.backoff.init_backoff = retry.backoff.init_backoff.min(retry.backoff.max_backoff);
        Ok((retry, rest))
    }
}

fn is_known(name: &str) -> bool {
    AmazonS3ConfigKey::from_str(name).is_ok()
        || GoogleConfigKey::from_str(name).is_ok()
        || AzureConfigKey::from_str(name).is_ok()
        || ClientConfigKey::from_str(name).is_ok()
}
