//! An attached thread: its locals, allocation and safepoints.

use std::cell::{Cell, UnsafeCell};
use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use super::layout::{self, Layouts, WEAK};
use super::{Heap, HeapId, Layout, Object, Shape};
use crate::work::without_unwinding;
use crate::{Cause, Mutator, ObjRef, OutOfMemory, RootVisitor};

/// One thread's access to a [`Heap`], from [`Heap::attach`].
///
/// A pause waits until every attached thread allocates, calls [`Thread::poll`] or is within [`Thread::blocking`]. So
/// poll in long loops, and wrap whatever waits for another thread, for input, or for another heap.
///
/// It stays on the thread that attached it:
///
/// ```compile_fail,E0277
/// # fn send(heap: tenure_heap::safe::Heap) {
/// let mut thread = heap.attach();
/// std::thread::spawn(move || thread.poll());
/// # }
/// ```
pub struct Thread {
    state: Box<State>,
    heap: Heap,
    /// Copies of the heap's, which every check needs.
    heap_id: HeapId,
    layouts: Layouts,
    _not_send: PhantomData<*const ()>,
}

/// What a pause reaches through the mutator's address.
#[repr(C)]
struct State {
    mutator: Mutator,
    /// No reference into it outlasts the method that takes it, and those reach no safepoint meanwhile.
    locals: UnsafeCell<Vec<Entry>>,
    latest_stamp: Cell<u32>,
}

struct Entry {
    object: Option<ObjRef>,
    stamp: u32,
}

/// A variable of one [`Thread`] that holds an object or `None`, and follows the object when it moves.
///
/// It ends with the innermost [`Thread::scope`] that it was made in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local {
    index: u32,
    /// Tells it from another local at the same index. A chance match would give a wrong object, but a valid one.
    stamp: u32,
}

/// # Safety
/// The mutator is that of a stopped [`Thread`].
pub(super) unsafe fn visit_locals(mutator: NonNull<Mutator>, visitor: &mut dyn RootVisitor) {
    // SAFETY: the mutator is the first field of its state, whose thread is not using the locals.
    let locals = unsafe { &mut *mutator.cast::<State>().as_ref().locals.get() };
    locals.iter_mut().for_each(|entry| visitor.root(&mut entry.object));
}

impl Thread {
    pub(super) fn attach(heap: Heap) -> Self {
        let mutator = Mutator::new(Arc::clone(&heap.0.raw));
        let latest_stamp = Cell::new(fastrand::u32(..));
        let mut state = Box::new(State { mutator, locals: UnsafeCell::default(), latest_stamp });
        // SAFETY: it never leaves its box.
        unsafe { state.mutator.attach() };
        Self { state, heap_id: heap.0.id, layouts: heap.0.layouts.clone(), heap, _not_send: PhantomData }
    }

    /// The heap that it is attached to.
    #[inline(always)]
    pub fn heap(&self) -> &Heap {
        &self.heap
    }

    #[inline(always)]
    pub(super) fn heap_id(&self) -> HeapId {
        self.heap_id
    }

    #[inline(always)]
    pub(super) fn mutator(&self) -> &Mutator {
        &self.state.mutator
    }

    /// `body` is this module's, and does not call back.
    #[inline(always)]
    fn with_locals<R>(&self, body: impl FnOnce(&mut Vec<Entry>) -> R) -> R {
        // SAFETY: the thread is running, so no pause is visiting them, and this is its only reference.
        body(unsafe { &mut *self.state.locals.get() })
    }

    #[inline(always)]
    #[track_caller]
    fn with_local<R>(&self, local: Local, body: impl FnOnce(&mut Option<ObjRef>) -> R) -> R {
        let outcome = self.with_locals(|locals| {
            let entry = locals.get_mut(local.index as usize).filter(|entry| entry.stamp == local.stamp);
            entry.map(|entry| body(&mut entry.object))
        });
        outcome.expect("the local's scope has ended, or it is another thread's")
    }

    /// A new local.
    ///
    /// # Panics
    /// If `value` is of another heap.
    #[inline]
    #[track_caller]
    pub fn local(&self, value: Option<Object<'_>>) -> Local {
        let object = Object::raw_for(value, self).map(ObjRef::from);
        self.state.latest_stamp.update(|stamp| stamp.wrapping_add(1));
        let stamp = self.state.latest_stamp.get();
        self.with_locals(|locals| {
            locals.push(Entry { object, stamp });
            Local { index: (locals.len() - 1) as u32, stamp }
        })
    }

    /// What a local holds.
    ///
    /// # Panics
    /// If it has ended, or is another thread's.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, local: Local) -> Option<Object<'_>> {
        // SAFETY: locals are roots, and take only objects of this heap.
        self.with_local(local, |held| *held).map(|object| unsafe { self.bind(object) })
    }

    /// Replaces what a local holds.
    ///
    /// # Panics
    /// If it has ended or is another thread's, or if `value` is of another heap.
    #[inline(always)]
    #[track_caller]
    pub fn set(&self, local: Local, value: Option<Object<'_>>) {
        let object = Object::raw_for(value, self).map(ObjRef::from);
        self.with_local(local, |held| *held = object);
    }

    /// Runs `body`, and then ends the locals that it made. To return an object, set a local of an outer scope.
    #[inline]
    pub fn scope<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.with_locals(|locals| locals.len());
        let result = body(self);
        self.with_locals(|locals| locals.truncate(outer));
        result
    }

    /// # Safety
    /// `object` is the current address of an object of this heap.
    #[inline(always)]
    unsafe fn bind(&self, object: ObjRef) -> Object<'_> {
        // SAFETY: the caller's promise.
        Object::new(self, unsafe { self.mutator().bind(object) })
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn layout_of(&self, shape: Shape) -> &Layout {
        assert!(shape.heap == self.heap_id(), "the shape belongs to another heap");
        // SAFETY: so this heap defined it.
        unsafe { self.layouts.get(shape.id) }
    }

    #[inline(always)]
    fn allocate(
        &mut self,
        place: impl FnOnce(&mut Mutator) -> Result<ObjRef, OutOfMemory>,
    ) -> Result<Object<'_>, OutOfMemory> {
        self.poll();
        let object = without_unwinding(|| place(&mut self.state.mutator))?;
        // SAFETY: it has just been allocated.
        Ok(unsafe { self.bind(object) })
    }

    /// A new record, whose first references are what the `initial` locals hold.
    ///
    /// # Errors
    /// If there is no room even after a full collection. The heap stays usable.
    ///
    /// # Panics
    /// If the shape is not a [`Layout::Record`] of this heap with that many references, or as [`Thread::get`] does.
    #[inline(always)]
    #[track_caller]
    pub fn alloc(&mut self, shape: Shape, initial: &[Local]) -> Result<Object<'_>, OutOfMemory> {
        match *self.layout_of(shape) {
            Layout::Record { references, .. } if initial.len() <= references.into() => {}
            other => mismatch(other, format_args!("a record of {} references or more", initial.len())),
        }
        let record = self.allocate(|mutator| mutator.alloc_instance(shape.id))?;
        let thread = record.thread();
        for (index, &local) in initial.iter().enumerate() {
            let value = thread.mutator().encoding().encode(thread.with_local(local, |held| *held));
            // SAFETY: the layout has that many references. Stores into a new instance need no barrier.
            unsafe { record.raw().field_ptr::<u32>(layout::record_reference(index)).write(value) };
        }
        Ok(record)
    }

    #[inline]
    #[track_caller]
    fn alloc_sized(&mut self, shape: Shape, wanted: Layout, length: usize) -> Result<Object<'_>, OutOfMemory> {
        self.expect_layout(shape, wanted);
        let length = u32::try_from(length).map_err(|_| OutOfMemory::HeapSpace)?;
        self.allocate(|mutator| mutator.alloc_array(shape.id, length))
    }

    #[inline]
    #[track_caller]
    fn expect_layout(&self, shape: Shape, wanted: Layout) {
        let layout = *self.layout_of(shape);
        if layout != wanted {
            mismatch(layout, format_args!("{wanted:?}"));
        }
    }

    /// A new array of `length` references.
    ///
    /// # Errors
    /// As for [`Thread::alloc`], and if the length does not fit in 32 bits.
    ///
    /// # Panics
    /// If the shape is not a [`Layout::Array`] of this heap.
    #[inline]
    #[track_caller]
    pub fn alloc_array(&mut self, shape: Shape, length: usize) -> Result<Object<'_>, OutOfMemory> {
        self.alloc_sized(shape, Layout::Array, length)
    }

    /// A new object that holds a copy of `contents`.
    ///
    /// # Errors
    /// As for [`Thread::alloc_array`].
    ///
    /// # Panics
    /// If the shape is not a [`Layout::Bytes`] of this heap.
    #[inline]
    #[track_caller]
    pub fn alloc_bytes(&mut self, shape: Shape, contents: &[u8]) -> Result<Object<'_>, OutOfMemory> {
        let object = self.alloc_sized(shape, Layout::Bytes, contents.len())?;
        // SAFETY: the array is that long, and no other thread has seen it.
        unsafe { object.raw().array_data::<u8>().copy_from_nonoverlapping(contents.as_ptr(), contents.len()) };
        Ok(object)
    }

    /// A new weak reference to what `target` holds.
    ///
    /// # Errors
    /// As for [`Thread::alloc`].
    ///
    /// # Panics
    /// If the shape is not a [`Layout::Weak`] of this heap, or as [`Thread::get`] does.
    #[track_caller]
    pub fn alloc_weak(&mut self, shape: Shape, target: Local) -> Result<Object<'_>, OutOfMemory> {
        self.expect_layout(shape, Layout::Weak);
        self.release_cleared();
        let weak = self.allocate(|mutator| mutator.alloc_instance(shape.id))?;
        let thread = weak.thread();
        // SAFETY: that layout has its referent there.
        unsafe {
            thread.mutator().store(weak.raw(), WEAK.referent.into(), thread.get(target).map(Object::raw));
        }
        Ok(weak)
    }

    /// Collections list the weak references that they clear, which keeps those alive. Unlisting them before each new
    /// one is made keeps the list from growing.
    fn release_cleared(&self) {
        let mutator = self.mutator();
        let mut next = mutator.take_pending_references();
        while let Some(weak) = next {
            // SAFETY: all on the list are of the weak layout.
            next = unsafe { mutator.swap(weak, WEAK.discovered.into(), None) };
        }
    }

    /// Lets a pause go ahead, if another thread wants one. It costs a load and a branch.
    #[inline(always)]
    pub fn poll(&mut self) {
        if self.state.mutator.is_polled() {
            self.state.mutator.poll();
        }
    }

    /// Runs something that may wait, without holding up pauses meanwhile.
    ///
    /// # Panics
    /// If `body` attaches to this heap, and is still attached when it returns.
    pub fn blocking<R>(&mut self, body: impl FnOnce() -> R) -> R {
        /// Returns to the heap even if `body` panics.
        struct Away<'t>(&'t mut Thread);

        impl Drop for Away<'_> {
            fn drop(&mut self) {
                self.0.state.mutator.leave_native();
                let is_alone = self.0.heap.start_running();
                assert!(
                    is_alone || std::thread::panicking(),
                    "a thread that was attached within `blocking` outlives it"
                );
            }
        }

        self.heap.stop_running();
        self.state.mutator.enter_native();
        let _away = Away(self);
        body()
    }

    /// Collects the young generation.
    pub fn collect_young(&mut self) {
        without_unwinding(|| self.state.mutator.collect(Cause::Scavenge));
    }

    /// Collects the whole heap: in one pause, or by a concurrent cycle if [`crate::Config::explicit_concurrent`] is set.
    pub fn collect(&mut self) {
        self.release_cleared();
        without_unwinding(|| self.state.mutator.collect(Cause::Explicit));
    }
}

#[cold]
#[track_caller]
fn mismatch(layout: Layout, wanted: fmt::Arguments<'_>) -> ! {
    panic!("the shape's layout is {layout:?}, not {wanted}")
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.heap.stop_running();
        // Its locals may be visited until this returns.
        self.state.mutator.detach();
    }
}

impl fmt::Debug for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let locals = self.with_locals(|locals| locals.len());
        f.debug_struct("Thread").field("heap", &self.heap).field("locals", &locals).finish()
    }
}
