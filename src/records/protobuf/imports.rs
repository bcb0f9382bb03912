//! Finds and parses `.proto` files and descriptor sets, with everything that they import.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use prost_reflect::DescriptorPool;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};

use crate::base::context::Context;
use crate::base::error::{Error, Result, parsing};
use crate::base::fork;
use crate::base::hint::option;
use crate::io::source::expand_home;
use crate::io::storage;

/// The file of the messages that need no descriptor.
pub(super) const RANKING: &str = "shardframe/ranking.proto";

const BUILT_IN: [(&str, &str); 3] = [
    ("tensorflow/core/example/feature.proto", include_str!("built_in/feature.proto")),
    ("tensorflow/core/example/example.proto", include_str!("built_in/example.proto")),
    (RANKING, include_str!("built_in/ranking.proto")),
];

/// Braces and chains of imports are followed by recursion, so their depth must be bounded.
const MAX_DEPTH: usize = 100;

/// Collects files, each after those that it imports. A file on disk is named by its resolved path, so that it is loaded
/// once however imports spell it.
pub(super) struct Loader<'a> {
    pub files: Vec<FileDescriptorProto>,
    /// The files of descriptor sets wait here until they are added.
    in_sets: HashMap<String, FileDescriptorProto>,
    added: HashSet<String>,
    /// The chain of files whose imports are being added.
    importers: Vec<String>,
    include_paths: Vec<PathBuf>,
    context: &'a Context,
}

impl<'a> Loader<'a> {
    pub fn new(include_paths: &[PathBuf], context: &'a Context) -> Self {
        Self {
            files: Vec::new(),
            in_sets: HashMap::new(),
            added: HashSet::new(),
            importers: Vec::new(),
            include_paths: include_paths.iter().map(|folder| expand_home(folder)).collect(),
            context,
        }
    }

    /// Makes the files of a set available to [`import`](Self::import), and returns their names.
    pub fn offer_set(&mut self, bytes: &[u8]) -> Result<Vec<String>> {
        let files = match FileDescriptorSet::decode(bytes) {
            Ok(set) if !set.file.is_empty() => set.file,
            _ => {
                let error = Error::invalid("the descriptor is not a descriptor set, or is a damaged one");
                return Err(error.with_hint("the name of a source file must end in .proto"));
            }
        };
        let names = files.iter().map(|file| file.name().to_owned()).collect();
        self.in_sets.extend(files.into_iter().map(|file| (file.name().to_owned(), file)));
        Ok(names)
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let missing = || Error::not_found("the descriptor does not exist, or is not a file").in_file(path.display());
        storage::read(path, self.context)?.ok_or_else(missing)
    }

    /// Adds a `.proto` file, and returns the name that it gets.
    pub fn add_source(&mut self, path: &Path) -> Result<String> {
        let name = storage::resolve(path)?.to_string_lossy().into_owned();
        if !self.is_added(&name)? {
            let file = parse(&name, &String::from_utf8_lossy(&self.read(path)?))?;
            self.add(file, Some(&storage::absolute(path)?))?;
        }
        Ok(name)
    }

    /// Adds the file that an import means, and returns the name that it gets. `importer` is the path of the importing
    /// file, if it has one.
    pub fn import(&mut self, name: &str, importer: Option<&Path>) -> Result<String> {
        let file = if self.is_added(name)? {
            return Ok(name.into());
        } else if let Some(file) = self.in_sets.remove(name) {
            file
        } else if let Some(file) = fork::held_off(DescriptorPool::global).get_file_by_name(name) {
            file.file_descriptor_proto().clone()
        } else if let Some(path) = self.search(name, importer) {
            return self.add_source(&path);
        } else if let Some((_, source)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
            parse(name, source)?
        } else {
            let error = Error::not_found(format!("its import {name:?} was not found"))
                .with_hint(format!("add the folder that holds it to {}", option("include_paths")));
            return Err(error.in_file(self.importers.last().map_or("the descriptor", String::as_str)));
        };
        self.add(file, None).map(|()| name.into())
    }

    fn is_added(&self, name: &str) -> Result<bool> {
        if self.importers.iter().any(|importer| importer == name) {
            return Err(Error::invalid("the file imports itself, directly or through others").in_file(name));
        }
        Ok(self.added.contains(name))
    }

    /// Looks in the include paths, and then in the folders above the importer. Last it leaves out the first folders of
    /// the name, for files that were copied out of their tree.
    fn search(&self, name: &str, importer: Option<&Path>) -> Option<PathBuf> {
        let above = importer.into_iter().flat_map(|file| {
            file.ancestors().skip(1).filter(|folder| storage::is_url(folder) == storage::is_url(file))
        });
        let roots = self.include_paths.iter().map(PathBuf::as_path).chain(above);
        let beside = importer.and_then(Path::parent).into_iter().flat_map(|folder| {
            let ends = name.match_indices('/').map(|(slash, _)| folder.join(name[slash..].trim_start_matches('/')));
            ends.filter(|path| Some(path.as_path()) != importer && !BUILT_IN.iter().any(|(known, _)| *known == name))
        });
        let mut candidates = roots.map(|root| root.join(name)).chain(beside);
        let found = candidates.find(|path| matches!(storage::find_file(path, self.context), Ok(Some(_))))?;
        if !found.ends_with(Path::new(name).components().collect::<PathBuf>()) {
            self.context.warn(format!("the import {name:?} was not found, so {} is taken for it", found.display()));
        }
        Some(found)
    }

    fn add(&mut self, mut file: FileDescriptorProto, path: Option<&Path>) -> Result<()> {
        let name = file.name().to_owned();
        if !matches!(file.syntax.as_deref(), None | Some("proto2" | "proto3")) {
            return Err(refuse_editions().in_file(name));
        }
        if self.importers.len() == MAX_DEPTH {
            return Err(Error::unsupported(format!("imports are nested more than {MAX_DEPTH} deep")).in_file(name));
        }
        self.importers.push(name.clone());
        for import in &mut file.dependency {
            *import = self.import(import, path)?;
        }
        self.importers.pop();
        self.added.insert(name);
        self.files.push(file);
        Ok(())
    }
}

/// Our parser is not protoc, and may refuse a file that it takes.
pub(super) fn way_out() -> String {
    format!(
        "if protoc takes the file, give {} the set of `protoc --include_imports --descriptor_set_out`",
        option("descriptor")
    )
}

fn refuse_editions() -> Error {
    Error::unsupported("protobuf editions are not supported, only the syntaxes proto2 and proto3")
}

pub(super) fn parse(name: &str, source: &str) -> Result<FileDescriptorProto> {
    let source = source.trim_start_matches('\u{feff}');
    let code = without_comments_and_strings(source);
    if code.trim_start().starts_with("edition") {
        return Err(refuse_editions().in_file(name));
    }
    if code.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Error::invalid("it has text that is not UTF-8, outside its comments").in_file(name));
    }
    let mut depth = 0_usize;
    for character in code.chars() {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(Error::unsupported(format!("definitions are nested more than {MAX_DEPTH} deep")).in_file(name));
        }
    }
    let explain = |error: protox_parse::ParseError| {
        let before = error.span().and_then(|span| source.get(..span.start)).unwrap_or(source);
        Error::invalid(format!("line {}: {error}", before.split('\n').count())).with_hint(way_out())
    };
    parsing(|| protox_parse::parse(name, source).map_err(explain)).map_err(|error| error.in_file(name))
}

/// Keeps of a string only the marks that stand for bytes which were not UTF-8.
fn without_comments_and_strings(source: &str) -> String {
    let (mut code, mut characters) = (String::new(), source.chars());
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        match character {
            '/' if rest.starts_with('/') => characters = rest.split_once('\n').unwrap_or_default().1.chars(),
            '/' if rest.starts_with('*') => characters = rest[1..].split_once("*/").unwrap_or_default().1.chars(),
            '"' | '\'' => {
                while let Some(inner) = characters.next().filter(|&inner| inner != character && inner != '\n') {
                    match inner {
                        '\\' => _ = characters.next(),
                        char::REPLACEMENT_CHARACTER => code.push(inner),
                        _ => {}
                    }
                }
            }
            _ => code.push(character),
        }
    }
    code
}
