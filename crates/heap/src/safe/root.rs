//! Holders that belong to no thread.

use super::{HeapId, Object, Thread};

#[derive(Debug)]
struct Slot {
    raw: crate::Root,
    heap: HeapId,
}

impl Slot {
    fn new(object: Object<'_>, make: fn(&crate::Mutator, Option<crate::Obj<'_>>) -> crate::Root) -> Self {
        let thread = object.thread();
        Self { raw: make(thread.mutator(), Some(object.raw())), heap: thread.heap_id() }
    }

    #[inline]
    #[track_caller]
    fn get<'t>(&self, thread: &'t Thread) -> Option<Object<'t>> {
        assert!(self.heap == thread.heap_id(), "the root belongs to another heap");
        self.raw.get(thread.mutator()).map(|raw| Object::new(thread, raw))
    }
}

/// Keeps an object alive until it is dropped. It is how an object passes to another thread, or into a Rust structure.
#[derive(Debug)]
pub struct Root(Slot);

impl Root {
    /// Holds `object`.
    pub fn new(object: Object<'_>) -> Self {
        Self(Slot::new(object, crate::Root::new))
    }

    /// Its object.
    ///
    /// # Panics
    /// If `thread` is attached to another heap.
    #[inline]
    #[track_caller]
    pub fn get<'t>(&self, thread: &'t Thread) -> Object<'t> {
        self.0.get(thread).expect("a strong root is never cleared")
    }
}

/// Watches an object without keeping it alive, as the owner of a file or a buffer that must be released after it.
#[derive(Debug)]
pub struct Weak(Slot);

impl Weak {
    /// Watches `object`.
    pub fn new(object: Object<'_>) -> Self {
        Self(Slot::new(object, crate::Root::weak))
    }

    /// Its object, unless a collection has found that dead.
    ///
    /// # Panics
    /// If `thread` is attached to another heap.
    #[inline]
    #[track_caller]
    pub fn get<'t>(&self, thread: &'t Thread) -> Option<Object<'t>> {
        self.0.get(thread)
    }
}
