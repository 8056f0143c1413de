//! Freeing the classes and loaders that a collection found unreachable.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashSet;
use tenure_heap::ShapeId;

use super::{Class, rows};
use crate::loader::{Arena, free_retired};
use crate::vm;

impl Class {
    /// Keeps a value until the memory of the class is freed, which is after the pause that unloads it.
    pub fn drop_with_metadata(&self, value: impl Send + 'static) {
        self.arena.own(value);
    }
}

/// Called inside a pause. A loader's classes die together, except for hidden ones, which have arenas of their own.
pub(crate) fn unload(dead: &[ShapeId]) {
    let vm = vm();
    // The thread that frees them may be held up in a cleaner.
    free_retired(usize::MAX);
    let classes: Vec<&'static Class> = dead.iter().map(|&id| rows::class(id)).collect();
    let mut arenas: FxHashSet<*const Arena> = FxHashSet::default();
    if !classes.is_empty() {
        vm.engine.classes_unloaded(&classes);
        vm.classes.remove(&classes);
        vm.sites.forget_addresses();
        let is_dead: FxHashSet<&Class> = classes.iter().copied().collect();
        let supertypes: FxHashSet<&Class> = classes.iter().flat_map(|class| class.direct_supertypes()).collect();
        for supertype in supertypes {
            supertype.subtypes.lock().retain(|subtype| !is_dead.contains(subtype));
        }
        for class in classes {
            vm.history.as_ref().inspect(|history| history.unloaded(class));
            vm.notify(|observer| observer.class_unloaded(class));
            class.loader.class_count.fetch_sub(1, Ordering::Relaxed);
            if !std::ptr::eq(class.arena, class.loader.arena) {
                arenas.insert(class.arena);
            }
        }
    }
    let loaders: Vec<_> = vm.unloadable_loaders.lock().extract_if(.., |loader| loader.is_dead()).collect();
    if !loaders.is_empty() {
        vm.constraints.lock().remove_dead();
    }
    arenas.extend(loaders.into_iter().map(|loader| std::ptr::from_ref(loader.arena)));
    for arena in arenas {
        // SAFETY: every class in the arena is unreachable, and the tables that listed them have let go.
        unsafe { Arena::retire(arena) };
    }
}
