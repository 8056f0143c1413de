//! The runtime as the heap sees it.

mod config;

use std::ptr::NonNull;

use tenure_heap::{Event, Mutator, RootVisitor, Runtime, ShapeId};

pub(crate) use self::config::heap_config;
use crate::loader::{free_retired, has_retired, metaspace_used};
use crate::{Gate, Handle, Thread, known, vm};

/// Few enough that pending references do not wait long.
const ARENAS_AT_A_TIME: usize = 64;

static REFERENCES_PENDING: Gate = Gate::new();

pub(crate) struct Embedder;

/// The calling thread, given its mutator.
fn thread_of(mutator: &Mutator) -> &Thread {
    // SAFETY: every mutator is the first field of a thread, and this one is the caller's own.
    unsafe { &*std::ptr::with_exposed_provenance(std::ptr::from_ref(mutator).expose_provenance()) }
}

impl Runtime for Embedder {
    fn visit_mutator_roots(&self, mutator: NonNull<Mutator>, visitor: &mut dyn RootVisitor) {
        // SAFETY: every mutator is the first field of a thread, which is stopped, and which one worker visits.
        unsafe { mutator.cast::<Thread>().as_mut() }.visit_roots(visitor);
    }

    fn unload(&self, shapes: &[ShapeId]) {
        crate::class::unload(shapes);
        vm().metaspace.set_threshold(0);
        if has_retired() {
            REFERENCES_PENDING.notify();
        }
    }

    fn references_pending(&self) {
        REFERENCES_PENDING.notify();
    }

    fn set_soft_clock(&self, millis: i64) {
        let Some(fields) = known::try_known().map(|known| &known.soft_reference) else { return };
        if let Some(mirror) = fields.class.mirror_slot().peek() {
            // SAFETY: the world is stopped, the root is current, and the clock is a static `long` of this class.
            unsafe { tenure_heap::Obj::new(mirror).write(fields.clock.bytes(), millis) };
        }
    }

    fn metadata_usage(&self) -> (usize, usize) {
        (metaspace_used(), metaspace_used())
    }

    fn allocated(&self, mutator: &Mutator, object: tenure_heap::ObjRef, is_in_buffer: bool) {
        let thread = thread_of(mutator);
        vm().notify(|observer| observer.allocated(thread, thread.borrow(object), is_in_buffer));
    }

    fn allocation_site(&self, mutator: &Mutator, shape: ShapeId) -> u32 {
        vm().sites.number(thread_of(mutator).own_frame(|_| true), crate::class::rows::class(shape))
    }

    fn event(&self, event: &Event<'_>) {
        if let Some(vm) = crate::vm::try_vm() {
            vm.notify(|observer| observer.heap_event(event));
        }
    }
}

impl Thread {
    /// Blocks until a collection has found references for the library to enqueue. Meanwhile it frees the metadata of
    /// unloaded classes.
    pub fn await_pending_references(&mut self) {
        while !vm().heap.has_pending_references() {
            REFERENCES_PENDING.wait(self, || vm().heap.has_pending_references() || has_retired());
            self.mutator.blocking(|| free_retired(ARENAS_AT_A_TIME));
        }
    }

    /// The first of them; the rest are linked through `discovered`.
    pub fn take_pending_references(&self) -> Option<Handle> {
        self.mutator.take_pending_references().map(|first| self.handle(first))
    }
}
