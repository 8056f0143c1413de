//! When the growth of class metadata calls for a collection, and when it is refused.

use std::sync::atomic::{AtomicUsize, Ordering};

use tenure_heap::Cause;
use tenure_options::Flags;

use super::metaspace_used;
use crate::{Exhausted, Result, Thread};

pub struct Metaspace {
    /// The use at which classes are next looked at for unloading.
    threshold: AtomicUsize,
    initial_threshold: usize,
    min_free_percent: usize,
    pub limit: Option<usize>,
}

impl Metaspace {
    pub(crate) fn new(flags: &Flags) -> Metaspace {
        let initial_threshold = flags.metaspace_size as usize;
        Metaspace {
            threshold: AtomicUsize::new(initial_threshold),
            initial_threshold,
            min_free_percent: flags.min_metaspace_free_ratio as usize,
            limit: Some(flags.max_metaspace_size as usize).filter(|&limit| limit < isize::MAX as usize),
        }
    }

    /// Leaves the configured share free above what is in use, and `bytes` more.
    pub(crate) fn set_threshold(&self, bytes: usize) {
        let wanted = (metaspace_used() + bytes) * 100 / (100 - self.min_free_percent.min(99));
        self.threshold.store(wanted.max(self.initial_threshold), Ordering::Relaxed);
    }

    /// Called before a class of about `bytes` is defined.
    pub(crate) fn make_room(&self, thread: &mut Thread, bytes: usize) -> Result<()> {
        let exceeds = |bound: usize| metaspace_used() + bytes > bound;
        let is_full = || self.limit.is_some_and(exceeds);
        if exceeds(self.threshold.load(Ordering::Relaxed)) || is_full() {
            thread.mutator.collect(Cause::MetadataThreshold);
            // A concurrent cycle has only begun, and sets the threshold again when it unloads.
            self.set_threshold(bytes);
        }
        if is_full() {
            thread.mutator.collect(Cause::MetadataLimit);
        }
        if is_full() { Err(thread.throw_out_of_memory(Exhausted::Metaspace)) } else { Ok(()) }
    }
}
