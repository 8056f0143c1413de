//! Where entries are, and whose they may be.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use crate::{Digest, Draft, Entry, eviction};

const STICKY: u32 = 0o1000;
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// The name of an entry.
#[derive(Clone, Copy)]
pub struct Key {
    kind: &'static str,
    pub(crate) digest: Digest,
}

#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
    /// What every key depends on.
    edition: Digest,
}

fn is_ours(file: &Metadata) -> bool {
    file.uid() == rustix::process::geteuid().as_raw()
}

fn is_private(file: &Metadata) -> bool {
    is_ours(file) && file.mode() & WRITABLE_BY_OTHERS == 0
}

/// Under `sudo`, the home may be another user's, who could not then use a folder of ours in it.
fn make_folder(folder: &Path) -> Option<()> {
    let parent = folder.parent()?.metadata().ok()?;
    (is_ours(&parent) || parent.mode() & STICKY != 0).then_some(())?;
    // Another run may be making it too.
    DirBuilder::new().mode(0o700).create(folder).ok().or(folder.is_dir().then_some(()))
}

impl Store {
    /// The store that the values of `XDG_CACHE_HOME` and `HOME` lead to. It need not exist.
    pub fn locate(cache_home: Option<&OsStr>, home: Option<&OsStr>, edition: Digest) -> Option<Store> {
        let absolute = |path: Option<&OsStr>| path.map(PathBuf::from).filter(|path| path.is_absolute());
        let parent = absolute(cache_home).or_else(|| Some(absolute(home)?.join(".cache")))?;
        Some(Store { folder: parent.join("tenure"), edition })
    }

    /// What `XDG_CACHE_HOME` must be for another process to use this store.
    pub fn cache_home(&self) -> &Path {
        self.folder.parent().expect("the folder was joined to one")
    }

    /// `kind` is a word that starts the file's name.
    pub fn key(&self, kind: &'static str, about: &impl std::hash::Hash) -> Key {
        Key { kind, digest: Digest::of(&(self.edition, kind, about)) }
    }

    pub(crate) fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{}-{:032x}", key.kind, key.digest.0))
    }

    fn is_private(&self) -> bool {
        self.folder.metadata().is_ok_and(|folder| folder.is_dir() && is_private(&folder))
    }

    /// Makes the folder if it is missing, and returns it if entries may be written there. A home is never made.
    pub fn prepare(&self) -> Option<&Path> {
        for folder in [self.cache_home(), &self.folder] {
            if !folder.exists() {
                make_folder(folder)?;
            }
        }
        let is_writable = rustix::fs::access(&self.folder, rustix::fs::Access::WRITE_OK).is_ok();
        (is_writable && self.is_private()).then_some(&self.folder)
    }

    /// An entry and its root.
    pub fn read(&self, key: Key) -> Option<(Entry, Vec<u8>)> {
        self.is_private().then_some(())?;
        // Opening a pipe would wait.
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file = File::from(rustix::fs::open(self.path(key), flags, Mode::empty()).ok()?);
        // The open file is what counts, whatever becomes of the path.
        let metadata = file.metadata().ok().filter(|it| it.is_file() && is_private(it))?;
        eviction::note_use(&file, &metadata);
        Entry::open(file, metadata.len(), key)
    }

    /// A replacement for an entry. Nothing is written until it has some size, or is committed.
    pub fn draft(&self, key: Key) -> Draft {
        Draft::new(self.clone(), key)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn store_in(parent: &Path, edition: u8) -> Store {
        Store::locate(Some(parent.as_os_str()), None, Digest::of(&edition)).unwrap()
    }

    fn save(store: &Store, root: &[u8]) -> Key {
        let key = store.key("test", &0);
        store.draft(key).commit(root);
        key
    }

    #[test]
    fn a_relative_cache_home_is_ignored() {
        let store = Store::locate(Some("cache".as_ref()), Some("/home/a".as_ref()), Digest::of(&0)).unwrap();
        assert_eq!(store.folder, Path::new("/home/a/.cache/tenure"));
        assert!(Store::locate(Some("".as_ref()), Some("".as_ref()), Digest::of(&0)).is_none());
    }

    #[test]
    fn a_missing_home_is_not_made() {
        let parent = tempfile::tempdir().unwrap();
        let home = parent.path().join("nobody");
        let store = Store::locate(None, Some(home.as_os_str()), Digest::of(&0)).unwrap();
        assert!(store.read(save(&store, b"root")).is_none());
        assert!(!home.exists());
    }

    #[test]
    fn another_edition_sees_nothing() {
        let parent = tempfile::tempdir().unwrap();
        let (old, new) = (store_in(parent.path(), 1), store_in(parent.path(), 2));
        let (saved, wanted) = (save(&old, b"root"), new.key("test", &0));
        assert_eq!(old.read(saved).unwrap().1, b"root");
        fs::copy(old.path(saved), new.path(wanted)).unwrap();
        assert!(new.read(wanted).is_none());
    }

    #[test]
    fn what_others_can_write_is_not_used() {
        let parent = tempfile::tempdir().unwrap();
        let store = store_in(parent.path(), 1);
        let key = save(&store, b"root");
        for path in [store.path(key), store.folder.clone()] {
            let mode = path.metadata().unwrap().mode();
            assert_eq!(mode & 0o077, 0);
            for shared in [0o020, 0o002] {
                fs::set_permissions(&path, Permissions::from_mode(mode | shared)).unwrap();
                assert!(store.read(key).is_none());
            }
            assert_eq!(store.prepare().is_some(), path.is_file());
            fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
            assert!(store.read(key).is_some());
        }
    }

    #[test]
    fn no_flipped_bit_or_cut_goes_unnoticed() {
        let parent = tempfile::tempdir().unwrap();
        let store = store_in(parent.path(), 1);
        let key = store.key("test", &0);
        let mut draft = store.draft(key);
        let piece = draft.append(b"piece").unwrap();
        draft.commit(b"root");
        let whole = fs::read(store.path(key)).unwrap();
        let reads = |bytes: &[u8]| {
            fs::write(store.path(key), bytes).unwrap();
            store.read(key).is_some_and(|(entry, _)| entry.read(piece).is_some())
        };
        assert!(reads(&whole));
        for bit in 0..whole.len() * 8 {
            let mut damaged = whole.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(!reads(&damaged), "bit {bit}");
            assert!(!reads(&whole[..bit / 8]), "cut at {}", bit / 8);
        }
    }
}
