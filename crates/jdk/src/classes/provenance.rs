//! Tells installed code from classes that a program has generated, which may have its data in their constants.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tenure_runtime::Thread;
use tenure_runtime::class::Definition;

/// What the library gives as the source of proxies and of reflection's accessors.
const GENERATORS: [&str; 2] = ["__dynamic_proxy__", "__ClassDefiner__"];

pub(crate) fn is_from_code(thread: &Thread, definition: &Definition<'_>) -> bool {
    match definition.hidden {
        // The library puts this mark in the names of those that it makes for lambdas and switches.
        Some(hidden) => hidden.is_privileged || definition.name.is_some_and(|name| name.to_str().contains("$$")),
        None if definition.loader.is_privileged => true,
        None => {
            definition.source.starts_with("jrt:")
                || GENERATORS.contains(&definition.source)
                || (has_own_source(thread) && exists(definition.source))
        }
    }
}

/// A loader that has read a file says where it was. A generator passes some other class's protection domain instead.
fn has_own_source(thread: &Thread) -> bool {
    let caller = thread.find_frame(|frame| Some(frame.method).filter(|it| it.class().name != "java/lang/ClassLoader"));
    caller.is_some_and(|method| method.class().name == "java/security/SecureClassLoader")
}

/// Whether a URL leads to a local file, or into one. Script engines make up URLs for text that they were given.
fn exists(url: &str) -> bool {
    static LAST_FOUND: Mutex<String> = Mutex::new(String::new());
    let mut last_found = LAST_FOUND.lock();
    if url.is_empty() || *last_found == url {
        return !url.is_empty();
    }
    let outer = url.trim_start_matches("jar:");
    let Some(path) = ["file:", "nested:"].into_iter().find_map(|scheme| outer.strip_prefix(scheme)) else {
        return false;
    };
    let path = path.split_once('!').map_or(path, |(archive, _)| archive.trim_end_matches('/'));
    let exists = Path::new(OsStr::from_bytes(&percent_decode_str(path).collect::<Vec<_>>())).exists();
    if exists {
        url.clone_into(&mut last_found);
    }
    exists
}
