//! `java.lang.ref.Reference`.

use tenure_runtime::{Handle, Result, Thread, known, vm};

/// Looks at the referent without keeping it alive.
pub(crate) fn refers_to(thread: &mut Thread, reference: Handle, object: Option<Handle>) -> Result<bool> {
    // SAFETY: `reference` is a `Reference`, and the referent is only compared.
    let referent = unsafe { thread.mutator.load(thread.get(reference), known().reference.referent.bytes()) };
    Ok(referent.map(|it| it.raw()) == object.map(|it| thread.get(it).raw()))
}

pub(crate) fn clear(thread: &mut Thread, reference: Handle) -> Result<()> {
    // SAFETY: `reference` is a `Reference`.
    unsafe { thread.mutator.clear_referent(thread.get(reference), known().reference.referent.bytes()) };
    Ok(())
}

jvm! {
    fn JVM_GetAndClearReferencePendingList(thread) -> Option<Handle> {
        Ok(thread.take_pending_references())
    }

    fn JVM_HasReferencePendingList(_) -> bool {
        Ok(vm().heap.has_pending_references())
    }

    fn JVM_WaitForReferencePendingList(thread) {
        thread.await_pending_references();
        Ok(())
    }
}
