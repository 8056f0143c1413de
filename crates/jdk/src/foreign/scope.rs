//! Closing a shared arena while other threads may be using its memory.
//!
//! The library marks the scope as closed, calls the VM, and then frees the memory. Each access checks that mark and
//! touches the memory inside one `@Scoped` method, and compiled code never reuses an earlier reading of the mark. So the
//! memory is safe to free once a pause has found no such frame for this scope: any later access will throw.

use tenure_runtime::{Handle, Result, Thread, Traits, vm};

/// A scoped method takes its one or two scopes first, after any receiver.
const SCOPE_SLOTS: std::ops::Range<u16> = 0..3;

pub(crate) fn close(thread: &mut Thread, _this: Handle, scope: Handle) -> Result<bool> {
    let is_in_use =
        |this: &Thread, threads: &[&Thread]| threads.iter().any(|it| accesses(it, this.word_of(Some(scope))));
    while thread.inspect_all("CloseScopedMemory", is_in_use) {
        thread.blocking(std::thread::yield_now);
    }
    Ok(true)
}

/// Accesses of other scopes must not count, or a thread that is busy with one could hold up the closing for ever.
fn accesses(thread: &Thread, scope: u64) -> bool {
    let mut depths = 0..;
    let access = thread.find_frame(|frame| {
        let depth = depths.next()?;
        let holds_scope = |slot| vm().engine.local(thread, depth, slot) == Some(scope);
        (frame.method.traits.has(Traits::SCOPED) && SCOPE_SLOTS.into_iter().any(holds_scope)).then_some(())
    });
    access.is_some()
}
