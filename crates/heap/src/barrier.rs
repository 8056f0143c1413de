//! The fast paths of allocation and of reference access, as data from which a compiler emits them.
//!
//! ```text
//! allocate:  object = mutator.top; end = object + size
//!            if end > mutator.limit { Mutator::alloc_instance or alloc_array } else { mutator.top = end }
//!            object.header = header::new(shape); an array's length too.   The rest is already zero.
//! store:     if snapshot && mutator.marking != 0 && (old = *slot) != 0 { Mutator::remember(old) }
//!            *slot = value
//!            *(card_base + (slot >> card_shift)) = dirty                  Not needed if value is null.
//! referent:  value = *slot; if snapshot && mutator.marking != 0 && value != 0 { Mutator::remember(value) }
//! poll:      if mutator.poll != 0 { the runtime's own bits; Mutator::poll }
//! ```
//! No safepoint may fall inside one of these sequences. The first stores to a new *instance*, up to the next
//! safepoint, need no barrier at all, whichever path allocated it; those to a new array need the card mark.

use crate::Encoding;

/// A heap's barriers. They are fixed for its life.
#[derive(Clone, Copy, Debug)]
pub struct Barriers {
    /// How fields hold references.
    pub encoding: Encoding,
    /// Whether the pre-write and keep-alive barriers exist: true for CMS and G1.
    pub snapshot: bool,
    /// The address of the card for address zero.
    pub card_base: usize,
    /// The bytes that a card covers, as a power of two.
    pub card_shift: u8,
    /// The byte that marks a card dirty.
    pub dirty: u8,
    /// Whether to read a card first and skip the store if it is dirty, which spares many cores from sharing lines.
    pub conditional: bool,
}
