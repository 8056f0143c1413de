//! The flag table, as `HotSpotDiagnosticMXBean` reads it.

use tenure_options::flags::{Flag, Origin, TABLE, Value, fixed_setting};
use tenure_runtime::{Handle, Result, Thread, known, throw, vm};

use crate::jni::entry::{Env, in_vm, put};

/// `jmmVMGlobal`.
#[repr(C)]
pub(super) struct Description {
    name: Handle,
    value: u64,
    kind: i32,
    origin: i32,
    /// Bit 0 says that it is writable, and bit 1 that it is public.
    bits: u32,
    reserved: [usize; 2],
}

pub(super) fn names(thread: &mut Thread) -> Result<Handle> {
    thread.new_object_array(known().string.class, TABLE, |thread, flag| thread.new_string(flag.name))
}

fn look_up(name: &str) -> Option<(Value, Origin)> {
    let flags = &vm().options.flags;
    let fixed = || fixed_setting(name).map(|is_on| (Value::Bool(is_on), Origin::Default));
    Flag::named(name).map(|flag| (flag.value(flags), flag.origin(flags))).or_else(fixed)
}

fn description(thread: &mut Thread, name: &str, value: Value, origin: Origin) -> Result<Description> {
    let (kind, value) = match value {
        Value::Bool(value) => (1, value.into()),
        Value::Text(text) => (2, thread.new_string(&text)?.as_ptr().expose_provenance() as u64),
        Value::Unsigned(value) => (3, value),
        Value::Signed(value) => (3, value as u64),
        Value::Real(value) => (4, value.to_bits()),
    };
    let origin = match origin {
        Origin::Default => 1,
        Origin::CommandLine => 2,
        Origin::Ergonomic => 6,
    };
    Ok(Description { name: thread.new_string(name)?, value, kind, origin, bits: 0b10, reserved: [0; 2] })
}

/// Describes the flags that have these names, or all. The strings in the result are the caller's local references, so
/// it opens no scope.
pub(super) unsafe extern "C" fn describe(_: Env, names: Option<Handle>, out: *mut Description, capacity: i32) -> i32 {
    let fill = |thread: &mut Thread| {
        let names: Vec<_> = match names {
            Some(names) => {
                thread.elements::<Option<Handle>>(names).into_iter().flatten().map(|it| thread.text(it)).collect()
            }
            None => TABLE.iter().map(|flag| flag.name.to_owned()).collect(),
        };
        let mut count = 0;
        for (name, (value, origin)) in
            names.iter().filter_map(|name| Some((name, look_up(name)?))).take(capacity.max(0) as usize)
        {
            put(out.wrapping_add(count), description(thread, name, value, origin)?);
            count += 1;
        }
        Ok(count as i32)
    };
    // SAFETY: the JDK calls this from a native method.
    unsafe { in_vm::<Result<i32>>(fill) }.unwrap_or(0)
}

pub(super) fn set(thread: &mut Thread, name: Handle) -> Result<()> {
    throw!(thread, IllegalArgument, "VM Option \"{}\" is not writeable", thread.text(name))
}
