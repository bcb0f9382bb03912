//! Presents one revision of a repository on the Hugging Face Hub as a store that can only be read.

use std::fmt;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use object_store::client::{HttpClient, HttpConnector, HttpRequest, HttpRequestBody, HttpResponse};
use object_store::http::HttpStore;
use object_store::path::Path as Key;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::config::client_options;
use super::options::StoreOptions;
use super::transport::Connector;
use crate::base::url::expand_home;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Debug)]
pub(super) struct Hub {
    /// Its keys start with a commit.
    files: HttpStore,
    /// This serves a server that does not tell the commit of a revision.
    named: HttpStore,
    tree: Tree,
}

/// The part of the Hub's API that lists folders.
#[derive(Debug, Clone)]
struct Tree {
    client: HttpClient,
    endpoint: String,
    url: String,
    revision: String,
    /// A branch may move, so it is resolved once. The commit is then the version of every file.
    commit: Arc<OnceCell<Option<String>>>,
}

#[derive(Deserialize)]
struct Entry {
    r#type: String,
    path: String,
    #[serde(default)]
    size: u64,
}

fn failed(reason: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Generic { store: "Hugging Face", source: reason.into() }
}

fn read_only<T>() -> Result<T> {
    Err(failed("the Hub cannot be written to"))
}

/// Returns the token of the options or the environment, or else the one that `hf auth login` has saved.
fn token(options: &StoreOptions) -> Option<String> {
    let saved = || {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let is_on = |value: String| ["1", "on", "yes", "true"].contains(&value.to_ascii_lowercase().as_str());
        if variable("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_some_and(is_on) {
            return None;
        }
        let cache = || variable("XDG_CACHE_HOME").unwrap_or("~/.cache".into());
        let home = || variable("HF_HOME").unwrap_or_else(|| format!("{}/huggingface", cache()));
        let path = variable("HF_TOKEN_PATH").unwrap_or_else(|| format!("{}/token", home()));
        std::fs::read_to_string(expand_home(path.as_ref())).ok()
    };
    options
        .get("token")
        .map(String::from)
        .or_else(saved)
        .map(|token| token.trim().into())
        .filter(|token: &String| !token.is_empty())
}

impl Hub {
    /// `url` is like `hf://datasets/user/name@revision`. `web` makes a store of a URL and an `Authorization`.
    pub fn new(
        url: &str,
        options: &StoreOptions,
        connector: &Connector,
        web: impl Fn(&str, Option<String>) -> Result<HttpStore>,
    ) -> Result<Self> {
        let name = url.trim_start_matches("hf://");
        let (repository, revision) = name.split_once('@').unwrap_or((name, "main"));
        // Polars and DuckDB have this short name for the branch that the Hub converts to.
        let revision = if revision == "~parquet" { "refs/convert/parquet" } else { revision };
        let revision = utf8_percent_encode(&percent_decode_str(revision).decode_utf8_lossy(), ESCAPED).to_string();
        let endpoint =
            format!("{}/", options.get("endpoint").unwrap_or("https://huggingface.co").trim_end_matches('/'));
        let authorization = token(options).map(|token| format!("Bearer {token}"));
        let known = options.all().filter_map(|(name, value)| Some((name.parse().ok()?, value)));
        let client =
            known.fold(client_options(authorization.clone()), |client, (name, value)| client.with_config(name, value));
        let url = format!("{endpoint}api/{repository}");
        let files = web(&format!("{endpoint}{repository}/resolve"), authorization.clone())?;
        let named = web(&format!("{endpoint}{repository}/resolve/{revision}"), authorization)?;
        let tree = Tree { client: connector.connect(&client)?, endpoint, url, revision, commit: Arc::default() };
        Ok(Self { files, named, tree })
    }
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Tree {
    async fn get(&self, url: &str) -> Result<HttpResponse> {
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.uri_mut() = url.parse().map_err(failed)?;
        self.client.execute(request).await.map_err(failed)
    }

    /// Returns `None` for a revision that is missing or forbidden. The request for a file then says why.
    async fn commit(&self) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
        }
        let resolve = || async {
            if is_commit(&self.revision) {
                return Ok(Some(self.revision.clone()));
            }
            let url = format!("{}/revision/{}?expand=sha", self.url, self.revision);
            let (head, body) = self.get(&url).await?.into_parts();
            match head.status.as_u16() {
                200 => {}
                300..500 => return Ok(None),
                status => return Err(failed(format!("resolving {url} gave the status code: {status}"))),
            }
            let found: Revision = serde_json::from_slice(&body.bytes().await.map_err(failed)?).map_err(failed)?;
            Ok(Some(found.sha).filter(|sha| is_commit(sha)))
        };
        self.commit.get_or_try_init(resolve).await.cloned()
    }

    async fn list(self, folder: Key, is_deep: bool) -> Result<ListResult> {
        let steps: String =
            folder.parts().map(|step| format!("/{}", utf8_percent_encode(step.as_ref(), ESCAPED))).collect();
        let commit = self.commit().await?;
        let revision = commit.as_ref().unwrap_or(&self.revision);
        let mut next = Some(format!("{}/tree/{revision}{steps}?recursive={is_deep}", self.url));
        let mut found = ListResult { common_prefixes: Vec::new(), objects: Vec::new(), extensions: Default::default() };
        while let Some(url) = next.take() {
            let (head, body) = self.get(&url).await?.into_parts();
            match head.status.as_u16() {
                200 => {}
                404 if found.objects.is_empty() && found.common_prefixes.is_empty() => break,
                status => return Err(failed(format!("listing {url} gave the status code: {status}"))),
            }
            let entries: Vec<Entry> = serde_json::from_slice(&body.bytes().await.map_err(failed)?).map_err(failed)?;
            for Entry { r#type, path, size } in entries {
                let location = Key::parse(path)?;
                match r#type.as_str() {
                    "file" => found.objects.push(ObjectMeta {
                        location,
                        size,
                        last_modified: Default::default(),
                        e_tag: commit.clone(),
                        version: None,
                    }),
                    _ => found.common_prefixes.push(location),
                }
            }
            let links = head.headers.get("link").and_then(|links| links.to_str().ok()).unwrap_or_default();
            next = links
                .split('<')
                .find(|link| link.contains("rel=\"next\""))
                .and_then(|link| Some(link.split_once('>')?.0.into()));
            // The token goes with every request, so it must not follow a link to another server.
            if next.as_ref().is_some_and(|next| *next == url || !next.starts_with(&self.endpoint)) {
                return Err(failed("the listing goes on at another server, or not at all"));
            }
        }
        Ok(found)
    }
}

impl fmt::Display for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Hugging Face")
    }
}

#[async_trait::async_trait]
impl ObjectStore for Hub {
    /// A plan asks for the commit that it was made from, in whichever process it runs.
    async fn get_opts(&self, key: &Key, mut options: GetOptions) -> Result<GetResult> {
        let commit = match options.if_match.take() {
            Some(planned) if is_commit(&planned) => Some(planned),
            _ => self.tree.commit().await?,
        };
        let mut answer = match &commit {
            Some(commit) => {
                self.files.get_opts(&Key::from(&**commit).parts().chain(key.parts()).collect(), options).await?
            }
            None => self.named.get_opts(key, options).await?,
        };
        // A listing has no time, and other tags than the servers of the content have.
        (answer.meta.e_tag, answer.meta.last_modified) = (commit, Default::default());
        Ok(answer)
    }

    fn list(&self, folder: Option<&Key>) -> BoxStream<'static, Result<ObjectMeta>> {
        let listed = stream::once(self.tree.clone().list(folder.cloned().unwrap_or_default(), true));
        listed.map_ok(|listed| stream::iter(listed.objects).map(Ok)).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, folder: Option<&Key>) -> Result<ListResult> {
        self.tree.clone().list(folder.cloned().unwrap_or_default(), false).await
    }

    async fn put_opts(&self, _: &Key, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        read_only()
    }

    async fn put_multipart_opts(&self, _: &Key, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        read_only()
    }

    async fn copy_opts(&self, _: &Key, _: &Key, _: CopyOptions) -> Result<()> {
        read_only()
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Key>>) -> BoxStream<'static, Result<Key>> {
        keys.map(|_| read_only()).boxed()
    }
}
