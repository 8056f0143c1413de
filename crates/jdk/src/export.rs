//! Rust functions as the C functions that the JDK's libraries import.
//!
//! # Safety
//! Every `JVM_*` and `jio_*` function of this crate is called only by those libraries, and trusts them to pass what the
//! JDK's `jvm.h` and `jni_util.h` declare.

use tenure_runtime::{Class, Handle, Result, Thread};

use crate::jni::entry::{FromC, Outcome, Reference};

/// Exports functions whose first C parameter is the `JNIEnv`. The body runs in the VM and gives a `Result`; after an
/// exception, C sees zero.
macro_rules! jvm {
    ($($(#[$about:meta])* fn $name:ident($thread:pat_param $(, $parameter:ident: $type:ty)* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$about])*
        #[unsafe(no_mangle)]
        #[allow(unused_parens, clippy::too_many_arguments)]
        unsafe extern "C" fn $name(
            _: $crate::jni::entry::Env,
            $($parameter: <$type as $crate::jni::entry::FromC>::Raw),*
        ) -> <<($($result)?) as $crate::jni::entry::Outcome>::Returned as $crate::jni::entry::IntoC>::Raw {
            fn body($thread: &mut tenure_runtime::Thread, $($parameter: $type),*) -> tenure_runtime::Result<($($result)?)> $body
            // SAFETY: the JDK's native code passes what `jvm.h` declares, and the parameters' types follow it.
            unsafe {
                $crate::jni::entry::enter(|thread| {
                    $(let $parameter = $crate::jni::entry::FromC::from_c(thread, $parameter)?;)*
                    body(thread, $($parameter),*).map($crate::jni::entry::Outcome::returned)
                })
            }
        }
    )*};
}

/// A reference that the function has no use for, such as a static method's class.
pub(crate) struct Unused;

impl FromC for Unused {
    type Raw = Reference;

    unsafe fn from_c(_: &mut Thread, _: Reference) -> Result<Self> {
        Ok(Unused)
    }
}

impl Outcome for &'static Class {
    type Returned = Option<Handle>;

    fn returned(self) -> Option<Handle> {
        Some(self.mirror())
    }
}

impl Outcome for Option<&'static Class> {
    type Returned = Option<Handle>;

    fn returned(self) -> Option<Handle> {
        self.map(Class::mirror)
    }
}
