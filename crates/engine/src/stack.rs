//! Walks a thread's frames, interpreted and compiled, innermost first.

use std::ops::ControlFlow::{self, Continue};

use tenure_heap::RootVisitor;
use tenure_runtime::Thread;

use crate::arch::{NativeFrame, StubKind};
use crate::compiled::CompiledFrame;
use crate::form::{Body, Moment, Register};
use crate::frame::{Context, Frame};

pub(crate) enum Physical {
    Interpreted(Frame, Moment),
    Compiled(CompiledFrame),
}

/// The frames from an anchor and a top frame downward.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub anchor: usize,
    pub top: Frame,
    /// False for only those since the last entry from Rust.
    pub is_whole: bool,
}

impl Extent {
    pub fn of(thread: &Thread) -> Option<Extent> {
        Context::peek(thread).map(|context| Extent { anchor: context.anchor, top: context.top, is_whole: true })
    }
}

pub(crate) fn walk(thread: &Thread, visit: impl FnMut(Physical) -> ControlFlow<()>) -> ControlFlow<()> {
    Extent::of(thread).map_or(Continue(()), |extent| walk_extent(extent, visit))
}

fn walk_extent(extent: Extent, mut visit: impl FnMut(Physical) -> ControlFlow<()>) -> ControlFlow<()> {
    let (mut anchor, mut frame) = (extent.anchor, extent.top);
    while anchor != 0 {
        let mut stub = NativeFrame(anchor);
        while stub.stub_kind() != StubKind::Entry {
            if stub.stub_kind() == StubKind::Activation {
                // Only a frame that has called into Rust still needs its operands.
                let mut is_calling = stub.0 != anchor;
                while frame.body().is_some() {
                    let moment = if is_calling || frame.is_unwinding() { Moment::During } else { Moment::Before };
                    visit(Physical::Interpreted(frame, moment))?;
                    (frame, is_calling) = (frame.caller(), true);
                }
                frame = frame.caller();
            }
            while let Some(compiled) = CompiledFrame::caller_of(stub) {
                visit(Physical::Compiled(compiled))?;
                stub = stub.caller();
            }
            stub = stub.caller();
        }
        anchor = if extent.is_whole { stub.previous_anchor() } else { 0 };
    }
    Continue(())
}

/// The frames as the specification sees them.
pub(crate) fn walk_java(extent: Extent, visit: &mut dyn FnMut(tenure_runtime::Frame) -> ControlFlow<()>) {
    let mut show = |body: &Body, index: u32| {
        let origin = &body.origins[index as usize];
        let frame = tenure_runtime::Frame { method: body.method, bci: origin.bci, locks: body.locks_held(index) };
        if body.method.intrinsic.is_some() { Continue(()) } else { visit(frame) }
    };
    let _ = walk_extent(extent, |physical| match physical {
        Physical::Interpreted(frame, _) => show(frame.running(), frame.index()),
        Physical::Compiled(frame) => frame.positions().try_for_each(|position| show(position.body, position.index)),
    });
}

/// The word in a local variable of the frame that [`walk_java`] shows at `depth`.
pub(crate) fn local(thread: &Thread, depth: usize, slot: u16) -> Option<u64> {
    let (mut depths, mut found) = (0.., None);
    let mut show = |body: &Body, read: &dyn Fn(Register) -> Option<u64>| {
        if body.method.intrinsic.is_some() || depths.next() != Some(depth) {
            return Continue(());
        }
        found = body.register_of_local(slot).and_then(read);
        ControlFlow::Break(())
    };
    let _ = walk(thread, |physical| match physical {
        Physical::Interpreted(frame, moment) => {
            let body = frame.running();
            show(body, &|register| body.live(frame.index(), moment).kind(register).map(|_| frame.get(register)))
        }
        Physical::Compiled(frame) => frame.positions().zip(frame.registers()).try_for_each(|(position, live)| {
            let location = |register| live.iter().find(|entry| entry.0 == register).map(|entry| entry.1);
            show(position.body, &|register| Some(crate::compiled::deopt::read(thread, frame, &[], location(register)?)))
        }),
    });
    found
}

pub(crate) fn visit_roots(extent: Extent, visitor: &mut dyn RootVisitor) {
    let _ = walk_extent(extent, |physical| {
        let mut root = |slot: *mut u64| {
            // SAFETY: the map says that the word is a reference, and its thread is stopped.
            visitor.root(unsafe { &mut *slot.cast() });
        };
        match physical {
            Physical::Interpreted(frame, moment) => {
                let body = frame.running();
                body.liveness().for_each_reference(body, frame.index(), moment, |register| root(frame.slot(register)));
                let class = body.method.class();
                if !class.is_permanent {
                    visitor.shape(class.id);
                }
            }
            Physical::Compiled(frame) => {
                if !extent.is_whole {
                    frame.code.note_frozen();
                }
                frame.roots().for_each(root);
                frame.code.classes().for_each(|class| visitor.shape(class));
            }
        }
        Continue(())
    });
}

/// The frames from the running activation down to the nearest entry from Rust: the `Entry` frame, and the lowest
/// sentinel among them.
pub(crate) fn segment(context: &Context) -> (NativeFrame, NativeFrame, Frame) {
    let (mut native, mut outermost) = (NativeFrame(context.anchor), NativeFrame(context.anchor));
    let (mut frame, mut sentinel) = (context.top, context.top);
    while native.stub_kind() != StubKind::Entry {
        sentinel = std::iter::successors(Some(frame), |it| it.body().map(|_| it.caller())).last().unwrap_or(frame);
        frame = sentinel.caller();
        while CompiledFrame::caller_of(native).is_some() {
            native = native.caller();
        }
        (outermost, native) = (native, native.caller());
    }
    (native, outermost, sentinel)
}

/// How far [`relocate`] may move the running frames, if there is room to move them clear of where they are.
pub(crate) fn relocation_distance(thread: &mut Thread) -> Option<usize> {
    let native_limit = thread.stack_limit;
    let context = Context::of(thread);
    let (entry, outermost, sentinel) = segment(context);
    let distance =
        (entry.0 - context.anchor + 16).max(context.top.above().address() - sentinel.address()).next_multiple_of(16);
    // A segment that is far from its entry has been moved many times, and must leave the program some stack.
    let has_room = entry.0 - outermost.0 + distance < (entry.0.saturating_sub(native_limit)) / 8;
    (has_room && context.top.above().address() + distance < context.limit).then_some(distance)
}

/// Moves every frame since the last entry from Rust by `distance`, overwrites the old ones, and returns the new place
/// of the activation at `frame`. It is what a virtual thread's frames go through, so it keeps them movable.
pub(crate) extern "C" fn relocate(thread: &mut Thread, frame: NativeFrame, distance: usize) -> NativeFrame {
    let context = Context::of(thread);
    let (entry, outermost, sentinel) = segment(context);
    context.top = sentinel.lift(context.top, distance);
    // The outermost frame's arguments may lie above it, but it has read them by now.
    let (start, length) = (frame.slot(-16).cast::<u8>(), outermost.0 + 16 - (frame.0 - 16));
    let moved = NativeFrame(frame.0 - distance);
    // SAFETY: the stub has moved the stack pointer below the new place. Each link is in a frame that was copied.
    unsafe {
        start.copy_to(start.sub(distance), length);
        start.write_bytes(0xdb, length);
        let mut link = moved;
        while link.caller() != entry {
            *link.slot(0) -= distance as u64;
            link = link.caller();
        }
    }
    context.anchor = moved.0;
    moved
}
