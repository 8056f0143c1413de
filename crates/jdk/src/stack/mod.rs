//! What Java code can learn of stacks: traces, walks, callers, and the reason for a `NullPointerException`.

mod callers;
mod null_pointer;
mod trace;
mod walk;

pub(crate) use self::callers::{access_control_context, caller_class};
pub(crate) use self::trace::{describe, new_trace};
