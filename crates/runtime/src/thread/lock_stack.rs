//! The monitors that a thread holds, in the order of entry. Nothing else records who owns a monitor.

use std::ptr;

use tenure_heap::{ObjRef, RootVisitor};

/// Set in an entry for a monitor that an earlier entry already holds.
pub const RECURSIVE: usize = 1;

/// Compiled code pushes and pops through `top` and `limit`. The word below the first entry is zero, so the top entry
/// can be read without testing for an empty stack.
#[repr(C)]
pub struct LockStack {
    pub top: *mut usize,
    pub limit: *mut usize,
    words: Box<[usize]>,
}

impl LockStack {
    pub(super) fn new() -> LockStack {
        let mut stack = LockStack { top: ptr::null_mut(), limit: ptr::null_mut(), words: Box::default() };
        stack.move_to(vec![0; 16], 0);
        stack
    }

    fn move_to(&mut self, words: Vec<usize>, depth: usize) {
        self.words = words.into();
        let unused = self.words[1 + depth..].as_mut_ptr_range();
        (self.top, self.limit) = (unused.start, unused.end);
    }

    pub fn depth(&self) -> usize {
        (self.top.addr() - self.words.as_ptr().addr()) / size_of::<usize>() - 1
    }

    fn entries(&self) -> &[usize] {
        &self.words[1..=self.depth()]
    }

    /// The locked objects, outermost first, once for each entry.
    pub fn objects(&self) -> impl DoubleEndedIterator<Item = ObjRef> {
        self.entries().iter().filter_map(|entry| ObjRef::from_word(entry & !RECURSIVE))
    }

    pub fn holds(&self, object: ObjRef) -> bool {
        self.objects().rev().any(|held| held == object)
    }

    pub(super) fn push(&mut self, entry: usize) {
        let depth = self.depth();
        if self.top == self.limit {
            let mut words = self.words.to_vec();
            words.resize(words.len() * 2, 0);
            self.move_to(words, depth);
        }
        self.words[1 + depth] = entry;
        self.top = self.top.wrapping_add(1);
    }

    /// Forgets the entries above `depth`, whose monitors stay locked: a virtual thread takes them along.
    pub fn truncate(&mut self, depth: usize) {
        self.top = self.top.wrapping_sub(self.depth().saturating_sub(depth));
    }

    /// Takes out the latest entry for `object`, which unstructured locking may have left below the top.
    pub(super) fn remove(&mut self, object: ObjRef) -> Option<usize> {
        let depth = self.depth();
        let place = 1 + self.entries().iter().rposition(|entry| entry & !RECURSIVE == object.address().0)?;
        let entry = self.words[place];
        self.words.copy_within(place + 1..=depth, place);
        self.top = self.top.wrapping_sub(1);
        Some(entry)
    }

    pub(super) fn visit(&mut self, visitor: &mut dyn RootVisitor) {
        let depth = self.depth();
        for entry in &mut self.words[1..=depth] {
            let mut object = ObjRef::from_word(*entry & !RECURSIVE);
            visitor.root(&mut object);
            *entry = ObjRef::to_word(object) | (*entry & RECURSIVE);
        }
    }
}
