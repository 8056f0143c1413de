//! The memory of metadata that dies together: a loader's classes, or one hidden class.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use bumpalo::Bump;
use parking_lot::Mutex;
use tenure_classfile::Name;
use tenure_heap::{Heap, RootSlot, Strength};

use crate::vm;

/// The bytes in all arenas: what HotSpot calls metaspace.
static USED: AtomicUsize = AtomicUsize::new(0);

/// What is left of the arenas of unloaded classes.
static RETIRED: Mutex<Vec<Contents>> = Mutex::new(Vec::new());

pub(crate) fn has_retired() -> bool {
    !RETIRED.lock().is_empty()
}

/// Frees at most so many retired arenas.
pub(crate) fn free_retired(most: usize) {
    std::iter::from_fn(|| RETIRED.lock().pop()).take(most).for_each(drop);
}

pub fn metaspace_used() -> usize {
    USED.load(Ordering::Relaxed)
}

/// Hands out `&'static` memory that is really freed with the arena, when its classes are unloaded.
#[derive(Default)]
pub struct Arena(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    bump: Bump,
    used: usize,
    owned: Vec<Owned>,
    roots: Vec<RootSlot>,
}

/// A value in the arena, and its destructor.
struct Owned(*mut (), unsafe fn(*mut ()));

// SAFETY: `Arena::own` takes only values that are `Send`.
unsafe impl Send for Owned {}

impl Contents {
    fn count(&mut self, bytes: usize) -> &Bump {
        self.used += bytes;
        USED.fetch_add(bytes, Ordering::Relaxed);
        &self.bump
    }
}

#[allow(clippy::mut_from_ref)]
impl Arena {
    pub(crate) fn create() -> &'static Arena {
        Box::leak(Box::default())
    }

    /// Gives up the arena's roots and its share of metaspace. Its memory waits for [`free_retired`], since freeing that
    /// takes several times as long as the rest of a pause that unloads many classes.
    ///
    /// # Safety
    /// Nothing that the arena handed out is used again, nor is the arena.
    pub(crate) unsafe fn retire(arena: *const Arena) {
        // SAFETY: `create` leaked the box.
        let mut contents = unsafe { Box::from_raw(arena.cast_mut()) }.0.into_inner();
        contents.give_up_claims();
        RETIRED.lock().push(contents);
    }

    /// Stores a value whose destructor does not matter.
    pub fn alloc<T>(&'static self, value: T) -> &'static mut T {
        let place: *mut T = self.0.lock().count(size_of::<T>()).alloc(value);
        // SAFETY: a bump allocation does not move, and lasts as long as the arena.
        unsafe { &mut *place }
    }

    /// Stores a value that is dropped with the arena.
    pub(crate) fn own<T: Send>(&'static self, value: T) -> &'static T {
        let place = NonNull::from(self.alloc(MaybeUninit::<T>::uninit())).cast();
        // SAFETY: the place is new.
        unsafe { self.own_at(place, value) }
    }

    /// As [`Arena::own`], for a value that has to know its own address.
    ///
    /// # Safety
    /// `place` came from this arena, and holds nothing.
    pub(crate) unsafe fn own_at<T: Send>(&'static self, place: NonNull<T>, value: T) -> &'static T {
        unsafe fn destroy<T>(place: *mut ()) {
            // SAFETY: `place` holds the `T` stored below, which nothing uses once the arena is dropped.
            unsafe { place.cast::<T>().drop_in_place() }
        }
        self.0.lock().owned.push(Owned(place.as_ptr().cast(), destroy::<T>));
        // SAFETY: the caller's promise.
        unsafe {
            place.write(value);
            place.as_ref()
        }
    }

    /// `element` must not use the arena.
    pub fn slice<T>(&'static self, length: usize, element: impl FnMut(usize) -> T) -> &'static mut [T] {
        let place: *mut [T] = self.0.lock().count(length * size_of::<T>()).alloc_slice_fill_with(length, element);
        // SAFETY: as in `alloc`.
        unsafe { &mut *place }
    }

    pub fn copy<T: Copy>(&'static self, values: &[T]) -> &'static [T] {
        self.slice(values.len(), |index| values[index])
    }

    pub fn name(&'static self, name: Name<'_>) -> Name<'static> {
        Name(self.copy(name.0))
    }

    /// Takes over the bytes that a class's names and code point into.
    pub(crate) fn adopt(&'static self, bytes: Vec<u8>) {
        self.0.lock().count(bytes.len());
        self.own(bytes);
    }

    /// An empty root that is freed with the arena.
    pub(crate) fn root(&self, strength: Strength) -> RootSlot {
        self.root_in(&vm().heap, strength)
    }

    pub(super) fn root_in(&self, heap: &Heap, strength: Strength) -> RootSlot {
        let slot = heap.new_root(strength);
        self.0.lock().roots.push(slot);
        slot
    }
}

impl Contents {
    fn give_up_claims(&mut self) {
        for slot in self.roots.drain(..) {
            // SAFETY: the slot was handed only to metadata in this arena.
            unsafe { slot.free() }
        }
        USED.fetch_sub(std::mem::take(&mut self.used), Ordering::Relaxed);
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        self.give_up_claims();
        for Owned(place, destroy) in self.owned.drain(..) {
            // SAFETY: `own` paired the destructor with the value.
            unsafe { destroy(place) }
        }
    }
}
