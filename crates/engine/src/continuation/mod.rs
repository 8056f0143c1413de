//! Copies the frames since the last entry from Rust into the heap, and back onto any thread's stacks.
//!
//! Deep frames are frozen as a chain of [`Piece`]s, and only the innermost piece is thawed. The next is thawed when that
//! one returns, and until then a further freeze links to it. So a switch costs what has run since the last one, whatever
//! the depth. Meanwhile the `Entry` frame points to the [`Thawing`], through which a walk finds the rest.

mod piece;
mod roots;

use std::cell::Cell;
use std::ops::ControlFlow::{self, Continue};

use smallvec::SmallVec;
use tenure_runtime::{Frozen, Method, Result, Thread, Thrown, known};

use self::piece::Piece;
use self::roots::{Portion, Roots};
use crate::arch::{self, NativeFrame, StubKind};
use crate::frame::{Context, Frame};
use crate::stack::{self, Physical, Stretch};

/// The least sizes of pieces, in bytes. The first is copied at every switch; each further one costs two objects.
const FIRST_PIECE: usize = 512;
const FURTHER_PIECE: usize = 2048;
const LAST_PIECE: usize = 768;

/// Whether a native method may freeze its callers, or thaw others. Only the interpreter can run it.
pub fn switches_stacks(method: &Method) -> bool {
    let class = method.class();
    method.access.is_native()
        && class.loader.is_boot()
        && (class.name == "jdk/internal/vm/Continuation" || (class == known().object && method.name == "wait0"))
}

/// A piece that is on the stacks, or about to be.
pub(crate) struct Thawing {
    piece: Frozen,
    /// The pieces beneath it. A freeze takes them along.
    rest: Cell<Option<Frozen>>,
}

impl NativeFrame {
    /// Only for an `Entry` frame.
    fn thawing<'a>(self) -> Option<&'a Thawing> {
        // SAFETY: the word is zero, or `place` has set it to a variable of the `thaw` that made this frame.
        unsafe { self.slot(arch::THAWING_OFFSET).cast::<Option<&Thawing>>().read() }
    }

    /// The frames beneath this `Entry` frame that are still frozen.
    pub(crate) fn frozen_rest(self) -> Option<Frozen> {
        self.thawing()?.rest.get()
    }
}

pub(crate) fn freeze(thread: &mut Thread, mark: usize) -> Result<Option<Frozen>> {
    let context = Context::of(thread);
    if NativeFrame(context.anchor).stub_kind() != StubKind::Activation {
        return Ok(None);
    }
    let (mut roots, mut parts) = (Roots::default(), SmallVec::<[(Stretch, Portion); 2]>::new());
    let mut next = Some(Stretch::first(context));
    while let Some(mut stretch) = next {
        let portion = roots.gather(&mut stretch, if parts.is_empty() { FIRST_PIECE } else { FURTHER_PIECE });
        next = stretch.next();
        match parts.last_mut().filter(|_| stretch.bytes() < LAST_PIECE) {
            Some(last) => {
                last.0.absorb(stretch);
                last.1.absorb(portion);
            }
            None => parts.push((stretch, portion)),
        }
    }
    let bottom = parts[parts.len() - 1].0.outermost;
    let entry = bottom.caller();
    if entry.previous_anchor() != mark {
        return Ok(None);
    }
    parts.iter().rev().try_fold(entry.frozen_rest(), |rest, (stretch, portion)| {
        piece::freeze(thread, stretch, roots.of(portion), bottom.return_address(), rest).map(Some)
    })
}

/// Has the interpreter drop the frames since the last entry from Rust when it next looks for a handler.
pub(crate) fn abandon(thread: &mut Thread) -> Thrown {
    Context::of(thread).is_abandoned = true;
    Thrown
}

/// Drops the frames that have been abandoned, and gives the `Entry` frame to return from.
pub(crate) fn drop_frames(context: &mut Context) -> NativeFrame {
    let all = Stretch::whole(context);
    let entry = all.outermost.caller();
    entry.thawing().inspect(|thawing| thawing.rest.set(None));
    context.top = all.base;
    entry
}

pub(crate) fn thaw(thread: &mut Thread, frozen: Frozen) -> Result<()> {
    let mut next = Some(frozen);
    while let Some(frozen) = next {
        let piece = Piece::of(thread, frozen);
        let rest = piece.rest(thread).map(|rest| rest.root(thread));
        let (own, beneath) = (piece.size(), piece.beneath());
        let context = Context::of(thread);
        let is_too_deep = context.top.above().address() + own.interpreter_bytes() >= context.limit;
        if is_too_deep || arch::stack_pointer() < thread.stack_limit + own.native_bytes() {
            return Err(thread.throw_stack_overflow());
        }
        let thawing = Thawing { piece: frozen, rest: Cell::new(rest) };
        // Frozen frames count too, or a recursion that yields would fill the heap instead of overflowing.
        thread.stack_limit += beneath.native_bytes();
        Context::of(thread).limit -= beneath.interpreter_bytes();
        // SAFETY: the thread is attached, and has room. No safepoint comes before the next piece takes the result.
        Context::of(thread).result = unsafe { arch::enter_thawed(thread, &thawing, own.native_bytes()) };
        thread.stack_limit -= beneath.native_bytes();
        Context::of(thread).limit += beneath.interpreter_bytes();
        next = thawing.rest.get();
    }
    if thread.exception.get().is_some() { Err(Thrown) } else { Ok(()) }
}

/// Called by the stub, with the stack pointer below the place of the frames. Returns the innermost stub frame.
pub(crate) extern "C" fn place(thread: &mut Thread, thawing: &Thawing, entry: NativeFrame) -> NativeFrame {
    let base = Context::of(thread).top;
    // SAFETY: `thaw` has checked both stacks, and the slot is the frame's own.
    let (anchor, top) = unsafe {
        entry.slot(arch::THAWING_OFFSET).cast::<&Thawing>().write(thawing);
        Piece::of(thread, thawing.piece).restore(thread, entry, base)
    };
    let context = Context::of(thread);
    (context.anchor, context.top) = (anchor.0, top);
    // The frames may run for long, and what they drop should not outlive them in the copy.
    thread.release(thawing.piece.words);
    thread.release(thawing.piece.references);
    anchor
}

/// Shows frozen frames, by restoring them into scratch memory. `visit` must reach no safepoint.
pub(crate) fn walk(
    thread: &Thread,
    frozen: Frozen,
    visit: &mut dyn FnMut(Physical) -> ControlFlow<()>,
) -> ControlFlow<()> {
    /// For the `Entry` frame above its frame pointer, and two sentinels.
    const SPARE_WORDS: usize = 48;
    let mut scratch = Vec::new();
    for piece in std::iter::successors(Some(Piece::of(thread, frozen)), |piece| piece.rest(thread)) {
        let native_words = (piece.size().native_bytes() + arch::ENTRY_BYTES as usize) / 8;
        scratch.resize(native_words + piece.size().interpreter_bytes() / 8 + SPARE_WORDS, 0u64);
        scratch[native_words - 1] = StubKind::Entry as u64;
        let entry = NativeFrame(scratch.as_mut_ptr().wrapping_add(native_words).expose_provenance());
        // SAFETY: the scratch memory has room for both stacks.
        let (anchor, top) = unsafe { piece.restore(thread, entry, Frame::bottom(entry.slot(16))) };
        stack::walk_to_entry(anchor, top, &mut *visit)?;
    }
    Continue(())
}
