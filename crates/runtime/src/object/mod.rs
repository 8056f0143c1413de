//! Java objects, as the runtime and the library's natives make, read and write them.

mod access;
mod alloc;
mod boxes;
mod copy;
mod intern;
mod strings;
mod value;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tenure_heap::{Obj, header};

pub use self::access::{Offset, Primitive, Stored};
pub(crate) use self::intern::Interned;
pub use self::strings::Chars;
pub use self::value::Value;
use crate::class::rows;
use crate::{Class, Handle, Thread, known};

impl Thread {
    #[inline]
    pub fn class_of(&self, object: Handle) -> &'static Class {
        rows::class(self.get(object).shape())
    }

    /// The class that a `java.lang.Class` stands for.
    #[inline]
    pub fn class_in(&self, mirror: Handle) -> &'static Class {
        self.load(mirror, known::mirror().vm_class).expect("only the VM makes mirrors")
    }

    pub fn is_instance(&self, object: Handle, class: &'static Class) -> bool {
        self.class_of(object).is_subtype_of(class)
    }

    /// The object's identity hash, which is chosen on first use and is never zero.
    #[inline]
    pub fn identity_hash(&self, object: Obj<'_>) -> u32 {
        match header::hash(object.header().load(Relaxed)) {
            0 => self.assign_hash(object),
            hash => hash,
        }
    }

    fn assign_hash(&self, object: Obj<'_>) -> u32 {
        // The high bits of a linear congruential generator, with Knuth's constants.
        self.hash_seed
            .update(|seed| seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
        self.offer_hash(object, (self.hash_seed.get() >> 33).max(1) as u32)
    }

    /// Gives the object this identity hash of 31 bits unless it has one, and returns the one that it then has.
    pub fn offer_hash(&self, object: Obj<'_>, hash: u32) -> u32 {
        let with_hash = |word: u64| (header::hash(word) == 0).then_some(word | u64::from(hash) << header::HASH_SHIFT);
        object.header().fetch_update(Relaxed, Relaxed, with_hash).map_or_else(header::hash, |_| hash)
    }

    /// Starts a sequence of identity hashes. Sequences are dealt out in turn, so a program's hashes do not depend on
    /// how many the boot has used, or on whether the VM has started threads of its own.
    pub fn restart_hashes(&self) {
        static SEQUENCES: AtomicU64 = AtomicU64::new(1);
        self.hash_seed.set(SEQUENCES.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    }
}
