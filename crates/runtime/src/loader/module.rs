//! Modules and run-time packages, as far as access checks need them (JVMS 5.3.6).

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::RwLock;
use rustc_hash::FxHashSet;
use tenure_classfile::Name;
use tenure_heap::RootSlot;

use super::{Arena, Loader};
use crate::{Handle, Thread, known};

/// Modules refer to each other by number, so that a set of readers does not dangle when one is unloaded.
type ModuleId = u64;

pub struct Module {
    id: ModuleId,
    name: Option<Name<'static>>,
    /// The `java.lang.Module`. Weak, because its loader holds it.
    object: RootSlot,
    pub version: OnceLock<Name<'static>>,
    pub location: OnceLock<Name<'static>>,
    pub is_open: bool,
    reads: RwLock<Audience>,
}

/// The modules that one reads, or that a package is exported to.
#[derive(Default)]
struct Audience {
    all_unnamed: bool,
    modules: FxHashSet<ModuleId>,
}

impl Audience {
    fn add(&mut self, module: Option<&Module>) {
        match module {
            Some(module) => drop(self.modules.insert(module.id)),
            None => self.all_unnamed = true,
        }
    }

    fn contains(&self, module: &Module) -> bool {
        (self.all_unnamed && module.name.is_none()) || self.modules.contains(&module.id)
    }
}

impl Module {
    pub(super) fn new(
        arena: &'static Arena,
        name: Option<Name<'_>>,
        is_open: bool,
        object: RootSlot,
    ) -> &'static Module {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        arena.own(Module {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            name: name.map(|name| arena.name(name)),
            object,
            version: OnceLock::new(),
            location: OnceLock::new(),
            is_open,
            reads: RwLock::default(),
        })
    }

    /// The module behind a `java.lang.Module`, unless that is a named one that was never defined.
    pub fn of(thread: &Thread, object: Handle) -> Option<&'static Module> {
        let fields = &known().module;
        match thread.load(object, fields.vm_module) {
            None if thread.load(object, fields.name).is_none() => {
                Some(Loader::of(thread, thread.load(object, fields.loader)).unnamed_module())
            }
            module => module,
        }
    }

    pub fn name(&self) -> Option<Name<'static>> {
        self.name
    }

    /// `None` until the library has defined the module.
    pub fn object(&self, thread: &Thread) -> Option<Handle> {
        thread.load_root(self.object)
    }

    pub fn bind(&'static self, thread: &Thread, object: Handle) {
        self.object.set(&thread.mutator, Some(thread.get(object)));
        thread.store(object, known().module.vm_module, Some(self));
    }

    /// `None` stands for every unnamed module.
    pub fn add_reads(&self, other: Option<&Module>) {
        self.reads.write().add(other);
    }

    pub fn reads(&self, other: &Module) -> bool {
        self.name.is_none()
            || self.id == other.id
            || other.id == crate::vm().java_base.id
            || self.reads.read().contains(other)
    }
}

impl std::fmt::Display for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.name {
            Some(name) => write!(f, "module {name}"),
            None => f.write_str("unnamed module"),
        }
    }
}

pub struct Package {
    /// The internal form, with slashes.
    pub name: Name<'static>,
    module: &'static Module,
    is_exported_to_all: AtomicBool,
    exports: RwLock<Audience>,
    pub(crate) has_classes: AtomicBool,
}

impl Package {
    pub(super) fn new(arena: &'static Arena, name: Name<'_>, module: &'static Module) -> &'static Package {
        arena.own(Package {
            name: arena.name(name),
            module,
            is_exported_to_all: AtomicBool::new(false),
            exports: RwLock::default(),
            has_classes: AtomicBool::new(false),
        })
    }

    pub fn module(&self) -> &'static Module {
        self.module
    }

    pub fn has_classes(&self) -> bool {
        self.has_classes.load(Ordering::Relaxed)
    }

    pub fn export_to_all(&self) {
        self.is_exported_to_all.store(true, Ordering::Relaxed);
    }

    /// `None` stands for every unnamed module.
    pub fn export_to(&self, module: Option<&Module>) {
        self.exports.write().add(module);
    }

    pub fn is_exported_to_all(&self) -> bool {
        self.is_exported_to_all.load(Ordering::Relaxed)
    }

    pub fn is_exported_to(&self, other: &Module) -> bool {
        let own = self.module();
        own.name.is_none()
            || own.is_open
            || own.id == other.id
            || self.is_exported_to_all()
            || self.exports.read().contains(other)
    }
}
