//! What the runtime asks of the class library: everything that differs between JDK releases, or lies in its files.

use std::borrow::Cow;
use std::ffi::c_void;

use tenure_classfile::Name;
use tenure_heap::Obj;

use crate::class::Definition;
use crate::native::Builtin;
use crate::{Class, Handle, Method, Result, Status, Thread, Value};

/// A method to call in place of a signature-polymorphic method or a call site, and an extra last argument for it.
pub struct Adapter {
    pub method: &'static Method,
    pub appendix: Option<Handle>,
}

/// A bootstrap method and what it is told (JVMS 5.4.3.6).
pub struct Bootstrap<'a> {
    pub caller: &'static Class,
    pub pool_index: u16,
    pub method: Handle,
    pub name: Handle,
    /// A `MethodType` for a call site, a `Class` for a constant.
    pub of_type: Handle,
    /// Boxed, where they are primitive.
    pub arguments: &'a [Option<Handle>],
}

/// A class file, and where it was found.
pub type Found = (Cow<'static, [u8]>, String);

pub trait Library: Send + Sync {
    /// The newest class-file version of this release.
    fn max_class_version(&self) -> u16;

    /// Looks for a class of the boot loader, in `module` or else on the appended boot class path.
    fn find_boot_class(&self, name: Name<'_>, module: Option<Name<'_>>) -> Option<Found>;

    /// What logs give as the source of a class in this module of the JDK.
    fn image_source(&self, module: Name<'_>) -> String;

    /// The class file to define in place of the one given, if an agent has changed it.
    fn transform(&self, thread: &mut Thread, definition: &Definition<'_>) -> Result<Option<Vec<u8>>>;

    /// Whether the class is installed code or the library's own making, rather than something that the program made.
    fn is_from_code(&self, thread: &Thread, definition: &Definition<'_>) -> bool;

    /// The VM's own implementation of a native method of the boot loader.
    fn builtin(&self, method: &Method) -> Option<Builtin>;

    /// The address of `symbol` in the native libraries that the loader of `method` has loaded.
    fn find_native(&self, thread: &mut Thread, method: &'static Method, symbol: &str) -> Result<Option<usize>>;

    /// The JNI function table.
    fn jni_functions(&self) -> *const c_void;

    fn has_security_manager(&self, thread: &mut Thread) -> bool;

    /// Checks that `accessor` may name `class` under the security manager, if there is one.
    fn check_package_access(&self, thread: &mut Thread, accessor: &'static Class, class: &'static Class) -> Result<()>;

    fn method_type(&self, thread: &mut Thread, result: &'static Class, parameters: &[&'static Class])
    -> Result<Handle>;

    /// Resolves a `CONSTANT_MethodHandle` of `caller`.
    fn method_handle(
        &self,
        thread: &mut Thread,
        caller: &'static Class,
        reference_kind: u8,
        member: (&'static Class, Handle, Handle),
    ) -> Result<Handle>;

    /// Links a call of the signature-polymorphic `method` with the given `MethodType`.
    fn link_polymorphic(
        &self,
        thread: &mut Thread,
        caller: &'static Class,
        method: &'static Method,
        of_type: Handle,
    ) -> Result<Adapter>;

    fn link_call_site(&self, thread: &mut Thread, bootstrap: &Bootstrap<'_>) -> Result<Adapter>;

    /// The value comes boxed, if it is primitive.
    fn link_constant(&self, thread: &mut Thread, bootstrap: &Bootstrap<'_>) -> Result<Value>;

    /// The first `OutOfMemoryError` is about to be thrown.
    fn out_of_memory(&self, thread: &mut Thread, message: &str);

    fn set_thread_status(&self, thread: &Thread, java_thread: Obj<'_>, status: Status);

    /// `None` if a virtual thread blocks its carrier when it waits for a monitor.
    fn unmounter(&self) -> Option<&'static dyn crate::thread::Unmounter>;

    fn is_interrupted(&self, thread: &Thread, clear: bool) -> bool;

    fn thread_name(&self, thread: &Thread, java_thread: Handle) -> String;
}
