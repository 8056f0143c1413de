//! What the heap needs from the program that embeds it.

use std::ptr::NonNull;

use crate::{Event, Mutator, ObjRef, ShapeId};

/// The embedder. All methods but [`Runtime::event`] and [`Runtime::allocation_site`] are
/// called inside a pause, from any thread. None may allocate
/// in the heap, reach a safepoint, or take a lock that a thread can hold while it is stopped.
pub trait Runtime: Send + Sync {
    /// Reports the roots of one attached thread, each exactly once. Workers call this for several threads at a time.
    /// They may be added to only by the thread itself while it runs, or within [`Mutator::stop_the_world`].
    fn visit_mutator_roots(&self, mutator: NonNull<Mutator>, visitor: &mut dyn RootVisitor);

    /// These shapes are dead. After this call the heap frees the root slots that they own, and later reuses their
    /// ids. Called once by every collection that can unload, even if the list is empty.
    fn unload(&self, _shapes: &[ShapeId]) {}

    /// A collection has added to the list that [`Mutator::take_pending_references`] returns.
    fn references_pending(&self) {}

    /// A collection has advanced the clock that soft references copy into their `timestamp`. It starts at zero.
    fn set_soft_clock(&self, _millis: i64) {}

    /// The bytes that the runtime uses and has committed for metadata, which events carry to the logs.
    fn metadata_usage(&self) -> (usize, usize) {
        (0, 0)
    }

    /// A number for the place in the program that is allocating an object of this shape, which is to be a sample.
    /// Called by the allocating thread, outside any pause.
    fn allocation_site(&self, _mutator: &Mutator, _shape: ShapeId) -> u32 {
        0
    }

    /// A thread has placed `object` and given it a header, in its buffer or not. An array has no length yet.
    fn allocated(&self, _mutator: &Mutator, _object: ObjRef, _is_in_buffer: bool) {}

    /// Something happened. Calls do not overlap, and come from a thread that holds up any later pause.
    fn event(&self, _event: &Event<'_>) {}
}

/// Receives roots, and updates those whose objects have moved.
pub trait RootVisitor {
    /// A word that holds a full address, or null.
    fn root(&mut self, slot: &mut Option<ObjRef>);

    /// A shape that is in use although it may have no instance, such as the class of a running method.
    fn shape(&mut self, _shape: ShapeId) {}
}
