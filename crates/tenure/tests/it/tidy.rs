//! The rules for the source that a program can check.

use std::fs;
use std::path::{Path, PathBuf};

use fancy_regex::Regex;
use libtest_mimic::Trial;

use crate::support::{files, trial};

/// As `ARCHITECTURE.md` draws them: each crate, and the only ones of ours that it may use.
const LAYERS: [(&str, &str); 10] = [
    ("cache", ""),
    ("classfile", ""),
    ("options", ""),
    ("heap", ""),
    ("insight", "heap options"),
    ("runtime", "cache classfile heap options"),
    ("jdk", "cache classfile heap options runtime"),
    ("engine", "cache classfile heap options runtime"),
    ("jit", "cache classfile heap options runtime engine"),
    ("jit-x64", "cache classfile heap options runtime engine jit"),
];

const MOST_LINES: usize = 800;

/// Lists what breaks it.
type Rule = fn() -> Vec<String>;

pub fn trials() -> Vec<Trial> {
    let rules: [(&str, Rule); _] = [
        ("dependencies_point_down", upward_dependencies),
        ("every_dependency_is_used", unused_dependencies),
        ("every_flag_is_read", unread_flags),
        ("a_closed_stream_causes_no_panic", panicking_prints),
        ("files_are_short", long_files),
    ];
    let check = |breaches: Vec<String>| assert!(breaches.is_empty(), "{breaches:#?}");
    rules.into_iter().map(|(name, breaches)| trial(format!("tidy::{name}"), move || check(breaches()))).collect()
}

fn folder_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name)
}

fn crates() -> impl Iterator<Item = &'static str> {
    LAYERS.iter().map(|layer| layer.0).chain(["tenure", "libjvm"])
}

fn sources_under(folder: &Path) -> Vec<(PathBuf, String)> {
    files(folder, "rs").into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn sources() -> impl Iterator<Item = (PathBuf, String)> {
    crates().flat_map(|name| sources_under(&folder_of(name).join("src")))
}

/// What the first group of `pattern` matches, each time.
fn matches(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.unwrap()[1].to_owned()).collect()
}

/// The keys of the tables in a manifest whose names end in `dependencies`.
fn dependencies(manifest: &Path) -> Vec<String> {
    let text = fs::read_to_string(manifest).unwrap();
    let tables = text.split("\n[").filter_map(|table| table.split_once("dependencies]"));
    tables.flat_map(|(_, entries)| matches(r"(?m)^([\w-]+)[. ]", entries)).collect()
}

fn dependencies_of(name: &str) -> Vec<String> {
    dependencies(&folder_of(name).join("Cargo.toml"))
}

fn upward_dependencies() -> Vec<String> {
    let breaches = |(name, below): (&'static str, &'static str)| {
        let is_allowed = move |used: &str| below.split(' ').any(|it| used.strip_prefix("tenure-") == Some(it));
        let ours = dependencies_of(name).into_iter().filter(|used| used.starts_with("tenure"));
        ours.filter(move |used| !is_allowed(used)).map(move |used| format!("{name} uses {used}"))
    };
    LAYERS.into_iter().flat_map(breaches).collect()
}

fn unused_dependencies() -> Vec<String> {
    let mut unused = dependencies(&folder_of("../Cargo.toml"));
    for name in crates() {
        let (sources, declared) = (sources_under(&folder_of(name)), dependencies_of(name));
        unused.retain(|shared| !declared.contains(shared));
        let is_used = |it: &String| sources.iter().any(|(_, text)| text.contains(&it.replace('-', "_")));
        unused.extend(declared.iter().filter(|it| !is_used(it)).map(|it| format!("{it} in {name}")));
    }
    unused
}

fn unread_flags() -> Vec<String> {
    let (table, rest): (Vec<_>, Vec<_>) = sources().partition(|(path, _)| path.ends_with("flags/table.rs"));
    let mut fields = matches(r"(?m)^ +[A-Z]\w+ (\w+): ", &table[0].1);
    assert_eq!(fields.len(), tenure_options::flags::TABLE.len());
    fields.retain(|field| !rest.iter().any(|(_, text)| text.contains(&format!(".{field}"))));
    fields
}

/// `say!` and `warn!` are for printing.
fn panicking_prints() -> Vec<String> {
    let prints = |text: &str| ["print!(", "println!("].iter().any(|it| text.contains(it));
    sources().filter(|(_, text)| prints(text)).map(|(path, _)| path.display().to_string()).collect()
}

fn long_files() -> Vec<String> {
    sources()
        .filter(|(_, text)| text.lines().count() > MOST_LINES)
        .map(|(path, _)| path.display().to_string())
        .collect()
}
