//! The stack trace inside a `Throwable`.
//!
//! `Throwable.backtrace` is a `long[]` with a method's address and a bytecode index in each element. If a class in it
//! could be unloaded, it is instead an `Object[]` of that array and the mirrors that keep those classes loaded.
//! The `long[]` is longer than the trace if its first frame is not the one that made the exception.

use std::ops::ControlFlow;

use smallvec::SmallVec;
use tenure_classfile::descriptor::Kind;

use crate::{Class, Frame, Handle, Method, Result, Thread, Traits, known, vm};

/// The depth of the traces that are allocated before they are needed.
const RESERVED_DEPTH: usize = 32;

type Frames = SmallVec<[Frame; 64]>;

impl Frame {
    fn pack(self) -> i64 {
        (std::ptr::from_ref(self.method).expose_provenance() as i64) << 16 | i64::from(self.bci)
    }

    /// # Safety
    /// `word` came from `pack`, and the method's class is still loaded.
    unsafe fn unpack(word: i64) -> Frame {
        // SAFETY: the caller's promise.
        let method = unsafe { &*std::ptr::with_exposed_provenance::<Method>((word as u64 >> 16) as usize) };
        Frame { method, bci: word as u16, locks: 0 }
    }

    /// Whether stack traces leave the frame out.
    pub fn is_hidden(&self) -> bool {
        self.method.traits.has(Traits::HIDDEN) && !vm().options.flags.show_hidden_frames
    }
}

fn unloadable(frames: &[Frame]) -> Vec<&'static Class> {
    let mut classes: Vec<_> =
        frames.iter().map(|frame| frame.method.class()).filter(|class| !class.is_permanent).collect();
    classes.sort_unstable_by_key(|class| class.id.index());
    classes.dedup();
    classes
}

impl Thread {
    /// The first result of `test` on the frames, innermost first. A virtual thread's do not include its carrier's.
    pub fn find_frame<T>(&self, mut test: impl FnMut(Frame) -> Option<T>) -> Option<T> {
        let mut found = None;
        vm().engine.walk(self, &mut |frame| {
            if self.boundary == Some(frame.method) {
                return ControlFlow::Break(());
            }
            found = test(frame);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }

    /// The frames beneath those of the virtual thread that is mounted, innermost first.
    pub fn carrier_frames(&self) -> Vec<Frame> {
        let mut frames = Vec::new();
        vm().engine.walk(self, &mut |frame| {
            if !frames.is_empty() || self.boundary == Some(frame.method) {
                frames.push(frame);
            }
            ControlFlow::Continue(())
        });
        frames
    }

    /// Every frame, innermost first.
    pub fn frames(&self) -> Vec<Frame> {
        let mut frames = Vec::new();
        self.find_frame(|frame| {
            frames.push(frame);
            None::<()>
        });
        frames
    }

    /// The frames that a trace for `throwable` shows: not those that are busy making it.
    /// The flag says that the first of them is where it was made, rather than a caller of hidden code.
    fn trace_for(&self, throwable: Handle) -> (Frames, bool) {
        let class = self.class_of(throwable);
        let limit = vm().options.flags.max_java_stack_trace_depth as usize;
        let mut making = ["fillInStackTrace", "<init>"].as_slice();
        let (mut frames, mut starts_at_origin) = (Frames::new(), None);
        self.find_frame(|frame| {
            let is_making = |name: &&str| frame.method.name == *name && class.is_subtype_of(frame.method.class());
            making = making.iter().position(is_making).map_or(&[], |stage| &making[stage..]);
            if making.is_empty() {
                starts_at_origin.get_or_insert(!frame.method.traits.has(Traits::HIDDEN));
                if !frame.is_hidden() {
                    frames.push(frame);
                }
            }
            (frames.len() == limit && limit != 0).then_some(())
        });
        (frames, starts_at_origin == Some(true))
    }

    /// `Throwable.fillInStackTrace`. If memory is short, the trace stays empty.
    pub fn fill_backtrace(&mut self, throwable: Handle) {
        if vm().options.flags.stack_trace_in_throwable && self.try_fill_backtrace(throwable).is_err() {
            self.exception.set(None);
        }
    }

    fn try_fill_backtrace(&mut self, throwable: Handle) -> Result<()> {
        let (frames, starts_at_origin) = self.trace_for(throwable);
        let words = self.new_array(known().array_of(Kind::Long), frames.len() as i32 + i32::from(!starts_at_origin))?;
        let mut backtrace = words;
        let classes = unloadable(&frames);
        if !classes.is_empty() {
            backtrace = self.new_array(known().object_array, classes.len() as i32 + 1)?;
            let elements = std::iter::once(words).chain(classes.iter().map(|class| class.mirror()));
            elements.enumerate().for_each(|(index, element)| self.set_element(backtrace, index, Some(element)));
        }
        self.store(throwable, known().throwable.backtrace, Some(backtrace));
        self.write_trace(throwable, words, &frames);
        Ok(())
    }

    fn write_trace(&self, throwable: Handle, words: Handle, frames: &[Frame]) {
        frames.iter().enumerate().for_each(|(index, frame)| self.set_element(words, index, frame.pack()));
        self.store(throwable, known().throwable.depth, frames.len() as i32);
        self.store(throwable, known().throwable.stack_trace, None);
    }

    pub(crate) fn reserve_backtrace(&mut self, throwable: Handle) -> Result<()> {
        let words = self.new_array(known().array_of(Kind::Long), RESERVED_DEPTH as i32)?;
        let holder = self.new_array(known().object_array, RESERVED_DEPTH as i32 + 1)?;
        self.set_element(holder, 0, Some(words));
        self.store(throwable, known().throwable.backtrace, Some(holder));
        Ok(())
    }

    pub(crate) fn fill_reserved_backtrace(&self, throwable: Handle) {
        let Some(holder) = self.load(throwable, known().throwable.backtrace) else { return };
        let Some(words) = self.element(holder, 0) else { return };
        let (mut frames, _) = self.trace_for(throwable);
        frames.truncate(RESERVED_DEPTH);
        for (index, class) in unloadable(&frames).iter().enumerate() {
            self.set_element(holder, index + 1, Some(class.mirror()));
        }
        self.write_trace(throwable, words, &frames);
    }

    fn words_in(&self, backtrace: Handle) -> Option<Handle> {
        if self.class_of(backtrace) == known().object_array { self.element(backtrace, 0) } else { Some(backtrace) }
    }

    /// The frame that made `throwable`, unless that is hidden.
    pub fn origin(&self, throwable: Handle) -> Option<Frame> {
        let backtrace = self.load(throwable, known().throwable.backtrace)?;
        let (frames, words) = (self.frames_in(backtrace), self.words_in(backtrace)?);
        frames.first().copied().filter(|_| self.length(words) == frames.len())
    }

    /// The frames that `throwable` recorded. The current scope keeps their classes loaded.
    pub fn backtrace(&self, throwable: Handle) -> Vec<Frame> {
        self.load(throwable, known().throwable.backtrace).map(|backtrace| self.frames_in(backtrace)).unwrap_or_default()
    }

    /// The frames in the value of `Throwable.backtrace`.
    pub fn frames_in(&self, backtrace: Handle) -> Vec<Frame> {
        let words = self.words_in(backtrace).map(|words| self.elements::<i64>(words)).unwrap_or_default();
        // SAFETY: `write_trace` packed them, and the backtrace holds their classes.
        words.into_iter().take_while(|&word| word != 0).map(|word| unsafe { Frame::unpack(word) }).collect()
    }
}
