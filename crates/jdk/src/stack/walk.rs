//! `StackWalker`. The frames below a walk cannot change while it lasts, so they are noted and then handed out in batches.
//! Most walks want only a caller, so the first few are noted first, and the rest if they are asked for.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;

use tenure_runtime::known::{Metadata, Reference};
use tenure_runtime::native::Builtin;
use tenure_runtime::{
    Class, Frame, Handle, Method, Offset, Result, Thread, Traits, args, builtin, known, members, throw,
};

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

/// How many frames are noted at first.
const FEW: usize = 16;

struct Walk {
    mode: i64,
    skip: usize,
    left: VecDeque<Frame>,
    /// Only the first [`FEW`] have been noted.
    is_partial: bool,
}

impl Walk {
    /// Picks what it shows from the frames that it is given in turn, the first of which is the walker's own.
    fn selection(&self, walker: &'static Class) -> impl FnMut(&Frame) -> bool + use<> {
        let shows_hidden = self.mode & SHOW_HIDDEN != 0 && self.mode & FOR_CALLER_CLASS == 0;
        let (mut is_walking, mut skip) = (true, self.skip);
        move |frame| {
            let class = frame.method.class();
            is_walking = is_walking && (class.is_boot("java/lang/StackWalker") || class.is_subtype_of(walker));
            let is_skipped = !is_walking && skip > 0;
            skip -= usize::from(is_skipped);
            !is_walking && !is_skipped && (shows_hidden || !frame.is_hidden())
        }
    }

    /// Notes those of its frames that have these numbers. `inner_walks` have begun since it did.
    fn note(&mut self, thread: &Thread, walker: &'static Class, inner_walks: usize, numbers: Range<usize>) {
        let (mut is_shown, mut beginnings, mut count) = (self.selection(walker), 0, 0);
        let stopped = thread.find_frame(|frame| {
            if beginnings <= inner_walks {
                beginnings += usize::from(frame.method.class() == walker && frame.method.name == "callStackWalk");
            } else if is_shown(&frame) {
                self.left.extend(numbers.contains(&count).then_some(frame));
                count += 1;
            }
            (count == numbers.end).then_some(())
        });
        self.is_partial = stopped.is_some();
    }

    fn note_frozen(&mut self, walker: &'static Class, frames: Vec<Frame>) {
        (self.left, self.is_partial) = (frames.into_iter().filter(self.selection(walker)).collect(), false);
    }
}

thread_local! {
    /// The walks in progress, outermost first. A walk's anchor is its place here, plus one.
    static WALKS: RefCell<Vec<Walk>> = const { RefCell::new(Vec::new()) };
}

/// `work` is also told how many walks have begun inside this one.
fn with_walk<R>(thread: &mut Thread, anchor: i64, work: impl FnOnce(&Thread, &mut Walk, usize) -> R) -> Result<R> {
    let result = WALKS.with_borrow_mut(|walks| {
        let (walk, inner) = walks.get_mut((anchor as usize).wrapping_sub(1)..)?.split_first_mut()?;
        Some(work(thread, walk, inner.len()))
    });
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
            let (walker, frames) = (Walker::get(thread)?.class, threads::suspended(thread, continuation)?.frames);
            with_walk(thread, anchor, |_, walk, _| {
                walk.skip = 0;
                walk.note_frozen(walker, frames);
            })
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
    let fields = Walker::get(thread)?;
    let mut walk = Walk { mode, skip: skip as usize, left: VecDeque::with_capacity(FEW), is_partial: false };
    match continuation {
        Some(continuation) => walk.note_frozen(fields.class, threads::suspended(thread, continuation)?.frames),
        None => walk.note(thread, fields.class, 0, 0..FEW),
    }
    let anchor = WALKS.with_borrow_mut(|walks| {
        walks.push(walk);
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
    let walker = Walker::get(thread)?.class;
    let (mode, batch) = with_walk(thread, anchor, |thread, walk, inner_walks| {
        if walk.is_partial && walk.left.len() < room {
            walk.note(thread, walker, inner_walks, FEW..usize::MAX);
        }
        (walk.mode, walk.left.drain(..room.min(walk.left.len())).collect::<Vec<_>>())
    })?;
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
