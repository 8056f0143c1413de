//! Keeps the folder small. A file's modification time says when it was last used.

use std::cmp::Reverse;
use std::fs::{self, File, Metadata};
use std::path::Path;
use std::time::{Duration, SystemTime};

const HOUR: Duration = Duration::from_secs(60 * 60);

/// Starts the name of an entry that is being written, or whose writer was killed.
pub(crate) const DRAFT: &str = ".draft-";

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    bytes: u64,
    files: usize,
    idle: Duration,
    idle_draft: Duration,
}

pub(crate) const BOUNDS: Bounds =
    Bounds { bytes: 512 << 20, files: 256, idle: HOUR.saturating_mul(30 * 24), idle_draft: HOUR.saturating_mul(24) };

fn idle_time(file: &Metadata) -> Duration {
    file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// The user may have put files of their own here.
fn is_ours(name: &str) -> bool {
    let is_digest = |text: &str| text.len() == 32 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    name.starts_with(DRAFT) || name.split_once('-').is_some_and(|(_, digest)| is_digest(digest))
}

/// At most hourly, so that most runs write nothing.
pub(crate) fn note_use(file: &File, metadata: &Metadata) {
    if idle_time(metadata) > HOUR {
        let _read_only = file.set_modified(SystemTime::now());
    }
}

/// Removes what has long been idle, and then the least recently used of the rest, until the folder is within `bounds`.
pub(crate) fn trim(folder: &Path, bounds: Bounds) -> Option<()> {
    let listed = fs::read_dir(folder).ok()?.flatten().filter(|file| file.file_name().to_str().is_some_and(is_ours));
    let mut files: Vec<_> = listed.filter_map(|file| Some((file.metadata().ok()?, file))).collect();
    files.sort_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
    let (mut bytes, mut count) = (0, 0);
    for (metadata, file) in files {
        let is_draft = file.file_name().as_encoded_bytes().starts_with(DRAFT.as_bytes());
        let is_wanted = idle_time(&metadata) < if is_draft { bounds.idle_draft } else { bounds.idle };
        if is_wanted && bytes + metadata.len() <= bounds.bytes && count < bounds.files {
            (bytes, count) = (bytes + metadata.len(), count + 1);
        } else {
            let _already_gone = fs::remove_file(file.path());
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survivors(bounds: Bounds, files: &[(&str, u64, u32)]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| {
            folder.path().join(if name.contains('.') { name.to_owned() } else { format!("{name}-{:032}", 0) })
        };
        for &(name, bytes, hours) in files {
            let file = File::create(path(name)).unwrap();
            file.set_len(bytes).unwrap();
            file.set_modified(SystemTime::now() - HOUR * hours).unwrap();
        }
        trim(folder.path(), bounds).unwrap();
        files.iter().map(|file| file.0.to_owned()).filter(|name| path(name).exists()).collect()
    }

    #[test]
    fn the_least_recently_used_go_first() {
        let files = [("a", 300 << 20, 3), ("b", 200 << 20, 1), ("c", 200 << 20, 2)];
        assert_eq!(survivors(BOUNDS, &files), ["b", "c"]);
        assert_eq!(survivors(Bounds { files: 1, ..BOUNDS }, &files), ["b"]);
    }

    #[test]
    fn idle_entries_and_abandoned_drafts_go() {
        let files = [
            ("old", 1, 31 * 24),
            ("recent", 1, 25),
            (".draft-old", 1, 25),
            (".draft-recent", 1, 2),
            ("notes.txt", 1, 999),
        ];
        assert_eq!(survivors(BOUNDS, &files), ["recent", ".draft-recent", "notes.txt"]);
    }
}
