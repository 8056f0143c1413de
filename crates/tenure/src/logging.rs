//! Feeds the logs with what happens in the VM.

use parking_lot::RwLock;
use tenure_heap::Event;
use tenure_heap::event::Snapshot;
use tenure_insight::log::Logs;
use tenure_runtime::loader::metaspace_used;
use tenure_runtime::{Class, Observer, Vm, vm};

struct Logger {
    configured: Option<Logs>,
    /// What the beans have turned on.
    verbose: RwLock<Option<Logs>>,
}

/// Opens the logs that the options ask for. The error is a message for the user.
pub fn start(vm: &Vm) -> Result<(), String> {
    vm.observe(Box::new(Logger { configured: Logs::open(&vm.options, vm.heap.config())?, verbose: RwLock::default() }));
    Ok(())
}

impl Logger {
    fn each(&self, write: impl FnMut(&Logs)) {
        self.configured.iter().chain(self.verbose.read().iter()).for_each(write);
    }
}

impl Observer for Logger {
    fn heap_event(&self, event: &Event<'_>) {
        self.each(|logs| logs.event(event));
    }

    fn class_loaded(&self, class: &'static Class, source: &str) {
        self.each(|logs| logs.class_loaded(vm().heap.uptime(), class.external_name(), source));
    }

    fn class_unloaded(&self, class: &'static Class) {
        self.each(|logs| logs.class_unloaded(vm().heap.uptime(), class.external_name()));
    }

    fn set_verbose(&self, collections: bool, classes: bool) {
        let mut options = vm().options.clone();
        let [has_collections, has_classes] = options.verbosity();
        self.configured.iter().for_each(|logs| logs.silence(has_collections && !collections, has_classes && !classes));
        options.logs = tenure_options::log::Logs::verbose(collections && !has_collections, classes && !has_classes);
        options.flags = Default::default();
        *self.verbose.write() = Logs::open(&options, vm().heap.config()).ok().flatten();
    }

    fn exiting(&self) {
        let heap = &vm().heap;
        self.each(|logs| {
            logs.exiting(heap.uptime(), &Snapshot { metadata: (metaspace_used(), metaspace_used()), ..heap.snapshot() })
        });
    }
}
