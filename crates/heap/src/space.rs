//! A contiguous space that is filled from its start, by any number of threads and without a lock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::os::{HUGE_PAGE, Mapping};
use crate::work::pager::Pager;
use crate::{Address, MB, Span};

/// Memory that has just been handed to one thread.
#[derive(Clone, Copy)]
pub struct Block {
    pub span: Span,
    /// Whether it has never been written since the kernel supplied it.
    pub zeroed: bool,
}

pub struct Space {
    reserved: Span,
    top: AtomicUsize,
    end: AtomicUsize,
    /// Everything above both this and the top reads as zero.
    written: AtomicUsize,
    /// The pager has been asked for everything below this.
    requested: AtomicUsize,
}

impl Block {
    /// Whether it reaches into another megabyte, which is often enough for a plan to look ahead.
    pub fn is_milestone(&self) -> bool {
        self.span.start.align_down(MB) != self.span.end.align_down(MB)
    }
}

impl Space {
    pub fn new(reserved: Span, capacity: usize) -> Self {
        let [top, written, requested] = [reserved.start.0; 3].map(AtomicUsize::new);
        Self { reserved, top, end: (reserved.start + capacity).0.into(), written, requested }
    }

    pub fn reserved(&self) -> Span {
        self.reserved
    }

    pub fn committed(&self) -> Span {
        Span { start: self.reserved.start, end: Address(self.end.load(Relaxed)) }
    }

    pub fn used(&self) -> Span {
        Span { start: self.reserved.start, end: Address(self.top.load(Relaxed)) }
    }

    pub fn capacity(&self) -> usize {
        self.committed().bytes()
    }

    /// The part that has ever been handed out, whose pages are therefore present.
    pub fn touched(&self) -> Span {
        Span { start: self.reserved.start, end: self.used().end.max(Address(self.written.load(Relaxed))) }
    }

    /// Has the pager fault in the pages of `span`, unless it has been asked for those or higher ones before.
    pub fn prefault(&self, span: Span, pager: &Pager) {
        let end = span.end.align_up(HUGE_PAGE).min(self.committed().end);
        if !span.is_empty() && end.0 > self.requested.load(Relaxed) {
            let start = Address(self.requested.fetch_max(end.0, Relaxed)).max(span.start).min(end);
            pager.request(Span { start, end });
        }
    }

    /// Up to `wanted` bytes, if `least` are left.
    pub fn take(&self, least: usize, wanted: usize) -> Option<Block> {
        let end = self.end.load(Relaxed);
        let advance = |top: usize| (top + least <= end).then(|| end.min(top + wanted));
        let start = self.top.fetch_update(Relaxed, Relaxed, advance).ok()?;
        let span = Span { start: Address(start), end: Address(end.min(start + wanted)) };
        Some(Block { span, zeroed: start >= self.written.load(Relaxed) })
    }

    /// Takes back the end of the latest block. Says no if another has been taken since.
    pub fn give_back(&self, unused: Span) -> bool {
        self.written.fetch_max(unused.end.0, Relaxed);
        self.top.compare_exchange(unused.end.0, unused.start.0, Relaxed, Relaxed).is_ok()
    }

    pub fn set_top(&self, top: Address) {
        self.written.fetch_max(self.top.swap(top.0, Relaxed), Relaxed);
    }

    pub fn clear(&self) {
        self.set_top(self.reserved.start);
    }

    /// Grows the capacity to `bytes`, unless another thread has already done more.
    pub fn grow_to(&self, bytes: usize) {
        self.end.fetch_max((self.reserved.start + bytes).min(self.reserved.end).0, Relaxed);
    }

    /// Sets the capacity, which covers what is used, and keeps the pages beyond it.
    pub fn limit_to(&self, bytes: usize) {
        self.end.store((self.reserved.start + bytes).0, Relaxed);
    }

    /// Sets the capacity, a whole number of pages that covers what is used, and gives the rest to the kernel.
    pub fn resize(&self, bytes: usize, memory: &Mapping) {
        let end = self.reserved.start + bytes;
        debug_assert!(self.used().end <= end && end <= self.reserved.end);
        if end < self.committed().end {
            self.release_from(end, memory);
        }
        self.limit_to(bytes);
    }

    /// Gives the kernel the pages above the top. Only for a pause.
    pub fn release_unused(&self, memory: &Mapping) {
        let start = self.used().end.align_up(MB);
        if start.0 < self.written.load(Relaxed).max(self.requested.load(Relaxed)) {
            self.release_from(start, memory);
        }
    }

    /// Gives the pages from `start`, which hold no objects, to the kernel.
    pub fn release_from(&self, start: Address, memory: &Mapping) {
        memory.release(Span { start, end: self.committed().end.max(start) });
        self.written.fetch_min(start.0, Relaxed);
        self.requested.fetch_min(start.0, Relaxed);
    }
}
