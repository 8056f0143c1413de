//! What is particular to a processor: the stubs between Rust, the interpreter and compiled code.
//!
//! Every frame between an entry from Rust and the next call into Rust is either compiled or a stub's. Both kinds keep
//! the caller's frame pointer at their own, and the return address in the word above. A stub frame keeps a [`StubKind`]
//! in the word below. Nothing else in a frame is a stack address, and no register survives a call of a Java method.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "unported.rs")]
mod stubs;

pub use stubs::*;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(usize)]
pub(crate) enum StubKind {
    /// Rust has called Java. The next word down is the previous anchor.
    Entry = 1,
    /// One run of the interpreter.
    Activation,
    /// Compiled code has called the runtime. Its registers are saved below.
    Runtime,
}

/// A frame on the native stack, by its frame pointer.
///
/// Its methods are safe on the strength of one rule, which this crate keeps: it is made only from an anchor or by
/// following callers, and used while its thread is suspended above it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct NativeFrame(pub usize);

impl NativeFrame {
    pub fn slot(self, offset: i32) -> *mut u64 {
        std::ptr::with_exposed_provenance_mut(self.0.wrapping_add_signed(offset as isize))
    }

    fn word(self, offset: i32) -> usize {
        // SAFETY: the type's rule.
        unsafe { self.slot(offset).read() as usize }
    }

    pub fn caller(self) -> NativeFrame {
        NativeFrame(self.word(0))
    }

    pub fn return_address(self) -> usize {
        self.word(8)
    }

    pub fn set_return_address(self, address: usize) {
        // SAFETY: the type's rule.
        unsafe { self.slot(8).write(address as u64) }
    }

    /// Only for a frame that is not compiled.
    pub fn stub_kind(self) -> StubKind {
        [StubKind::Entry, StubKind::Activation, StubKind::Runtime][self.word(-8) - 1]
    }

    /// Only for an `Entry` frame.
    pub fn previous_anchor(self) -> usize {
        self.word(-16)
    }

    /// Only for a `Runtime` frame.
    pub fn saved(self, register: u8) -> *mut u64 {
        self.slot(saved_offset(register))
    }
}
