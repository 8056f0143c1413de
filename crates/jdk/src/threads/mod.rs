//! `java.lang.Thread`: starting, attaching and ending threads, and what one thread can do to another.
//!
//! `Thread.eetop` holds the thread's number in [`tenure_runtime::thread::Threads`] while it is alive, and else zero.

pub(crate) mod continuation;
pub(crate) mod natives;
pub(crate) mod virtual_threads;

use std::sync::atomic::{AtomicI64, Ordering, fence};
use std::sync::{Arc, OnceLock, mpsc};

use tenure_heap::Obj;
use tenure_options::warn;
use tenure_runtime::known::{Reference, boot_class};
use tenure_runtime::{Global, Handle, Method, Offset, Peer, Result, Status, Thread, Thrown, args, members, throw, vm};

pub(crate) use self::continuation::{Suspended, suspended};
use crate::release::release;

members! {
    JavaThread = "java/lang/Thread" {
        name: Reference = "name",
        is_interrupted: Offset<bool> = "interrupted",
        number: Offset<i64> = "eetop",
        id: Offset<i64> = "tid",
        park_blocker: Reference = "parkBlocker",
        /// The object that has the [`Settings`], where that is not the thread itself.
        holder: Option<Reference> = "holder",
        is_stillborn: Option<Offset<bool>> = "stillborn",
        inherited_context: Option<Reference> = "inheritedAccessControlContext",
        run: &'static Method = "run" "()V",
        exit: &'static Method = "exit" "()V",
        dispatch_uncaught: &'static Method = "dispatchUncaughtException" "(Ljava/lang/Throwable;)V",
    }
    Settings = (release().thread_settings) {
        priority: Offset<i32> = "priority",
        is_daemon: Offset<bool> = "daemon",
        stack_size: Offset<i64> = "stackSize",
        status: Offset<i32> = "threadStatus",
    }
}

const NORMAL_PRIORITY: i32 = 5;
/// Less than this would not hold the class library's own start-up.
const LEAST_STACK: usize = 128 * 1024;

static FIELDS: OnceLock<(&'static JavaThread, &'static Settings)> = OnceLock::new();
/// The later releases count their threads' ids here.
static NEXT_ID: AtomicI64 = AtomicI64::new(0);
static SYSTEM_GROUP: OnceLock<Global> = OnceLock::new();
static MAIN_GROUP: OnceLock<Global> = OnceLock::new();

pub(crate) fn fields() -> &'static JavaThread {
    FIELDS.get().expect("the main thread has started").0
}

pub(crate) fn settings() -> &'static Settings {
    FIELDS.get().expect("the main thread has started").1
}

/// The object that holds the [`Settings`] of a platform thread that has been constructed.
pub(crate) fn settings_of(thread: &Thread, java_thread: Handle) -> Handle {
    fields().holder.and_then(|holder| thread.load(java_thread, holder)).unwrap_or(java_thread)
}

pub(crate) fn set_status(thread: &Thread, java_thread: Obj<'_>, status: Status) {
    // SAFETY: the field is a reference.
    let holder =
        fields().holder.map_or(Some(java_thread), |holder| unsafe { thread.mutator.load(java_thread, holder.bytes()) });
    holder.inspect(|&holder| thread.store_direct(holder, settings().status, status as i32));
}

pub(crate) fn default_stack_size() -> usize {
    vm().options.flags.thread_stack_bytes().max(LEAST_STACK)
}

/// The peer of a thread that is alive.
pub(crate) fn peer_of(thread: &Thread, java_thread: Handle) -> Option<Arc<Peer>> {
    vm().threads.peer(thread.load_volatile(java_thread, fields().number) as u64)
}

pub(crate) fn name(thread: &Thread, java_thread: Handle) -> String {
    thread.load(java_thread, fields().name).map(|name| thread.text(name)).unwrap_or_default()
}

/// The name of `other`, which is stopped.
pub(crate) fn name_of(thread: &Thread, other: &Thread) -> String {
    // SAFETY: the field is a root.
    unsafe { Handle::of_slot(other.object.as_ptr()) }.map(|object| name(thread, object)).unwrap_or_default()
}

pub(crate) fn is_interrupted(thread: &Thread, clear: bool) -> bool {
    let Some(object) = thread.carrier.get() else { return false };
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
    let found = (JavaThread::get(thread)?, Settings::get(thread)?);
    FIELDS.get_or_init(|| found);
    let class = boot_class(thread, "java/lang/ThreadGroup")?;
    let (system, name) = (thread.construct(class, "()V", &[])?, thread.new_string("main")?);
    // The public constructor would ask `System` for a security manager, which is too early.
    let unchecked = "(Ljava/lang/Void;Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    let group = match class.methods.named("<init>", unchecked) {
        Some(_) => thread.construct(class, unchecked, args![None::<Handle>, system, name])?,
        None => thread.construct(class, "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", args![system, name])?,
    };
    SYSTEM_GROUP.get_or_init(|| Global::new(thread, system));
    MAIN_GROUP.get_or_init(|| Global::new(thread, group));
    let main = make_object(thread, Some(name), group)?;
    NEXT_ID.store(thread.load(main, fields().id) + 1, Ordering::Relaxed);
    Ok(())
}

/// Runs a tool's request on the calling thread, attached meanwhile. If the heap is too full for a `java.lang.Thread`, it
/// goes without one: that is when dumps are needed most. `None` if there is no memory even for a stack.
pub(crate) fn serve_request<R>(name: &str, work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    let thread = attach_system_thread(name).or_else(|| Thread::attach(Peer::new(true), default_stack_size()))?;
    let result = thread.scope(work);
    thread.exception.set(None);
    detach_thread(thread);
    Some(result)
}

/// Attaches the calling thread as one of the VM's own: a daemon in the group `system`.
pub(crate) fn attach_system_thread(name: &str) -> Option<&'static mut Thread> {
    attach_thread(Some(name), Some(SYSTEM_GROUP.get()?.handle()), true)
}

/// The constructor asks the current thread for its defaults, so the object must be current before it is constructed.
fn make_object(thread: &mut Thread, name: Option<Handle>, group: Handle) -> Result<Handle> {
    let fields = fields();
    let object = thread.instantiate(fields.class)?;
    if fields.holder.is_none() {
        thread.store(object, settings().priority, NORMAL_PRIORITY);
    }
    become_current(thread, object);
    let second = if name.is_some() { "String" } else { "Runnable" };
    let descriptor = format!("(Ljava/lang/ThreadGroup;Ljava/lang/{second};)V");
    thread.call_named(fields.class, "<init>", &descriptor, args![object, group, name])?;
    thread.store(settings_of(thread, object), settings().is_daemon, thread.peer.is_daemon);
    come_alive(thread, object);
    Ok(object)
}

fn become_current(thread: &Thread, object: Handle) {
    thread.restart_hashes();
    thread.carrier.set(Some(thread.get(object).raw()));
    thread.object.set(thread.carrier.get());
}

fn come_alive(thread: &Thread, object: Handle) {
    let peer = Arc::clone(&thread.peer);
    thread.set_status(Status::Runnable);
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
        // Only the oldest release's groups list their threads.
        let add = class.methods.named("add", "(Ljava/lang/Thread;)V");
        add.map_or(Ok(()), |add| thread.call(add, args![group, object]).map(drop))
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
            warn!(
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
    let holder = settings_of(thread, object);
    if thread.load_volatile(holder, settings().status) != 0 {
        return throw!(thread, IllegalThreadState);
    }
    let stack_size = match thread.load(holder, settings().stack_size) {
        ..=0 => default_stack_size(),
        size => (size as usize).max(LEAST_STACK),
    };
    let (peer, global) = (Peer::new(thread.load(holder, settings().is_daemon)), Global::new(thread, object));
    let (started, has_started) = mpsc::sync_channel(1);
    let spawned = Thread::spawn(&name(thread, object), stack_size, move || {
        let Some(thread) = Thread::attach(peer, stack_size) else { return };
        become_current(thread, global.handle());
        come_alive(thread, global.handle());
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
    if fields().is_stillborn.is_some_and(|field| thread.load(object, field)) {
        Ok(())
    } else {
        thread.call_virtual(fields().run, args![object]).map(drop)
    }
}
