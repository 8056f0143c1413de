//! The kinds of address, and the 32-bit encoding of references.
//!
//! Every heap lies low enough in the address space that a reference is its address shifted right, with no base.
//! Heap memory is shared between threads, so it is reached only through atomics and raw pointers.

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::{Add, AddAssign, Sub};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Any byte of the heap.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Address(pub usize);

impl Address {
    /// This address as a pointer.
    #[inline(always)]
    pub fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// Rounds down to a multiple of `alignment`, a power of two.
    #[inline(always)]
    pub fn align_down(self, alignment: usize) -> Self {
        Self(self.0 & !(alignment - 1))
    }

    /// Rounds up to a multiple of `alignment`, a power of two.
    #[inline(always)]
    pub fn align_up(self, alignment: usize) -> Self {
        (self + (alignment - 1)).align_down(alignment)
    }
}

impl Add<usize> for Address {
    type Output = Self;
    #[inline(always)]
    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }
}

impl AddAssign<usize> for Address {
    #[inline(always)]
    fn add_assign(&mut self, bytes: usize) {
        self.0 += bytes;
    }
}

impl Sub<usize> for Address {
    type Output = Self;
    #[inline(always)]
    fn sub(self, bytes: usize) -> Self {
        Self(self.0 - bytes)
    }
}

impl Sub for Address {
    type Output = usize;
    #[inline(always)]
    fn sub(self, lower: Self) -> usize {
        self.0 - lower.0
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The addresses from `start` up to `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub start: Address,
    /// One past the last byte.
    pub end: Address,
}

impl Span {
    /// The `bytes` bytes from `start`.
    #[inline(always)]
    pub fn at(start: Address, bytes: usize) -> Self {
        Self { start, end: start + bytes }
    }

    /// The length in bytes.
    #[inline(always)]
    pub fn bytes(self) -> usize {
        self.end - self.start
    }

    /// Whether it holds no bytes.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// Whether `address` is one of its bytes.
    #[inline(always)]
    pub fn contains(self, address: Address) -> bool {
        address.0.wrapping_sub(self.start.0) < self.bytes()
    }

    /// The part that lies within `bounds`.
    #[inline(always)]
    pub(crate) fn within(self, bounds: Span) -> Span {
        let start = self.start.max(bounds.start);
        Span { start, end: self.end.min(bounds.end).max(start) }
    }

    /// Consecutive pieces, cut at the multiples of `bytes`, a power of two.
    pub(crate) fn pieces(self, bytes: usize) -> impl Iterator<Item = Span> {
        let first = if self.is_empty() { self.end } else { self.start.align_down(bytes) };
        (first.0..self.end.0).step_by(bytes).map(move |start| Span::at(Address(start), bytes).within(self))
    }
}

/// The start of an object, valid until the next safepoint unless it is held in a root. Null is `None`, and
/// `Option<ObjRef>` is one word that holds the address or zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct ObjRef(NonZeroUsize);

impl ObjRef {
    /// The reference that a root word holds.
    #[inline(always)]
    pub fn from_word(word: usize) -> Option<Self> {
        NonZeroUsize::new(word).map(Self)
    }

    /// The root word for a reference.
    #[inline(always)]
    pub fn to_word(object: Option<Self>) -> usize {
        object.map_or(0, |object| object.0.get())
    }

    /// The address of the header.
    #[inline(always)]
    pub fn address(self) -> Address {
        Address(self.0.get())
    }

    /// The object at `address`, which lies in a heap.
    #[inline(always)]
    pub(crate) fn at(address: Address) -> Self {
        debug_assert!(address.0 != 0);
        // SAFETY: no heap includes address zero.
        Self(unsafe { NonZeroUsize::new_unchecked(address.0) })
    }

    /// The reference field at `offset`.
    #[inline(always)]
    pub(crate) fn slot(self, offset: usize) -> Slot {
        Slot(self.address() + offset)
    }
}

impl fmt::Debug for ObjRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().fmt(f)
    }
}

/// A place in the heap that holds a 32-bit reference. Only this crate makes them, from objects and their shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Slot(pub Address);

impl Slot {
    #[inline(always)]
    pub fn atomic<'a>(self) -> &'a AtomicU32 {
        // SAFETY: a slot is an aligned field of an object, and heap memory stays mapped as long as its heap.
        unsafe { AtomicU32::from_ptr(self.0.as_ptr()) }
    }

    #[inline(always)]
    pub fn load(self) -> u32 {
        self.atomic().load(Relaxed)
    }

    #[inline(always)]
    pub fn store(self, narrow: u32) {
        self.atomic().store(narrow, Relaxed);
    }
}

/// How a heap's fields hold references: `address >> shift`, with zero for null. Objects are aligned to `1 << shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Encoding {
    /// At least 3.
    pub shift: u8,
}

impl Encoding {
    /// The field value for a reference.
    #[inline(always)]
    pub fn encode(self, object: Option<ObjRef>) -> u32 {
        (ObjRef::to_word(object) >> self.shift) as u32
    }

    /// The reference that a field value stands for.
    #[inline(always)]
    pub fn decode(self, narrow: u32) -> Option<ObjRef> {
        ObjRef::from_word((narrow as usize) << self.shift)
    }

    /// The alignment of objects, in bytes.
    #[inline(always)]
    pub fn alignment(self) -> usize {
        1 << self.shift
    }

    /// Rounds a size up to the alignment of objects.
    #[inline(always)]
    pub fn align(self, bytes: usize) -> usize {
        Address(bytes).align_up(self.alignment()).0
    }

    /// The number of the granule (one unit of alignment) at `address`. For an object, that is its field value.
    #[inline(always)]
    pub(crate) fn granule(self, address: Address) -> usize {
        address.0 >> self.shift
    }

    #[inline(always)]
    pub(crate) fn address(self, granule: usize) -> Address {
        Address(granule << self.shift)
    }

    /// The object for a field value that is not null.
    #[inline(always)]
    pub(crate) fn object(self, narrow: u32) -> ObjRef {
        ObjRef::at(self.address(narrow as usize))
    }
}
