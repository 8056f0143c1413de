//! Direct references, whose every access is checked against the object's layout.

use std::fmt;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use super::layout::{self, WEAK};
use super::{Layout, Local, Shape, Thread};
use crate::Obj;
use crate::header::{self, ARRAY_DATA_OFFSET, HASH_MASK, HASH_SHIFT, REFERENCE_BYTES};

/// An object, which cannot move or die while its thread is borrowed. Two are equal if they are the same object.
///
/// Whatever may collect takes `&mut Thread`, so a stale reference does not compile:
///
/// ```compile_fail,E0502
/// # use tenure_heap::safe::{Local, Shape, Thread};
/// # fn stale(thread: &mut Thread, list: Local, pair: Shape) {
/// let parent = thread.get(list).unwrap();
/// let child = thread.alloc(pair, &[]).unwrap(); // may move `parent`
/// parent.set(0, Some(child));
/// # }
/// ```
///
/// Get it again afterwards, through the thread that the new object has borrowed:
///
/// ```
/// # use tenure_heap::safe::{Local, Shape, Thread};
/// # fn fresh(thread: &mut Thread, list: Local, pair: Shape) {
/// let child = thread.alloc(pair, &[]).unwrap();
/// child.thread().get(list).unwrap().set(0, Some(child));
/// # }
/// ```
///
/// Threads may race on a field: each read sees a whole value that was written. Reading a reference also shows all
/// that its writer did before, so an object can be published with a plain [`Object::set`].
#[derive(Clone, Copy)]
pub struct Object<'t> {
    raw: Obj<'t>,
    thread: &'t Thread,
}

impl<'t> Object<'t> {
    /// `raw` is of the thread's heap.
    #[inline(always)]
    pub(super) fn new(thread: &'t Thread, raw: Obj<'t>) -> Self {
        Self { raw, thread }
    }

    #[inline(always)]
    pub(super) fn raw(self) -> Obj<'t> {
        self.raw
    }

    /// The raw reference, for storing in the heap of `thread`.
    #[inline(always)]
    #[track_caller]
    pub(super) fn raw_for(object: Option<Self>, thread: &Thread) -> Option<Obj<'t>> {
        let object = object?;
        // Two threads of one heap can be in view at once, if one was attached while the other was blocking.
        let is_own = std::ptr::eq(object.thread, thread) || object.thread.heap_id() == thread.heap_id();
        assert!(is_own, "the object belongs to another heap");
        Some(object.raw)
    }

    /// The thread that it borrows. After an allocation this is the way to read locals while the new object is in use.
    #[inline(always)]
    pub fn thread(self) -> &'t Thread {
        self.thread
    }

    /// Holds it in a new local, so that it can be found again after an allocation.
    #[inline]
    pub fn keep(self) -> Local {
        self.thread.local(Some(self))
    }

    /// Holds it in a local that exists, in place of what that held.
    ///
    /// # Panics
    /// As [`Thread::set`] does.
    #[inline(always)]
    #[track_caller]
    pub fn keep_in(self, local: Local) {
        self.thread.set(local, Some(self));
    }

    /// The shape that it was allocated with.
    #[inline(always)]
    pub fn shape(self) -> Shape {
        Shape { id: self.raw.shape(), heap: self.thread.heap_id() }
    }

    /// What it holds.
    #[inline(always)]
    pub fn layout(self) -> &'t Layout {
        self.thread.layout_of(self.shape())
    }

    /// The offset of its first strong reference, and how many there are.
    #[inline(always)]
    fn references(self) -> (usize, usize) {
        match *self.layout() {
            Layout::Record { references, .. } => (header::BYTES, references.into()),
            Layout::Array => (ARRAY_DATA_OFFSET, self.raw.array_length() as usize),
            Layout::Bytes | Layout::Weak => (0, 0),
        }
    }

    #[inline(always)]
    #[track_caller]
    fn offset_of(self, index: usize) -> usize {
        let (first, count) = self.references();
        if index >= count {
            out_of_range("reference", index, count);
        }
        first + index * REFERENCE_BYTES
    }

    /// How many references a record or an array has. Other objects have none.
    #[inline]
    pub fn reference_count(self) -> usize {
        self.references().1
    }

    /// Reads a reference of a record or an array.
    ///
    /// # Panics
    /// If it has no such reference.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, index: usize) -> Option<Self> {
        // SAFETY: the offset is checked.
        let found = unsafe { self.thread.mutator().load(self.raw, self.offset_of(index)) };
        found.map(|raw| Self::new(self.thread, raw))
    }

    /// Writes a reference of a record or an array.
    ///
    /// # Panics
    /// If it has no such reference, or `value` is of another heap.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, index: usize, value: Option<Object<'_>>) {
        // SAFETY: the offset and the value's heap are checked.
        unsafe { self.thread.mutator().store(self.raw, self.offset_of(index), Object::raw_for(value, self.thread)) }
    }

    /// Writes a reference if it is `expected`, atomically.
    ///
    /// # Errors
    /// With what it holds instead.
    ///
    /// # Panics
    /// As [`Object::set`] does.
    #[inline]
    #[track_caller]
    pub fn compare_exchange(
        self,
        index: usize,
        expected: Option<Object<'_>>,
        new: Option<Object<'_>>,
    ) -> Result<(), Option<Self>> {
        let (expected, new) = (Object::raw_for(expected, self.thread), Object::raw_for(new, self.thread));
        // SAFETY: the offset and the values' heap are checked.
        let found = unsafe { self.thread.mutator().compare_exchange(self.raw, self.offset_of(index), expected, new) };
        if found == expected { Ok(()) } else { Err(found.map(|raw| Self::new(self.thread, raw))) }
    }

    /// The words of a record. Other objects have none.
    #[inline(always)]
    pub fn words(self) -> &'t [AtomicU64] {
        let Layout::Record { references, words } = *self.layout() else { return &[] };
        // SAFETY: the layout has that many aligned words there, and the object stays in place during `'t`.
        unsafe { std::slice::from_raw_parts(self.raw.field_ptr(layout::record_words(references)), words.into()) }
    }

    #[inline(always)]
    #[track_caller]
    fn word_at(self, index: usize) -> &'t AtomicU64 {
        let words = self.words();
        let Some(word) = words.get(index) else { out_of_range("word", index, words.len()) };
        word
    }

    /// Reads a word of a record, with relaxed ordering.
    ///
    /// # Panics
    /// If it has no such word.
    #[inline(always)]
    #[track_caller]
    pub fn word(self, index: usize) -> u64 {
        self.word_at(index).load(Relaxed)
    }

    /// Writes a word of a record, with relaxed ordering.
    ///
    /// # Panics
    /// If it has no such word.
    #[inline(always)]
    #[track_caller]
    pub fn set_word(self, index: usize, value: u64) {
        self.word_at(index).store(value, Relaxed);
    }

    /// The contents of an object of [`Layout::Bytes`]. Other objects have none.
    #[inline]
    pub fn bytes(self) -> &'t [AtomicU8] {
        let Layout::Bytes = self.layout() else { return &[] };
        // SAFETY: the array is that long, and stays in place during `'t`.
        unsafe { std::slice::from_raw_parts(self.raw.array_data(), self.raw.array_length() as usize) }
    }

    /// A copy of [`Object::bytes`].
    pub fn to_vec(self) -> Vec<u8> {
        self.bytes().iter().map(|byte| byte.load(Relaxed)).collect()
    }

    /// The target of an object of [`Layout::Weak`], unless a collection has found it dead.
    ///
    /// # Panics
    /// If it has another layout.
    #[track_caller]
    pub fn target(self) -> Option<Self> {
        assert!(*self.layout() == Layout::Weak, "an object of {:?} has no target", self.layout());
        // SAFETY: that layout has its referent there.
        let target = unsafe { self.thread.mutator().load_referent(self.raw, WEAK.referent.into()) };
        target.map(|raw| Self::new(self.thread, raw))
    }

    /// A random number of 31 bits that stays the same when the object moves, for tables keyed by identity.
    pub fn identity_hash(self) -> u32 {
        let mut hash = 0;
        self.raw.header().update(Relaxed, Relaxed, |word| {
            hash = match header::hash(word) {
                0 => fastrand::u32(1..=header::hash(HASH_MASK)),
                given => given,
            };
            word | u64::from(hash) << HASH_SHIFT
        });
        hash
    }
}

#[cold]
#[track_caller]
fn out_of_range(what: &str, index: usize, count: usize) -> ! {
    panic!("the object has no {what} {index}: it has {count}")
}

impl PartialEq for Object<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Eq for Object<'_> {}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {:?}", self.layout(), self.raw.address())
    }
}
