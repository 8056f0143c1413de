//! A word for each entry of a constant pool: what it has resolved to, or zero. The entry's tag says what the word is.
//!
//! A run uses few of a class's entries, and those of one method lie together, so words are made a page at a time.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::loader::Arena;

const PAGE_WORDS: usize = 8;

type Page = [AtomicUsize; PAGE_WORDS];

pub(crate) struct Table(&'static [AtomicPtr<Page>]);

impl Table {
    pub fn new(arena: &'static Arena, entries: usize) -> Table {
        Table(arena.slice(entries.div_ceil(PAGE_WORDS), |_| AtomicPtr::default()))
    }

    fn word(&self, index: u16) -> Option<&AtomicUsize> {
        // SAFETY: pages are in the arena that the table is in.
        let page = unsafe { self.0[usize::from(index) / PAGE_WORDS].load(Acquire).as_ref() }?;
        Some(&page[usize::from(index) % PAGE_WORDS])
    }

    pub fn get(&self, index: u16) -> usize {
        self.word(index).map_or(0, |word| word.load(Acquire))
    }

    /// Does nothing if the entry has a word already. `arena` is the table's own.
    pub fn offer(&self, arena: &'static Arena, index: u16, word: usize) {
        if self.word(index).is_none() {
            let page = arena.alloc(Page::default());
            let _lost_race =
                self.0[usize::from(index) / PAGE_WORDS].compare_exchange(ptr::null_mut(), page, AcqRel, Acquire);
        }
        self.word(index).map(|place| place.compare_exchange(0, word, AcqRel, Acquire));
    }
}
