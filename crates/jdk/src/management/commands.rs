//! Diagnostic commands, as `DiagnosticCommandMBean` runs them.

use std::ffi::{CStr, c_char};
use std::fmt::Write;

use rustc_hash::FxHashMap;
use tenure_heap::{Cause, KB};
use tenure_runtime::class::rows;
use tenure_runtime::known::boot_class;
use tenure_runtime::{Handle, Result, Thread, known, throw, vm};

use super::memory::Pool;
use crate::jni::entry::put;

struct Command {
    name: &'static CStr,
    about: &'static CStr,
    impact: &'static CStr,
    /// The name of its one option, which is on or off, and what that does.
    option: Option<(&'static CStr, &'static CStr)>,
    run: fn(&mut Thread, bool) -> Result<String>,
}

const fn cheap(name: &'static CStr, about: &'static CStr, run: fn(&mut Thread, bool) -> Result<String>) -> Command {
    Command { name, about, impact: c"Low", option: None, run }
}

const fn dear(name: &'static CStr, about: &'static CStr, run: fn(&mut Thread, bool) -> Result<String>) -> Command {
    Command { impact: c"High: stops the program, for longer as it grows.", ..cheap(name, about, run) }
}

const COMMANDS: &[Command] = &[
    Command {
        option: Some((c"-all", c"Count unreachable objects too.")),
        ..dear(c"GC.class_histogram", c"Count the objects of each class.", class_histogram)
    },
    cheap(c"GC.heap_info", c"Print the usage of each memory pool.", heap_info),
    dear(c"GC.run", c"Run a full collection.", |thread, _| {
        thread.mutator.collect(Cause::Diagnostic);
        Ok(String::new())
    }),
    dear(c"GC.run_finalization", c"Call java.lang.System.runFinalization().", |thread, _| {
        let system = boot_class(thread, "java/lang/System")?;
        thread.call_named(system, "runFinalization", "()V", &[]).map(|_| String::new())
    }),
    Command {
        option: Some((c"-l", c"Print the locks of java.util.concurrent too.")),
        ..dear(c"Thread.print", c"Print every thread's stack.", super::thread_dump)
    },
    cheap(c"VM.command_line", c"Print the command line that started the VM.", command_line),
    Command {
        option: Some((c"-all", c"Print every flag.")),
        ..cheap(c"VM.flags", c"Print the flags that differ from their defaults.", |_, all| {
            Ok(if all { vm().options.flags.listing() } else { vm().options.flags.command_line() + "\n" })
        })
    },
    cheap(c"VM.system_properties", c"Print the system properties.", system_properties),
    cheap(c"VM.uptime", c"Print the time since the VM started.", |_, _| {
        Ok(format!("{:.3} s\n", vm().heap.uptime().as_secs_f64()))
    }),
    cheap(c"VM.version", c"Print the versions of the VM and the JDK.", |_, _| {
        Ok(format!("Tenure 64-Bit Server VM version {}\nJDK {}\n", env!("CARGO_PKG_VERSION"), vm().options.jdk.version))
    }),
    cheap(c"help", c"List the commands.", |_, _| {
        let lines = COMMANDS.iter().map(|command| format!("{}\n", command.name.to_string_lossy()));
        Ok(format!("The following commands are available:\n{}", lines.collect::<String>()))
    }),
];

fn class_histogram(thread: &mut Thread, counts_dead: bool) -> Result<String> {
    if !counts_dead {
        thread.mutator.collect(Cause::Diagnostic);
    }
    let mut totals = FxHashMap::<_, (usize, usize, String)>::default();
    thread.inspect_heap("GC_HeapInspection", |_, object| {
        let row = totals.entry(object.shape()).or_insert_with(|| (0, 0, rows::class(object.shape()).to_string()));
        row.0 += vm().heap.size_of(object);
        row.1 += 1;
    });
    let mut rows: Vec<_> = totals.into_values().collect();
    rows.sort_unstable_by(|one, other| other.cmp(one));
    let mut text = format!(" num     #instances         #bytes  class name\n{}\n", "-".repeat(55));
    for ((bytes, count, name), rank) in rows.iter().zip(1..) {
        let _infallible = writeln!(text, "{rank:>4}: {count:>13} {bytes:>14}  {name}");
    }
    let (bytes, count) = rows.iter().fold((0, 0), |(bytes, count), row| (bytes + row.0, count + row.1));
    Ok(format!("{text}Total {count:>13} {bytes:>14}\n"))
}

fn heap_info(_: &mut Thread, _: bool) -> Result<String> {
    let line = |pool: Pool| {
        format!(" {:<20} total {}K, used {}K\n", pool.name(), pool.usage().committed / KB, pool.usage().used / KB)
    };
    Ok(Pool::ALL.map(line).concat())
}

fn command_line(_: &mut Thread, _: bool) -> Result<String> {
    let options = &vm().options;
    let property = |key| options.property(key).map_or("<not set>".into(), |value| value.to_string_lossy());
    Ok(format!(
        "VM Arguments:\njvm_args: {}\njava_command: {}\njava_class_path (initial): {}\n",
        options.vm_arguments.join(" ".as_ref()).display(),
        property("sun.java.command"),
        property("java.class.path"),
    ))
}

fn system_properties(thread: &mut Thread, _: bool) -> Result<String> {
    let support = boot_class(thread, "jdk/internal/vm/VMSupport")?;
    let bytes = thread.call_named(support, "serializePropertiesToByteArray", "()[B", &[])?.reference();
    Ok(bytes.into_iter().flat_map(|bytes| thread.elements::<u8>(bytes)).map(char::from).collect())
}

fn named(thread: &mut Thread, name: &str) -> Result<&'static Command> {
    match COMMANDS.iter().find(|command| command.name.to_bytes() == name.as_bytes()) {
        Some(command) => Ok(command),
        None => throw!(thread, IllegalArgument, "Unknown diagnostic command {name}; `help` lists them"),
    }
}

pub(super) fn execute(thread: &mut Thread, line: Handle) -> Result<Handle> {
    let line = thread.text(line);
    let mut words = line.split_whitespace();
    let command = named(thread, words.next().unwrap_or_default())?;
    let mut is_on = false;
    for word in words {
        let (name, value) = word.split_once('=').unwrap_or((word, "true"));
        match value.parse() {
            Ok(value) if command.option.is_some_and(|(option, _)| option.to_bytes() == name.as_bytes()) => {
                is_on = value
            }
            _ => return throw!(thread, IllegalArgument, "Unknown argument '{word}' in diagnostic command."),
        }
    }
    let output = (command.run)(thread, is_on)?;
    thread.new_string(&output)
}

pub(super) fn names(thread: &mut Thread) -> Result<Handle> {
    thread.new_object_array(known().string.class, COMMANDS, |thread, command| {
        thread.new_string(&command.name.to_string_lossy())
    })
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
        let Command { name, about, impact, option, .. } =
            named(thread, &name.map(|name| thread.text(name)).unwrap_or_default())?;
        let (class, permission) = (c"java.lang.management.ManagementPermission", c"monitor");
        let texts =
            [name.as_ptr(), about.as_ptr(), impact.as_ptr(), class.as_ptr(), permission.as_ptr(), std::ptr::null()];
        put(out.wrapping_add(index), Description { texts, argument_count: option.is_some().into(), is_enabled: true });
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
    if let Some((name, about)) = named(thread, &thread.text(name))?.option.filter(|_| capacity > 0) {
        let texts = [name, about, c"BOOLEAN", c"false"].map(CStr::as_ptr);
        put(out, Argument { texts, is_mandatory: false, is_option: true, is_repeatable: false, position: -1 });
    }
    Ok(())
}
