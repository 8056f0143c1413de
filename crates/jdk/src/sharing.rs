//! HotSpot's class data sharing, as the library sees it: nothing is found. [`crate::boot_state`] sets what it restores.

use tenure_options::Sharing;
use tenure_runtime::{throw, vm};

/// The bits of `CDS.configStatus` without which JDK 25 does not offer its module graph for saving.
const DUMPING_STATIC_ARCHIVE: i32 = 1 | 4;

/// Each ignores its arguments, and answers no, null or zero.
macro_rules! absent {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> usize {
            0
        }
    )*};
}

absent! {
    JVM_IsCDSDumpingEnabled JVM_IsSharingEnabled JVM_IsDumpingClassList JVM_GetRandomSeedForDumping
    JVM_NeedsClassInitBarrierForCDS
    JVM_InitializeFromArchive JVM_DefineArchivedModules JVM_LogLambdaFormInvoker
    JVM_RegisterLambdaProxyClassForArchiving JVM_LookupLambdaProxyClassFromArchive
}

jvm! {
    fn JVM_GetCDSConfigStatus(_thread) -> i32 {
        Ok(if vm().options.sharing == Sharing::Dump { DUMPING_STATIC_ARCHIVE } else { 0 })
    }

    fn JVM_DumpClassListToFile(thread) {
        throw!(thread, UnsupportedOperation, "Tenure does not write HotSpot's class lists")
    }

    fn JVM_DumpDynamicArchive(thread) {
        throw!(thread, UnsupportedOperation, "Tenure does not write HotSpot's class archives")
    }
}
