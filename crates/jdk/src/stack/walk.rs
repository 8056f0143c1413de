//! `StackWalker`. The frames below a walk cannot change while it lasts, so they are noted once and handed out in batches.

use std::cell::RefCell;

use tenure_runtime::known::{Reference, boot_class};
use tenure_runtime::{Frame, Handle, Method, Offset, Result, Thread, Traits, args, known, members, throw};

use super::trace::fill_element;
use crate::export::Unused;
use crate::invoke::name_method;

/// The bits of a walk's mode.
const CLASSES_ONLY: i64 = 0x2;
const FOR_CALLER_CLASS: i64 = 0x4;
const SHOW_HIDDEN: i64 = 0x20;

members! {
    Walker = "java/lang/StackStreamFactory$AbstractStackWalker" {
        consume: &'static Method = "doStackWalk" "(JIIII)Ljava/lang/Object;",
    }
    FrameInfo = "java/lang/StackFrameInfo" {
        member: Reference = "memberName",
        bci: Offset<i32> = "bci",
    }
}

thread_local! {
    /// What is left of each walk in progress, outermost first. A walk's anchor is its place here, plus one.
    static WALKS: RefCell<Vec<std::vec::IntoIter<Frame>>> = const { RefCell::new(Vec::new()) };
}

/// Puts up to `count` frames of a walk in `buffer` from `start` on, and returns where they end.
fn fill(thread: &mut Thread, anchor: i64, mode: i64, count: i32, start: i32, buffer: Handle) -> Result<i32> {
    let room = thread.length(buffer).saturating_sub(start as usize).min(count as usize);
    let batch = WALKS
        .with_borrow_mut(|walks| walks.get_mut(anchor as usize - 1).map(|walk| walk.take(room).collect::<Vec<_>>()));
    let Some(batch) = batch else { return throw!(thread, Internal, "doStackWalk: corrupted buffers") };
    if let Some(first) =
        batch.first().filter(|first| mode & FOR_CALLER_CLASS != 0 && first.method.traits.has(Traits::CALLER_SENSITIVE))
    {
        return throw!(
            thread,
            UnsupportedOperation,
            "StackWalker::getCallerClass called from @CallerSensitive {} method",
            first.method
        );
    }
    for (frame, index) in batch.iter().zip(start as usize..) {
        if mode & CLASSES_ONLY != 0 {
            thread.set_element(buffer, index, Some(frame.method.class().mirror()));
        } else if let Some(info) = thread.element(buffer, index) {
            let fields = FrameInfo::get(thread)?;
            thread.store(info, fields.bci, frame.bci.into());
            thread.load(info, fields.member).inspect(|&member| name_method(thread, member, frame.method));
        }
    }
    Ok(start + batch.len() as i32)
}

jvm! {
    fn JVM_CallStackWalk(thread, walker: Handle, mode: i64, skip: i32, count: i32, start: i32, buffer: Handle) -> Option<Handle> {
        let (fields, entry) = (Walker::get(thread)?, boot_class(thread, "java/lang/StackWalker")?);
        let is_walking = |frame: &Frame| frame.method.class() == entry || frame.method.class().is_subtype_of(fields.class);
        let shows_hidden = mode & SHOW_HIDDEN != 0 && mode & FOR_CALLER_CLASS == 0;
        let frames = thread.frames().into_iter().skip_while(is_walking).skip(skip as usize);
        let frames: Vec<_> = frames.filter(|frame| shows_hidden || !frame.is_hidden()).collect();
        let anchor = WALKS.with_borrow_mut(|walks| {
            walks.push(frames.into_iter());
            walks.len() as i64
        });
        let end = fill(thread, anchor, mode, count, start, buffer);
        let result = end.and_then(|end| thread.call(fields.consume, args![walker, anchor, skip, count, start, end]));
        WALKS.with_borrow_mut(Vec::pop);
        result.map(|result| result.reference())
    }

    fn JVM_MoreStackWalk(thread, _walker: Unused, mode: i64, anchor: i64, count: i32, start: i32, buffer: Handle) -> i32 {
        fill(thread, anchor, mode, count, start, buffer)
    }

    fn JVM_InitStackTraceElement(thread, element: Handle, info: Handle) {
        let fields = FrameInfo::get(thread)?;
        let method = thread.load(info, fields.member).and_then(|member| thread.load(member, known().member_name.vmtarget));
        let Some(method) = method else { return throw!(thread, Internal, "the stack frame has no method") };
        fill_element(thread, element, Frame { method, bci: thread.load(info, fields.bci) as u16, locks: 0 })
    }
}
