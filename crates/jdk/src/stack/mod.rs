//! What Java code can learn of stacks: traces, walks, callers, and the reason for a `NullPointerException`.

mod callers;
mod null_pointer;
mod others;
mod trace;
mod walk;

pub(crate) use self::callers::{access_control_context, caller_class, scoped_value_bindings};
pub(crate) use self::others::{snapshot, trace_of, traces_of};
pub(crate) use self::trace::fill_elements;
pub(crate) use self::trace::{describe, new_trace};
pub(crate) use self::walk::{builtin as walker_builtin, expand};
