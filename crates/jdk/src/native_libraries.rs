//! Shared libraries: the JDK's own, and those that programs load.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use libloading::os::unix::Library;
use tenure_options::Jdk;
use tenure_runtime::{Fault, Handle, Method, Result, Thread, Thrown, args, known, throw};

use crate::jni::entry::in_vm;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
static LIBJAVA: JdkLibrary = JdkLibrary::new("libjava.so");

/// A library of the JDK that the VM itself calls. It is loaded on first use.
pub(crate) struct JdkLibrary {
    file: &'static str,
    loaded: OnceLock<std::result::Result<Library, libloading::Error>>,
}

impl JdkLibrary {
    pub const fn new(file: &'static str) -> JdkLibrary {
        JdkLibrary { file, loaded: OnceLock::new() }
    }

    fn load(&self) -> &std::result::Result<Library, libloading::Error> {
        // SAFETY: the JDK's libraries have no initialisers that need more than the VM's exports.
        self.loaded.get_or_init(|| unsafe { Library::new(FOLDER.get().expect("the JDK is found").join(self.file)) })
    }

    /// # Safety
    /// `F` is the type of the symbol's address.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller's promise; and the library is never unloaded.
        unsafe { self.load().as_ref().ok()?.get::<F>(name.as_bytes()) }.ok().map(|symbol| *symbol)
    }
}

pub(crate) fn open_libjava(jdk: &Jdk) -> std::result::Result<(), String> {
    FOLDER.get_or_init(|| jdk.home.join("lib"));
    LIBJAVA.load().as_ref().map(drop).map_err(ToString::to_string)
}

/// The address of a native method's function.
pub(crate) fn find(thread: &mut Thread, method: &'static Method, symbol: &str) -> Result<Option<usize>> {
    let class = method.class();
    // SAFETY: the address is only passed on.
    if let Some(address) = class.loader.is_boot().then(|| unsafe { LIBJAVA.function::<usize>(symbol) }).flatten() {
        return Ok(Some(address));
    }
    let find = known::member::<&Method>(known().loader.class, "findNative", "");
    let (loader, symbol) = (class.loader.object(thread), thread.new_string(symbol)?);
    // The later form also warns of code that has not been granted native access, and so needs to name it.
    let address = match find.argument_count {
        2 => thread.call(find, args![loader, symbol])?,
        _ => {
            let name = thread.new_name(method.name)?;
            thread.call(find, args![loader, class.mirror(), symbol, name])?
        }
    };
    Ok(Some(address.bits() as usize).filter(|&address| address != 0))
}

/// A string from bytes in the locale's encoding, such as a path or an argument.
pub fn platform_string(thread: &mut Thread, text: &OsStr) -> Result<Handle> {
    type NewString = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;
    let Ok(text) = CString::new(text.as_bytes()) else {
        return throw!(thread, IllegalArgument, "{text:?} holds a zero byte");
    };
    let env = thread.jni_env();
    // SAFETY: the type is that of `jni_util.h`; the call is made as native code, and gives a local reference or null.
    unsafe {
        let Some(new_string) = LIBJAVA.function::<NewString>("JNU_NewStringPlatform") else {
            return throw!(thread, UnsatisfiedLink, "JNU_NewStringPlatform");
        };
        thread.mutator.enter_native();
        let string = new_string(env, text.as_ptr());
        thread.mutator.leave_native();
        Handle::of_slot(std::ptr::with_exposed_provenance_mut(string)).ok_or(Thrown)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(name: *const c_char, should_throw: u8) -> *mut c_void {
    // SAFETY: the name is a C string, the program has asked for this code to run, and Java called the caller.
    unsafe {
        let path = OsStr::from_bytes(CStr::from_ptr(name).to_bytes());
        Library::new(path).map(Library::into_raw).unwrap_or_else(|error| {
            if should_throw != 0 {
                in_vm(|thread| thread.throw(Fault::UnsatisfiedLink, Some(&format!("{}: {error}", path.display()))));
            }
            std::ptr::null_mut()
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: *mut c_void) {
    // SAFETY: `JVM_LoadLibrary` gave the handle, and its class loader is gone.
    unsafe { libc::dlclose(library) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the JDK passes a handle of the dynamic linker's, and a C string.
    unsafe { libc::dlsym(library, name) }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> u8 {
    crate::jni::is_supported_version(version).into()
}

/// `libjimage` inflates with it.
#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> *mut c_void {
    // SAFETY: as in `JdkLibrary::load`.
    FOLDER
        .get()
        .and_then(|folder| unsafe { Library::new(folder.join("libzip.so")) }.ok())
        .map_or(std::ptr::null_mut(), Library::into_raw)
}
