//! The JDK as the runtime sees it.

use std::ffi::c_void;

use tenure_classfile::Name;
use tenure_heap::Obj;
use tenure_runtime::class::Definition;
use tenure_runtime::native::Builtin;
use tenure_runtime::{Adapter, Bootstrap, Class, Found, Handle, Library, Method, Result, Status, Thread, Value, vm};

use crate::{agents, boot_path, builtins, classes, invoke, jni, native_libraries, threads};

pub(crate) struct OpenJdk;

impl Library for OpenJdk {
    fn max_class_version(&self) -> u16 {
        vm().options.jdk.max_major()
    }

    fn find_boot_class(&self, name: Name<'_>, module: Option<Name<'_>>) -> Option<Found> {
        boot_path::get().find(name, module)
    }

    fn image_source(&self, module: Name<'_>) -> String {
        boot_path::image_source(module)
    }

    fn transform(&self, thread: &mut Thread, definition: &Definition<'_>) -> Result<Option<Vec<u8>>> {
        agents::transform(thread, definition)
    }

    fn is_from_code(&self, thread: &Thread, definition: &Definition<'_>) -> bool {
        classes::provenance::is_from_code(thread, definition)
    }

    fn builtin(&self, method: &Method) -> Option<Builtin> {
        builtins::find(&method.class().name.to_str(), &method.name.to_str(), &method.descriptor.to_str())
    }

    fn find_native(&self, thread: &mut Thread, method: &'static Method, symbol: &str) -> Result<Option<usize>> {
        native_libraries::find(thread, method, symbol)
    }

    fn jni_functions(&self) -> *const c_void {
        jni::functions()
    }

    fn has_security_manager(&self, thread: &mut Thread) -> bool {
        classes::has_security_manager(thread)
    }

    fn check_package_access(&self, thread: &mut Thread, accessor: &'static Class, class: &'static Class) -> Result<()> {
        classes::check_package_access(thread, accessor, class)
    }

    fn method_type(
        &self,
        thread: &mut Thread,
        result: &'static Class,
        parameters: &[&'static Class],
    ) -> Result<Handle> {
        invoke::method_type(thread, result, parameters)
    }

    fn method_handle(
        &self,
        thread: &mut Thread,
        caller: &'static Class,
        reference_kind: u8,
        member: (&'static Class, Handle, Handle),
    ) -> Result<Handle> {
        invoke::method_handle(thread, caller, reference_kind, member)
    }

    fn link_polymorphic(
        &self,
        thread: &mut Thread,
        caller: &'static Class,
        method: &'static Method,
        of_type: Handle,
    ) -> Result<Adapter> {
        invoke::link_polymorphic(thread, caller, method, of_type)
    }

    fn link_call_site(&self, thread: &mut Thread, bootstrap: &Bootstrap<'_>) -> Result<Adapter> {
        invoke::link_call_site(thread, bootstrap)
    }

    fn link_constant(&self, thread: &mut Thread, bootstrap: &Bootstrap<'_>) -> Result<Value> {
        invoke::link_constant(thread, bootstrap)
    }

    fn out_of_memory(&self, thread: &mut Thread, message: &str) {
        crate::tools::out_of_memory(thread, message);
    }

    fn set_thread_status(&self, thread: &Thread, java_thread: Obj<'_>, status: Status) {
        threads::set_status(thread, java_thread, status);
    }

    fn unmounter(&self) -> Option<&'static dyn tenure_runtime::thread::Unmounter> {
        crate::release::release().unmounts_with_monitors.then_some(&threads::virtual_threads::Scheduler)
    }

    fn is_interrupted(&self, thread: &Thread, clear: bool) -> bool {
        threads::is_interrupted(thread, clear)
    }

    fn thread_name(&self, thread: &Thread, java_thread: Handle) -> String {
        threads::name(thread, java_thread)
    }
}
