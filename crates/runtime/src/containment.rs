//! Panics that need not end the process, because the work that they interrupt can simply be given up.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local!(static IS_CONTAINED: Cell<bool> = const { Cell::new(false) });

/// Runs `work`, and gives the message if it panics. The caller drops whatever `work` was changing.
pub fn contain<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    let outer = IS_CONTAINED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(outer);
    outcome.map_err(|payload| match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().copied().unwrap_or_default().to_owned(),
    })
}

/// Whether a panic hook should let this thread unwind.
pub fn is_contained() -> bool {
    IS_CONTAINED.get()
}
