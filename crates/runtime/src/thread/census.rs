//! Every object and every root, for heap dumps and other reports.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_heap::{Obj, ObjRef, RootSlot, RootVisitor, Strength, World};

use super::Thread;
use crate::class::rows;
use crate::{Class, known, vm};

/// The heap while the world is stopped. Nothing may be allocated in it meanwhile.
pub struct Census<'w> {
    /// The thread that is taking it.
    pub thread: &'w Thread,
    /// Every attached thread.
    pub threads: Vec<&'w Thread>,
    world: &'w World<'w>,
    by_mirror: OnceCell<FxHashMap<ObjRef, &'static Class>>,
}

/// What holds a root. A thread is given as its index in [`Census::threads`].
#[derive(Clone, Copy)]
pub enum Holder {
    /// The thread's own `java.lang.Thread`.
    Thread(usize),
    Frame(usize),
    /// A JNI local reference, or something that the runtime holds for the thread.
    Local(usize),
    Monitor(usize),
    Global(RootSlot),
    /// A class that can be unloaded, for as long as it is not.
    Class(&'static Class),
}

struct Frames<'w, F>(&'w Thread, F);

impl<'w, F: FnMut(Obj<'w>)> RootVisitor for Frames<'w, F> {
    fn root(&mut self, slot: &mut Option<ObjRef>) {
        slot.map(|object| self.1(self.0.borrow(object)));
    }

    fn shape(&mut self, shape: tenure_heap::ShapeId) {
        self.root(&mut rows::class(shape).mirror_slot().peek());
    }
}

impl<'w> Census<'w> {
    /// Some may be dead, unless a full collection has just run, and the references in those must not be followed.
    pub fn for_each_object(&self, mut visit: impl FnMut(Obj<'w>)) {
        self.world.for_each_object(|object| visit(self.thread.borrow(object.raw())));
    }

    /// The class that `object` stands for, if it is a mirror. A dead mirror's own field may point to a freed class.
    pub fn class_in(&self, object: Obj<'_>) -> Option<&'static Class> {
        let index = || vm().classes.all().into_iter().filter_map(|it| Some((it.mirror_slot().peek()?, it))).collect();
        (object.shape() == known::mirror().class.id)
            .then(|| self.by_mirror.get_or_init(index).get(&object.raw()).copied())?
    }

    /// It leaves out compiled code's copies of constant fields, which would hide the field that is to blame.
    pub fn for_each_root(&self, mut visit: impl FnMut(Holder, Obj<'w>)) {
        let this = self.thread;
        let redundant = FxHashSet::from_iter(vm().engine.redundant_roots(this));
        self.world.for_each_root_slot(|slot, strength, object| match strength {
            _ if redundant.contains(&slot) => {}
            Strength::Strong => visit(Holder::Global(slot), this.borrow(object)),
            Strength::Owned(owner) => visit(Holder::Class(rows::class(owner)), this.borrow(object)),
            Strength::Weak => {}
        });
        for (index, thread) in self.threads.iter().enumerate() {
            vm().engine.visit_frames(thread, &mut Frames(this, |object| visit(Holder::Frame(index), object)));
            let locals = thread.locals.objects().into_iter().chain(thread.exception.get()).chain(thread.blocker());
            let others = (locals.map(|object| (Holder::Local(index), object)))
                .chain(thread.lock_stack.objects().map(|object| (Holder::Monitor(index), object)))
                .chain(thread.object.get().map(|object| (Holder::Thread(index), object)));
            others.for_each(|(holder, object)| visit(holder, this.borrow(object)));
        }
    }
}

impl Thread {
    /// Stops the world for `inspect`. `operation` names the pause in logs.
    pub fn inspect_heap<R>(&mut self, operation: &'static str, inspect: impl FnOnce(&Census<'_>) -> R) -> R {
        let this = std::ptr::from_mut(self);
        self.mutator.stop_the_world(operation, |world| {
            // SAFETY: each mutator is the first field of a thread, and every thread but this one is stopped.
            let (thread, threads) =
                unsafe { (&*this, world.mutators().map(|it| it.cast::<Thread>().as_ref()).collect()) };
            inspect(&Census { thread, threads, world, by_mirror: OnceCell::new() })
        })
    }

    /// Stops the world, and shows every attached thread to `inspect`, which must not allocate in the heap.
    pub fn inspect_all<R>(&mut self, operation: &'static str, inspect: impl FnOnce(&Thread, &[&Thread]) -> R) -> R {
        self.inspect_heap(operation, |census| inspect(census.thread, &census.threads))
    }
}
