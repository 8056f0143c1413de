//! `java.lang.Thread`: starting, attaching and ending threads, and what one thread can do to another.
//!
//! `Thread.eetop` holds the thread's number in [`tenure_runtime::thread::Threads`] while it is alive, and else zero.

use std::ffi::CString;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use tenure_runtime::known::{Reference, boot_class};
use tenure_runtime::{Global, Handle, Method, Offset, Peer, Result, Status, Thread, Thrown, args, members, throw, vm};

use crate::export::Unused;

members! {
    JavaThread = "java/lang/Thread" {
        name: Reference = "name",
        priority: Offset<i32> = "priority",
        is_daemon: Offset<bool> = "daemon",
        is_interrupted: Offset<bool> = "interrupted",
        is_stillborn: Offset<bool> = "stillborn",
        number: Offset<i64> = "eetop",
        group: Reference = "group",
        stack_size: Offset<i64> = "stackSize",
        id: Offset<i64> = "tid",
        status: Offset<i32> = "threadStatus",
        park_blocker: Reference = "parkBlocker",
        inherited_context: Reference = "inheritedAccessControlContext",
        run: &'static Method = "run" "()V",
        exit: &'static Method = "exit" "()V",
        dispatch_uncaught: &'static Method = "dispatchUncaughtException" "(Ljava/lang/Throwable;)V",
    }
}

const NORMAL_PRIORITY: i32 = 5;
/// Less than this would not hold the class library's own start-up.
const LEAST_STACK: usize = 128 * 1024;

static FIELDS: OnceLock<&'static JavaThread> = OnceLock::new();
static SYSTEM_GROUP: OnceLock<Global> = OnceLock::new();
static MAIN_GROUP: OnceLock<Global> = OnceLock::new();

pub(crate) fn fields() -> &'static JavaThread {
    FIELDS.get().expect("the main thread has started")
}

pub(crate) fn default_stack_size() -> usize {
    match vm().options.flags.thread_stack_size as usize * 1024 {
        0 => 1024 * 1024,
        size => size.max(LEAST_STACK),
    }
}

/// The peer of a thread that is alive.
pub(crate) fn peer_of(thread: &Thread, java_thread: Handle) -> Option<Arc<Peer>> {
    vm().threads.peer(thread.load_volatile(java_thread, fields().number) as u64)
}

pub(crate) fn name(thread: &Thread, java_thread: Handle) -> String {
    thread.load(java_thread, fields().name).map(|name| thread.text(name)).unwrap_or_default()
}

pub(crate) fn is_interrupted(thread: &Thread, clear: bool) -> bool {
    let Some(object) = thread.object.get() else { return false };
    // SAFETY: the field is a root, and no safepoint comes before the last use.
    let object = unsafe { tenure_heap::Obj::new(object) };
    fence(Ordering::SeqCst);
    let is_interrupted = thread.load_direct(object, fields().is_interrupted);
    if is_interrupted && clear {
        thread.store_direct(object, fields().is_interrupted, false);
        fence(Ordering::SeqCst);
    }
    is_interrupted
}

/// Makes the first two thread groups, and the calling thread's `Thread`.
pub(crate) fn start_main(thread: &mut Thread) -> Result<()> {
    let found = JavaThread::get(thread)?;
    FIELDS.get_or_init(|| found);
    let class = boot_class(thread, "java/lang/ThreadGroup")?;
    let (system, name) = (thread.construct(class, "()V", &[])?, thread.new_string("main")?);
    let descriptor = "(Ljava/lang/Void;Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    let group = thread.construct(class, descriptor, args![None::<Handle>, system, name])?;
    SYSTEM_GROUP.get_or_init(|| Global::new(thread, system));
    MAIN_GROUP.get_or_init(|| Global::new(thread, group));
    make_object(thread, Some(name), group).map(drop)
}

/// Attaches the calling thread as one of the VM's own: a daemon in the group `system`.
pub(crate) fn attach_system_thread(name: &str) -> Option<&'static mut Thread> {
    attach_thread(Some(name), Some(SYSTEM_GROUP.get()?.handle()), true)
}

/// The constructor asks the current thread for its defaults, so the object must be current before it is constructed.
fn make_object(thread: &mut Thread, name: Option<Handle>, group: Handle) -> Result<Handle> {
    let fields = fields();
    let object = thread.instantiate(fields.class)?;
    thread.store(object, fields.priority, NORMAL_PRIORITY);
    thread.store(object, fields.is_daemon, thread.peer.is_daemon);
    thread.object.set(Some(thread.get(object).raw()));
    let second = if name.is_some() { "String" } else { "Runnable" };
    let descriptor = format!("(Ljava/lang/ThreadGroup;Ljava/lang/{second};)V");
    thread.call_named(fields.class, "<init>", &descriptor, args![object, group, name])?;
    come_alive(thread, object, Arc::clone(&thread.peer));
    Ok(object)
}

fn come_alive(thread: &Thread, object: Handle, peer: Arc<Peer>) {
    thread.store_volatile(object, fields().status, Status::Runnable as i32);
    thread.store_volatile(object, fields().number, vm().threads.add(peer, Global::new(thread, object)) as i64);
}

/// Makes the calling native thread a Java thread, in `group` or else in `main`. It is in the VM on return.
///
/// `group` must not be a local handle. The result is `None` if memory ran out.
pub fn attach_thread(name: Option<&str>, group: Option<Handle>, is_daemon: bool) -> Option<&'static mut Thread> {
    let group = group.or_else(|| MAIN_GROUP.get().map(Global::handle))?;
    let thread = Thread::attach(Peer::new(is_daemon), default_stack_size())?;
    let joined = thread.scope(|thread| {
        let name = name.map(|name| thread.new_string(name)).transpose()?;
        let object = make_object(thread, name, group)?;
        let class = boot_class(thread, "java/lang/ThreadGroup")?;
        thread.call_named(class, "add", "(Ljava/lang/Thread;)V", args![group, object]).map(drop)
    });
    if joined.is_err() {
        thread.scope(die);
        thread.detach();
        return None;
    }
    Some(thread)
}

/// Ends the calling thread's life in Java. A pending exception goes to its handler for uncaught exceptions.
pub fn detach_thread(thread: &'static mut Thread) {
    thread.scope(|thread| {
        let Some(object) = thread.java_thread() else { return };
        if let Some(exception) = thread.take_exception() {
            let _ = thread.call(fields().dispatch_uncaught, args![object, exception]);
        }
        if let Some(class) = thread.take_exception().map(|exception| thread.class_of(exception)) {
            eprintln!(
                "\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{}\"",
                name(thread, object)
            );
        }
        let _ = thread.call(fields().exit, args![object]);
        die(thread);
    });
    thread.detach();
}

/// Wakes the threads that are joining this one.
fn die(thread: &mut Thread) {
    thread.exception.set(None);
    let Some(object) = thread.java_thread() else { return };
    vm().threads.remove(thread.load(object, fields().number) as u64);
    let _always_the_owner = thread.synchronized(object, |thread| {
        thread.set_status(Status::Terminated);
        thread.store_volatile(object, fields().number, 0);
        thread.notify(object, true)
    });
}

fn start(thread: &mut Thread, object: Handle) -> Result<()> {
    if thread.load_volatile(object, fields().status) != 0 {
        return throw!(thread, IllegalThreadState);
    }
    let stack_size = match thread.load(object, fields().stack_size) {
        ..=0 => default_stack_size(),
        size => (size as usize).max(LEAST_STACK),
    };
    let (peer, global) = (Peer::new(thread.load(object, fields().is_daemon)), Global::new(thread, object));
    let (started, has_started) = mpsc::sync_channel(1);
    let spawned = Thread::spawn(&name(thread, object), stack_size, move || {
        let Some(thread) = Thread::attach(peer, stack_size) else { return };
        thread.object.set(Some(thread.get(global.handle()).raw()));
        come_alive(thread, global.handle(), Arc::clone(&thread.peer));
        drop(global);
        let _ = started.send(());
        let _pending_until_it_detaches = thread.scope(run);
        detach_thread(thread);
    });
    if spawned.is_ok() && thread.blocking(|| has_started.recv().is_ok()) {
        return Ok(());
    }
    throw!(
        thread,
        OutOfMemory,
        "unable to create native thread: possibly out of memory or process/resource limits reached"
    )
}

fn run(thread: &mut Thread) -> Result<()> {
    let object = thread.java_thread().ok_or(Thrown)?;
    if thread.load(object, fields().is_stillborn) {
        Ok(())
    } else {
        thread.call_virtual(fields().run, args![object]).map(drop)
    }
}

fn is_current(thread: &Thread, object: Handle) -> bool {
    thread.object.get() == Some(thread.get(object).raw())
}

jvm! {
    fn JVM_StartThread(thread, object: Handle) {
        start(thread, object)
    }

    fn JVM_StopThread(thread, object: Handle, exception: Handle) {
        match peer_of(thread, object) {
            _ if is_current(thread, object) => return Err(thread.throw_object(exception)),
            Some(peer) => peer.throw_asynchronously(Global::new(thread, exception)),
            None => thread.store(object, fields().is_stillborn, true),
        }
        Ok(())
    }

    fn JVM_SuspendThread(thread, object: Handle) {
        peer_of(thread, object).inspect(|peer| peer.set_suspended(true));
        thread.poll()
    }

    fn JVM_ResumeThread(thread, object: Handle) {
        peer_of(thread, object).inspect(|peer| peer.set_suspended(false));
        Ok(())
    }

    /// Linux lets no ordinary process raise a priority again, so the number is only recorded.
    fn JVM_SetThreadPriority(thread, object: Handle, priority: i32) {
        thread.store(object, fields().priority, priority);
        Ok(())
    }

    fn JVM_Yield(thread, _class: Unused) {
        thread.blocking(std::thread::yield_now);
        Ok(())
    }

    fn JVM_Sleep(thread, _class: Unused, millis: i64) {
        match millis.try_into() {
            Ok(millis) => thread.sleep(Duration::from_millis(millis)),
            Err(_) => throw!(thread, IllegalArgument, "timeout value is negative"),
        }
    }

    fn JVM_CurrentThread(thread, _class: Unused) -> Option<Handle> {
        Ok(thread.java_thread())
    }

    /// The library has set the thread's flag.
    fn JVM_Interrupt(thread, object: Handle) {
        peer_of(thread, object).inspect(|peer| peer.unpark());
        Ok(())
    }

    fn JVM_HoldsLock(thread, _class: Unused, object: Handle) -> bool {
        Ok(thread.holds_lock(object))
    }

    fn JVM_GetAllThreads(thread, _class: Unused) -> Handle {
        let all = vm().threads.all(thread);
        thread.new_object_array(fields().class, all, |_, object| Ok(object))
    }

    /// The kernel keeps the first 15 bytes.
    fn JVM_SetNativeThreadName(thread, object: Handle, name: Handle) {
        if let Ok(name) = CString::new(thread.name_in(name).0) && is_current(thread, object) {
            // SAFETY: the option takes a C string.
            unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
        }
        Ok(())
    }
}
