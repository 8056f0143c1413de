//! Copies the frames since the last entry from Rust into the heap, and back onto any thread's stacks.
//!
//! Both stacks are copied as they are, into a `long[]`: a [`Preamble`], the native words, the interpreter's words, and a
//! bitmap of the words that are references. Those objects go into an `Object[]` in the bitmap's order, followed by the
//! mirrors that keep the frames' classes loaded. So a collector sees two plain arrays, and no frozen frame.

use std::ops::ControlFlow;

use smallvec::SmallVec;
use tenure_classfile::descriptor::Kind;
use tenure_heap::{ObjRef, RootVisitor, ShapeId};
use tenure_runtime::class::rows;
use tenure_runtime::{Class, Frozen, Handle, Method, Result, Thread, Thrown, known};

use crate::arch::{self, NativeFrame, StubKind};
use crate::frame::{Context, Frame};
use crate::interpreter::value::{object, word};
use crate::stack::{self, Extent};

/// An activation uses this much below its frame pointer.
const BELOW_ANCHOR: usize = 16;

/// Whether a native method may freeze its callers, or thaw others. Only the interpreter can run it.
pub fn switches_stacks(method: &Method) -> bool {
    let class = method.class();
    method.access.is_native()
        && class.loader.is_boot()
        && (class.name == "jdk/internal/vm/Continuation" || (class == known().object && method.name == "wait0"))
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Preamble {
    /// Where the entry frame was, which the links between native frames are relative to.
    entry: usize,
    native_words: u32,
    interpreter_words: u32,
    /// How many bytes above the lowest sentinel the top frame is.
    top: usize,
}

const PREAMBLE_WORDS: usize = size_of::<Preamble>() / 8;

impl Preamble {
    fn words(self) -> usize {
        (self.native_words + self.interpreter_words) as usize
    }

    fn native_start(self, entry: NativeFrame) -> *mut u64 {
        entry.slot(-arch::ENTRY_BYTES).wrapping_sub(self.native_words as usize)
    }

    /// The address of a word, by its place in the copy.
    fn slot(self, entry: NativeFrame, sentinel: Frame, place: usize) -> *mut u64 {
        match place.checked_sub(self.native_words as usize) {
            None => self.native_start(entry).wrapping_add(place),
            Some(place) => sentinel.slot(0).wrapping_add(place),
        }
    }
}

#[derive(Default)]
struct Roots {
    slots: SmallVec<[*mut u64; 32]>,
    classes: SmallVec<[&'static Class; 4]>,
}

impl RootVisitor for Roots {
    fn root(&mut self, slot: &mut Option<ObjRef>) {
        self.slots.extend(slot.map(|_| std::ptr::from_mut(slot).cast()));
    }

    fn shape(&mut self, shape: ShapeId) {
        let class = rows::class(shape);
        if !class.is_permanent && !self.classes.contains(&class) {
            self.classes.push(class);
        }
    }
}

fn marked(bitmap: &[u64]) -> impl Iterator<Item = usize> {
    bitmap.iter().enumerate().flat_map(|(index, &bits)| crate::set_bits(bits).map(move |bit| index * 64 + bit))
}

/// The contents of a `long[]`, until the next safepoint.
fn contents<'a>(thread: &Thread, array: Handle) -> &'a mut [u64] {
    // SAFETY: the array belongs to one continuation, which one thread at a time has mounted.
    unsafe { std::slice::from_raw_parts_mut(thread.get(array).array_data(), thread.length(array)) }
}

fn preamble(words: &[u64]) -> Preamble {
    // SAFETY: `freeze` wrote it there.
    unsafe { words[..PREAMBLE_WORDS].as_ptr().cast::<Preamble>().read() }
}

pub(crate) fn freeze(thread: &mut Thread, mark: usize) -> Result<Option<Frozen>> {
    let context = Context::of(thread);
    let (anchor, top) = (context.anchor, context.top);
    if NativeFrame(anchor).stub_kind() != StubKind::Activation {
        return Ok(None);
    }
    let (entry, _, sentinel) = stack::segment(context);
    if entry.previous_anchor() != mark {
        return Ok(None);
    }
    let head = Preamble {
        entry: entry.0,
        native_words: ((entry.slot(-arch::ENTRY_BYTES).addr() - (anchor - BELOW_ANCHOR)) / 8) as u32,
        interpreter_words: ((top.address() - sentinel.address()) / 8) as u32 + top.running().registers,
        top: top.address() - sentinel.address(),
    };
    let mut roots = Roots::default();
    stack::visit_roots(Extent { anchor, top, is_whole: false }, &mut roots);

    // A collection updates the slots where they are, so they are read only after both allocations.
    let references = thread.new_array(known().object_array, (roots.slots.len() + roots.classes.len()) as i32)?;
    let length = PREAMBLE_WORDS + head.words() + head.words().div_ceil(64);
    let words = thread.new_array(known().array_of(Kind::Long), length as i32)?;
    let (copy, bitmap) = contents(thread, words).split_at_mut(PREAMBLE_WORDS + head.words());
    let native = head.native_start(entry);
    for slot in roots.slots {
        let place = match slot.addr().wrapping_sub(native.addr()) / 8 {
            place if place < head.native_words as usize => place,
            _ => head.native_words as usize + (slot.addr() - sentinel.address()) / 8,
        };
        bitmap[place / 64] |= 1 << (place % 64);
    }
    let (references_at, count) = (thread.get(references), thread.length(references));
    // SAFETY: the array has room for the preamble and both ranges, which are this thread's frames; each marked word is
    // a reference, and there are no more of them than elements.
    unsafe {
        copy.as_mut_ptr().cast::<Preamble>().write(head);
        let copy = copy.as_mut_ptr().add(PREAMBLE_WORDS);
        copy.copy_from_nonoverlapping(native, head.native_words as usize);
        copy.add(head.native_words as usize)
            .copy_from_nonoverlapping(sentinel.slot(0), head.interpreter_words as usize);
        for (place, index) in marked(bitmap).zip(0..) {
            thread.mutator.store_element(references_at, index, object(copy.add(place).read()));
        }
    }
    for (class, index) in roots.classes.iter().zip((0..count).rev()) {
        thread.set_element(references, index, Some(class.mirror()));
    }
    Ok(Some(Frozen { words, references }))
}

/// Copies the frames below `entry` and above `base`, and returns where they now end. Their references are stale.
///
/// # Safety
/// There is room for them in both places.
unsafe fn restore(words: &[u64], entry: NativeFrame, base: Frame) -> (Extent, Frame) {
    let (head, sentinel) = (preamble(words), base.push_sentinel());
    let (native, interpreted) = words[PREAMBLE_WORDS..][..head.words()].split_at(head.native_words as usize);
    let anchor = NativeFrame(head.native_start(entry).expose_provenance() + BELOW_ANCHOR);
    // SAFETY: the caller's promise. Each link is in a frame that was just copied.
    unsafe {
        head.native_start(entry).copy_from_nonoverlapping(native.as_ptr(), native.len());
        sentinel.slot(0).copy_from_nonoverlapping(interpreted.as_ptr(), interpreted.len());
        let mut link = anchor;
        while link != entry {
            *link.slot(0) = link.caller().0.wrapping_sub(head.entry).wrapping_add(entry.0) as u64;
            link = link.caller();
        }
    }
    (Extent { anchor: anchor.0, top: sentinel.raised(head.top), is_whole: false }, sentinel)
}

pub(crate) fn thaw(thread: &mut Thread, frozen: Frozen) -> Result<()> {
    let head = preamble(contents(thread, frozen.words));
    let (native_bytes, context) = (head.native_words as usize * 8, Context::of(thread));
    let is_too_deep = context.top.above().address() + head.interpreter_words as usize * 8 >= context.limit;
    if is_too_deep || arch::stack_pointer() < thread.stack_limit + native_bytes {
        return Err(thread.throw_stack_overflow());
    }
    // SAFETY: the thread is attached, and has room.
    unsafe { arch::enter_thawed(thread, &frozen, native_bytes) };
    if thread.exception.get().is_some() { Err(Thrown) } else { Ok(()) }
}

/// Called by the stub, with the stack pointer below the place of the frames. Returns the innermost activation.
pub(crate) extern "C" fn place(thread: &mut Thread, frozen: &Frozen, entry: NativeFrame) -> NativeFrame {
    let words = &*contents(thread, frozen.words);
    let (head, context) = (preamble(words), Context::of(thread));
    // SAFETY: `thaw` has checked both stacks.
    let (extent, sentinel) = unsafe { restore(words, entry, context.top) };
    (context.anchor, context.top) = (extent.anchor, extent.top);
    let references = thread.get(frozen.references);
    for (place, index) in marked(&words[PREAMBLE_WORDS + head.words()..]).zip(0..) {
        // SAFETY: the word has just been restored, and `freeze` stored an element for it.
        unsafe { head.slot(entry, sentinel, place).write(word(thread.mutator.load_element(references, index))) };
    }
    // The frames may run for long, and what they drop should not outlive them in the copy.
    thread.release(frozen.words);
    thread.release(frozen.references);
    NativeFrame(extent.anchor)
}

/// Shows frozen frames, by restoring them into scratch memory.
pub(crate) fn walk(thread: &Thread, frozen: Frozen, visit: &mut dyn FnMut(tenure_runtime::Frame) -> ControlFlow<()>) {
    let words = &*contents(thread, frozen.words);
    let mut scratch = vec![0u64; words.len() + 64];
    let native_end = preamble(words).native_words as usize + arch::ENTRY_BYTES as usize / 8;
    scratch[native_end - 1] = StubKind::Entry as u64;
    let entry = NativeFrame(scratch.as_mut_ptr().wrapping_add(native_end).expose_provenance());
    // SAFETY: the scratch memory has room for both stacks, the entry frame and two sentinels.
    let (extent, _) = unsafe { restore(words, entry, Frame::bottom(entry.slot(16))) };
    stack::walk_java(extent, visit);
}

/// Has the interpreter drop the frames since the last entry from Rust when it next looks for a handler.
pub(crate) fn abandon(thread: &mut Thread) -> Thrown {
    Context::of(thread).is_abandoned = true;
    Thrown
}

#[cfg(test)]
mod tests {
    #[test]
    fn marked_words_come_in_order() {
        assert_eq!(super::marked(&[0b101, 0, 1 << 63]).collect::<Vec<_>>(), [0, 2, 191]);
    }
}
