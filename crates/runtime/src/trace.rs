//! Where `-XX:TraceMethod` and `-XX:TraceObjects` print.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Class, Method, vm};

#[derive(Default)]
pub struct TraceLog {
    lines: AtomicU64,
}

impl TraceLog {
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
    /// Whether `name` is the class's, in full or without its package or outer class.
    pub fn answers_to(&self, name: &str) -> bool {
        self.to_string()
            .strip_suffix(name)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with(['.', '$']) && !self.is_array())
    }
}

impl Method {
    /// Whether `-XX:TraceMethod` names it.
    pub fn is_traced(&self) -> bool {
        let pattern = vm().options.flags.trace_method.rsplit_once('.');
        pattern.is_some_and(|(class, name)| self.name == name && self.class().answers_to(class))
    }
}
