//! The folders of `src/` are layers, imports may only point down, and no files import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// From the lowest to the highest.
const LAYERS: [&str; 9] = ["base", "columns", "io", "numpy", "interface", "records", "formats", "jobs", "fronts"];

type Module = Vec<String>;

pub fn source_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() { files.extend(source_files(&path)) } else { files.push(path) }
    }
    files
}

/// Expands the path at the start of `text`, such as `a::{b, c::d}`, and returns what follows it.
fn expand<'a>(mut prefix: Module, mut text: &'a str, paths: &mut Vec<Module>) -> &'a str {
    loop {
        if let Some(mut rest) = text.strip_prefix('{') {
            while !rest.trim_start().starts_with('}') {
                rest = expand(prefix.clone(), rest.trim_start(), paths);
                rest = &rest[rest.find([',', '}']).unwrap()..];
                rest = rest.strip_prefix(',').unwrap_or(rest);
            }
            return &rest.trim_start()[1..];
        }
        let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        match name {
            "crate" => prefix.clear(),
            "super" => _ = prefix.pop(),
            "self" | "" => {}
            name => prefix.push(name.into()),
        }
        let Some(rest) = rest.strip_prefix("::") else {
            paths.push(prefix);
            return rest;
        };
        text = rest;
    }
}

/// The paths that one file names, without its comments and unit tests.
#[derive(Default)]
struct Imports {
    used: Vec<Module>,
    /// Passing a name on makes no dependency, unless the file uses that name too.
    exported: Vec<Module>,
}

fn imports(module: &Module, source: &str, children: &[&String]) -> Imports {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: String =
        code.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect();
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let (mut rest, mut found, mut words) = (code.as_str(), Imports::default(), BTreeSet::new());
    while let Some(start) = rest.find(is_in_name) {
        let (before, from_word) = (&code[..code.len() - rest.len() + start], &rest[start..]);
        let (word, after) = from_word.split_at(from_word.find(|c| !is_in_name(c)).unwrap_or(from_word.len()));
        let is_root = ["crate", "super"].contains(&word) || children.iter().any(|child| *child == word);
        rest = if is_root && after.starts_with("::") && !before.ends_with("::") {
            let is_export = before.ends_with("use ") && before.rsplit('\n').next().unwrap().starts_with("pub");
            expand(module.clone(), from_word, if is_export { &mut found.exported } else { &mut found.used })
        } else {
            words.extend((!before.ends_with("mod ")).then_some(word));
            after
        };
    }
    found.used.extend(found.exported.iter().filter(|path| words.contains(&**path.last().unwrap())).cloned());
    found
}

/// Returns the file that defines what `path` names.
fn home<'a>(path: &Module, files: &'a BTreeMap<&Module, Imports>) -> Option<&'a Module> {
    let (module, imports) = (1..=path.len()).rev().find_map(|len| files.get_key_value(&path[..len].to_vec()))?;
    match imports.exported.iter().find(|exported| exported.last() == path.get(module.len())) {
        Some(origin) if origin != path => home(origin, files),
        _ => Some(module),
    }
}

/// Lists the imports that point up or go through the crate's root, and the cycles between files and between the folders
/// of a layer.
fn violations(sources: &[(Module, String)]) -> Vec<String> {
    let rank = |path: &Module| LAYERS.iter().position(|layer| path.first().is_some_and(|first| first == layer));
    let children = |parent: &Module| {
        Vec::from_iter(sources.iter().filter_map(|(it, _)| it.split_last().filter(|it| it.1 == parent)).map(|it| it.0))
    };
    let files =
        BTreeMap::from_iter(sources.iter().map(|(module, text)| (module, imports(module, text, &children(module)))));
    let (mut found, mut uses) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for (&module, imports) in &files {
        for path in imports.used.iter().chain(&imports.exported) {
            if rank(path).is_none() || rank(path) > rank(module) {
                found.push(format!("{} imports {}", module.join("::"), path.join("::")));
            } else if let (Some(from), Some(to)) = (module.get(..2), path.get(..2))
                && from != to
            {
                uses.entry(format!("{}::*", from.join("::"))).or_default().insert(format!("{}::*", to.join("::")));
            }
        }
        let others = imports.used.iter().filter_map(|path| home(path, &files)).filter(|other| *other != module);
        uses.entry(module.join("::")).or_default().extend(others.map(|other| other.join("::")));
    }
    for start in uses.keys() {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![start]);
        while let Some(module) = waiting.pop() {
            waiting.extend(uses.get(module).into_iter().flatten().filter(|&used| reached.insert(used)));
        }
        if reached.contains(start) {
            found.push(format!("{start} is in a cycle"));
        }
    }
    found
}

#[test]
fn imports_follow_the_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let folders = root.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    // The fuzz functions are tests, and may import from any layer.
    let folders: BTreeSet<_> = folders.filter(|path| !path.ends_with("fuzzing")).collect();
    assert_eq!(folders, LAYERS.iter().map(|layer| root.join(layer)).collect());

    let load = |path: PathBuf| {
        let steps = path.strip_prefix(&root).unwrap().with_extension("");
        let module = steps.iter().map(|step| step.to_str().unwrap().to_owned()).filter(|step| step != "mod").collect();
        (module, std::fs::read_to_string(path).unwrap().replace("\r\n", "\n"))
    };
    // Unit tests are left out, whether they have a file of their own or not.
    let files = folders.iter().flat_map(|folder| source_files(folder)).filter(|path| !path.ends_with("tests.rs"));
    let sources: Vec<_> = files.map(load).collect();
    assert_eq!(violations(&sources), Vec::<String>::new());
}

#[test]
fn the_check_notices_each_kind_of_violation() {
    let check = |files: &[(&str, &str)]| {
        let parse = |&(module, source): &(&str, &str)| (module.split("::").map(Into::into).collect(), source.into());
        violations(&files.iter().map(parse).collect::<Vec<_>>())
    };
    assert_eq!(check(&[("io::input", "use crate::{base::error, jobs::scan as s};")]), ["io::input imports jobs::scan"]);
    assert_eq!(check(&[("io::input", "fn f() { crate::Scan::new() }")]), ["io::input imports Scan::new"]);
    assert_eq!(
        check(&[("io::a", "use super::b::B;"), ("io::b::inner", "use super::super::a::{self, A};")]),
        ["io::a::* is in a cycle", "io::b::* is in a cycle"]
    );
    let folder =
        |a| check(&[("io::x", "pub use a::A;\npub use b::B;"), ("io::x::a", a), ("io::x::b", "use super::A;")]);
    assert_eq!(folder("use super::B;"), ["io::x::a is in a cycle", "io::x::b is in a cycle"]);
    assert!(folder("").is_empty());
    assert!(check(&[("jobs::scan", "use crate::io::input::Input;\n// crate::fronts::cli")]).is_empty());
}
