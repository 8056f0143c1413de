//! The virtual machine. A process has one, because the JDK's native libraries keep their state in globals.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use tenure_cache::{Key, Store};
use tenure_heap::{Event, Heap, HeapError};
use tenure_options::{Options, warn};

use crate::class::Classes;
use crate::history::History;
use crate::loader::{Constraints, Loader, Metaspace, Module};
use crate::memory::{Embedder, heap_config};
use crate::object::Interned;
use crate::resolve::Intrinsics;
use crate::thread::Threads;
use crate::throw::Reserves;
use crate::{Class, Engine, Handle, Library, Result, Thread, known};

/// Is told what happens, for logs and management. It may be called inside a pause, so it must not touch the heap.
pub trait Observer: Send + Sync {
    fn heap_event(&self, _event: &Event<'_>) {}
    fn class_loaded(&self, _class: &'static Class, _source: &str) {}
    fn class_unloaded(&self, _class: &'static Class) {}
    /// Under `-XX:TraceObjects`, `thread` has just placed `object`.
    fn allocated(&self, _thread: &Thread, _object: tenure_heap::Obj<'_>, _is_in_buffer: bool) {}
    /// A bean has turned on or off the log of collections or that of classes, on standard output.
    fn set_verbose(&self, _collections: bool, _classes: bool) {}
    /// The process is about to exit.
    fn exiting(&self) {}
}

/// When a [`Diagnostician`] is called in unasked.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Exit,
    /// The first such error, with its message.
    OutOfMemory(&'a str),
}

/// Explains collections. Unlike an [`Observer`], it is called outside pauses, and may stop the world.
pub trait Diagnostician: Send + Sync {
    fn look(&self, thread: &mut Thread, occasion: Occasion<'_>);
    /// The diagnosis so far, for people.
    fn explain(&self, thread: &mut Thread) -> String;
    /// The state of the heap and the latest collections, as JSON.
    fn status(&self) -> String;
}

/// Where a run finds the work of earlier ones.
pub struct Caches {
    pub store: Store,
    /// The entry for the program's [`History`].
    pub program: Option<Key>,
}

pub struct Vm {
    pub options: Options,
    pub heap: Arc<Heap>,
    pub engine: Box<dyn Engine>,
    pub library: Box<dyn Library>,
    pub cache: Option<Store>,
    pub history: Option<History>,
    pub boot_loader: &'static Loader,
    pub java_base: &'static Module,
    pub classes: Classes,
    pub threads: Threads,
    pub trace: crate::trace::TraceLog,
    pub metaspace: Metaspace,
    pub sites: crate::sites::Sites,
    pub diagnostician: OnceLock<Box<dyn Diagnostician>>,
    pub(crate) unloadable_loaders: Mutex<Vec<&'static Loader>>,
    pub(crate) built_in_loaders: Mutex<Vec<&'static Loader>>,
    pub(crate) constraints: Mutex<Constraints>,
    pub(crate) interned: Interned,
    pub(crate) intrinsics: Intrinsics,
    pub(crate) reserves: Reserves,
    observers: RwLock<Vec<Box<dyn Observer>>>,
    is_ready: AtomicBool,
    is_java_base_defined: AtomicBool,
}

static VM: OnceLock<Vm> = OnceLock::new();

/// The VM, which has been created.
#[inline]
pub fn vm() -> &'static Vm {
    try_vm().expect("the VM is created")
}

#[inline]
pub fn try_vm() -> Option<&'static Vm> {
    VM.get()
}

impl Vm {
    /// Creates the heap and the VM. A thread then attaches and calls [`Vm::load_core_classes`].
    ///
    /// # Panics
    /// If there is a VM already.
    pub fn create(
        options: Options,
        engine: Box<dyn Engine>,
        library: Box<dyn Library>,
        caches: Option<Caches>,
    ) -> std::result::Result<&'static Vm, HeapError> {
        // SAFETY: a process has one VM and so one heap, `Embedder` reports its roots, classes' shapes come from their
        // layouts, verified code makes the accesses, and the panic hook ends the process.
        let heap = unsafe { Heap::new(heap_config(&options), Arc::new(Embedder)) }?;
        let (boot_loader, java_base) = Loader::new_boot(&heap);
        let history = caches.as_ref().and_then(|it| Some(History::open(&it.store, it.program?, &heap)));
        let created = VM.set(Vm {
            metaspace: Metaspace::new(&options.flags),
            options,
            heap,
            engine,
            library,
            cache: caches.map(|caches| caches.store),
            history,
            boot_loader,
            java_base,
            classes: Classes::default(),
            threads: Threads::default(),
            trace: Default::default(),
            sites: Default::default(),
            diagnostician: OnceLock::new(),
            unloadable_loaders: Mutex::default(),
            built_in_loaders: Mutex::new(vec![boot_loader]),
            constraints: Mutex::default(),
            interned: Interned::default(),
            intrinsics: Intrinsics::default(),
            reserves: Reserves::default(),
            observers: RwLock::default(),
            is_ready: AtomicBool::new(false),
            is_java_base_defined: AtomicBool::new(false),
        });
        assert!(created.is_ok(), "a process has one VM");
        Ok(vm())
    }

    /// Loads what [`known`] lists, without running any Java. After this, exceptions can be thrown.
    pub fn load_core_classes(&self, thread: &mut Thread) -> Result<()> {
        thread.scope(|thread| known::load(thread).and_then(|()| self.reserves.fill(thread)))?;
        self.is_ready.store(true, Ordering::Release);
        let has_use = self.options.flags.active_processor_count != 1 && !self.boot_loader.needs_verification();
        vm().history.as_ref().filter(|_| has_use).and_then(History::run_ahead);
        Ok(())
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Acquire)
    }

    /// Until it is, everything that the boot loader loads is taken to be in it.
    pub fn is_java_base_defined(&self) -> bool {
        self.is_java_base_defined.load(Ordering::Acquire)
    }

    /// Ties `java.base` to its `java.lang.Module`, once its packages are defined.
    pub fn define_java_base(&self, thread: &Thread, object: Handle) {
        self.java_base.bind(thread, object);
        self.is_java_base_defined.store(true, Ordering::Release);
        crate::class::set_java_base_module(thread, object);
    }

    /// The boot loader, and the platform and application loaders once they are in use.
    pub fn permanent_loaders(&self) -> Vec<&'static Loader> {
        self.built_in_loaders.lock().clone()
    }

    pub fn unloadable_loader_count(&self) -> usize {
        self.unloadable_loaders.lock().len()
    }

    /// Each loader that can be unloaded, with the frame that first put it to use. Asked with the world stopped.
    pub fn loader_origins(&self) -> Vec<(String, tenure_heap::ObjRef)> {
        self.unloadable_loaders.lock().iter().filter_map(|loader| loader.origin()).collect()
    }

    pub fn observe(&self, observer: Box<dyn Observer>) {
        self.observers.write().push(observer);
    }

    pub fn notify(&self, tell: impl Fn(&dyn Observer)) {
        self.observers.read_recursive().iter().for_each(|observer| tell(observer.as_ref()));
    }
}

/// Ends the process because the VM cannot start as it was asked to.
pub fn exit_with(reason: fmt::Arguments<'_>) -> ! {
    warn!("Error occurred during initialization of VM\n{reason}");
    // SAFETY: always sound. Other threads may be running, so C's exit handlers must not.
    unsafe { libc::_exit(1) }
}
