//! Where `-XX:TraceMethod` and `-XX:TraceObjects` print.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use tenure_classfile::descriptor::source_form;

use crate::{Class, Method, vm};

#[derive(Default)]
pub struct TraceLog {
    lines: AtomicU64,
    has_frame: AtomicBool,
}

impl TraceLog {
    pub fn note_frame(&self) {
        self.has_frame.store(true, Relaxed);
    }

    /// Whether no traced method has run, and that is not for want of room in the trace.
    pub fn lacks_frames(&self) -> bool {
        !self.has_frame.load(Relaxed) && self.lines.load(Relaxed) <= vm().options.flags.trace_limit
    }

    /// Prints what `describe` gives, until the limit is reached.
    pub fn line(&self, describe: impl FnOnce() -> String) {
        let limit = vm().options.flags.trace_limit;
        let text = match self.lines.fetch_add(1, Relaxed) {
            count if count < limit => describe(),
            count if count == limit => {
                format!("The trace stops here, after {limit} entries. -XX:TraceLimit=N raises that.")
            }
            _ => return,
        };
        let _a_closed_stream_only_loses_the_trace = writeln!(std::io::stdout(), "{text}");
    }
}

impl Class {
    /// The name with `[]` for an array, as in a source file.
    pub fn source_name(&self) -> String {
        if self.is_array() { source_form(self.name) } else { self.to_string() }
    }

    /// Whether `name` is the class's, in full or without its package. One of the program's own may also go without
    /// its outer class: the JDK has dozens of a `Node` and an `Entry`, which no one means by that name.
    pub fn answers_to(&self, name: &str) -> bool {
        let is_prefix =
            |rest: &str| rest.is_empty() || rest.ends_with('.') || rest.ends_with('$') && !self.loader.is_privileged;
        self.source_name().strip_suffix(name).is_some_and(is_prefix) || self.is_array() && self.to_string() == name
    }
}

impl Method {
    /// Whether `-XX:TraceMethod` names it.
    pub fn is_traced(&self) -> bool {
        let pattern = vm().options.flags.trace_method.rsplit_once('.');
        pattern.is_some_and(|(class, name)| self.name == name && self.class().answers_to(class))
    }
}
