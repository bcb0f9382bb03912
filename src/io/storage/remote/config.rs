//! Turns a URL and `storage_options` into the config of a store, and a key.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use object_store::path::Path as Key;
use object_store::{ClientOptions, HeaderMap, HeaderValue};
use percent_encoding::percent_decode_str;

use super::options::{Kind, Pairs, StoreOptions, environment, signs_in_to_aws};
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::storage_options::StorageOptions;
use crate::base::url::{split_url, usual_scheme};
use crate::io::storage::{ends_in_separator, is_web, with_slashes};

/// A config holds all that goes into making a store. Equal configs share their connections.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Config {
    /// This names the bucket or the server. It names one file if the link to that has a query.
    pub url: String,
    /// This is the login for a web server, as `user:password`.
    login: Option<String>,
    options: Pairs,
    environment: Pairs,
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

/// Returns the bucket, the region and the key of a link to S3, whether its host or its path names the bucket.
fn in_s3<'a>(host: &'a str, path: &'a str) -> Option<(&'a str, Option<&'a str>, &'a str)> {
    let host = host.strip_suffix(".amazonaws.com")?;
    let start = host.rmatch_indices("s3").map(|(at, _)| at).find(|&at| at == 0 || host[..at].ends_with('.'))?;
    // Other words may stand there, as in `s3-accelerate` and `s3-external-1`.
    let last = host[start..].trim_start_matches("s3-").rsplit('.').next();
    let region = last.filter(|name| name.split('-').count() > 2);
    let (bucket, key) = if start == 0 { path.split_once('/')? } else { (&host[..start - 1], path) };
    Some((bucket, region, key))
}

impl Config {
    pub fn new(path: &Path, options: &StorageOptions) -> Result<(Self, Key)> {
        let path = &*with_slashes(path);
        let (scheme, rest) = split_url(path).ok_or_else(|| Error::invalid("not a URL"))?;
        let scheme = scheme.to_ascii_lowercase();
        let link = link(path, options).and_then(|link| split_url(Path::new(link))).map(|(_, link)| link);
        if link.is_some() && !is_web(path) {
            return Err(Error::invalid("this URL cannot hold credentials")
                .with_hint(format!("give {}", option("storage_options"))));
        }
        let (authority, mut key) = rest.split_once('/').unwrap_or((rest, ""));
        let (before_query, query) = link.map_or(("", ""), |link| link.split_at(link.find('?').unwrap_or(link.len())));
        let (link_authority, link_key) = before_query.split_once('/').unwrap_or((before_query, ""));
        let login =
            link_authority.rsplit_once('@').map(|(user, _)| percent_decode_str(user).decode_utf8_lossy().into());
        // Redaction may have changed the name to tell it from another, so the key comes from the link.
        if path.to_str().is_some_and(|name| options.0.contains_key(name)) {
            key = link_key;
        }
        let mut url = format!("{}://{authority}", if usual_scheme(&scheme) == "gs" { "gs" } else { &scheme });
        if scheme == "hf" {
            let mut steps = key.splitn(3, '/');
            let (Some(user), Some(name), "datasets" | "spaces") =
                (steps.next(), steps.next().filter(|name| !name.is_empty()), authority)
            else {
                return Err(Error::invalid(
                    "a URL of the Hub starts with hf://datasets/USER/NAME or hf://spaces/USER/NAME",
                ));
            };
            (url, key) = (format!("{url}/{user}/{name}"), steps.next().unwrap_or_default());
            // As in huggingface_hub, these revisions may have their slashes as they are.
            if name.ends_with("@refs")
                && let Some((kind @ ("convert" | "pr"), rest)) = key.split_once('/')
            {
                let (last, path) = rest.split_once('/').unwrap_or((rest, ""));
                (url, key) = (format!("{url}/{kind}/{last}"), path);
            }
        }
        if is_web(path)
            && let Some((before_fragment, _)) = key.split_once('#')
        {
            key = before_fragment;
        }
        let options = options.0.iter().filter(|(name, _)| !name.contains("://"));
        let mut options: Pairs = options.map(|(name, value)| (name.to_ascii_lowercase(), value.clone())).collect();
        let environment = environment();
        if scheme == "https"
            && query.is_empty()
            && signs_in_to_aws(&options, &environment)
            && let Some((bucket, region, object)) = in_s3(authority, key)
        {
            (url, key) = (format!("s3://{bucket}"), object);
            options.splice(..0, region.map(|region| ("aws_region".into(), region.into())));
        }
        let parsed = if !is_web(path) {
            Key::parse(key)
        } else if query.is_empty() && (url.starts_with("s3") || !key.to_ascii_lowercase().contains("%2f")) {
            Key::from_url_path(key)
        } else {
            // A key cannot hold a query or an encoded slash, so they stay in the URL.
            url = format!("{url}/{key}{query}");
            Ok(Key::default())
        };
        let parsed = parsed.map_err(|error| Error::invalid(format!("no store takes this name: {error}")))?;
        Ok((Self { url, login, options, environment }, parsed))
    }

    /// Returns the values that no message may show.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let all = self.options.iter().chain(&self.environment);
        let secret = all.filter(|(name, value)| crate::base::storage_options::is_secret(name, value));
        secret.map(|(_, value)| value.as_str()).chain(self.login.as_deref())
    }

    pub fn store_options(&self) -> Result<StoreOptions> {
        let kind = Kind::of(self.url.split_once("://").unwrap_or_default().0)?;
        StoreOptions::new(kind, &self.options, &self.environment)
    }

    pub fn basic_authorization(&self) -> Option<String> {
        let login =
            self.login.as_ref().map(|login| if login.contains(':') { login.clone() } else { format!("{login}:") })?;
        Some(format!("Basic {}", BASE64_STANDARD.encode(login)))
    }
}

/// Returns options with no limit on the total time of a request, which a slow link would never meet.
pub(super) fn client_options(authorization: Option<String>) -> ClientOptions {
    let mut headers = HeaderMap::new();
    if let Some(mut value) = authorization.and_then(|text| HeaderValue::from_str(&text).ok()) {
        value.set_sensitive(true);
        headers.insert("authorization", value);
    }
    ClientOptions::new().with_timeout_disabled().with_default_headers(headers)
}
