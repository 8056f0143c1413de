//! Threads that run Java.
//!
//! A [`Thread`] is pinned, and belongs to one native thread. While that thread is *in the VM* it may touch the heap,
//! and no collection can start. Whatever can reach a safepoint takes `&mut Thread`, so an [`Obj`], which borrows the
//! thread, cannot be kept across one; a [`Handle`] can. No lock of Rust's is held across a safepoint.

mod bus_error;
mod census;
mod gate;
mod handles;
pub mod lock_stack;
pub mod monitor;
mod peer;
mod registry;
mod stack;
mod unmount;

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::offset_of;
use std::sync::Arc;

use tenure_heap::{Mutator, Obj, ObjRef, QuickExits, RootVisitor};

pub use self::census::{Census, Holder};
pub use self::gate::Gate;
use self::handles::Locals;
pub use self::handles::{Global, Handle, ScopeMark, WEAK_TAG};
use self::lock_stack::LockStack;
pub use self::peer::{Peer, Status, Waits};
pub use self::registry::{ThreadCounts, Threads};
pub use self::unmount::{Ticket, Unmounter};
use crate::loader::Loader;
use crate::{ModifiedName, vm};

/// The state of one thread. Compiled code reads the public fields in place.
#[repr(C)]
pub struct Thread {
    pub mutator: Mutator,
    /// The lowest native stack address that Java frames may use; below it is room for natives and the runtime.
    pub stack_limit: usize,
    /// The exception in flight, which `Err(Thrown)` stands for.
    pub exception: Cell<Option<ObjRef>>,
    /// The current `java.lang.Thread`: the virtual thread that is mounted, if one is.
    pub object: Cell<Option<ObjRef>>,
    /// The platform thread's own `java.lang.Thread`.
    pub carrier: Cell<Option<ObjRef>>,
    pub scoped_value_cache: Cell<Option<ObjRef>>,
    /// The method below which the frames are the carrier's, and not the mounted virtual thread's.
    pub boundary: Option<&'static crate::Method>,
    /// What the instruction that a virtual thread is resuming at was waiting for.
    pub ticket: Option<Box<Ticket>>,
    /// Of the native method that was entered last. A builtin that serves many descriptors reads it first.
    pub native_argument_count: u16,
    pub lock_stack: LockStack,
    /// The engine's own state. It starts as zeroes.
    pub engine: [usize; 16],
    /// A `JNIEnv *` is the address of this field.
    jni_functions: *const c_void,
    quick_exits: Option<QuickExits>,
    locals: Locals,
    /// The scopes that the innermost native method has opened with `PushLocalFrame`.
    pub jni_frames: Vec<ScopeMark>,
    /// The object whose monitor the thread is trying to enter, or is waiting on.
    blocker: Cell<Option<ObjRef>>,
    /// The classes whose supertypes the thread is loading, to detect a class that is its own supertype.
    pub(crate) deriving: Vec<(&'static Loader, ModifiedName)>,
    /// The state of the generator of identity hashes.
    pub(crate) hash_seed: Cell<u64>,
    pub peer: Arc<Peer>,
}

thread_local! {
    static CURRENT: Cell<*mut Thread> = const { Cell::new(std::ptr::null_mut()) };
}

impl Thread {
    /// The calling thread, or null if it is not attached. Code that was given a thread uses that instead.
    pub fn current() -> *mut Thread {
        CURRENT.get()
    }

    pub fn jni_env(&mut self) -> *mut c_void {
        std::ptr::from_mut(self).wrapping_byte_add(offset_of!(Thread, jni_functions)).cast()
    }

    /// Leaves the VM for C, which is expected to be brief. [`Mutator::leave_native`] comes back.
    #[inline]
    pub fn leave_for_c(&mut self) {
        match self.quick_exits {
            Some(allowed) => self.mutator.enter_native_quickly(allowed),
            None => self.mutator.enter_native(),
        }
    }

    /// Runs `work`, which may block and must not touch the heap, while collections go ahead without this thread.
    #[inline]
    pub fn blocking<R>(&mut self, work: impl FnOnce() -> R) -> R {
        self.mutator.blocking(work)
    }

    /// A safepoint: lets a pause happen, and throws what another thread has asked this one to throw.
    pub fn poll(&mut self) -> crate::Result<()> {
        self.mutator.poll();
        self.obey_requests()
    }

    /// The `java.lang.Thread`, which a thread lacks only while it attaches.
    pub fn java_thread(&self) -> Option<Handle> {
        self.object.get().map(|object| self.handle(self.borrow(object)))
    }

    pub fn carrier_thread(&self) -> Option<Handle> {
        self.carrier.get().map(|object| self.handle(self.borrow(object)))
    }

    pub fn is_virtual(&self) -> bool {
        self.boundary.is_some()
    }

    pub fn scoped_value_cache(&self) -> Option<Handle> {
        self.scoped_value_cache.get().map(|object| self.handle(self.borrow(object)))
    }

    pub fn set_scoped_value_cache(&self, cache: Option<Handle>) {
        self.scoped_value_cache.set(cache.map(|cache| self.get(cache).raw()));
    }

    pub fn blocker(&self) -> Option<ObjRef> {
        self.blocker.get()
    }

    /// Ties a reference that was just read from a root to this thread's time in the VM.
    #[inline]
    pub(crate) fn borrow(&self, object: ObjRef) -> Obj<'_> {
        // SAFETY: roots are current whenever a thread is in the VM.
        unsafe { Obj::new(object) }
    }

    /// Reports the roots of this thread, which is stopped.
    pub(crate) fn visit_roots(&mut self, visitor: &mut dyn RootVisitor) {
        for root in
            [&mut self.exception, &mut self.object, &mut self.carrier, &mut self.scoped_value_cache, &mut self.blocker]
        {
            visitor.root(root.get_mut());
        }
        self.lock_stack.visit(visitor);
        self.locals.visit(visitor);
        vm().engine.visit_frames(self, visitor);
    }
}
