//! Walks a thread's frames, interpreted and compiled, innermost first.

use std::ops::ControlFlow::{self, Continue};

use tenure_heap::RootVisitor;
use tenure_runtime::Thread;

use crate::arch::{NativeFrame, StubKind};
use crate::compiled::CompiledFrame;
use crate::form::{Body, Moment, Register};
use crate::frame::{Context, Frame};

#[derive(Clone, Copy)]
pub(crate) enum Physical {
    Interpreted(Frame, Moment),
    Compiled(CompiledFrame),
}

impl Physical {
    /// Its thread is the current one, or is stopped.
    #[inline(always)]
    pub fn visit_roots(self, visitor: &mut (impl RootVisitor + ?Sized)) {
        // SAFETY: the map says that the word is a reference.
        let mut root = |slot: *mut u64| visitor.root(unsafe { &mut *slot.cast() });
        match self {
            Physical::Interpreted(frame, moment) => {
                let (body, class) = (frame.running(), frame.running().method.class());
                body.liveness().for_each_reference(body, frame.index(), moment, |register| root(frame.slot(register)));
                if !class.is_permanent {
                    visitor.shape(class.id);
                }
            }
            Physical::Compiled(frame) => {
                frame.roots().for_each(root);
                frame.code.classes().for_each(|class| visitor.shape(class));
            }
        }
    }

    /// Shows it as the frames that the specification sees.
    pub fn show(self, visit: &mut dyn FnMut(tenure_runtime::Frame) -> ControlFlow<()>) -> ControlFlow<()> {
        let mut show = |body: &Body, index: u32| {
            let origin = &body.origins[index as usize];
            let frame = tenure_runtime::Frame { method: body.method, bci: origin.bci, locks: body.locks_held(index) };
            if body.method.intrinsic.is_some() { Continue(()) } else { visit(frame) }
        };
        match self {
            Physical::Interpreted(frame, _) => show(frame.running(), frame.index()),
            Physical::Compiled(frame) => frame.positions().try_for_each(|it| show(it.body, it.index)),
        }
    }
}

/// Consecutive frames of both stacks, with no entry from Rust among them.
pub(crate) struct Stretch {
    /// A stub frame; or if the stretch `is_cut`, the outermost frame of the one above, which a compiled frame has called.
    pub innermost: NativeFrame,
    pub is_cut: bool,
    pub outermost: NativeFrame,
    /// The interpreter's innermost frame, here or beneath.
    pub top: Frame,
    /// Its lowest sentinel, if it has an activation.
    pub sentinel: Option<Frame>,
    /// The interpreter's innermost frame beneath it.
    pub base: Frame,
}

impl Stretch {
    /// No frames yet.
    fn at(innermost: NativeFrame, top: Frame, is_cut: bool) -> Stretch {
        Stretch { innermost, is_cut, outermost: innermost, top, sentinel: None, base: top }
    }

    /// Takes in frames down to the nearest entry from Rust, or to the first compiled frame at which it `is_complete`.
    #[inline]
    fn grow(
        &mut self,
        is_complete: impl Fn(&Stretch) -> bool,
        mut visit: impl FnMut(Physical) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut kind = if self.is_cut { StubKind::Runtime } else { self.innermost.stub_kind() };
        while kind != StubKind::Entry {
            if kind == StubKind::Activation {
                // Only a frame that has called into Rust still needs its operands.
                let (mut frame, mut is_calling) = (self.base, self.outermost != self.innermost);
                while frame.body().is_some() {
                    let moment = if is_calling || frame.is_unwinding() { Moment::During } else { Moment::Before };
                    visit(Physical::Interpreted(frame, moment))?;
                    (frame, is_calling) = (frame.caller(), true);
                }
                (self.sentinel, self.base) = (Some(frame), frame.caller());
            }
            while let Some(compiled) = CompiledFrame::caller_of(self.outermost) {
                if is_complete(self) {
                    return Continue(());
                }
                visit(Physical::Compiled(compiled))?;
                self.outermost = self.outermost.caller();
            }
            kind = self.outermost.caller().stub_kind();
            if kind != StubKind::Entry {
                self.outermost = self.outermost.caller();
            }
        }
        Continue(())
    }

    /// Shows and takes in frames until it has `least_bytes`, or reaches the entry.
    #[inline]
    pub fn gather(&mut self, least_bytes: usize, mut visit: impl FnMut(Physical)) {
        let _ = self.grow(
            |it| it.bytes() >= least_bytes,
            #[inline(always)]
            |physical| {
                visit(physical);
                Continue(())
            },
        );
    }

    /// From the running stub frame, with no frames yet.
    pub fn first(context: &Context) -> Stretch {
        Stretch::at(NativeFrame(context.anchor), context.top, false)
    }

    /// The one beneath this, with no frames yet; unless this one reaches the entry.
    pub fn next(&self) -> Option<Stretch> {
        CompiledFrame::caller_of(self.outermost).map(|_| Stretch::at(self.outermost, self.base, true))
    }

    /// All the frames since the last entry from Rust.
    pub fn whole(context: &Context) -> Stretch {
        let mut whole = Stretch::first(context);
        whole.gather(usize::MAX, |_| ());
        whole
    }

    pub fn absorb(&mut self, next: Stretch) {
        (self.outermost, self.sentinel, self.base) = (next.outermost, next.sentinel.or(self.sentinel), next.base);
    }

    /// From its lowest sentinel's register to its top frame's last.
    pub fn interpreter_bytes(&self) -> usize {
        self.sentinel.map_or(0, |sentinel| self.top.end() - sentinel.address())
    }

    pub fn bytes(&self) -> usize {
        self.outermost.0 - self.innermost.0 + self.interpreter_bytes()
    }
}

/// Shows the frames from a stub frame down to the nearest entry from Rust, and gives that and the interpreter's frame
/// beneath them.
#[inline]
pub(crate) fn walk_to_entry(
    anchor: NativeFrame,
    top: Frame,
    visit: impl FnMut(Physical) -> ControlFlow<()>,
) -> ControlFlow<(), (NativeFrame, Frame)> {
    if anchor.stub_kind() == StubKind::Entry {
        return Continue((anchor, top));
    }
    let mut stretch = Stretch::at(anchor, top, false);
    stretch.grow(|_| false, visit)?;
    Continue((stretch.outermost.caller(), stretch.base))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// The frames that are on the thread's stacks.
    Stacks,
    /// And those of its continuations that it has yet to thaw.
    All,
}

pub(crate) fn walk(
    thread: &Thread,
    reach: Reach,
    mut visit: impl FnMut(Physical) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let Some(&Context { mut anchor, mut top, .. }) = Context::peek(thread) else { return Continue(()) };
    while anchor != 0 {
        let (entry, base) = walk_to_entry(NativeFrame(anchor), top, &mut visit)?;
        if let Some(rest) = entry.frozen_rest().filter(|_| reach == Reach::All) {
            crate::continuation::walk(thread, rest, &mut visit)?;
        }
        (anchor, top) = (entry.previous_anchor(), base);
    }
    Continue(())
}

/// The word in a local variable of the frame that [`Physical::show`] shows at `depth`.
pub(crate) fn local(thread: &Thread, depth: usize, slot: u16) -> Option<u64> {
    let (mut depths, mut found) = (0.., None);
    let mut show = |body: &Body, read: &dyn Fn(Register) -> Option<u64>| {
        if body.method.intrinsic.is_some() || depths.next() != Some(depth) {
            return Continue(());
        }
        found = body.register_of_local(slot).and_then(read);
        ControlFlow::Break(())
    };
    let _ = walk(thread, Reach::All, |physical| match physical {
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

/// How far [`relocate`] may move the running frames, if there is room to move them clear of where they are.
pub(crate) fn relocation_distance(thread: &mut Thread) -> Option<usize> {
    let native_limit = thread.stack_limit;
    let context = Context::of(thread);
    let Stretch { outermost, sentinel, .. } = Stretch::whole(context);
    let (entry, sentinel) = (outermost.caller(), sentinel?);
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
    let Stretch { outermost, sentinel, .. } = Stretch::whole(context);
    let (entry, sentinel) = (outermost.caller(), sentinel.expect("an activation has asked for the move"));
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
