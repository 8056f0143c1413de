//! The natives that run as Rust functions inside the VM: those that no library of the JDK has, and those too hot for JNI.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tenure_runtime::native::Builtin;
use tenure_runtime::{Class, Handle, Occasion, Result, Thread, builtin, known, throw, vm};

use crate::{agents, boot_path, foreign, invoke, perf, references, reflect, stack, system, threads, unsafe_access};

type Nullable = Option<Handle>;
type Mirror = &'static Class;

pub(crate) fn find(class: &str, name: &str, descriptor: &str) -> Option<Builtin> {
    let of_class = match class {
        "java/lang/Object" => return object(name),
        "java/lang/Class" => return mirror(name),
        "jdk/internal/misc/Unsafe" => unsafe_access::builtin(name),
        "java/lang/invoke/MethodHandleNatives" => invoke::builtin(name),
        "sun/instrument/InstrumentationImpl" => agents::builtin(name),
        "java/lang/Thread" => threads::natives::builtin(name),
        "java/lang/VirtualThread" => threads::virtual_threads::builtin(name),
        "jdk/internal/vm/Continuation" => threads::continuation::builtin(name),
        "java/lang/StackStreamFactory$AbstractStackWalker" => stack::walker_builtin(name, descriptor),
        _ if class.starts_with("jdk/internal/foreign/abi/") => foreign::builtin(name),
        "jdk/internal/perf/Perf" => perf::builtin(name),
        "jdk/internal/misc/ScopedMemoryAccess" => (name == "closeScope0").then_some(builtin!(foreign::close_scope)),
        // The vector API runs on its own Java implementation, which suits any processor.
        "jdk/internal/vm/vector/VectorSupport" => match name {
            "getMaxLaneCount" => Some(builtin!(|_: &mut Thread| Ok(-1))),
            "getCPUFeatures" => Some(builtin!(|thread: &mut Thread| thread.new_string("sse2"))),
            _ => None,
        },
        _ => return scattered(class.strip_prefix("java/lang/").unwrap_or(class), name),
    };
    // The natives of these classes are found here, so they have nothing to register.
    of_class.or(match (name, descriptor) {
        ("registerNatives", "()I") => Some(builtin!(|_: &mut Thread| Ok(0))),
        ("registerNatives", _) => Some(builtin!(|_: &mut Thread| Ok(()))),
        _ => None,
    })
}

fn object(name: &str) -> Option<Builtin> {
    Some(match name {
        "getClass" => builtin!(|thread: &mut Thread, this: Handle| Ok(thread.class_of(this).mirror())),
        "hashCode" => builtin!(|thread: &mut Thread, this: Nullable| Ok(system::identity_hash(thread, this))),
        "clone" => builtin!(Thread::clone_object),
        "notify" => builtin!(|thread: &mut Thread, this: Handle| thread.notify(this, false)),
        "notifyAll" => builtin!(|thread: &mut Thread, this: Handle| thread.notify(this, true)),
        "wait" | "wait0" => builtin!(|thread: &mut Thread, this: Handle, millis: i64| match millis {
            ..0 => throw!(thread, IllegalArgument, "timeout value is negative"),
            0 => thread.wait(this, None),
            _ => thread.wait(this, Some(Duration::from_millis(millis as u64))),
        }),
        _ => return None,
    })
}

fn mirror(name: &str) -> Option<Builtin> {
    Some(match name {
        "isInstance" => builtin!(|thread: &mut Thread, this: Mirror, object: Nullable| {
            Ok(object.is_some_and(|object| thread.is_instance(object, this)))
        }),
        "isAssignableFrom" => builtin!(|_: &mut Thread, this: Mirror, other: Mirror| Ok(other.is_subtype_of(this))),
        "getSuperclass" => builtin!(|_: &mut Thread, this: Mirror| {
            Ok(this.super_class.filter(|_| !this.is_interface()).map(Class::mirror))
        }),
        "isInterface" => builtin!(|_: &mut Thread, this: Mirror| Ok(this.is_interface())),
        "isArray" => builtin!(|_: &mut Thread, this: Mirror| Ok(this.is_array())),
        "isPrimitive" => builtin!(|_: &mut Thread, this: Mirror| Ok(this.is_primitive())),
        "isHidden" => builtin!(|_: &mut Thread, this: Mirror| Ok(this.is_hidden)),
        "getModifiers" => builtin!(|_: &mut Thread, this: Mirror| Ok(i32::from(this.modifiers()))),
        _ => return None,
    })
}

fn scattered(class: &str, name: &str) -> Option<Builtin> {
    Some(match (class, name) {
        ("System", "arraycopy") => builtin!(Thread::array_copy),
        ("System", "identityHashCode") => {
            builtin!(|thread: &mut Thread, it: Nullable| Ok(system::identity_hash(thread, it)))
        }
        ("System", "nanoTime") => builtin!(|_: &mut Thread| Ok(system::nano_time())),
        ("System", "currentTimeMillis") => builtin!(|_: &mut Thread| Ok(system::current_millis())),
        ("StackTraceElement", "initStackTraceElements") => builtin!(stack::fill_elements),
        ("StackFrameInfo", "expandStackFrameInfo") => builtin!(stack::expand),
        ("jdk/internal/vm/ThreadSnapshot", "create") => builtin!(stack::snapshot),
        ("jdk/internal/jimage/NativeImageBuffer", "getNativeMap") => builtin!(boot_path::map_image),
        ("invoke/MethodHandle", "linkToNative") => foreign::link_to_native,
        ("String", "intern") => builtin!(|thread: &mut Thread, this: Handle| Ok(thread.intern(this))),
        ("Float", "floatToRawIntBits") => builtin!(|_: &mut Thread, value: f32| Ok(value.to_bits() as i32)),
        ("Float", "intBitsToFloat") => builtin!(|_: &mut Thread, bits: i32| Ok(f32::from_bits(bits as u32))),
        ("Double", "doubleToRawLongBits") => builtin!(|_: &mut Thread, value: f64| Ok(value.to_bits() as i64)),
        ("Double", "longBitsToDouble") => builtin!(|_: &mut Thread, bits: i64| Ok(f64::from_bits(bits as u64))),
        ("StrictMath", "sqrt") => builtin!(|_: &mut Thread, value: f64| Ok(value.sqrt())),
        ("Throwable", "fillInStackTrace") => builtin!(fill_in_stack_trace),
        ("ref/Reference" | "ref/PhantomReference", "refersTo0") => builtin!(references::refers_to),
        ("ref/Reference" | "ref/PhantomReference", "clear0") => builtin!(references::clear),
        ("reflect/Array", "newArray") => builtin!(reflect::new_array),
        ("reflect/Array", "getLength") => builtin!(reflect::array_length),
        ("jdk/internal/reflect/Reflection", "getCallerClass") => {
            builtin!(|thread: &mut Thread| Ok(stack::caller_class(thread)?.map(Class::mirror)))
        }
        ("java/security/AccessController", "getStackAccessControlContext") => builtin!(stack::access_control_context),
        ("java/security/AccessController", "ensureMaterializedForStackWalk") => builtin!(|_: &mut Thread| Ok(())),
        ("invoke/MethodHandle", "invoke" | "invokeExact") => builtin!(|thread: &mut Thread| -> Result<()> {
            throw!(thread, UnsupportedOperation, "a signature-polymorphic method cannot be invoked reflectively")
        }),
        _ => return None,
    })
}

fn fill_in_stack_trace(thread: &mut Thread, throwable: Handle) -> Result<Handle> {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    thread.fill_backtrace(throwable);
    // The library throws this one error itself, and the VM would not otherwise hear of it.
    if thread.class_of(throwable) == known().out_of_memory_error
        && thread.origin(throwable).is_some_and(|frame| frame.method.class().name == "java/nio/Bits")
        && !IS_REPORTED.swap(true, Ordering::Relaxed)
    {
        vm().diagnostician
            .get()
            .inspect(|it| it.look(thread, Occasion::OutOfMemory("Cannot reserve direct buffer memory")));
    }
    Ok(throwable)
}
