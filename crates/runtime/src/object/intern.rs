//! The string table. It holds its strings weakly, so a literal goes with the last class that uses it.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use parking_lot::Mutex;
use tenure_classfile::Name;
use tenure_heap::Root;

use super::Chars;
use crate::{Handle, Result, Thread, vm};

#[derive(Default)]
pub(crate) struct Interned {
    hasher: DefaultHashBuilder,
    table: Mutex<HashTable<(u64, Root)>>,
}

impl Thread {
    /// `String.intern`.
    pub fn intern(&self, string: Handle) -> Handle {
        let chars = self.chars(string);
        let hash = vm().interned.hasher.hash_one(&chars);
        let mut table = vm().interned.table.lock();
        if let Some(found) = self.find_interned(&table, hash, &chars) {
            return found;
        }
        // Clearing out the dead before growing keeps the table in proportion to the living.
        if table.len() == table.capacity() {
            table.retain(|(_, root)| root.peek().is_some());
            let living = table.len();
            table.shrink_to(2 * living, |entry| entry.0);
            table.reserve(living / 2, |entry| entry.0);
        }
        table.insert_unique(hash, (hash, Root::weak(&self.mutator, Some(self.get(string)))), |entry| entry.0);
        string
    }

    /// The string with this text that has been interned already.
    pub fn interned(&self, chars: &Chars<'_>) -> Option<Handle> {
        self.find_interned(&vm().interned.table.lock(), vm().interned.hasher.hash_one(chars), chars)
    }

    /// The interned string with this text.
    pub fn intern_name(&mut self, name: Name<'_>) -> Result<Handle> {
        let chars = Chars::from(name);
        self.interned(&chars).map_or_else(|| self.new_chars(&chars).map(|string| self.intern(string)), Ok)
    }

    fn find_interned(&self, table: &HashTable<(u64, Root)>, hash: u64, chars: &Chars<'_>) -> Option<Handle> {
        let candidates = table.iter_hash(hash).filter(|entry| entry.0 == hash);
        candidates.filter_map(|(_, root)| self.load_root(**root)).find(|&string| self.chars(string) == *chars)
    }
}
