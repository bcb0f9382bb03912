//! Presents objects and prefixes as files and folders.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt};

use super::answers::UNKNOWN_LEN;
use super::client::Client;
use super::failure::missing;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::io::storage::{Child, Entry, Stamp, ends_in_separator, for_each, is_absent, is_web};

/// A run caches what it has listed, so that it need not ask about each of a thousand objects.
#[derive(Default)]
struct ListingCache {
    objects: HashMap<PathBuf, Option<Stamp>>,
    folders: HashMap<PathBuf, Folder>,
    /// This records whether any object lies below each prefix.
    prefixes: HashMap<PathBuf, bool>,
}

/// One name can be both an object and a prefix.
#[derive(Default)]
struct Folder {
    objects: BTreeMap<String, Stamp>,
    folders: std::collections::BTreeSet<String>,
}

impl ListingCache {
    /// Returns the listing of the parent folder, and the name of `path` in it.
    fn above<'a>(&self, path: &'a Path) -> Option<(&Folder, &'a str)> {
        self.folders.get(path.parent()?).zip(path.file_name()?.to_str())
    }

    /// Says whether a listing further up shows that there is no such folder.
    fn rules_out(&self, folder: &Path) -> bool {
        let nearest = folder.ancestors().find_map(|path| self.above(path));
        !self.folders.contains_key(folder) && nearest.is_some_and(|(listed, name)| !listed.folders.contains(name))
    }
}

fn cache(context: &Context) -> std::sync::MutexGuard<'_, ListingCache> {
    lock(context.listings::<std::sync::Mutex<ListingCache>>())
}

/// Makes the run ask the store again, after it has changed something there.
pub(crate) fn forget_listings(context: &Context) {
    *cache(context) = ListingCache::default();
}

pub(super) fn stamp(object: &ObjectMeta) -> Stamp {
    // A listing has fractions of a second, and a header has none.
    let modified = u64::try_from(object.last_modified.timestamp()).ok().map(Duration::from_secs);
    Stamp { len: object.size, modified, e_tag: object.e_tag.as_deref().map(Into::into), copy: Default::default() }
}

pub(crate) fn head(path: &Path, context: &Context) -> Result<Stamp> {
    let known = {
        let cache = cache(context);
        let listed = cache.above(path).map(|(folder, name)| folder.objects.get(name).cloned());
        let is_ruled_out = || path.parent().is_some_and(|folder| cache.rules_out(folder));
        listed.or_else(|| cache.objects.get(path).cloned()).or_else(|| is_ruled_out().then_some(None))
    };
    if let Some(known) = known {
        return known.ok_or_else(missing);
    }
    let is_web = is_web(path);
    let request = Client::new(path, context)?.request(move |store, key| async move {
        match store.head(&key).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) if super::failure::has_given_up(&error) => Err(error),
            // A signed link is good for GET alone, and some servers refuse HEAD or give no length for it.
            object if is_web && !object.as_ref().is_ok_and(|object| object.size > 0) => {
                let answer = match store.get_opts(&key, GetOptions::new().with_range(Some(0..1))).await {
                    Err(object_store::Error::NotSupported { .. }) => store.get(&key).await,
                    Ok(answer) if answer.meta.size == UNKNOWN_LEN => store.get(&key).await,
                    answer => answer,
                };
                match answer {
                    Err(object_store::Error::NotFound { .. }) => Ok(None),
                    answer => answer.map(|answer| answer.meta).or(object).map(|object| Some(stamp(&object))),
                }
            }
            object => object.map(|object| Some(stamp(&object))),
        }
    });
    let found = request.wait(context)?;
    cache(context).objects.insert(path.into(), found.clone());
    found.ok_or_else(missing)
}

pub(crate) fn stat(path: &Path, context: &Context) -> Result<Entry> {
    let client = Client::new(path, context)?;
    if is_web(path) {
        return if ends_in_separator(path) { Ok(Entry::Folder) } else { head(path, context).map(Entry::File) };
    }
    if client.key.as_ref().is_empty() {
        return Ok(Entry::Folder);
    }
    let object = if ends_in_separator(path) { Err(missing()) } else { head(path, context) };
    let object = match object {
        Ok(stamp) if stamp.len > 0 => return Ok(Entry::File(stamp)),
        Err(error) if !is_absent(path, &error) => return Err(error),
        // Some stores show a folder as an empty object too.
        object => object,
    };
    let known = {
        let cache = cache(context);
        let listed = cache.above(path).map(|(folder, name)| folder.folders.contains(name));
        let own = cache.folders.get(path).map(|folder| !(folder.objects.is_empty() && folder.folders.is_empty()));
        listed.or(own).or_else(|| cache.prefixes.get(path).copied())
    };
    let any_below = || {
        let first =
            client.request(|store, key| async move { store.list(Some(&key)).try_next().await }).wait(context)?;
        cache(context).prefixes.insert(path.into(), first.is_some());
        Ok::<_, Error>(first.is_some())
    };
    match known.map_or_else(any_below, Ok) {
        Ok(true) => Ok(Entry::Folder),
        // The answer to a listing gives the reason, whereas the answer to a HEAD has no body.
        Err(error)
            if object.as_ref().is_err_and(|head| head.is_denied() || !error.is_denied() || ends_in_separator(path)) =>
        {
            Err(error)
        }
        _ => object.map(Entry::File),
    }
}

pub(crate) fn list(folder: &Path, is_deep: bool, context: &Context) -> Result<Vec<Child>> {
    if is_web(folder) {
        return Err(Error::unsupported("a web server cannot be listed; name the files, or a shard set with its count"));
    }
    if cache(context).rules_out(folder) {
        return Ok(Vec::new());
    }
    if !cache(context).folders.contains_key(folder) {
        let listed = fetch(folder, is_deep, context)?;
        cache(context).folders.extend(listed);
    }
    let cache = cache(context);
    let Some(Folder { objects, folders }) = cache.folders.get(folder) else { return Ok(Vec::new()) };
    let objects = objects.iter().filter(|(name, stamp)| stamp.len > 0 || !folders.contains(*name));
    let entries = objects.map(|(name, stamp)| (name, Entry::File(stamp.clone())));
    let entries = entries.chain(folders.iter().map(|name| (name, Entry::Folder)));
    let child = |(name, entry)| Child {
        path: folder.join(name),
        is_link: false,
        is_file: entry != Entry::Folder,
        entry: Some(entry),
    };
    Ok(entries.map(child).collect())
}

/// Leaves out the empty objects by which tools mark a folder: `name_$folder$`, and `name/`.
///
/// The crate drops the last slash of a key, so only a request tells the second kind from an empty file.
fn without_folder_markers(
    mut objects: Vec<ObjectMeta>,
    is_deep: bool,
    client: &Client,
    context: &Context,
) -> Result<Vec<ObjectMeta>> {
    objects.retain(|object| object.size > 0 || !object.location.as_ref().ends_with("_$folder$"));
    if !is_deep {
        return Ok(objects);
    }
    let folders = objects.iter().flat_map(|object| {
        let key = object.location.as_ref();
        key.match_indices('/').map(|(slash, _)| &key[..slash])
    });
    let folders: HashSet<_> = folders.collect();
    let is_unclear = |object: &&ObjectMeta| {
        let key = object.location.as_ref();
        object.size == 0
            && !folders.contains(key)
            && !object.location.filename().is_some_and(|name| name.contains("-of-") || name == "_SUCCESS")
    };
    let unclear: Vec<_> = objects.iter().filter(is_unclear).map(|object| object.location.clone()).collect();
    let markers = for_each(&unclear, true, context, |key, context| {
        let mut client = client.clone();
        client.key = key.clone();
        let is_marker = client.request(|store, key| async move {
            match store.head(&key).await {
                Err(object_store::Error::NotFound { .. }) => Ok(true),
                // Whoever may not look at it gets an error from the read, if it is data.
                Err(object_store::Error::PermissionDenied { .. }) => Ok(false),
                found => found.map(|_| false),
            }
        });
        Ok(is_marker.wait(context)?.then(|| key.clone()))
    })?;
    let markers: HashSet<_> = markers.into_iter().flatten().collect();
    objects.retain(|object| !markers.contains(&object.location));
    Ok(objects)
}

/// Lists a folder in the store. The crate follows the pages of a listing to their end.
fn fetch(root: &Path, is_deep: bool, context: &Context) -> Result<HashMap<PathBuf, Folder>> {
    let client = Client::new(root, context)?;
    let request = client.request(move |store, key| async move {
        if is_deep {
            return Ok((store.list(Some(&key)).try_collect().await?, Vec::new()));
        }
        store.list_with_delimiter(Some(&key)).await.map(|level| (level.objects, level.common_prefixes))
    });
    let (objects, prefixes): (Vec<ObjectMeta>, Vec<Key>) = request.wait(context)?;
    let objects = without_folder_markers(objects, is_deep, &client, context)?;
    let steps =
        |key: &Key| key.prefix_match(&client.key).into_iter().flatten().map(|step| step.as_ref().into()).collect();
    let mut folders = HashMap::from([(root.to_owned(), Folder::default())]);
    for object in &objects {
        let (mut folder, mut steps): (_, Vec<String>) = (root.to_owned(), steps(&object.location));
        let Some(name) = steps.pop() else { continue };
        for step in steps {
            let below = folder.join(&step);
            folders.entry(std::mem::replace(&mut folder, below)).or_default().folders.insert(step);
        }
        folders.entry(folder).or_default().objects.insert(name, stamp(object));
    }
    folders.entry(root.into()).or_default().folders.extend(prefixes.iter().flat_map(steps));
    Ok(folders)
}
