//! A [`Stretch`] of frames in the heap.
//!
//! Both stacks are copied as they are, into a `long[]`: a [`Preamble`], the native words, the interpreter's words, and a
//! bitmap of the words that are references. Those objects go into an `Object[]` in the bitmap's order, followed by the
//! mirrors that keep the frames' classes loaded, and by the two arrays of the next piece if there is one. So a collector
//! sees plain arrays, and no frozen frame.
//!
//! The native words begin with a stub frame: the activation that froze them, or else a `Runtime` frame in the place of
//! the callee that went into the piece above.

use tenure_classfile::descriptor::Kind;
use tenure_heap::Obj;
use tenure_runtime::{Class, Frozen, Result, Thread, known};

use crate::arch::{self, NativeFrame, StubKind};
use crate::frame::Frame;
use crate::interpreter::value::{object, word};
use crate::stack::Stretch;

/// A suspended stub frame uses this many words below its frame pointer. Any frame has as many from there up: the link
/// and the return address.
const STUB_WORDS: usize = 2;

/// In words.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Size {
    native: u32,
    interpreter: u32,
}

impl Size {
    pub fn native_bytes(self) -> usize {
        self.native as usize * 8
    }

    pub fn interpreter_bytes(self) -> usize {
        self.interpreter as usize * 8
    }

    fn words(self) -> usize {
        (self.native + self.interpreter) as usize
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Preamble {
    /// Where the native words were, which the links between them are relative to.
    origin: usize,
    size: Size,
    /// Of all the further pieces.
    beneath: Size,
    /// How many bytes above the lowest sentinel the top frame is.
    top: usize,
}

const PREAMBLE_WORDS: usize = size_of::<Preamble>() / 8;

#[inline(always)]
fn for_each_marked(bitmap: &[u64], mut visit: impl FnMut(usize, u32)) {
    let mut ordinal = 0;
    for (index, &bits) in bitmap.iter().enumerate() {
        for bit in crate::set_bits(bits) {
            visit(index * 64 + bit, ordinal);
            ordinal += 1;
        }
    }
}

/// Copies `stretch` into a piece that lies on `rest`. When it is thawed, its outermost frame returns to `exit`.
pub(super) fn freeze(
    thread: &mut Thread,
    stretch: &Stretch,
    (slots, classes): (&[*mut u64], &[&'static Class]),
    exit: usize,
    rest: Option<Frozen>,
) -> Result<Frozen> {
    let native = stretch.innermost.slot(0).wrapping_sub(STUB_WORDS);
    let interpreted = stretch.sentinel.map_or(std::ptr::dangling_mut(), |sentinel| sentinel.slot(0));
    let size = Size {
        native: ((stretch.outermost.0 - stretch.innermost.0) / 8 + 2 * STUB_WORDS) as u32,
        interpreter: (stretch.interpreter_bytes() / 8) as u32,
    };
    let beneath = rest.map(|rest| Piece::of(thread, rest).preamble()).map_or_else(Size::default, |it| Size {
        native: it.size.native + it.beneath.native,
        interpreter: it.size.interpreter + it.beneath.interpreter,
    });
    let top = stretch.top.address().wrapping_sub(interpreted.addr());

    // A collection updates the slots where they are, so they are read only after both allocations.
    let references = thread
        .new_array(known().object_array, (slots.len() + classes.len() + if rest.is_some() { 2 } else { 0 }) as i32)?;
    let bitmap_words = size.words().div_ceil(64);
    let words =
        thread.new_array(known().array_of(Kind::Long), (PREAMBLE_WORDS + size.words() + bitmap_words) as i32)?;
    // SAFETY: the array is new, and has room for the preamble, both ranges and the bitmap. The ranges are this thread's
    // frames, each marked word is a reference, and there are no more of those than elements.
    unsafe {
        let start = thread.get(words).array_data::<u64>();
        start.cast::<Preamble>().write(Preamble { origin: native.addr(), size, beneath, top });
        let (copy, bitmap) = (start.add(PREAMBLE_WORDS), start.add(PREAMBLE_WORDS + size.words()));
        copy.copy_from_nonoverlapping(native, size.native as usize);
        copy.add(size.native as usize).copy_from_nonoverlapping(interpreted, size.interpreter as usize);
        copy.add(size.native as usize - 1).write(exit as u64);
        if stretch.is_cut {
            copy.add(STUB_WORDS - 1).write(StubKind::Runtime as u64);
        }
        let bitmap = std::slice::from_raw_parts_mut(bitmap, bitmap_words);
        for slot in slots {
            let place = match slot.addr().wrapping_sub(native.addr()) / 8 {
                place if place < size.native as usize => place,
                _ => size.native as usize + (slot.addr() - interpreted.addr()) / 8,
            };
            bitmap[place / 64] |= 1 << (place % 64);
        }
        let array = thread.get(references);
        for_each_marked(bitmap, |place, index| {
            thread.mutator.store_element(array, index, object(copy.add(place).read()))
        });
    }
    let links = rest.into_iter().flat_map(|rest| [rest.words, rest.references]);
    (slots.len()..)
        .zip(classes.iter().map(|class| class.mirror()).chain(links))
        .for_each(|(index, object)| thread.set_element(references, index, Some(object)));
    Ok(Frozen { words, references })
}

/// The two arrays, until the next safepoint. They never change once they are made.
#[derive(Clone, Copy)]
pub(super) struct Piece<'t> {
    words: Obj<'t>,
    references: Obj<'t>,
}

impl<'t> Piece<'t> {
    pub fn of(thread: &'t Thread, frozen: Frozen) -> Self {
        Piece { words: thread.get(frozen.words), references: thread.get(frozen.references) }
    }

    pub fn root(self, thread: &Thread) -> Frozen {
        Frozen { words: thread.handle(self.words), references: thread.handle(self.references) }
    }

    fn preamble(self) -> Preamble {
        // SAFETY: `freeze` wrote it there.
        unsafe { self.words.array_data::<Preamble>().read() }
    }

    pub fn size(self) -> Size {
        self.preamble().size
    }

    pub fn beneath(self) -> Size {
        self.preamble().beneath
    }

    pub fn rest(self, thread: &'t Thread) -> Option<Piece<'t>> {
        (self.beneath().native > 0).then_some(())?;
        // SAFETY: with something beneath it, the array ends in these two.
        let from_end =
            |count| unsafe { thread.mutator.load_element(self.references, self.references.array_length() - count) };
        Some(Piece { words: from_end(2)?, references: from_end(1)? })
    }

    /// Copies the frames below `entry` and above `base`, and returns the innermost of each stack.
    ///
    /// # Safety
    /// There is room for them in both places.
    pub unsafe fn restore(self, thread: &Thread, entry: NativeFrame, base: Frame) -> (NativeFrame, Frame) {
        let Preamble { origin, size, top, .. } = self.preamble();
        let (native_words, sentinel) = (size.native as usize, base.push_sentinel());
        let native = entry.slot(-arch::ENTRY_BYTES).wrapping_sub(native_words);
        let frame_at = |place: usize| NativeFrame(native.wrapping_add(place).expose_provenance());
        let (innermost, outermost) = (frame_at(STUB_WORDS), frame_at(native_words - STUB_WORDS));
        // SAFETY: the caller's promise, and the arrays are as `freeze` made them. Each link is in a frame that was copied.
        unsafe {
            let copy = self.words.array_data::<u64>().add(PREAMBLE_WORDS);
            native.copy_from_nonoverlapping(copy, native_words);
            sentinel.slot(0).copy_from_nonoverlapping(copy.add(native_words), size.interpreter as usize);
            let mut link = innermost;
            while link != outermost {
                *link.slot(0) = link.caller().0.wrapping_sub(origin).wrapping_add(native.addr()) as u64;
                link = link.caller();
            }
            *outermost.slot(0) = entry.0 as u64;
            let bitmap = std::slice::from_raw_parts(copy.add(size.words()), size.words().div_ceil(64));
            for_each_marked(bitmap, |place, index| {
                let slot =
                    place.checked_sub(native_words).map_or(native.wrapping_add(place), |it| sentinel.slot(0).add(it));
                slot.write(word(thread.mutator.load_element(self.references, index)));
            });
        }
        (innermost, if size.interpreter == 0 { base } else { sentinel.raised(top) })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn marked_words_come_in_order() {
        let mut seen = Vec::new();
        super::for_each_marked(&[0b101, 0, 1 << 63], |place, ordinal| seen.push((place, ordinal)));
        assert_eq!(seen, [(0, 0), (2, 1), (191, 2)]);
    }
}
