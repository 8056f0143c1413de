//! The diagnostic commands, as `DiagnosticCommandMBean` lists and runs them.

use std::ffi::{CStr, c_char};

use tenure_runtime::{Handle, Result, Thread, known};

use crate::jni::entry::put;
use crate::tools::commands::{self, COMMANDS, Command};

pub(super) fn execute(thread: &mut Thread, line: Handle) -> Result<Handle> {
    let output = commands::execute(thread, &thread.text(line))?;
    thread.new_string(&output)
}

pub(super) fn names(thread: &mut Thread) -> Result<Handle> {
    thread.new_object_array(known().string.class, COMMANDS, |thread, it| thread.new_string(&it.name.to_string_lossy()))
}

/// `dcmdInfo`.
#[repr(C)]
pub(super) struct Description {
    /// The name, what it does, its impact, and the class, name and action of the permission that it needs.
    texts: [*const c_char; 6],
    argument_count: i32,
    is_enabled: bool,
}

pub(super) fn describe(thread: &mut Thread, names: Handle, out: *mut Description) -> Result<()> {
    for (index, name) in thread.elements::<Option<Handle>>(names).into_iter().enumerate() {
        let command = Command::named(thread, &name.map(|name| thread.text(name)).unwrap_or_default())?;
        let permission = if command.operand().is_some() { c"control" } else { c"monitor" };
        let texts =
            [command.name, command.about, command.impact(), c"java.lang.management.ManagementPermission", permission];
        let texts = std::array::from_fn(|index| texts.get(index).map_or(std::ptr::null(), |text| text.as_ptr()));
        put(
            out.wrapping_add(index),
            Description { texts, argument_count: command.parameters.len() as i32, is_enabled: true },
        );
    }
    Ok(())
}

/// `dcmdArgInfo`.
#[repr(C)]
pub(super) struct Argument {
    /// The name, what it does, its type and its default.
    texts: [*const c_char; 4],
    is_mandatory: bool,
    is_option: bool,
    is_repeatable: bool,
    position: i32,
}

pub(super) fn describe_arguments(thread: &mut Thread, name: Handle, out: *mut Argument, capacity: i32) -> Result<()> {
    let parameters = Command::named(thread, &thread.text(name))?.parameters;
    for (index, parameter) in parameters.iter().take(capacity.max(0) as usize).enumerate() {
        let is_option = parameter.is_switch();
        let (kind, default, position) = if is_option { (c"BOOLEAN", c"false", -1) } else { (c"STRING", c"", 0) };
        let texts = [parameter.0, parameter.1, kind, default].map(CStr::as_ptr);
        put(
            out.wrapping_add(index),
            Argument { texts, is_mandatory: !is_option, is_option, is_repeatable: false, position },
        );
    }
    Ok(())
}
