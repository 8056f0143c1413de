//! The native stack of a thread.

use std::mem::MaybeUninit;

use super::Thread;
use crate::Result;

/// Kept below [`Thread::stack_limit`], for the runtime, a collection, and the JDK's natives with their 64 KB buffers.
pub(super) const RESERVE: usize = 256 * 1024;

/// Room for what a new thread puts on its stack before it attaches: thread-local storage and its first frames.
pub(super) const SLACK: usize = 32 * 1024;

/// An address in the caller's frame.
#[inline(always)]
fn pointer() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// The limit that gives the calling thread `size` more bytes of stack, or as many as it has.
pub(super) fn limit(size: usize) -> usize {
    let mut attributes = MaybeUninit::uninit();
    let (mut lowest, mut length) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after the first call has initialised them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut length);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    // A foreign thread may have too small a stack for the whole reserve.
    pointer().saturating_sub(size).max(lowest.addr() + RESERVE.min(length / 2))
}

impl Thread {
    /// Guards a recursion in the runtime whose depth a program controls.
    pub fn check_stack(&mut self) -> Result<()> {
        self.reserve_stack(0)
    }

    /// Throws `StackOverflowError` now, unless Java frames could take `bytes` more.
    #[inline]
    pub fn reserve_stack(&mut self, bytes: usize) -> Result<()> {
        if pointer() < self.stack_limit + bytes { Err(self.throw_stack_overflow()) } else { Ok(()) }
    }
}
