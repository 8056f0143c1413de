//! `StackWalker`. The frames below a walk cannot change while it lasts, so they are noted once and handed out in batches.

use std::cell::RefCell;

use tenure_runtime::known::{Metadata, Reference, boot_class};
use tenure_runtime::native::Builtin;
use tenure_runtime::{Frame, Handle, Method, Offset, Result, Thread, Traits, args, builtin, known, members, throw};

use super::trace::fill_element;
use crate::invoke::{method_flags, name_method};
use crate::threads;

/// The bits of a walk's mode.
const CLASSES_ONLY: i64 = 0x2;
const FOR_CALLER_CLASS: i64 = 0x4;
const SHOW_HIDDEN: i64 = 0x20;

members! {
    Walker = "java/lang/StackStreamFactory$AbstractStackWalker" {
        consume: &'static Method = "doStackWalk" "(JIIII)Ljava/lang/Object;",
    }
    FrameInfo = "java/lang/StackFrameInfo" {
        /// A `MemberName` until JDK 21, and later a `ResolvedMethodName` or just a class.
        member: Reference = "memberName|classOrMemberName",
        bci: Offset<i32> = "bci",
        /// These three came with the later form.
        flags: Option<Offset<i32>> = "flags",
        name: Option<Reference> = "name",
        descriptor: Option<Reference> = "type",
    }
    ResolvedMethod = "java/lang/invoke/ResolvedMethodName" {
        holder: Reference = "vmholder",
        method: Metadata<Method> = ";target",
    }
}

struct Walk {
    mode: i64,
    left: std::vec::IntoIter<Frame>,
}

impl Walk {
    fn new(mode: i64, frames: impl Iterator<Item = Frame>) -> Walk {
        let shows_hidden = mode & SHOW_HIDDEN != 0 && mode & FOR_CALLER_CLASS == 0;
        Walk { mode, left: frames.filter(|frame| shows_hidden || !frame.is_hidden()).collect::<Vec<_>>().into_iter() }
    }
}

thread_local! {
    /// The walks in progress, outermost first. A walk's anchor is its place here, plus one.
    static WALKS: RefCell<Vec<Walk>> = const { RefCell::new(Vec::new()) };
}

fn with_walk<R>(thread: &mut Thread, anchor: i64, work: impl FnOnce(&mut Walk) -> R) -> Result<R> {
    let result = WALKS.with_borrow_mut(|walks| walks.get_mut((anchor as usize).wrapping_sub(1)).map(work));
    result.map_or_else(|| throw!(thread, Internal, "doStackWalk: corrupted buffers"), Ok)
}

type Nullable = Option<Handle>;

pub(crate) fn builtin(name: &str, descriptor: &str) -> Option<Builtin> {
    Some(match (name, descriptor.get(..6)?) {
        ("callStackWalk", "(JIII[") => builtin!(|thread: &mut Thread, walker, mode, skip, _: i32, start, buffer| {
            begin(thread, (walker, mode, skip), None, start, buffer)
        }),
        ("callStackWalk", "(JILjd") => {
            builtin!(|thread: &mut Thread, walker, mode, skip, _: Nullable, continuation, _: i32, start, buffer| {
                begin(thread, (walker, mode, skip), continuation, start, buffer)
            })
        }
        ("callStackWalk", _) => builtin!(|thread: &mut Thread,
                                          walker,
                                          mode: i32,
                                          skip,
                                          _: Nullable,
                                          continuation,
                                          _: i32,
                                          start,
                                          buffer| {
            begin(thread, (walker, mode.into(), skip), continuation, start, buffer)
        }),
        // Gives where the batch ends, and in the later form how long it is.
        ("fetchStackFrames", "(JJII[") => {
            builtin!(|thread: &mut Thread, _: Handle, _: i64, anchor, _: i32, start, buffer| {
                fill(thread, anchor, start, buffer).map(|count| start + count)
            })
        }
        ("fetchStackFrames", _) => {
            builtin!(|thread: &mut Thread, _: Handle, _: i32, anchor, _: i32, _: i32, start, buffer| {
                fill(thread, anchor, start, buffer)
            })
        }
        ("setContinuation", _) => builtin!(|thread: &mut Thread, _: Handle, anchor, _: Handle, continuation| {
            let frames = threads::suspended(thread, continuation)?.frames;
            with_walk(thread, anchor, |walk| *walk = Walk::new(walk.mode, frames.into_iter()))
        }),
        _ => return None,
    })
}

fn begin(
    thread: &mut Thread,
    (walker, mode, skip): (Handle, i64, i32),
    continuation: Nullable,
    start: i32,
    buffer: Handle,
) -> Result<Nullable> {
    let (fields, entry) = (Walker::get(thread)?, boot_class(thread, "java/lang/StackWalker")?);
    let is_walking = |frame: &Frame| frame.method.class() == entry || frame.method.class().is_subtype_of(fields.class);
    let frames = match continuation {
        Some(continuation) => threads::suspended(thread, continuation)?.frames,
        None => thread.frames(),
    };
    let anchor = WALKS.with_borrow_mut(|walks| {
        walks.push(Walk::new(mode, frames.into_iter().skip_while(is_walking).skip(skip as usize)));
        walks.len() as i64
    });
    let count = fill(thread, anchor, start, buffer);
    let result =
        count.and_then(|count| thread.call(fields.consume, args![walker, anchor, skip, count, start, start + count]));
    WALKS.with_borrow_mut(Vec::pop);
    result.map(|result| result.reference())
}

/// Puts the next frames of a walk in `buffer` from `start` on, and returns how many.
fn fill(thread: &mut Thread, anchor: i64, start: i32, buffer: Handle) -> Result<i32> {
    let room = thread.length(buffer).saturating_sub(start as usize);
    let (mode, batch) =
        with_walk(thread, anchor, |walk| (walk.mode, walk.left.by_ref().take(room).collect::<Vec<_>>()))?;
    let is_sensitive =
        |first: &&Frame| mode & FOR_CALLER_CLASS != 0 && first.method.traits.has(Traits::CALLER_SENSITIVE);
    if let Some(first) = batch.first().filter(is_sensitive) {
        return throw!(
            thread,
            UnsupportedOperation,
            "StackWalker::getCallerClass called from @CallerSensitive {} method",
            first.method
        );
    }
    let holds_classes = thread.class_of(buffer).component() == Some(known::mirror().class);
    for (&frame, index) in batch.iter().zip(start as usize..) {
        if holds_classes {
            thread.set_element(buffer, index, Some(frame.method.class().mirror()));
        } else if let Some(info) = thread.element(buffer, index) {
            describe(thread, info, frame, mode & CLASSES_ONLY != 0)?;
        }
    }
    Ok(batch.len() as i32)
}

fn describe(thread: &mut Thread, info: Handle, frame: Frame, is_class_only: bool) -> Result<()> {
    const LIBRARYS_FLAGS: i32 = !0xff_ffff;
    let (fields, method) = (FrameInfo::get(thread)?, frame.method);
    if !is_class_only {
        thread.store(info, fields.bci, frame.bci.into());
    }
    let Some(flags) = fields.flags else {
        thread.load(info, fields.member).inspect(|&member| name_method(thread, member, method));
        return Ok(());
    };
    thread.store(info, flags, thread.load(info, flags) & LIBRARYS_FLAGS | method_flags(method));
    let mut member = method.class().mirror();
    if !is_class_only {
        let resolved = ResolvedMethod::get(thread)?;
        member = thread.instantiate(resolved.class)?;
        thread.store(member, resolved.holder, Some(method.class().mirror()));
        thread.store(member, resolved.method, Some(method));
    }
    thread.store(info, fields.member, Some(member));
    Ok(())
}

fn frame_in(thread: &mut Thread, info: Handle) -> Result<Frame> {
    let fields = FrameInfo::get(thread)?;
    let target =
        if fields.flags.is_some() { ResolvedMethod::get(thread)?.method } else { known().member_name.vmtarget };
    match thread.load(info, fields.member).and_then(|member| thread.load(member, target)) {
        Some(method) => Ok(Frame { method, bci: thread.load(info, fields.bci) as u16, locks: 0 }),
        None => throw!(thread, Internal, "the stack frame has no method"),
    }
}

/// `StackFrameInfo.expandStackFrameInfo`.
pub(crate) fn expand(thread: &mut Thread, info: Handle) -> Result<()> {
    let (fields, method) = (FrameInfo::get(thread)?, frame_in(thread, info)?.method);
    let parts = [fields.name.zip(Some(method.name)), fields.descriptor.zip(Some(method.descriptor))];
    crate::invoke::fill_missing_names(thread, info, parts.into_iter().flatten())
}

jvm! {
    fn JVM_InitStackTraceElement(thread, element: Handle, info: Handle) {
        frame_in(thread, info).and_then(|frame| fill_element(thread, element, frame))
    }
}
