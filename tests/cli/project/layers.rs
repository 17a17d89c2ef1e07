//! The rules for what the modules of `src/` may use.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::iter::Peekable;
use std::path::Path;

use regex::Regex;

/// Every top-level module. Each may use only those after it.
const LAYERS: [&str; 12] = [
    "cli",
    "check",
    "adopt",
    "repo",
    "terraform",
    "cluster",
    "sops",
    "yaml",
    "model",
    "text",
    "signals",
    "threads",
];

/// What reaches files, the network, the terminal or other programs.
const INPUT_AND_OUTPUT: [&str; 14] = [
    "std::env",
    "std::fs",
    "std::io",
    "std::net",
    "std::os",
    "std::process",
    "anstream",
    "dialoguer",
    "hyper",
    "kube",
    "rustix",
    "tempfile",
    "tokio",
    "crate::text::read_limited",
];

/// A path such as `crate::sops::Error`.
type ItemPath = String;

/// The paths that each file names, by the path of its module.
fn sources() -> BTreeMap<ItemPath, Vec<ItemPath>> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = BTreeMap::new();
    for file in glob::glob(src.join("**/*.rs").to_str().unwrap()).unwrap().map(Result::unwrap) {
        let name = file.strip_prefix(&src).unwrap().with_extension("");
        let name = name.to_str().unwrap().trim_end_matches("/mod");
        if name != "lib" && name != "main" {
            let module = format!("crate::{}", name.replace('/', "::"));
            let paths = paths_in(&fs::read_to_string(&file).unwrap(), &module);
            sources.insert(module, paths);
        }
    }
    sources
}

/// Every path in the code of `module`, with groups expanded and `self` and `super` resolved.
fn paths_in(code: &str, module: &str) -> Vec<ItemPath> {
    // Comments, strings and characters are single tokens, so that nothing in them counts.
    let token = r##"(?s)//[^\n]*|r#".*?"#|\br"[^"]*"|"(\\.|[^"\\])*"|'(\\.|[^'\\])'|\w+|::|\S"##;
    let all =
        Vec::from_iter(Regex::new(token).unwrap().find_iter(code).map(|found| found.as_str()));
    let children =
        Vec::from_iter(all.windows(2).filter(|pair| pair[0] == "mod").map(|pair| pair[1]));
    let mut tokens = all.into_iter().filter(|token| !token.starts_with("//")).peekable();
    let mut paths = Vec::new();
    // The module within each open brace, since `mod tests {` changes what `super` means.
    let mut scopes = vec![module.to_owned()];
    while let Some(token) = tokens.next() {
        let scope = scopes.last().unwrap().clone();
        match token {
            "{" => scopes.push(scope),
            "}" => drop(scopes.pop()),
            "mod" => {
                let name = tokens.next().unwrap();
                if tokens.next() == Some("{") {
                    scopes.push(format!("{scope}::{name}"));
                }
            }
            _ if tokens.peek() == Some(&"::") => {
                let is_relative = ["self", "super"].contains(&token) || children.contains(&token);
                read_path(if is_relative { &scope } else { "" }, token, &mut tokens, &mut paths);
            }
            _ => {}
        }
    }
    paths
}

/// Reads the rest of a path or a `use` tree, in which `token` follows `prefix`.
fn read_path<'a>(
    prefix: &str,
    token: &str,
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    paths: &mut Vec<ItemPath>,
) {
    let path = match token {
        "{" => {
            while let Some(token) = tokens.next().filter(|token| *token != "}") {
                match token {
                    "," => {}
                    "as" => drop(tokens.next()),
                    _ => read_path(prefix, token, tokens, paths),
                }
            }
            return;
        }
        "self" => prefix.to_owned(),
        "super" => parent(prefix).to_owned(),
        _ if prefix.is_empty() => token.to_owned(),
        _ => format!("{prefix}::{token}"),
    };
    match tokens.next_if_eq(&"::").and_then(|_| tokens.next()) {
        Some(next) => read_path(&path, next, tokens, paths),
        None => paths.push(path),
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once("::").map_or("", |(parent, _)| parent)
}

fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

fn layer(path: &str) -> Option<&str> {
    path.strip_prefix("crate::")?.split("::").next()
}

#[test]
fn every_way_of_writing_a_path_is_seen() {
    let code = r#"
        use crate::{cli::{self, Cli as C}, repo};
        use super::super::check::Rule; // crate::comment
        fn f() { crate::adopt::run("crate::string {", '}') }
        mod tests { use super::super::Node; }
    "#;
    assert_eq!(
        paths_in(code, "crate::yaml::edit"),
        ["cli", "cli::Cli", "repo", "check::Rule", "adopt::run", "yaml::Node"]
            .map(|path| format!("crate::{path}"))
    );
}

#[test]
fn imports_point_one_way() {
    let sources = sources();
    let found = BTreeSet::from_iter(sources.keys().filter_map(|module| layer(module)));
    assert_eq!(found, BTreeSet::from(LAYERS));
    let rank = |path| LAYERS.iter().position(|known| Some(*known) == layer(path));
    for (module, paths) in &sources {
        for path in paths {
            let points_up = rank(path).is_some() && rank(path) < rank(module);
            assert!(!points_up && path != "crate::*", "{module} uses {path}");
        }
    }
}

#[test]
fn the_model_does_no_input_or_output() {
    for (module, paths) in sources().iter().filter(|(module, _)| layer(module) == Some("model")) {
        for path in paths {
            assert!(!INPUT_AND_OUTPUT.iter().any(|io| is_within(path, io)), "{module} uses {path}");
        }
    }
}

#[test]
fn the_files_of_a_folder_form_no_circle() {
    let sources = sources();
    let mut uses = BTreeMap::new();
    for (module, paths) in &sources {
        let defined = Vec::from_iter(paths.iter().map(|path| definition(path, &sources)));
        let siblings =
            sources.keys().filter(|other| *other != module && parent(other) == parent(module));
        let used = siblings.filter(|sibling| {
            defined.iter().any(|path| parent(path) == *sibling || path == *sibling)
        });
        uses.insert(module, Vec::from_iter(used));
    }
    // A file that uses none of the remaining files, or that none of them uses, is in no circle.
    while let Some(&free) = uses.keys().find(|&module| {
        uses[module].iter().all(|used| !uses.contains_key(used))
            || uses.values().all(|used| !used.contains(module))
    }) {
        uses.remove(free);
    }
    assert!(uses.is_empty(), "these use each other in a circle: {uses:#?}");
}

/// The path under which the item in `path` is defined, behind any `pub use` in a `mod.rs`.
fn definition(path: &str, sources: &BTreeMap<ItemPath, Vec<ItemPath>>) -> ItemPath {
    let mut item = path;
    while !item.is_empty() && !sources.contains_key(item) && !sources.contains_key(parent(item)) {
        item = parent(item);
    }
    let Some((module, name)) = item.rsplit_once("::") else { return path.to_owned() };
    let reexport = sources.get(module).into_iter().flatten().find(|other| {
        *other != item && is_within(other, module) && other.ends_with(&format!("::{name}"))
    });
    reexport.map_or(item.to_owned(), |other| definition(other, sources))
}
