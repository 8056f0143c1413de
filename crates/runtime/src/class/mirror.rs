//! A class's objects in the heap: its `java.lang.Class`, and the roots that last as long as it does.

use std::sync::atomic::Ordering;

use tenure_heap::{RootSlot, ShapeId, Strength};

use super::Class;
use crate::{Handle, Result, Thread, known, vm};

pub(super) fn empty_root(owner: ShapeId, is_permanent: bool) -> RootSlot {
    vm().heap.new_root(if is_permanent { Strength::Strong } else { Strength::Owned(owner) })
}

impl Class {
    /// A root that counts for as long as the class is reachable.
    pub fn new_root(&self, thread: &Thread, object: Option<Handle>) -> RootSlot {
        let slot = empty_root(self.id, self.is_permanent);
        slot.set(&thread.mutator, object.map(|object| thread.get(object)));
        slot
    }

    /// The `java.lang.Module`; `None` early in boot.
    pub fn module_object(&'static self, thread: &Thread) -> Option<Handle> {
        let of_loader = || thread.load(self.loader.object(thread)?, known().loader.unnamed_module);
        self.module().object(thread).or_else(of_loader)
    }

    /// Makes the class's row and its mirror. From here on a collection may unload it, so the result is a handle that
    /// keeps it loaded. It is `None` for the few classes that come before `java.lang.Class`.
    pub(super) fn come_alive(
        &'static self,
        thread: &mut Thread,
        parent: Option<&'static Class>,
    ) -> Result<Option<Handle>> {
        self.install_row(parent);
        self.loader.class_count.fetch_add(1, Ordering::Relaxed);
        known::try_mirror().map(|_| self.make_mirror(thread)).transpose()
    }

    fn make_mirror(&'static self, thread: &mut Thread) -> Result<Handle> {
        let fields = known::mirror();
        let (size, references) = self.statics;
        let size = size.max(fields.class.instance_size()) as usize;
        let attempt = thread.mutator.alloc_descriptor(fields.class.id, size, references, Some(self.id));
        let mirror = thread.allocated(attempt)?;
        let mirror = thread.handle(thread.borrow(mirror));
        self.mirror.set(&thread.mutator, Some(thread.get(mirror)));
        thread.store(mirror, fields.vm_class, Some(self));
        thread.store(mirror, fields.loader, self.loader.object(thread));
        thread.store(mirror, fields.module, self.module_object(thread));
        thread.store(mirror, fields.component, self.component().map(Class::mirror));
        fields.modifiers.inspect(|&field| thread.store(mirror, field, self.modifiers()));
        fields.is_primitive.inspect(|&field| thread.store(mirror, field, self.is_primitive()));
        Ok(mirror)
    }
}

/// Gives mirrors to the classes that were needed to define `java.lang.Class`.
pub(crate) fn complete_early_mirrors(thread: &mut Thread) -> Result<()> {
    vm().classes.all().into_iter().try_for_each(|class| class.make_mirror(thread).map(drop))
}

/// Tells the classes that were loaded before `java.base` was defined that they are in it.
pub(crate) fn set_java_base_module(thread: &Thread, module: Handle) {
    for class in vm().classes.all() {
        thread.store(class.mirror(), known::mirror().module, Some(module));
    }
}
