//! Class loaders: what each has defined or initiated, and its packages and modules.
//!
//! A loader's classes are reachable for as long as it is, because `ClassLoader.addClass` records each mirror. A loader
//! also records the classes that it only initiated, so nothing in its dictionary or in its classes' pools can dangle.

mod arena;
mod constraints;
mod load;
mod metaspace;
mod module;

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use tenure_classfile::Name;
use tenure_heap::{RootSlot, Strength};

pub use self::arena::{Arena, metaspace_used};
pub(crate) use self::arena::{free_retired, has_retired};
pub(crate) use self::constraints::{Constraints, disputable_classes};
pub use self::metaspace::Metaspace;
pub use self::module::{Module, Package};
use crate::{Class, Handle, ModifiedName, Thread, known, vm};

pub struct Loader {
    /// The `ClassLoader`; empty for the boot loader, and once the loader is unreachable.
    object: RootSlot,
    description: String,
    /// The frame that first put it to use, which is all but the one that made it.
    origin: String,
    /// The boot, platform and application loaders, whose classes are never unloaded.
    pub is_permanent: bool,
    /// The boot and platform loaders, whose classes may be in `java` packages and use the VM's annotations.
    pub is_privileged: bool,
    /// It defines the JDK's reflection accessors.
    pub(crate) is_for_reflection: bool,
    pub(crate) arena: &'static Arena,
    dictionary: RwLock<FxHashMap<Name<'static>, &'static Class>>,
    /// The names that some thread is defining.
    claims: Mutex<Vec<ModifiedName>>,
    packages: RwLock<FxHashMap<Name<'static>, &'static Package>>,
    modules: Mutex<FxHashMap<Name<'static>, &'static Module>>,
    unnamed_module: &'static Module,
    /// Its classes that have not been unloaded, hidden ones and arrays included.
    pub(crate) class_count: AtomicUsize,
}

impl Loader {
    fn new(arena: &'static Arena, heap: &tenure_heap::Heap, description: String, is_permanent: bool) -> Loader {
        let strength = if is_permanent { Strength::Strong } else { Strength::Weak };
        Loader {
            object: arena.root_in(heap, strength),
            description,
            origin: String::new(),
            is_permanent,
            is_privileged: false,
            is_for_reflection: false,
            arena,
            dictionary: RwLock::default(),
            claims: Mutex::default(),
            packages: RwLock::default(),
            modules: Mutex::default(),
            unnamed_module: Module::new(arena, None, true, arena.root_in(heap, strength)),
            class_count: AtomicUsize::new(0),
        }
    }

    /// The boot loader and `java.base`.
    pub(crate) fn new_boot(heap: &tenure_heap::Heap) -> (&'static Loader, &'static Module) {
        let arena = Arena::create();
        let loader = Loader { is_privileged: true, ..Loader::new(arena, heap, "'bootstrap'".into(), true) };
        let base = Module::new(arena, Some(Name::new("java.base")), false, arena.root_in(heap, Strength::Strong));
        loader.modules.lock().extend(base.name().map(|name| (name, base)));
        (arena.own(loader), base)
    }

    /// The loader behind a `ClassLoader`. The caller keeps `object` reachable while it uses the result.
    pub fn of(thread: &Thread, object: Option<Handle>) -> &'static Loader {
        let Some(object) = object else { return vm().boot_loader };
        let fields = &known().loader;
        if let Some(loader) = thread.load_volatile(object, fields.vm_loader) {
            return loader;
        }
        let mut unloadable = vm().unloadable_loaders.lock();
        if let Some(loader) = thread.load_volatile(object, fields.vm_loader) {
            return loader;
        }
        let class = thread.class_of(object);
        let is_privileged = class.is_boot("jdk/internal/loader/ClassLoaders$PlatformClassLoader");
        let is_permanent = is_privileged || class.is_boot("jdk/internal/loader/ClassLoaders$AppClassLoader");
        let description =
            thread.load(object, fields.name_and_id).map_or_else(|| class.to_string(), |id| thread.text(id));
        let arena = Arena::create();
        let loader: &'static Loader = arena.own(Loader {
            is_privileged,
            origin: thread.own_frame(|frame| !frame.is_of_a_loader()).map(|frame| frame.place()).unwrap_or_default(),
            is_for_reflection: class.is_boot("jdk/internal/reflect/DelegatingClassLoader"),
            ..Loader::new(arena, &vm().heap, description, is_permanent)
        });
        loader.object.set(&thread.mutator, Some(thread.get(object)));
        thread.store_volatile(object, fields.vm_loader, Some(loader));
        if is_permanent {
            vm().built_in_loaders.lock().push(loader)
        } else {
            unloadable.push(loader)
        }
        loader
    }

    pub fn is_boot(&self) -> bool {
        self == vm().boot_loader
    }

    /// Whether its classes are checked for format and verified.
    pub fn needs_verification(&self) -> bool {
        let flags = &vm().options.flags;
        let is_local = self.is_boot() || self.is_for_reflection;
        if is_local { flags.bytecode_verification_local } else { flags.bytecode_verification_remote }
    }

    /// The `ClassLoader`, which is `None` for the boot loader.
    pub fn object(&self, thread: &Thread) -> Option<Handle> {
        thread.load_root(self.object)
    }

    /// Whether a collection has found the loader and all its classes unreachable. Asked inside a pause.
    pub(crate) fn is_dead(&self) -> bool {
        self.class_count.load(Ordering::Relaxed) == 0 && self.object.peek().is_none()
    }

    pub(crate) fn origin(&self) -> Option<(String, tenure_heap::ObjRef)> {
        self.object.peek().map(|object| (self.origin.clone(), object))
    }

    /// How messages name the loader: `'app'`, or `com.example.Loader @1b6d3586`.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The class that the loader has defined or initiated under this name.
    pub fn find(&self, name: Name<'_>) -> Option<&'static Class> {
        // The map is covariant in its keys' lifetime; its guard is not.
        let dictionary: &FxHashMap<Name<'_>, &'static Class> = &self.dictionary.read();
        dictionary.get(&name).copied()
    }

    /// Every class that the loader has defined or initiated, arrays and hidden classes aside.
    pub fn classes(&self) -> Vec<&'static Class> {
        self.dictionary.read().values().copied().collect()
    }

    pub fn unnamed_module(&self) -> &'static Module {
        self.unnamed_module
    }

    pub fn package(&self, name: Name<'_>) -> Option<&'static Package> {
        let packages: &FxHashMap<Name<'_>, &'static Package> = &self.packages.read();
        packages.get(&name).copied()
    }

    pub fn packages(&self) -> Vec<&'static Package> {
        self.packages.read().values().copied().collect()
    }

    /// The package of this name, which joins `module` if it is new.
    pub fn define_package(&self, name: Name<'_>, module: &'static Module) -> &'static Package {
        self.package(name).unwrap_or_else(|| {
            let package = Package::new(self.arena, name, module);
            self.packages.write().entry(package.name).or_insert(package)
        })
    }

    /// `None` if the loader has a module of this name already.
    pub fn define_module(&self, name: Name<'_>, is_open: bool) -> Option<&'static Module> {
        let strength = if self.is_permanent { Strength::Strong } else { Strength::Weak };
        let mut modules = self.modules.lock();
        let Entry::Vacant(place) = modules.entry(self.keep(name)) else { return None };
        Some(place.insert(Module::new(self.arena, Some(name), is_open, self.arena.root(strength))))
    }

    /// Its named modules.
    pub fn modules(&self) -> Vec<&'static Module> {
        self.modules.lock().values().copied().collect()
    }

    /// Copies `text` into memory that lasts as long as the loader.
    pub fn keep(&self, text: Name<'_>) -> Name<'static> {
        self.arena.name(text)
    }
}

impl PartialEq for Loader {
    fn eq(&self, other: &Loader) -> bool {
        std::ptr::eq(self, other)
    }
}
