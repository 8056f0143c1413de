//! Shapes: what the runtime tells the heap about each kind of object.

use std::num::NonZeroU32;

/// Names a shape. Ids are dense, start at 1, and are used again after their shape is unloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct ShapeId(NonZeroU32);

impl ShapeId {
    /// One more than the greatest id.
    pub const LIMIT: usize = 1 << 22;

    /// The id with this number.
    #[inline(always)]
    pub const fn new(id: u32) -> Option<Self> {
        match NonZeroU32::new(id) {
            Some(id) if (id.get() as usize) < Self::LIMIT => Some(Self(id)),
            _ => None,
        }
    }

    /// The number, as it stands in headers.
    #[inline(always)]
    pub const fn get(self) -> u32 {
        self.0.get()
    }

    /// The number, as an index.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0.get() as usize
    }
}

/// The layout of a kind of object. Sizes and offsets are in bytes from the start of the header; the heap rounds
/// sizes up. References take four aligned bytes.
#[derive(Clone, Copy, Debug)]
pub enum Shape<'a> {
    /// An object of fixed size.
    Instance {
        /// Its size.
        size: u32,
        /// The offsets of its references.
        references: &'a [u32],
    },
    /// An array that holds no references.
    PrimitiveArray {
        /// The size of an element, as a power of two.
        element_shift: u8,
    },
    /// An array of references.
    ReferenceArray,
    /// An instance with one field that does not keep its target alive.
    Reference {
        /// Its size.
        size: u32,
        /// The offsets of its references, with or without those in `fields`.
        references: &'a [u32],
        /// When the referent is given up.
        kind: ReferenceKind,
        /// The fields that the collector uses.
        fields: ReferenceFields,
    },
    /// An instance that stands for a shape and keeps it alive, followed by a tail of its own size: first references,
    /// then primitives. A class mirror with its static fields is one.
    Descriptor {
        /// The size of the fixed part, a multiple of 4. The tail starts here.
        size: u32,
        /// The offsets of the references in the fixed part.
        references: &'a [u32],
        /// The fields that the collector uses.
        fields: DescriptorFields,
    },
}

/// The strengths of reference objects, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum ReferenceKind {
    /// Cleared when idle for long, or when memory is short.
    Soft,
    /// Cleared when the referent is no longer strongly or softly reachable.
    Weak,
    /// Made pending once, without being cleared: the referent comes back to life. `next` is then the reference itself.
    Final,
    /// Cleared when the referent is unreachable even from final references.
    Phantom,
}

/// The offsets of a reference object's special fields.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReferenceFields {
    /// The weak reference.
    pub referent: u16,
    /// The link of the pending list.
    pub discovered: u16,
    /// Null for as long as a final reference is active.
    pub next: u16,
    /// An `i64`: the soft clock at a soft reference's last use. Unused by the other kinds.
    pub timestamp: u16,
}

/// The offsets of three `u32` fields in a descriptor's fixed part, which `alloc_descriptor` fills.
#[derive(Clone, Copy, Debug, Default)]
pub struct DescriptorFields {
    /// The object's whole size.
    pub size: u16,
    /// The number of references at the start of the tail.
    pub reference_count: u16,
    /// The id of the shape that it describes, or zero.
    pub described: u16,
}
