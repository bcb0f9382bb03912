//! Builds the store for a config, and builds it again if its server names another region.

use std::sync::{Arc, Mutex};

use object_store::ObjectStore;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::multipart::MultipartStore;

use super::config::{Config, client_options};
use super::credentials::{Provider, Renewing};
use super::failure::{scrub, with_causes};
use super::hub::Hub;
use super::options::{Kind, StoreOptions};
use super::transport::Connector;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::base::{fork, hint};

pub(super) struct Connection {
    /// The store comes with the region that its server had named when it was built.
    current: Mutex<(Store, Option<String>)>,
    /// A store of the caller's own has no recipe.
    recipe: Option<Recipe>,
}

#[derive(Clone)]
struct Store {
    objects: Arc<dyn ObjectStore>,
    /// This is the same store, if it tells the ids of its uploads.
    uploads: Option<Arc<dyn MultipartStore>>,
}

impl Store {
    fn plain(objects: Arc<dyn ObjectStore>) -> Self {
        Self { objects, uploads: None }
    }

    fn with_uploads(store: impl ObjectStore + MultipartStore) -> Self {
        let store = Arc::new(store);
        Self { objects: store.clone(), uploads: Some(store) }
    }
}

struct Recipe {
    config: Config,
    options: StoreOptions,
    provider: Option<Provider>,
    connector: Connector,
}

impl Connection {
    pub fn of(store: Arc<dyn ObjectStore>) -> Self {
        Self { current: Mutex::new((Store::plain(store), None)), recipe: None }
    }

    pub fn new(config: &Config, options: StoreOptions, provider: Option<Provider>) -> Result<Self> {
        let connector = Connector {
            kind: options.kind,
            stall: options.stall,
            patience: options.retry.clone(),
            named_region: Arc::default(),
        };
        let recipe = Recipe { config: config.clone(), options, provider, connector };
        let store = fork::held_off(|| recipe.build(None)).map_err(|error| {
            let message = scrub(&with_causes(&error), config);
            let (message, hint) = if message.to_lowercase().contains("certificates") {
                let hint = "install the system's CA certificates, or name a bundle in SSL_CERT_FILE";
                (format!("no trusted certificates could be loaded: {message}"), hint.into())
            } else if message.contains("Missing") && recipe.options.names_identity() {
                (
                    message,
                    format!(
                        "give all credentials in {}, as the environment's are not mixed in",
                        hint::option("storage_options")
                    ),
                )
            } else {
                (message, hint::check("storage_options"))
            };
            Error::invalid(message).with_hint(hint)
        })?;
        Ok(Self { current: Mutex::new((store, None)), recipe: Some(recipe) })
    }

    pub fn store(&self) -> Arc<dyn ObjectStore> {
        self.current().objects
    }

    pub fn uploads(&self) -> Option<Arc<dyn MultipartStore>> {
        self.current().uploads
    }

    fn current(&self) -> Store {
        let mut current = lock(&self.current);
        if let Some(recipe) = self.recipe.as_ref().filter(|recipe| recipe.options.kind == Kind::S3)
            && let named = lock(&recipe.connector.named_region).clone()
            && named != current.1
            && let Ok(store) = fork::held_off(|| recipe.build(named.as_deref()))
        {
            *current = (store, named);
        }
        current.0.clone()
    }
}

impl Recipe {
    fn build(&self, region: Option<&str>) -> object_store::Result<Store> {
        let (url, options) = (&self.config.url, &self.options);
        macro_rules! configured {
            ($builder:expr, $client:expr) => {{
                let builder = $builder.with_client_options($client).with_retry(options.retry_config());
                let known = options.all().filter_map(|(name, value)| Some((name.parse().ok()?, value)));
                let builder = known.fold(builder, |builder, (name, value)| builder.with_config(name, value));
                builder.with_http_connector(self.connector.clone())
            }};
        }
        macro_rules! signed_in {
            ($builder:expr) => {{
                let builder = configured!($builder.with_url(url), client_options(None));
                match &self.provider {
                    Some(provider) => builder.with_credentials(Renewing::new(provider)),
                    None => builder,
                }
            }};
        }
        let web = |url: &str, authorization| {
            configured!(HttpBuilder::new().with_url(url), client_options(authorization)).build()
        };
        Ok(match options.kind {
            Kind::S3 => {
                // Objects are deleted one by one anyway, and not every server has the request for many.
                let builder = signed_in!(AmazonS3Builder::new().with_disable_bulk_delete(true));
                Store::with_uploads(region.into_iter().fold(builder, AmazonS3Builder::with_region).build()?)
            }
            Kind::Google => Store::with_uploads(signed_in!(GoogleCloudStorageBuilder::new()).build()?),
            Kind::Azure => Store::with_uploads(signed_in!(MicrosoftAzureBuilder::new()).build()?),
            Kind::Web => Store::plain(Arc::new(web(url, self.config.basic_authorization())?)),
            Kind::Hub => Store::plain(Arc::new(Hub::new(url, options, &self.connector, web)?)),
        })
    }
}
