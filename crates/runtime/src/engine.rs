//! What the runtime asks of whatever executes bytecode.

use std::ops::ControlFlow;

use tenure_heap::{RootSlot, RootVisitor};

use crate::{Class, Handle, Method, Result, Thread, Thrown};

/// One Java activation, as the specification sees it: an inlined call is a frame of its own.
#[derive(Clone, Copy)]
pub struct Frame {
    pub method: &'static Method,
    /// The instruction in progress; zero in a native method.
    pub bci: u16,
    /// How many entries of the thread's lock stack this frame pushed. Only thread dumps read it.
    pub locks: u16,
}

/// Frames that have been copied into the heap.
#[derive(Clone, Copy)]
pub struct Frozen {
    /// A `long[]`.
    pub words: Handle,
    /// An `Object[]` of all that the frames keep alive.
    pub references: Handle,
}

/// The interpreter and the compilers.
pub trait Engine: Send + Sync {
    /// The first value of [`Method::entry`]. Everything in `method` is set but its class.
    fn initial_entry(&self, method: &Method) -> usize;

    /// Runs `method`, which is already selected, with one word for each argument.
    ///
    /// References in `args` and in the result are plain addresses that no root covers, so `args` must be copied into a
    /// frame before any safepoint.
    fn call(&self, thread: &mut Thread, method: &'static Method, args: &[u64]) -> Result<u64>;

    /// Shows the frames of `thread`, innermost first. It is the current thread, or the world is stopped.
    fn walk(&self, thread: &Thread, visit: &mut dyn FnMut(Frame) -> ControlFlow<()>);

    /// The word in a local variable of the frame that [`Engine::walk`] shows at `depth`; `None` if it is dead there.
    fn local(&self, thread: &Thread, depth: usize, slot: u16) -> Option<u64>;

    /// Reports every reference in the frames of a stopped `thread`, and the shape of each class that has one there.
    fn visit_frames(&self, thread: &Thread, visitor: &mut dyn RootVisitor);

    /// Stands for the depth at which the running native method is.
    fn mark(&self, thread: &mut Thread) -> usize;

    /// Copies the frames that the native method at `mark` has called. `None` if there is a Rust or C frame among them.
    fn freeze(&self, thread: &mut Thread, mark: usize) -> Result<Option<Frozen>>;

    /// Drops the frames just frozen, and makes the call that began them return, once the error has been passed on.
    fn abandon(&self, thread: &mut Thread) -> Thrown;

    /// Runs frozen frames until they return or are abandoned again. The instruction that froze them starts over.
    fn thaw(&self, thread: &mut Thread, frozen: Frozen) -> Result<()>;

    fn walk_frozen(&self, thread: &Thread, frozen: Frozen, visit: &mut dyn FnMut(Frame) -> ControlFlow<()>);

    /// The root slots that only repeat what some object's field holds. The world is stopped.
    fn redundant_roots(&self, thread: &Thread) -> Vec<RootSlot>;

    /// Prepares the current thread to run Java in `stack_size` bytes of frames. False if memory ran out.
    ///
    /// [`Thread::stack_limit`] is already set.
    fn attach(&self, thread: &mut Thread, stack_size: usize) -> bool;

    /// Frees what [`Engine::attach`] set up. The thread has no frames.
    fn detach(&self, thread: &mut Thread);

    /// `class` has joined the hierarchy, and the methods that it overrides are marked, but it has no instances yet.
    /// Code that assumed otherwise must be invalid when this returns. May stop the world.
    fn class_loaded(&self, thread: &mut Thread, class: &'static Class);

    /// Does ahead of time what the first call would. The method is of a class that needs no verifying and is never unloaded,
    /// and the caller need not be attached.
    fn prepare(&self, method: &'static Method);

    /// A class initialiser has returned, and will not be called again.
    fn initializer_ended(&self, initializer: &Method);

    /// `classes` are unreachable, and are freed when this returns. Called inside a pause.
    fn classes_unloaded(&self, classes: &[&'static Class]);

    /// Milliseconds spent compiling so far, or `None` if nothing is ever compiled.
    fn compilation_millis(&self) -> Option<u64>;

    /// The bytes of compiled code in use.
    fn code_bytes(&self) -> usize;
}
