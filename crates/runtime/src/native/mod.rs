//! Native methods: the VM's own, which are Rust functions that run in the VM, and those of JNI libraries.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "unported.rs")]
mod abi;
mod builtin;
mod symbol;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use tenure_classfile::descriptor::Kind;

pub use self::abi::{CCall, Incoming, RegisterCall, Returned, callback_thunk};
pub use self::builtin::{Argument, Builtin, NativeFunction};
use crate::{Handle, Method, Result, Thread, Thrown, Value, throw, vm};

/// Where a word is passed to C or returned from it. Registers go by their numbers in the instruction set.
#[derive(Clone, Copy)]
pub enum Place {
    Integer(usize),
    Vector(usize),
    /// So many bytes into the arguments on the stack.
    Stack(usize),
}

pub type Callback<T> = extern "C" fn(&T, &Incoming, &mut Returned);

/// What a native method runs.
#[derive(Default)]
pub(crate) struct Binding {
    /// Whether the VM implements the method itself, which comes before anything that a library registers.
    builtin: OnceLock<Option<Builtin>>,
    /// The C function, or zero.
    function: AtomicUsize,
    /// The kinds of its arguments, so that no call has to parse the descriptor.
    kinds: AtomicPtr<Kind>,
}

impl Method {
    /// JNI's `RegisterNatives`, or with zero `UnregisterNatives`.
    ///
    /// # Safety
    /// `function` takes what JNI passes to this method.
    pub unsafe fn bind_native(&self, function: usize) {
        self.binding().function.store(function, Ordering::Release);
    }

    #[inline]
    fn native_argument_kinds(&self) -> &[Kind] {
        let mut kinds = self.binding().kinds.load(Ordering::Acquire);
        if kinds.is_null() {
            kinds = self.class().arena.copy(&self.argument_kinds().collect::<Vec<_>>()).as_ptr().cast_mut();
            self.binding().kinds.store(kinds, Ordering::Release);
        }
        // SAFETY: there is one for each argument, in the arena that the method is in.
        unsafe { std::slice::from_raw_parts(kinds, self.argument_count.into()) }
    }

    /// The VM's own implementation of this native method.
    #[inline]
    pub fn builtin(&self) -> Option<Builtin> {
        *self
            .binding()
            .builtin
            .get_or_init(|| self.class().loader.is_boot().then(|| vm().library.builtin(self)).flatten())
    }
}

/// Runs a native method. A reference in the result is good until the next safepoint.
///
/// # Safety
/// `arguments` points to one word for each argument, in a frame of `method` that the engine walks, and whose references
/// it reports as roots.
pub unsafe fn call(thread: &mut Thread, method: &'static Method, arguments: *mut u64) -> Result<u64> {
    // SAFETY: the caller's promise.
    let run = move |thread: &mut Thread| unsafe {
        match method.builtin() {
            Some(builtin) => builtin(thread, arguments),
            None => call_c(thread, method, arguments),
        }
    };
    thread.native_argument_count = method.argument_count;
    thread.scope(|thread| {
        if !method.access.is_synchronized() {
            return run(thread);
        }
        let monitor = if method.is_static() {
            method.class().mirror()
        } else {
            // SAFETY: the first argument of an instance method is a root, and is not null.
            unsafe { Handle::read(thread, arguments) }?
        };
        thread.synchronized(monitor, run)
    })
}

/// # Safety
/// As for [`call`].
#[inline(never)]
unsafe fn call_c(thread: &mut Thread, method: &'static Method, arguments: *mut u64) -> Result<u64> {
    let function = match method.binding().function.load(Ordering::Acquire) {
        0 => link(thread, method)?,
        function => function,
    };
    let mut call = CCall::default();
    call.integer(thread.jni_env().expose_provenance() as u64);
    if method.is_static() {
        call.integer(method.class().mirror().as_ptr().expose_provenance() as u64);
    }
    for (index, kind) in method.native_argument_kinds().iter().enumerate() {
        // SAFETY: there is a word for each argument.
        let (slot, word) = unsafe { (arguments.add(index), arguments.add(index).read()) };
        match kind {
            Kind::Float | Kind::Double => call.float(word),
            Kind::Reference if word != 0 => call.integer(slot.expose_provenance() as u64),
            _ => call.integer(word),
        }
    }
    // A method may return with frames still pushed, and must not pop those of its callers.
    let outer_frames = std::mem::take(&mut thread.jni_frames);
    thread.leave_for_c();
    // SAFETY: the library that supplied the function vouches for its signature.
    let returned = unsafe { call.invoke(function) };
    let (integer, float) = (returned.get(Returned::INTEGER), returned.get(Returned::FLOAT));
    thread.mutator.leave_native();
    thread.jni_frames = outer_frames;
    if thread.exception.get().is_some() {
        return Err(Thrown);
    }
    Ok(match method.result {
        // SAFETY: JNI requires the result to be a reference of some kind, or null.
        Kind::Reference => unsafe { thread.decode_jni(integer as usize) }.map_or(0, |object| object.address().0 as u64),
        Kind::Float | Kind::Double => Value::from_bits(method.result, float).bits(),
        kind => Value::from_bits(kind, integer).bits(),
    })
}

#[cold]
fn link(thread: &mut Thread, method: &'static Method) -> Result<usize> {
    for symbol in symbol::candidates(method.class().name, method.name, method.descriptor) {
        if let Some(function) = vm().library.find_native(thread, method, &symbol)? {
            method.binding().function.store(function, Ordering::Release);
            return Ok(function);
        }
    }
    throw!(thread, UnsatisfiedLink, "{method:#}")
}
