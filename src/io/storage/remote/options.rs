//! Settles which options a store gets, from the user's and from the environment.

use std::str::FromStr;
use std::time::Duration;

use object_store::aws::AmazonS3ConfigKey;
use object_store::azure::AzureConfigKey;
use object_store::gcp::GoogleConfigKey;
use object_store::{ClientConfigKey, RetryConfig};

use super::retry::Patience;
use crate::base::error::{Error, Result};
use crate::base::storage_options::{OTHER_SCHEMES, PROVIDER};
use crate::base::url::usual_scheme;

const DEFAULT_STALL: Duration = Duration::from_secs(30);
const DEFAULT_PATIENCE: Duration = Duration::from_mins(3);
/// The Hub renews its quotas every five minutes.
const HUB_PATIENCE: Duration = Duration::from_mins(6);

/// An option says who signs in if its name has one of these, unless it also has one of [`NOT_SIGNING_IN`].
const SIGNING_IN: [&str; 7] = ["key", "secret", "token", "service_account", "credential", "role_arn", "use_azure_cli"];
const NOT_SIGNING_IN: [&str; 2] = ["sse_", "encryption"];

pub(super) type Pairs = Vec<(String, String)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    S3,
    Google,
    Azure,
    Hub,
    Web,
}

/// Says whether options hold keys for S3, or a provider that could give them, and no other server than Amazon's is named.
pub(super) fn signs_in_to_aws(options: &Pairs, environment: &Pairs) -> bool {
    let variables = environment.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.clone()));
    let mut all = options.iter().cloned().chain(variables.filter(|(name, _)| name.starts_with("aws_")));
    let endpoint = all.find(|option| Kind::S3.takes(&option.0) && topic(option) == Some(Topic::Endpoint));
    endpoint.is_none_or(|(_, url)| url.contains(".amazonaws.com"))
        && options.iter().any(|option @ (name, value)| match name.as_str() {
            PROVIDER => value != "false",
            "profile" | "aws_profile" => true,
            _ => Kind::S3.takes(name) && topic(option) == Some(Topic::Identity),
        })
}

impl Kind {
    pub fn of(scheme: &str) -> Result<Self> {
        Ok(match usual_scheme(scheme) {
            "s3" => Self::S3,
            "gs" => Self::Google,
            "az" => Self::Azure,
            "hf" => Self::Hub,
            "http" | "https" => Self::Web,
            other => {
                return Err(Error::unsupported(format!(
                    "there is no store for {other}://; try s3, gs, az, hf or https"
                )));
            }
        })
    }

    fn takes(self, name: &str) -> bool {
        match self {
            Self::S3 => AmazonS3ConfigKey::from_str(name).is_ok() || ["profile", "aws_profile"].contains(&name),
            Self::Google => GoogleConfigKey::from_str(name).is_ok() || name == "token",
            Self::Azure => AzureConfigKey::from_str(name).is_ok(),
            Self::Hub => ClientConfigKey::from_str(name).is_ok() || ["token", "endpoint"].contains(&name),
            Self::Web => ClientConfigKey::from_str(name).is_ok(),
        }
    }

    /// Returns the name of the option that a variable of the environment sets, if it sets one.
    fn option_of(self, variable: &str) -> Option<String> {
        match (self, variable) {
            (Self::Google, "SERVICE_ACCOUNT") | (Self::Azure, "IDENTITY_ENDPOINT") => Some(variable),
            (Self::S3, _) if variable.starts_with("AWS_") && variable != "AWS_PROFILE" => Some(variable),
            (Self::Google, _) if variable.starts_with("GOOGLE_") => Some(variable),
            (Self::Azure, _) if variable.starts_with("AZURE_") => Some(variable),
            (Self::Hub, "HUGGING_FACE_HUB_TOKEN") => Some("token").filter(|_| !is_set("HF_TOKEN")),
            (Self::Hub, _) => variable.strip_prefix("HF_"),
            _ => None,
        }
        .map(str::to_ascii_lowercase)
        .filter(|name| self.takes(name))
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// Returns the variables that may bear on a store.
pub(super) fn environment() -> Pairs {
    let starts = ["AWS_", "GOOGLE_", "AZURE_", "HF_", "HUGGING_FACE_HUB_TOKEN", "SERVICE_ACCOUNT", "IDENTITY_ENDPOINT"];
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    // CI systems set the variables of secrets that they lack to nothing.
    variables.filter(|(name, value)| !value.is_empty() && starts.iter().any(|start| name.starts_with(start))).collect()
}

/// Says whether the environment may hold credentials. Many machines have variables for the Hub that hold none.
pub(crate) fn has_variables_of_clouds() -> bool {
    environment().iter().any(|(name, _)| !name.starts_with("HF_") || name == "HF_TOKEN")
}

/// The options that belong together, so that the user's must not be mixed with the environment's.
#[derive(PartialEq)]
enum Topic {
    Identity,
    Endpoint,
    Region,
}

fn topic((name, value): &(String, String)) -> Option<Topic> {
    let has = |pieces: &[&str]| pieces.iter().any(|piece| name.contains(piece));
    let is_off = ["false", "0", "off", "no", "n"].contains(&value.to_ascii_lowercase().as_str());
    match name.trim_start_matches("aws_") {
        "endpoint" | "endpoint_url" | "endpoint_url_s3" | "azure_endpoint" | "azure_storage_endpoint" => {
            Some(Topic::Endpoint)
        }
        _ if has(&["use_emulator"]) => (!is_off).then_some(Topic::Endpoint),
        "region" | "default_region" => Some(Topic::Region),
        _ if has(&["skip_signature", "use_azure_cli"]) => (!is_off).then_some(Topic::Identity),
        _ => (has(&SIGNING_IN) && !has(&NOT_SIGNING_IN)).then_some(Topic::Identity),
    }
}

/// Refuses the values on which the object_store crate would panic when it builds a request.
fn check_value(name: &str, value: &str) -> Result<()> {
    let goes_in_header = name.ends_with("token") || name.ends_with("key_id") || name.ends_with("region");
    let is_server = name.ends_with("base_url")
        || (topic(&(name.into(), value.into())) == Some(Topic::Endpoint) && name.contains("endpoint"));
    let reason = if (goes_in_header || is_server) && value.contains(char::is_control) {
        "has a line break or another control character"
    } else if is_server && !value.contains("://") {
        "must start with https:// or http://"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("the storage option or variable {name:?} {reason}")))
}

/// The options of one store.
#[derive(Clone)]
pub(super) struct StoreOptions {
    pub kind: Kind,
    pub retry: Patience,
    pub stall: Duration,
    /// The value of the option [`PROVIDER`].
    pub provider: Option<String>,
    pub profile: Option<String>,
    /// These are under the names of the object_store crate.
    pub given: Pairs,
    ambient: Pairs,
}

impl StoreOptions {
    pub fn new(kind: Kind, options: &Pairs, environment: &Pairs) -> Result<Self> {
        let ambient = environment.iter().filter_map(|(name, value)| Some((kind.option_of(name)?, value.clone())));
        let timeout = if kind == Kind::Hub { HUB_PATIENCE } else { DEFAULT_PATIENCE };
        let retry = Patience { timeout, max_retries: None, backoff: Default::default() };
        let (stall, given) = (DEFAULT_STALL, Pairs::new());
        let mut this = Self { kind, retry, stall, provider: None, profile: None, given, ambient: ambient.collect() };
        let others =
            options.iter().filter(|(name, _)| name == OTHER_SCHEMES).flat_map(|(_, schemes)| schemes.split(','));
        let others: Vec<_> = others.filter_map(|scheme| Kind::of(scheme).ok()).collect();
        for (name, value) in options {
            this.add(name, value, &others)?;
        }
        this.all().try_for_each(|(name, value)| check_value(name, value))?;
        let backoff = &mut this.retry.backoff;
        backoff.init_backoff = backoff.init_backoff.min(backoff.max_backoff);
        Ok(this)
    }

    /// `others` are the stores that the same job reaches with the same options.
    fn add(&mut self, name: &str, value: &str, others: &[Kind]) -> Result<()> {
        // A value that was meant to follow the name must not be shown.
        let shown = name.split(|letter: char| !(letter.is_alphanumeric() || letter == '_')).next().unwrap_or_default();
        let refuse = |reason| Error::invalid(format!("the storage option {shown:?} {reason}"));
        let number = || value.parse::<u32>().map_err(|_| refuse("is no whole number"));
        let milliseconds = || number().map(|number| Duration::from_millis(number.max(1).into()));
        let is_known = [Kind::S3, Kind::Google, Kind::Azure].iter().any(|kind| kind.takes(name));
        let is_of_other = others.iter().any(|other| *other != self.kind && other.takes(name));
        match name {
            // A secret that is meant for one store must not be sent to the other.
            _ if is_of_other
                && self.kind.takes(name)
                && topic(&(name.into(), value.into())).is_some()
                && !name.ends_with("skip_signature") =>
            {
                let hint = "start its name with aws_, google_ or azure_, or give the output its own options";
                return Err(refuse("could be for either store of this job").with_hint(hint));
            }
            "max_retries" => self.retry.max_retries = Some(number()? as usize),
            "retry_timeout_ms" => self.retry.timeout = milliseconds()?,
            "retry_init_backoff_ms" => self.retry.backoff.init_backoff = milliseconds()?,
            "retry_max_backoff_ms" => self.retry.backoff.max_backoff = milliseconds()?,
            "retry_base_multiplier" => {
                let base = value.parse().ok().filter(|base| (1.001..1e3).contains(base));
                self.retry.backoff.base = base.ok_or_else(|| refuse("is no number above 1"))?;
            }
            "read_timeout" | "aws_read_timeout" | "google_read_timeout" | "azure_read_timeout" => {
                let stall = humantime::parse_duration(value).map_err(|_| refuse("is no duration such as 30s"))?;
                self.stall = stall.min(Duration::from_secs(u32::MAX.into()));
            }
            "file_cache_ttl" | OTHER_SCHEMES => {}
            PROVIDER if self.kind == Kind::Hub && value != "false" && others.is_empty() => {
                return Err(refuse("does not apply to the Hub").with_hint("give the option \"token\""));
            }
            PROVIDER => self.provider = Some(value.into()),
            "profile" | "aws_profile" if self.kind == Kind::S3 => self.profile = Some(value.into()),
            "anon" | "anonymous" => self.given.push(("skip_signature".into(), value.into())),
            "token" if self.kind == Kind::Google => self.given.push(("bearer_token".into(), value.into())),
            _ if self.kind.takes(name) => self.given.push((name.into(), value.into())),
            _ if name.starts_with("rate_") => {
                return Err(refuse("sets a rate limit of Polars, which shardframe lacks"));
            }
            _ if !is_known => return Err(refuse("is known to no store")),
            // A job may read from a web server with the options of a store. If the server refuses it, the error says so.
            _ if self.kind == Kind::Web || is_of_other => {}
            _ => return Err(refuse("is for another kind of store than this URL names")),
        }
        Ok(())
    }

    /// Returns the bounds of the tries that are left to the object_store crate.
    pub fn retry_config(&self) -> RetryConfig {
        let Patience { timeout, max_retries, backoff } = self.retry.clone();
        let max_retries = max_retries.unwrap_or(RetryConfig::default().max_retries);
        RetryConfig { backoff, max_retries, retry_timeout: timeout }
    }

    pub fn names_identity(&self) -> bool {
        self.given.iter().any(|option| topic(option) == Some(Topic::Identity))
    }

    pub fn has_given_provider(&self) -> bool {
        self.provider.as_ref().is_some_and(|token| token != "false")
    }

    /// Says whether the options ask for the identity of the machine, by naming one or the service that has it.
    pub fn names_machine(&self) -> bool {
        let ends = ["metadata_endpoint", "msi_endpoint", "identity_endpoint", "object_id", "msi_resource_id"];
        self.given.iter().any(|(name, _)| ends.iter().any(|end| name.ends_with(end)))
    }

    /// Says whether the environment has secrets of its own, and not just files that a library may know better.
    pub fn has_ambient_secret(&self) -> bool {
        let is_for_library = |name: &str| {
            ["application_credentials", "_file", "_uri", "role_arn", "session_token"]
                .iter()
                .any(|end| name.ends_with(end))
        };
        self.ambient.iter().any(|option| topic(option) == Some(Topic::Identity) && !is_for_library(&option.0))
    }

    /// Adds the options of a profile. They beat the environment only if the user has named the profile.
    pub fn add_from_profile(&mut self, options: Pairs) {
        for option in options {
            let is_rival = |other: &(String, String)| topic(other).is_some() && topic(other) == topic(&option);
            if self.profile.is_some() {
                self.ambient.retain(|other| !is_rival(other));
            }
            if !self.ambient.iter().any(is_rival) {
                self.ambient.push(option);
            }
        }
    }

    /// Returns all options, so that of two with one meaning the later counts.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_overruled = |option| {
            topic(option).is_some_and(|own| {
                (own == Topic::Identity && self.has_given_provider())
                    || self.given.iter().filter_map(topic).any(|given| given == own)
            })
        };
        let pairs = self.ambient.iter().filter(move |option| !is_overruled(option)).chain(&self.given);
        // As in Polars, whoever gives an `http://` endpoint means it.
        [("allow_http", "true")].into_iter().chain(pairs.map(|(name, value)| (name.as_str(), value.as_str())))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all().filter(|(own, _)| *own == name).last().map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::{Kind, StoreOptions};

    fn azure(options: &[(&str, &str)], environment: &[(&str, &str)]) -> StoreOptions {
        let owned = |pairs: &[(&str, &str)]| pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        StoreOptions::new(Kind::Azure, &owned(options), &owned(environment)).unwrap()
    }

    #[test]
    fn a_client_id_goes_with_the_secret_in_the_environment() {
        let options = azure(&[("azure_client_id", "app")], &[("AZURE_CLIENT_SECRET", "word")]);
        assert_eq!(options.get("azure_client_secret"), Some("word"));
    }

    #[test]
    fn an_endpoint_beats_the_emulator_of_the_environment() {
        let options = azure(&[("azure_endpoint", "http://127.0.0.1")], &[("AZURE_STORAGE_USE_EMULATOR", "true")]);
        assert_eq!(options.get("azure_storage_use_emulator"), None);
    }
}
