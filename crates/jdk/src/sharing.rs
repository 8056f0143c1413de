//! HotSpot's class data sharing, as the library sees it under `-Xshare:off`: nothing is archived, and nothing is found.

use tenure_runtime::throw;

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
    JVM_GetCDSConfigStatus JVM_NeedsClassInitBarrierForCDS
    JVM_InitializeFromArchive JVM_DefineArchivedModules JVM_LogLambdaFormInvoker
    JVM_RegisterLambdaProxyClassForArchiving JVM_LookupLambdaProxyClassFromArchive
}

jvm! {
    fn JVM_DumpClassListToFile(thread) {
        throw!(thread, UnsupportedOperation, "Tenure does not write HotSpot's class lists")
    }

    fn JVM_DumpDynamicArchive(thread) {
        throw!(thread, UnsupportedOperation, "Tenure does not write HotSpot's class archives")
    }
}
