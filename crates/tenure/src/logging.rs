//! Feeds the logs with what happens in the VM.

use tenure_heap::Event;
use tenure_heap::event::Snapshot;
use tenure_insight::log::Logs;
use tenure_runtime::loader::metaspace_used;
use tenure_runtime::{Class, Observer, Vm, vm};

struct Logger(Logs);

/// Opens the logs that the options ask for. The error is a message for the user.
pub fn start(vm: &Vm) -> Result<(), String> {
    if let Some(logs) = Logs::open(&vm.options, vm.heap.config())? {
        vm.observe(Box::new(Logger(logs)));
    }
    Ok(())
}

impl Observer for Logger {
    fn heap_event(&self, event: &Event<'_>) {
        self.0.event(event);
    }

    fn class_loaded(&self, class: &'static Class, source: &str) {
        self.0.class_loaded(vm().heap.uptime(), class.external_name(), source);
    }

    fn class_unloaded(&self, class: &'static Class) {
        self.0.class_unloaded(vm().heap.uptime(), class.external_name());
    }

    fn exiting(&self) {
        let heap = &vm().heap;
        self.0.exiting(heap.uptime(), &Snapshot { metadata: (metaspace_used(), metaspace_used()), ..heap.snapshot() });
    }
}
