//! Direct references, and access to the fields that need no barrier.
//!
//! Whatever can reach a safepoint takes `&mut Mutator`, and an [`Obj`] borrows the mutator, so the compiler rejects
//! one that is kept across a collection.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::{Address, ObjRef, ShapeId, header};

/// An object that cannot move or die during `'m`.
///
/// ```compile_fail,E0502
/// # fn stale(mutator: &mut tenure_heap::Mutator, root: &tenure_heap::Root, node: tenure_heap::ShapeId) {
/// let parent = root.get(mutator).unwrap();
/// mutator.alloc_instance(node).unwrap(); // may move `parent`
/// parent.shape();
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Obj<'m>(ObjRef, PhantomData<&'m ()>);

impl<'m> Obj<'m> {
    /// Vouches for a raw reference.
    ///
    /// # Safety
    /// `object` is the current address of an object, and this thread reaches no safepoint during `'m`.
    #[inline(always)]
    pub unsafe fn new(object: ObjRef) -> Self {
        Self(object, PhantomData)
    }

    /// The raw reference, to be stored in a root.
    #[inline(always)]
    pub fn raw(self) -> ObjRef {
        self.0
    }

    /// The address of the header.
    #[inline(always)]
    pub fn address(self) -> Address {
        self.0.address()
    }

    /// The header word; see [`header`].
    #[inline(always)]
    pub fn header(self) -> &'m AtomicU64 {
        self.0.header_word()
    }

    /// The shape that it was allocated with.
    #[inline(always)]
    pub fn shape(self) -> ShapeId {
        // SAFETY: an object's header holds a defined shape, and those are not zero.
        unsafe { ShapeId::new(header::shape(self.0.header())).unwrap_unchecked() }
    }

    /// The length of an array. For another object the result means nothing.
    #[inline(always)]
    pub fn array_length(self) -> u32 {
        self.0.length()
    }

    /// A pointer to the field at `offset`, for atomic and bulk access to primitives.
    #[inline(always)]
    pub fn field_ptr<T>(self, offset: usize) -> *mut T {
        (self.address() + offset).as_ptr()
    }

    /// A pointer to an array's first element.
    #[inline(always)]
    pub fn array_data<T>(self) -> *mut T {
        self.field_ptr(header::ARRAY_DATA_OFFSET)
    }

    /// Reads a primitive field.
    ///
    /// # Safety
    /// The object has an aligned `T` at `offset`.
    #[inline(always)]
    pub unsafe fn read<T: Copy>(self, offset: usize) -> T {
        // SAFETY: the caller's promise. Volatile, since another thread may be writing it.
        unsafe { self.field_ptr::<T>(offset).read_volatile() }
    }

    /// Writes a primitive field.
    ///
    /// # Safety
    /// The object has an aligned `T` at `offset`, which is no reference, length or descriptor field.
    #[inline(always)]
    pub unsafe fn write<T: Copy>(self, offset: usize, value: T) {
        // SAFETY: the caller's promise. Volatile, since another thread may be reading it.
        unsafe { self.field_ptr::<T>(offset).write_volatile(value) }
    }
}

impl From<Obj<'_>> for ObjRef {
    #[inline(always)]
    fn from(object: Obj<'_>) -> Self {
        object.0
    }
}

/// The collectors' view. They use it only on references that they found in roots, slots and heap walks.
impl ObjRef {
    #[inline(always)]
    pub(crate) fn header_word<'a>(self) -> &'a AtomicU64 {
        // SAFETY: an object starts with an aligned header, and heap memory stays mapped as long as its heap.
        unsafe { AtomicU64::from_ptr(self.address().as_ptr()) }
    }

    #[inline(always)]
    pub(crate) fn header(self) -> u64 {
        self.header_word().load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn set_header(self, header: u64) {
        self.header_word().store(header, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn u32_at<'a>(self, offset: usize) -> &'a AtomicU32 {
        self.slot(offset).atomic()
    }

    #[inline(always)]
    pub(crate) fn length(self) -> u32 {
        self.u32_at(header::ARRAY_LENGTH_OFFSET).load(Relaxed)
    }
}
