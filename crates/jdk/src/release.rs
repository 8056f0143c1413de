//! What differs between the supported JDK releases, where a member's mere presence does not tell.

use tenure_runtime::vm;

pub(crate) struct Release {
    pub jni_version: i32,
    pub management_version: i32,
    /// The class that holds a platform thread's group, priority and status.
    pub thread_settings: &'static str,
    /// The constructor of `DirectByteBuffer` that JNI uses takes its capacity as a `long`.
    pub has_long_buffer_capacity: bool,
    /// A virtual thread may unmount while it holds a monitor, and does so to wait for one (JEP 491).
    pub unmounts_with_monitors: bool,
}

const JDK_17: Release = Release {
    jni_version: 0x000a_0000,
    management_version: 0x2003_0000,
    thread_settings: "java/lang/Thread",
    has_long_buffer_capacity: false,
    unmounts_with_monitors: false,
};
const JDK_21: Release = Release {
    jni_version: 0x0015_0000,
    management_version: 0x2004_0000,
    thread_settings: "java/lang/Thread$FieldHolder",
    has_long_buffer_capacity: true,
    ..JDK_17
};
const JDK_25: Release = Release { jni_version: 0x0018_0000, unmounts_with_monitors: true, ..JDK_21 };

pub(crate) fn release() -> &'static Release {
    match vm().options.jdk.release {
        ..21 => &JDK_17,
        21..25 => &JDK_21,
        25.. => &JDK_25,
    }
}
