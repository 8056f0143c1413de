//! The texts that diagnostic commands print.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use rustc_hash::FxHashMap;
use tenure_heap::{Cause, KB};
use tenure_runtime::class::rows;
use tenure_runtime::known::boot_class;
use tenure_runtime::loader::metaspace_used;
use tenure_runtime::thread::Census;
use tenure_runtime::{Class, Result, Thread, Value, args, throw, vm};

use crate::management::Pool;
use crate::{stack, threads};

/// How many frames of each thread `VM.areas` shows.
const SHOWN_FRAMES: usize = 8;

/// What `write` writes.
fn text(write: impl FnOnce(&mut String) -> fmt::Result) -> String {
    let mut text = String::new();
    write(&mut text).expect("a string takes any text");
    text
}

pub(super) fn class_histogram(thread: &mut Thread, counts_dead: bool) -> String {
    if !counts_dead {
        thread.mutator.collect(Cause::Diagnostic);
    }
    let mut totals = FxHashMap::<_, (usize, usize, String)>::default();
    thread.inspect_heap("GC_HeapInspection", |census| {
        census.for_each_object(|object| {
            let row = totals.entry(object.shape()).or_insert_with(|| (0, 0, rows::class(object.shape()).to_string()));
            row.0 += vm().heap.size_of(object);
            row.1 += 1;
        });
    });
    let mut rows: Vec<_> = totals.into_values().collect();
    rows.sort_unstable_by(|one, other| other.cmp(one));
    text(|out| {
        writeln!(out, " num     #instances         #bytes  class name\n{}", "-".repeat(55))?;
        for ((bytes, count, name), rank) in rows.iter().zip(1..) {
            writeln!(out, "{rank:>4}: {count:>13} {bytes:>14}  {name}")?;
        }
        let (bytes, count) = rows.iter().fold((0, 0), |(bytes, count), row| (bytes + row.0, count + row.1));
        writeln!(out, "Total {count:>13} {bytes:>14}")
    })
}

fn pool_line(pool: Pool) -> String {
    let usage = pool.usage();
    format!("  {:<20} total {}K, used {}K\n", pool.name(), usage.committed / KB, usage.used / KB)
}

pub(super) fn heap_info() -> String {
    Pool::ALL.map(pool_line).concat()
}

pub(super) fn command_line() -> String {
    let options = &vm().options;
    let property = |key| options.property(key).map_or("<not set>".into(), |value| value.to_string_lossy());
    format!(
        "VM Arguments:\njvm_args: {}\njava_command: {}\njava_class_path (initial): {}\n",
        options.vm_arguments.join(" ".as_ref()).display(),
        property("sun.java.command"),
        property("java.class.path"),
    )
}

/// `serializer` is a method of the library's `VMSupport`.
pub(super) fn properties(thread: &mut Thread, serializer: &str) -> Result<String> {
    let support = boot_class(thread, "jdk/internal/vm/VMSupport")?;
    thread.call_named(support, serializer, "()[B", &[]).map(|bytes| text_in(thread, bytes))
}

fn text_in(thread: &Thread, bytes: Value) -> String {
    String::from_utf8_lossy(&bytes.reference().map(|bytes| thread.elements(bytes)).unwrap_or_default()).into_owned()
}

fn require_release(thread: &mut Thread, least: u32) -> Result<()> {
    match vm().options.jdk.release {
        release if release < least => {
            throw!(thread, UnsupportedOperation, "This needs JDK {least} or later, not {release}.")
        }
        _ => Ok(()),
    }
}

pub(super) fn virtual_threads(thread: &mut Thread, printer: &str) -> Result<String> {
    require_release(thread, 25)?;
    let commands = boot_class(thread, "jdk/internal/vm/JcmdVThreadCommands")?;
    thread.call_named(commands, printer, "()[B", &[]).map(|bytes| text_in(thread, bytes))
}

pub(super) fn threads_to_file(thread: &mut Thread, file: &str, as_json: bool, overwrites: bool) -> Result<String> {
    require_release(thread, 21)?;
    let (dumper, file) = (boot_class(thread, "jdk/internal/vm/ThreadDumper")?, thread.new_string(file)?);
    let method = if as_json { "dumpThreadsToJson" } else { "dumpThreads" };
    thread
        .call_named(dumper, method, "(Ljava/lang/String;Z)[B", args![file, overwrites])
        .map(|reply| text_in(thread, reply))
}

/// The run-time data areas of JVMS 2.5, at one moment.
pub(super) fn areas(thread: &mut Thread) -> String {
    thread.inspect_heap("Areas", |census| {
        text(|out| {
            stacks(out, census)?;
            method_area(out)?;
            let heap: String = Pool::ALL.into_iter().filter(|pool| pool.is_heap()).map(pool_line).collect();
            write!(out, "\nHeap (shared), at most {}K\n{heap}", vm().heap.max_capacity() / KB)?;
            write!(out, "\nCompiled code (shared)\n{}", pool_line(Pool::Code))
        })
    })
}

fn stacks(out: &mut String, census: &Census<'_>) -> fmt::Result {
    writeln!(out, "Stacks and program counters (one of each for a thread)")?;
    for other in census.threads.iter().filter(|other| other.object.get().is_some()) {
        let frames = other.frames();
        writeln!(out, "  \"{}\": {} frames", threads::name_of(census.thread, other), frames.len())?;
        for &frame in frames.iter().take(SHOWN_FRAMES) {
            let sizes = frame
                .method
                .code()
                .map(|it| format!("pc {}, {} locals, {} operands", frame.bci, it.max_locals, it.max_stack));
            writeln!(
                out,
                "    {}: {}",
                stack::describe(frame),
                sizes.as_deref().unwrap_or("on the native stack, no pc")
            )?;
        }
        if frames.len() > SHOWN_FRAMES {
            writeln!(out, "    ...")?;
        }
    }
    Ok(())
}

fn method_area(out: &mut String) -> fmt::Result {
    let mut by_loader = BTreeMap::<_, Vec<&Class>>::new();
    for class in vm().classes.all().into_iter().filter(|class| class.file().is_some()) {
        by_loader.entry(class.loader.description()).or_default().push(class);
    }
    writeln!(
        out,
        "\nMethod area (shared), {}K outside the heap; static fields and strings are in the heap",
        metaspace_used() / KB
    )?;
    writeln!(
        out,
        "  {:>8} {:>8} {:>14} {:>10} {:>8}  loader",
        "classes", "methods", "bytecode bytes", "constants", "statics"
    )?;
    for (loader, classes) in by_loader {
        let sum = |figure: fn(&Class) -> usize| classes.iter().copied().map(figure).sum::<usize>();
        let (methods, constants) = (sum(|class| class.methods.len()), sum(|class| class.pool().len() - 1));
        let bytecode = sum(|class| class.methods.iter().filter_map(|it| it.code()).map(|code| code.bytes.len()).sum());
        let statics = sum(|class| class.fields.iter().filter(|field| field.is_static()).count());
        writeln!(out, "  {:>8} {methods:>8} {bytecode:>14} {constants:>10} {statics:>8}  {loader}", classes.len())?;
    }
    Ok(())
}
