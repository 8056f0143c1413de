//! References that survive a safepoint: each points to a slot that the collector updates.

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;

use tenure_heap::{Obj, ObjRef, Root, RootSlot, RootVisitor};

use super::Thread;
use crate::Class;

/// An object, by way of a root that is not null. `Option<Handle>` is a JNI `jobject`.
///
/// A local handle lasts until its [`Thread::scope`] ends, and a native method's arguments until it returns.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle(NonNull<Option<ObjRef>>);

impl Handle {
    /// # Safety
    /// `slot` is a strong root for as long as the handle is used.
    #[inline]
    pub unsafe fn of_slot(slot: *mut Option<ObjRef>) -> Option<Handle> {
        // SAFETY: the caller's promise.
        NonNull::new(slot).filter(|slot| unsafe { slot.read() }.is_some()).map(Handle)
    }

    /// A handle through a root that holds an object.
    #[inline]
    pub(crate) fn of_root(slot: RootSlot) -> Handle {
        Handle(NonNull::new(std::ptr::with_exposed_provenance_mut(slot.address())).expect("a root has an address"))
    }

    pub fn as_ptr(self) -> *mut Option<ObjRef> {
        self.0.as_ptr()
    }
}

/// A root of its own, which any thread may use. It is freed on drop.
pub struct Global(Root);

impl Global {
    pub fn new(thread: &Thread, object: Handle) -> Global {
        Global(Root::new(&thread.mutator, Some(thread.get(object))))
    }

    pub fn handle(&self) -> Handle {
        Handle::of_root(*self.0)
    }
}

/// Marks a JNI reference as weak.
pub const WEAK_TAG: usize = 1;

const CHUNK: usize = 128;

type Slot = Cell<Option<ObjRef>>;

/// A stack of slots, in chunks so that none moves.
#[derive(Default)]
pub(super) struct Locals(UnsafeCell<Stack>);

#[derive(Default)]
struct Stack {
    #[allow(clippy::vec_box)]
    chunks: Vec<Box<[Slot; CHUNK]>>,
    used: usize,
    /// Where the innermost scope began.
    floor: usize,
    /// Released slots below `used`. Those of inner scopes come last.
    released: Vec<usize>,
}

/// What [`Thread::close_scope`] goes back to.
#[derive(Clone, Copy)]
pub struct ScopeMark {
    used: usize,
    floor: usize,
}

impl Locals {
    #[inline]
    fn with<R>(&self, work: impl FnOnce(&mut Stack) -> R) -> R {
        // SAFETY: the caller is the owner, or the one thread that has stopped it; and no `work` in this file comes here again.
        work(unsafe { &mut *self.0.get() })
    }

    /// The objects that the slots hold. The owner is the calling thread, or is stopped.
    pub(super) fn objects(&self) -> Vec<ObjRef> {
        self.with(|stack| {
            stack.chunks.iter().flat_map(|chunk| chunk.iter()).take(stack.used).filter_map(Cell::get).collect()
        })
    }

    pub(super) fn visit(&mut self, visitor: &mut dyn RootVisitor) {
        let stack = self.0.get_mut();
        let slots = stack.chunks.iter_mut().flat_map(|chunk| chunk.iter_mut());
        slots.take(stack.used).for_each(|slot| visitor.root(slot.get_mut()));
    }
}

impl Stack {
    #[inline]
    fn claim(&mut self) -> &Slot {
        let floor = self.floor;
        let index = self.released.pop_if(|index| *index >= floor).unwrap_or_else(|| {
            if self.used == self.chunks.len() * CHUNK {
                self.grow();
            }
            self.used += 1;
            self.used - 1
        });
        &self.chunks[index / CHUNK][index % CHUNK]
    }

    #[cold]
    fn grow(&mut self) {
        self.chunks.push(Box::new([const { Cell::new(None) }; CHUNK]));
    }

    /// The index of `handle`, if it is one of the slots in use.
    fn find(&self, handle: Handle) -> Option<usize> {
        (0..self.used.div_ceil(CHUNK)).rev().find_map(|chunk| {
            let within = handle.0.addr().get().wrapping_sub(self.chunks[chunk].as_ptr().addr()) / size_of::<Slot>();
            (within < CHUNK).then(|| chunk * CHUNK + within).filter(|&index| index < self.used)
        })
    }
}

impl Thread {
    /// The object, until the next safepoint.
    #[inline]
    pub fn get(&self, handle: Handle) -> Obj<'_> {
        // SAFETY: a handle's slot is a root, and the thread is in the VM.
        self.borrow(unsafe { handle.0.read() }.expect("a handle outlived its slot"))
    }

    /// A local handle in the innermost scope.
    #[inline]
    pub fn handle(&self, object: Obj<'_>) -> Handle {
        self.locals.with(|stack| {
            let slot = stack.claim();
            slot.set(Some(object.raw()));
            Handle(NonNull::from(slot).cast())
        })
    }

    /// A local handle for a reference in a frame or a call's result.
    ///
    /// # Safety
    /// `word` is zero or the current address of an object.
    #[inline]
    pub unsafe fn handle_of_word(&self, word: u64) -> Option<Handle> {
        ObjRef::from_word(word as usize).map(|object| self.handle(self.borrow(object)))
    }

    /// The reference as a frame holds it; good until the next safepoint.
    #[inline]
    pub fn word_of(&self, handle: Option<Handle>) -> u64 {
        handle.map_or(0, |handle| self.get(handle).address().0 as u64)
    }

    /// A local handle for what a root of any strength holds.
    pub fn load_root(&self, slot: RootSlot) -> Option<Handle> {
        slot.get(&self.mutator).map(|object| self.handle(object))
    }

    /// The object that a JNI reference of any kind stands for.
    ///
    /// # Safety
    /// `reference` is null, a live handle, the address of a strong root, or that of a weak root plus [`WEAK_TAG`].
    #[inline]
    pub unsafe fn decode_jni(&self, reference: usize) -> Option<Obj<'_>> {
        // SAFETY: the caller's promise.
        unsafe {
            if reference & WEAK_TAG == 0 {
                Handle::of_slot(std::ptr::with_exposed_provenance_mut(reference)).map(|handle| self.get(handle))
            } else {
                RootSlot::from_address(reference - WEAK_TAG).get(&self.mutator)
            }
        }
    }

    /// A local handle for the mirror, which keeps `class` loaded until the scope ends.
    pub fn pin(&self, class: &Class) -> Handle {
        self.handle(class.mirror_slot().get(&self.mutator).expect("a loaded class has a mirror"))
    }

    pub fn same(&self, one: Handle, other: Handle) -> bool {
        self.get(one).raw() == self.get(other).raw()
    }

    /// Runs `work`, then frees the local handles that it made. Its result must not hold one.
    #[inline]
    pub fn scope<R>(&mut self, work: impl FnOnce(&mut Thread) -> R) -> R {
        let mark = self.open_scope();
        let result = work(self);
        self.close_scope(mark);
        result
    }

    #[inline]
    pub fn open_scope(&self) -> ScopeMark {
        self.locals.with(|stack| ScopeMark { used: stack.used, floor: std::mem::replace(&mut stack.floor, stack.used) })
    }

    /// Ends the scope that returned `mark`, and any that is still open inside it.
    #[inline]
    pub fn close_scope(&self, mark: ScopeMark) {
        self.locals.with(|stack| {
            while stack.released.pop_if(|index| *index >= mark.used).is_some() {}
            (stack.used, stack.floor) = (mark.used, mark.floor);
        });
    }

    /// Lets go of a local handle early. One that is not a local of this thread is left alone.
    pub fn release(&self, handle: Handle) {
        self.locals.with(|stack| {
            let Some(index) = stack.find(handle) else { return };
            if stack.chunks[index / CHUNK][index % CHUNK].take().is_some() && index >= stack.floor {
                stack.released.push(index);
            }
        });
    }
}
