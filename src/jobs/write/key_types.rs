//! Settles the types of hive keys, so that their values come back from the names of the folders as they were.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use arrow_schema::{DataType, Field};

use super::tree::Tree;
use crate::base::error::{Error, Result};
use crate::columns::dtype;
use crate::io::output::Companion;
use crate::io::source::hive;

type Value = Option<String>;

/// One key of a partitioned write.
#[derive(Clone)]
pub(crate) struct Key {
    pub field: Field,
    /// The write has these values, each once.
    pub values: Vec<Value>,
}

impl Key {
    /// Makes a key whose rows have not been read.
    pub fn unknown(name: &str) -> Self {
        Self { field: Field::new(name, DataType::Null, true), values: Vec::new() }
    }

    pub fn new(column: &Field, values: impl Iterator<Item = Value>) -> Self {
        let own = dtype::without_dictionary(column.data_type());
        // The type must come back from its name.
        let data_type = dtype::parse(&dtype::name(own)).unwrap_or(DataType::Utf8View);
        Self {
            field: Field::new(column.name(), data_type, true),
            values: BTreeSet::from_iter(values).into_iter().collect(),
        }
    }

    /// Returns the key as the folder will have it, with the `others` among its values. A folder keeps its type, if
    /// that holds the new values.
    fn join(&self, mut others: Vec<Value>, stated: Option<&DataType>) -> Result<Self> {
        others.retain(|value| self.values.binary_search(value).is_err());
        let (name, new) = (self.field.name(), self.field.data_type());
        let is_open = others.iter().all(Option::is_none) && !new.is_null();
        let old = if is_open { new.clone() } else { hive::type_of(&others, stated) };
        let keeps_old = hive::respell(&self.values, &old).is_some_and(|spelled| spelled == self.values);
        if !(is_open || keeps_old) && hive::respell(&others, new).is_none() {
            let message = format!("the key {name:?} is {}, but {} in the folder", dtype::name(new), dtype::name(&old));
            return Err(Error::schema(message).with_hint("cast it, or write to another folder"));
        }
        let field = Field::new(name, if keeps_old { old } else { new.clone() }, true);
        Ok(Self { field, values: [others, self.values.clone()].concat() })
    }

    /// Says whether a scan would infer another type, from all values or from those that remain some day.
    fn needs_type_file(&self) -> bool {
        let is_mistaken = |values: &[Value]| {
            hive::type_of(values, None) != *self.field.data_type() || values.contains(&Some(String::new()))
        };
        is_mistaken(&self.values) || self.values.chunks(1).any(|value| value[0].is_some() && is_mistaken(value))
    }
}

/// The keys of a folder after a write.
pub(super) struct Keys {
    keys: Vec<Key>,
    /// This remembers how a write would spell each value that a folder has.
    spellings: HashMap<(usize, Value), Value>,
}

impl Keys {
    /// The files of `tree` must have these keys. With `deletes_others` they do not count.
    pub fn new(written: &[Key], tree: &Tree, deletes_others: bool) -> Result<Self> {
        let stated = Vec::from_iter(tree.type_files.iter().filter_map(|path| hive::stated_type(path)));
        let join = |(level, key): (usize, &Key)| {
            let others = tree.partitioned().filter(|_| !deletes_others).map(|file| file.pairs[level].1.clone());
            let stated = stated.iter().find(|field| field.name() == key.field.name()).map(Field::data_type);
            key.join(BTreeSet::from_iter(others).into_iter().collect(), stated)
        };
        let keys = written.iter().enumerate().map(join).collect::<Result<_>>();
        Ok(Self { keys: keys.map_err(|error| error.in_file(tree.root.display()))?, spellings: HashMap::new() })
    }

    /// Returns what is equal for the folders of one partition, such as `month=01` and `month=1`.
    pub fn partition<'a>(&mut self, values: impl Iterator<Item = &'a Value>) -> Vec<Value> {
        let spell = |((level, key), value): ((usize, &Key), &Value)| {
            let respell = || {
                hive::respell(std::slice::from_ref(value), key.field.data_type())
                    .map_or(value.clone(), |mut it| it.remove(0))
            };
            self.spellings.entry((level, value.clone())).or_insert_with(respell).clone()
        };
        self.keys.iter().enumerate().zip(values).map(spell).collect()
    }

    pub fn type_files(&self, tree: &Tree) -> Vec<Companion> {
        let of_key = |key: &Key| {
            let is_needed = !key.values.is_empty() && key.needs_type_file();
            restate(&tree.root, &key.field, is_needed, &tree.type_files)
        };
        self.keys.iter().flat_map(of_key).collect()
    }
}

/// Returns the changes by which `root`, whose files are `present`, states the type of `key` or no type for it.
pub(super) fn restate(root: &Path, key: &Field, is_stated: bool, present: &[PathBuf]) -> Vec<Companion> {
    let new = is_stated.then(|| hive::type_file(root, key));
    let is_of_key = |path: &&PathBuf| hive::stated_type(path).is_some_and(|old| old.name() == key.name());
    let removed =
        present.iter().filter(is_of_key).filter(|path| Some(*path) != new.as_ref()).map(|path| (path.clone(), None));
    removed.chain(new.clone().filter(|path| !present.contains(path)).map(|path| (path, Some(Vec::new())))).collect()
}
