//! `jdk.internal.vm.Continuation`. A continuation that has yielded keeps its frames in one `StackChunk`.

use std::cell::RefCell;
use std::ops::ControlFlow;

use tenure_runtime::known::Reference;
use tenure_runtime::native::Builtin;
use tenure_runtime::thread::Ticket;
use tenure_runtime::{
    Frame, Frozen, Handle, Method, Offset, Result, Thread, Thrown, args, builtin, known, members, throw, vm,
};

use crate::release::release;

members! {
    Continuation = "jdk/internal/vm/Continuation" {
        chunk: Reference = "tail",
        is_preempted: Offset<bool> = "preempted",
        enter: &'static Method = "enter" "(Ljdk/internal/vm/Continuation;Z)V",
        enter_special: &'static Method = "enterSpecial" "(Ljdk/internal/vm/Continuation;ZZ)V",
    }
    Chunk = "jdk/internal/vm/StackChunk" {
        /// The library takes a chunk to be empty when this is zero.
        occupancy: Offset<i32> = "sp",
        words: Reference = ";words",
        references: Reference = ";references",
        /// The monitors that the frames hold, outermost first.
        locks: Reference = ";locks",
        /// A boxed [`Ticket`], if the thread left to wait for a monitor.
        ticket: Offset<i64> = ";ticket",
    }
}

/// Why a continuation cannot yield, as the library numbers the reasons.
#[derive(Clone, Copy)]
pub(super) enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

/// A continuation that is running on this thread.
#[derive(Clone, Copy)]
struct Mount {
    /// An argument of `enterSpecial`, which lasts as long as the mount.
    continuation: Handle,
    mark: usize,
    lock_depth: usize,
    critical_sections: u32,
    /// The frames have just been thawed, so the `doYield` among them is running for the second time.
    is_resuming: bool,
}

thread_local! {
    /// Outermost first.
    static MOUNTS: RefCell<Vec<Mount>> = const { RefCell::new(Vec::new()) };
}

fn with_mount<R>(work: impl FnOnce(&mut Mount) -> R) -> Option<R> {
    MOUNTS.with_borrow_mut(|mounts| mounts.last_mut().map(work))
}

pub(crate) fn builtin(name: &str) -> Option<Builtin> {
    Some(match name {
        "enterSpecial" => builtin!(run),
        "doYield" => builtin!(yield_now),
        "isPinned0" => {
            builtin!(|thread: &mut Thread| freeze(thread).map(|frozen| frozen.err().map_or(0, |reason| reason as i32)))
        }
        "pin" => builtin!(|_: &mut Thread| {
            with_mount(|mount| mount.critical_sections += 1);
            Ok(())
        }),
        "unpin" => builtin!(|thread: &mut Thread| {
            match with_mount(|mount| mount.critical_sections.checked_sub(1).map(|left| mount.critical_sections = left))
            {
                Some(None) => throw!(thread, IllegalState, "Not pinned"),
                _ => Ok(()),
            }
        }),
        _ => return None,
    })
}

/// Returns when the continuation yields or ends.
fn run(thread: &mut Thread, continuation: Handle, is_started: bool, is_virtual_thread: bool) -> Result<()> {
    let fields = Continuation::get(thread)?;
    let (mark, lock_depth) = (vm().engine.mark(thread), thread.lock_stack.depth());
    MOUNTS.with_borrow_mut(|mounts| {
        mounts.push(Mount { continuation, mark, lock_depth, critical_sections: 0, is_resuming: false })
    });
    let outer = thread.boundary;
    thread.boundary = if is_virtual_thread { Some(fields.enter_special) } else { outer };
    let result = if is_started {
        resume(thread, continuation)
    } else {
        thread.call(fields.enter, args![continuation, false]).map(drop)
    };
    thread.boundary = outer;
    MOUNTS.with_borrow_mut(Vec::pop);
    result
}

fn frozen_in(thread: &mut Thread, continuation: Handle) -> Result<Option<(Handle, Frozen)>> {
    let (outer, fields) = (Continuation::get(thread)?, Chunk::get(thread)?);
    Ok(thread.load(continuation, outer.chunk).and_then(|chunk| {
        Some((
            chunk,
            Frozen { words: thread.load(chunk, fields.words)?, references: thread.load(chunk, fields.references)? },
        ))
    }))
}

fn resume(thread: &mut Thread, continuation: Handle) -> Result<()> {
    let Some((chunk, frozen)) = frozen_in(thread, continuation)? else {
        return throw!(thread, IllegalState, "the continuation has no frames");
    };
    let (outer, fields) = (Continuation::get(thread)?, Chunk::get(thread)?);
    if let Some(locks) = thread.load(chunk, fields.locks) {
        thread.scope(|thread| {
            thread.elements::<Option<Handle>>(locks).into_iter().flatten().for_each(|object| thread.adopt_lock(object))
        });
    }
    let ticket = std::ptr::with_exposed_provenance_mut::<Ticket>(thread.load(chunk, fields.ticket) as usize);
    // SAFETY: `leave` put the box there, and the field is cleared below.
    thread.ticket = (!ticket.is_null()).then(|| unsafe { Box::from_raw(ticket) });
    with_mount(|mount| mount.is_resuming = ticket.is_null());
    [fields.words, fields.references, fields.locks].into_iter().for_each(|field| thread.store(chunk, field, None));
    thread.store(chunk, fields.ticket, 0);
    thread.store(chunk, fields.occupancy, 0);
    thread.store(continuation, outer.is_preempted, false);
    vm().engine.thaw(thread, frozen)
}

/// A chunk with a copy of the running continuation's frames.
pub(super) fn freeze(thread: &mut Thread) -> Result<std::result::Result<Handle, Pinned>> {
    let Some(mount) = with_mount(|mount| *mount) else { return Ok(Err(Pinned::Native)) };
    let lock_count = thread.lock_stack.depth().saturating_sub(mount.lock_depth);
    if mount.critical_sections > 0 {
        return Ok(Err(Pinned::CriticalSection));
    }
    if lock_count > 0 && !(release().unmounts_with_monitors && thread.is_virtual()) {
        return Ok(Err(Pinned::Monitor));
    }
    let fields = Chunk::get(thread)?;
    let Some(frozen) = vm().engine.freeze(thread, mount.mark)? else { return Ok(Err(Pinned::Native)) };
    let chunk = thread.new_instance(fields.class)?;
    thread.store(chunk, fields.words, Some(frozen.words));
    thread.store(chunk, fields.references, Some(frozen.references));
    thread.store(chunk, fields.occupancy, 1);
    if lock_count > 0 {
        let held = thread.locks().split_off(mount.lock_depth);
        let locks = thread.new_object_array(known().object, held, |_, object| Ok(object))?;
        thread.store(chunk, fields.locks, Some(locks));
    }
    Ok(Ok(chunk))
}

/// Goes back to `enterSpecial`, with `chunk` as all that is left of the frames above it.
pub(super) fn leave(thread: &mut Thread, chunk: Handle, ticket: Option<Box<Ticket>>) -> Thrown {
    let loaded = Continuation::get(thread).ok().zip(Chunk::get(thread).ok());
    let ((outer, fields), mount) = loaded.zip(with_mount(|mount| *mount)).expect("the frames have been frozen");
    thread.store(mount.continuation, outer.chunk, Some(chunk));
    thread.store(mount.continuation, outer.is_preempted, ticket.is_some());
    thread.store(chunk, fields.ticket, ticket.map_or(0, |ticket| Box::into_raw(ticket).expose_provenance() as i64));
    thread.lock_stack.truncate(mount.lock_depth);
    vm().engine.abandon(thread)
}

fn yield_now(thread: &mut Thread) -> Result<i32> {
    if with_mount(|mount| std::mem::take(&mut mount.is_resuming)) == Some(true) {
        return Ok(0);
    }
    match freeze(thread)? {
        Ok(chunk) => Err(leave(thread, chunk, None)),
        Err(reason) => Ok(reason as i32),
    }
}

/// What a continuation that is not running is in the middle of. The current scope keeps the frames' classes loaded.
#[derive(Default)]
pub(crate) struct Suspended {
    pub frames: Vec<Frame>,
    pub locks: Vec<Handle>,
    pub blocker: Option<Handle>,
}

/// Reaches no safepoint once a continuation has been frozen, so it may be asked with the world stopped.
pub(crate) fn suspended(thread: &mut Thread, continuation: Handle) -> Result<Suspended> {
    let Some((chunk, frozen)) = frozen_in(thread, continuation)? else { return Ok(Suspended::default()) };
    let (fields, mut frames) = (Chunk::get(thread)?, Vec::new());
    vm().engine.walk_frozen(thread, frozen, &mut |frame| {
        frames.push(frame);
        ControlFlow::Continue(())
    });
    let locks =
        thread.load(chunk, fields.locks).map(|locks| thread.elements::<Option<Handle>>(locks)).unwrap_or_default();
    // SAFETY: the ticket is there for as long as the frames are.
    let ticket =
        unsafe { std::ptr::with_exposed_provenance::<Ticket>(thread.load(chunk, fields.ticket) as usize).as_ref() };
    let blocker = ticket.map(|ticket| thread.handle(thread.get(ticket.blocker())));
    Ok(Suspended { frames, locks: locks.into_iter().flatten().collect(), blocker })
}
