//! Layouts, and where they put each field.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::HeapId;
use crate::header::{self, REFERENCE_BYTES};
use crate::{ReferenceFields, ReferenceKind, ShapeId};

/// What a kind of object holds. References start as `None`, and words and bytes as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Fixed numbers of references and words, each numbered from zero. The header takes 8 bytes.
    Record {
        /// How many references, of 4 bytes each.
        references: u16,
        /// How many words of 8 bytes, which the collectors do not look into.
        words: u16,
    },
    /// As many references as [`Thread::alloc_array`](super::Thread::alloc_array) is asked for.
    Array,
    /// As many bytes as [`Thread::alloc_bytes`](super::Thread::alloc_bytes) is given.
    Bytes,
    /// One reference that does not keep its target alive; see [`Object::target`](super::Object::target).
    Weak,
}

/// A [`Layout`] that one heap knows, from [`Heap::define`](super::Heap::define).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub(super) id: ShapeId,
    pub(super) heap: HeapId,
}

impl Shape {
    /// Counts the heap's shapes from zero in the order of their definition, to index a table of the embedder's.
    #[inline]
    pub fn index(self) -> usize {
        self.id.index() - 1
    }
}

pub(super) const WEAK: ReferenceFields = ReferenceFields { referent: 8, discovered: 12, next: 16, timestamp: 0 };
const WEAK_SIZE: u32 = 20;

/// A record's references follow its header, and its words follow them.
#[inline(always)]
pub(super) fn record_reference(index: usize) -> usize {
    header::BYTES + index * REFERENCE_BYTES
}

#[inline(always)]
pub(super) fn record_words(references: u16) -> usize {
    record_reference(references.into()).next_multiple_of(size_of::<u64>())
}

/// The layout of each shape id. Only the pages that are used take memory.
#[derive(Clone)]
pub(super) struct Layouts(Arc<[MaybeUninit<Entry>]>);

#[repr(align(8))]
struct Entry(UnsafeCell<Layout>);

// SAFETY: an entry is written once, before any other thread can learn its id.
unsafe impl Sync for Entry {}

impl Layouts {
    pub fn new() -> Self {
        Self(Arc::new_uninit_slice(ShapeId::LIMIT))
    }

    pub fn define(&self, heap: &crate::Heap, layout: Layout) -> ShapeId {
        let offsets: Vec<_>;
        let shape = match layout {
            Layout::Record { references, words } => {
                offsets = (0..references.into()).map(|index| record_reference(index) as u32).collect();
                let size = record_words(references) + usize::from(words) * size_of::<u64>();
                crate::Shape::Instance { size: size as u32, references: &offsets }
            }
            Layout::Array => crate::Shape::ReferenceArray,
            Layout::Bytes => crate::Shape::PrimitiveArray { element_shift: 0 },
            Layout::Weak => {
                crate::Shape::Reference { size: WEAK_SIZE, references: &[], kind: ReferenceKind::Weak, fields: WEAK }
            }
        };
        let id = heap.define_shape(shape, true).expect("the heap has no shape ids left");
        // SAFETY: the id is new, so nothing else reaches its entry.
        unsafe { UnsafeCell::raw_get(&raw const (*self.0[id.index()].as_ptr()).0).write(layout) };
        id
    }

    /// # Safety
    /// `id` came from this table's [`Layouts::define`].
    #[inline(always)]
    pub unsafe fn get(&self, id: ShapeId) -> &Layout {
        // SAFETY: every id is below the limit, and this one's entry has been written.
        unsafe { &*self.0.get_unchecked(id.index()).assume_init_ref().0.get() }
    }
}
