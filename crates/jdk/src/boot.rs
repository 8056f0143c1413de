//! Starting the VM and its class library, and ending them.

use std::sync::atomic::{AtomicBool, Ordering};

use tenure_options::{Options, Sharing, warn};
use tenure_runtime::history::History;
use tenure_runtime::known::boot_class;
use tenure_runtime::{Caches, Engine, Offset, Peer, Result, Thread, Vm, args, members, vm};

use crate::library::OpenJdk;
use crate::{agents, boot_path, boot_state, native_libraries, signals, threads};

/// Why the VM did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Heap(#[from] tenure_heap::HeapError),
    #[error("the JDK is damaged: {0}\nReinstall it, or name another with --jdk=DIR")]
    Jdk(String),
    #[error("there is no memory for the main thread's stack; lower -Xss")]
    Stack,
    /// A log or a record cannot be written.
    #[error("{0}")]
    Observer(String),
    /// The class library threw this exception.
    #[error("{0}")]
    Exception(String),
    /// The class library has printed the reason.
    #[error("the module system did not start")]
    Reported,
}

members! {
    UnsafeConstants = "jdk/internal/misc/UnsafeConstants" {
        address_size: Offset<i32> = "ADDRESS_SIZE0",
        page_size: Offset<i32> = "PAGE_SIZE",
        is_big_endian: Offset<bool> = "BIG_ENDIAN",
        allows_unaligned: Offset<bool> = "UNALIGNED_ACCESS",
    }
}

/// Creates the VM and boots the class library. The calling thread becomes `main`, and is in the VM on return.
///
/// # Panics
/// If the process has a VM already.
pub fn create_vm(
    options: Options,
    engine: Box<dyn Engine>,
    caches: Option<Caches>,
    add_observers: impl FnOnce(&Vm) -> std::result::Result<(), String>,
) -> std::result::Result<&'static mut Thread, StartError> {
    native_libraries::open_libjava(&options.jdk).map_err(StartError::Jdk)?;
    boot_path::open(&options).map_err(StartError::Jdk)?;
    let vm = Vm::create(options, engine, Box::new(OpenJdk), caches)?;
    add_observers(vm).map_err(StartError::Observer)?;
    let thread = Thread::attach(Peer::new(false), threads::default_stack_size()).ok_or(StartError::Stack)?;
    match thread.scope(|thread| vm.load_core_classes(thread).and_then(|()| start_library(thread))) {
        Ok(true) => Ok(thread),
        Ok(false) => Err(StartError::Reported),
        Err(_) => Err(StartError::Exception(describe_failure(thread))),
    }
}

fn initialize(thread: &mut Thread, classes: &[&str]) -> Result<()> {
    classes.iter().try_for_each(|name| boot_class(thread, name)?.initialize(thread))
}

/// False if the module system has refused its options.
fn start_library(thread: &mut Thread) -> Result<bool> {
    initialize(thread, &["java/lang/String", "java/lang/System", "java/lang/Class"])?;
    threads::start_main(thread)?;
    describe_machine(thread)?;
    initialize(thread, &["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"])?;
    signals::start();
    let system = boot_class(thread, "java/lang/System")?;
    thread.call_named(system, "initPhase1", "()V", &[])?;
    // These are thrown where there is no memory or stack left to initialise a class.
    initialize(
        thread,
        &["java/lang/OutOfMemoryError", "java/lang/StackOverflowError", "java/lang/NullPointerException"],
    )?;
    // Their initialisers depend on each other, so two threads that met them in different orders would deadlock.
    initialize(
        thread,
        &["java/lang/invoke/MethodHandle", "java/lang/invoke/MemberName", "java/lang/invoke/MethodHandleNatives"],
    )?;
    let is_restored = boot_state::restore(thread)?;
    if i32::from(thread.call_named(system, "initPhase2", "(ZZ)I", args![false, false])?) != 0 {
        return Ok(false);
    }
    if is_restored {
        boot_state::apply_additions(thread)?;
    } else if vm().options.sharing == Sharing::Dump {
        let saved = boot_state::save(thread)?.inspect_err(|why| warn!("Error: The boot state was not saved: {why}"));
        halt(thread, saved.is_err().into());
    }
    thread.call_named(system, "initPhase3", "()V", &[])?;
    thread.restart_hashes();
    agents::start_all(thread).map(|()| true)
}

/// The class's initialiser zeroes its constants, and the VM then overwrites them.
fn describe_machine(thread: &mut Thread) -> Result<()> {
    let constants = UnsafeConstants::get(thread)?;
    constants.class.initialize(thread)?;
    let statics = constants.class.mirror();
    thread.store(statics, constants.address_size, size_of::<usize>() as i32);
    // SAFETY: `sysconf` has no precondition.
    thread.store(statics, constants.page_size, unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as i32);
    thread.store(statics, constants.is_big_endian, cfg!(target_endian = "big"));
    thread.store(statics, constants.allows_unaligned, true);
    Ok(())
}

/// The pending exception and its causes, without the help of a library that may not be working.
fn describe_failure(thread: &Thread) -> String {
    let cause =
        |&error: &_| thread.load(error, tenure_runtime::known().throwable.cause).filter(|&it| !thread.same(it, error));
    let chain = std::iter::successors(thread.take_exception(), cause).take(16).map(|error| {
        let frames =
            thread.backtrace(error).into_iter().map(|frame| format!("\n\tat {}", crate::stack::describe(frame)));
        thread.describe_exception(error) + &frames.collect::<String>()
    });
    chain.collect::<Vec<_>>().join("\nCaused by: ")
}

/// Waits until the caller is the last thread that is not a daemon, runs the shutdown hooks, and detaches it.
pub fn destroy_vm(thread: &'static mut Thread) {
    vm().threads.await_others(thread);
    let _ = thread.scope(|thread| {
        let shutdown = boot_class(thread, "java/lang/Shutdown")?;
        thread.call_named(shutdown, "shutdown", "()V", &[])
    });
    thread.exception.set(None);
    announce_exit(thread);
    threads::detach_thread(thread);
}

fn announce_exit(thread: &mut Thread) {
    static IS_ANNOUNCED: AtomicBool = AtomicBool::new(false);
    if !IS_ANNOUNCED.swap(true, Ordering::AcqRel) {
        vm().diagnostician.get().inspect(|it| it.look(thread, tenure_runtime::Occasion::Exit));
        vm().notify(|observer| observer.exiting());
        vm().history.as_ref().and_then(History::save);
        boot_state::order_if_missing();
    }
}

/// Ends the process. The other threads are stopped first, since C's exit handlers free what they may be using.
pub fn halt(thread: &mut Thread, status: i32) -> ! {
    announce_exit(thread);
    match thread
        .mutator
        .stop_the_world("Halt", |_| -> std::convert::Infallible { tenure_runtime::ending::exit(status) }) {}
}
