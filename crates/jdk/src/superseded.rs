//! Functions that the JDK's libraries import only to pass a native method's call on, where that method is a builtin.
//!
//! The symbols must exist for the libraries to load. Their C signatures differ between releases, but a builtin is
//! chosen by its Java descriptor, and comes before anything that a library registers.

use tenure_runtime::{Result, throw};

use crate::jni::entry::enter;

macro_rules! superseded {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() -> usize {
            // SAFETY: only a native method has reason to call it.
            unsafe { refuse(stringify!($name)) }
        }
    )*};
}

/// # Safety
/// As for [`enter`].
unsafe fn refuse(name: &str) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        enter(|thread| -> Result<usize> {
            throw!(thread, UnsupportedOperation, "Tenure serves {name} only as a Java method")
        })
    }
}

superseded! {
    JVM_IsInterface JVM_IsArrayClass JVM_IsPrimitiveClass JVM_IsHiddenClass JVM_GetClassModifiers
    JVM_InternString JVM_ArrayCopy JVM_FillInStackTrace JVM_GetCallerClass JVM_GetArrayLength JVM_NewArray
    JVM_ReferenceRefersTo JVM_PhantomReferenceRefersTo JVM_ReferenceClear
    JVM_GetStackAccessControlContext JVM_EnsureMaterializedForStackWalk_func
    JVM_InitStackTraceElementArray JVM_CallStackWalk JVM_MoreStackWalk JVM_SetStackWalkContinuation JVM_ExpandStackFrameInfo
    JVM_StartThread JVM_StopThread JVM_SuspendThread JVM_ResumeThread JVM_SetThreadPriority JVM_Yield JVM_Sleep
    JVM_SleepNanos JVM_CurrentThread JVM_CurrentCarrierThread JVM_SetCurrentThread JVM_Interrupt JVM_HoldsLock
    JVM_SetNativeThreadName JVM_DumpThreads JVM_GetStackTrace JVM_CreateThreadSnapshot JVM_GetNextThreadIdOffset
    JVM_ScopedValueCache JVM_SetScopedValueCache JVM_FindScopedValueBindings JVM_RegisterContinuationMethods
    JVM_VirtualThreadStart JVM_VirtualThreadEnd JVM_VirtualThreadMount JVM_VirtualThreadUnmount JVM_VirtualThreadHideFrames
    JVM_VirtualThreadDisableSuspend JVM_VirtualThreadPinnedEvent JVM_TakeVirtualThreadListToUnblock
}
