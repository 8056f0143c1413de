//! Wildcards in a class path.

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::os;

/// Replaces each element `dir/*` by the jars in `dir`, sorted. One that matches nothing stays.
pub(crate) fn expand(class_path: &[u8]) -> Vec<u8> {
    let elements = class_path.split(|&byte| byte == b':');
    elements.flat_map(|element| jars(element).unwrap_or_else(|| vec![element.to_vec()])).collect::<Vec<_>>().join(&b':')
}

fn jars(element: &[u8]) -> Option<Vec<Vec<u8>>> {
    let folder = element.strip_suffix(b"*").filter(|folder| folder.is_empty() || folder.ends_with(b"/"))?;
    if Path::new(&os(element)).exists() {
        return None;
    }
    let entries = std::fs::read_dir(os(&[folder, b"."].concat())).ok()?;
    let names = entries.flatten().map(|entry| entry.file_name()).filter(|name| {
        let name = name.as_bytes();
        (name.ends_with(b".jar") || name.ends_with(b".JAR")) && !name.contains(&b':')
    });
    let mut jars: Vec<_> = names.map(|name| [folder, &name.into_vec()].concat()).collect();
    jars.sort();
    Some(jars).filter(|jars| !jars.is_empty())
}
