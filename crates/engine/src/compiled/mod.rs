//! What the engine must know of compiled code: where its references are, and how to leave it for the interpreter.
//!
//! Compiled code gives up control only by a call, and each call that can reach a safepoint has a [`Site`]. A site
//! describes every frame that the interpreter would have there, so the code can be abandoned at any of them.

pub mod cache;
pub(crate) mod deopt;
mod faults;
pub mod links;
pub(crate) mod transfer;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, Ordering};

use serde::{Deserialize, Serialize};
use tenure_classfile::descriptor::Kind;
use tenure_heap::{RootSlot, ShapeId};
use tenure_runtime::{Class, Method, Result, Thread};

use crate::arch::{self, NativeFrame};
use crate::form::{Body, Mishap, Register};

/// No compiled frame is larger.
pub const LARGEST_FRAME: usize = 16 << 10;

/// An access below this address always faults.
pub const NULL_PAGE_BYTES: usize = 4096;

/// The site of an access that may fault is this far into the instruction, where no call can return to.
pub const FAULT_SITE_OFFSET: u32 = 1;

/// A function that compiled code calls through [`Stubs::call_runtime`]. Its arguments, which the code leaves in
/// [`crate::Context::arguments`], are not roots. It may reach a
/// safepoint, and its result goes to [`crate::Context::result`].
pub type Helper = fn(&mut Thread, [u64; 3]) -> Result<Reply>;

pub enum Reply {
    Value(u64),
    /// Nothing has been done, and the interpreter is to start the instruction over. The site lists its operands.
    Deoptimize,
}

/// The addresses of the stubs that compiled code uses.
pub struct Stubs {
    pub interpret: usize,
    pub call_runtime: usize,
    /// As `call_runtime`, for a caller that has nothing in registers.
    pub call_runtime_bare: usize,
    pub deoptimize: usize,
}

pub fn stubs() -> Stubs {
    Stubs {
        interpret: crate::interpreter_entry(),
        call_runtime: arch::call_runtime as *const () as usize,
        call_runtime_bare: arch::call_runtime_bare as *const () as usize,
        deoptimize: arch::deoptimize as *const () as usize,
    }
}

/// Where a value is at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    /// At this offset from the frame pointer.
    Slot(i32),
    /// Only where the callee is a stub that saves registers.
    Register(u8),
    Int(i32),
    /// An index into [`Layout::constants`].
    Constant(u32),
    /// An index into [`Layout::constants`], which holds the address of a root.
    Root(u32),
    /// The object with this index among the site's own was never allocated.
    Virtual(u32),
}

/// An instruction of a method, which may be inlined at another.
#[derive(Clone, Copy)]
pub struct Position {
    pub body: &'static Body,
    pub index: u32,
    /// An index into [`Layout::positions`].
    pub caller: Option<u32>,
}

/// The live registers of one frame.
#[derive(Clone, Serialize, Deserialize)]
pub struct FrameState {
    /// An index into [`Layout::positions`].
    pub position: u32,
    /// A range of [`Layout::registers`].
    pub registers: Range<u32>,
    /// An index into [`Layout::frames`].
    pub caller: Option<u32>,
}

pub const LEAST_SHARED_BOX: i32 = -128;

/// An object that escape analysis has taken apart.
pub struct VirtualObject {
    pub class: &'static Class,
    /// `None` unless it is an array.
    pub length: Option<u32>,
    /// The offset, kind and value of each field that is not zero.
    pub fields: Box<[(u32, Kind, Location)]>,
    /// How many times the thread has entered its monitor.
    pub locks: u32,
    /// For a box, the array of those that are shared, which starts with [`LEAST_SHARED_BOX`].
    pub cache: Option<RootSlot>,
}

/// How the innermost frame goes on if it is deoptimised without an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resume {
    /// Its instruction starts over.
    Again,
    /// Its instruction is complete, with what the called method returned.
    WithResult,
    /// Its instruction is complete, with what the helper replied.
    WithReply,
    /// Its instruction starts over, and the site is a guard that has failed: nothing returns to it.
    Trapped(Option<Mishap>),
}

/// What an exception does when it comes out of a site's call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unwind {
    /// Discards the frame.
    Through,
    /// Continues at this offset in the code, still pending.
    Land(u32),
    /// Is left to the interpreter.
    Deoptimize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    /// Where the call returns to, from the start of the code.
    pub offset: u32,
    /// The innermost frame: an index into [`Layout::frames`].
    pub frame: u32,
    /// A range of [`Layout::roots`].
    pub roots: Range<u32>,
    /// A range of [`Layout::objects`].
    pub objects: Range<u32>,
    pub resume: Resume,
    pub unwind: Unwind,
}

/// The tables of one piece of code.
#[derive(Default)]
pub struct Layout {
    /// By ascending offset.
    pub sites: Vec<Site>,
    pub positions: Vec<Position>,
    pub frames: Vec<FrameState>,
    pub registers: Vec<(Register, Location)>,
    /// Slots and registers that hold references, each once for a site.
    pub roots: Vec<Location>,
    pub objects: Vec<VirtualObject>,
    pub constants: Vec<u64>,
    /// The offset of each [`arch::CALL_THROUGH_METHOD`] whose method is always the same.
    pub calls: Vec<(u32, &'static Method)>,
    /// The offset of each word of the code that is an address. Only saving the code needs them.
    pub addresses: Vec<u32>,
    /// The classes that the code refers to, where they can be unloaded. Its frames keep them loaded.
    /// An id is zero once its class has gone.
    pub classes: Vec<AtomicU32>,
}

impl Layout {
    pub fn shrink_to_fit(&mut self) {
        self.sites.shrink_to_fit();
        self.positions.shrink_to_fit();
        self.frames.shrink_to_fit();
        self.registers.shrink_to_fit();
        self.roots.shrink_to_fit();
    }
}

/// By return address, where in its code's list a site was last found. Stack traces meet the same ones again and again.
static SITE_HINTS: [AtomicU16; 4096] = [const { AtomicU16::new(0) }; 4096];

/// Machine code in the [`cache`].
pub struct Code {
    pub start: usize,
    pub size: usize,
    pub body: &'static Body,
    pub layout: Layout,
    /// How often frames have left it for want of something that it assumed.
    pub traps: AtomicU32,
    is_invalid: AtomicBool,
    was_frozen: AtomicBool,
}

impl Code {
    pub fn is_invalid(&self) -> bool {
        self.is_invalid.load(Ordering::Relaxed)
    }

    /// Whether it may have frames that are on no thread's stack.
    pub fn was_frozen(&self) -> bool {
        self.was_frozen.load(Ordering::Relaxed)
    }

    pub(crate) fn note_frozen(&self) {
        if !self.was_frozen() {
            self.was_frozen.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn classes(&self) -> impl Iterator<Item = ShapeId> {
        self.layout.classes.iter().filter_map(|id| ShapeId::new(id.load(Ordering::Relaxed)))
    }

    /// Takes unloaded classes off its list, and says whether there were any.
    pub fn disown(&self, is_dead: impl Fn(ShapeId) -> bool) -> bool {
        let dead =
            self.layout.classes.iter().filter(|id| ShapeId::new(id.load(Ordering::Relaxed)).is_some_and(&is_dead));
        dead.map(|id| id.store(0, Ordering::Relaxed)).count() > 0
    }

    fn site_at(&self, address: usize) -> Option<&Site> {
        let (sites, offset) = (&self.layout.sites, (address - self.start) as u32);
        let hint = &SITE_HINTS[address % SITE_HINTS.len()];
        sites.get(usize::from(hint.load(Ordering::Relaxed))).filter(|site| site.offset == offset).or_else(|| {
            let place = sites.binary_search_by_key(&offset, |site| site.offset).ok()?;
            hint.store(place as u16, Ordering::Relaxed);
            Some(&sites[place])
        })
    }

    /// Makes every frame of the code deoptimise when it is returned to.
    ///
    /// # Safety
    /// The world is stopped, and nothing will enter the code again.
    pub unsafe fn invalidate(&self) {
        self.is_invalid.store(true, Ordering::Relaxed);
        links::remove(self);
        for site in self.layout.sites.iter().filter(|site| site.is_returned_to()) {
            let address = self.start + site.offset as usize;
            let call = arch::call_instruction(address, cache::invalidation_stub());
            // SAFETY: no thread is running the code, and `cache::install` has checked that the patches fit.
            unsafe { std::ptr::with_exposed_provenance_mut::<[u8; arch::CALL_BYTES]>(address).write(call) };
        }
    }
}

impl Site {
    fn is_returned_to(&self) -> bool {
        !matches!(self.resume, Resume::Trapped(_))
    }
}

fn span<T>(table: &[T], range: Range<u32>) -> &[T] {
    &table[range.start as usize..range.end as usize]
}

/// A compiled frame that is suspended at a site.
#[derive(Clone, Copy)]
pub(crate) struct CompiledFrame {
    pub code: &'static Code,
    pub site: &'static Site,
    /// The frame that it has called.
    callee: NativeFrame,
}

impl CompiledFrame {
    #[inline]
    pub fn caller_of(callee: NativeFrame) -> Option<CompiledFrame> {
        let code = cache::find(callee.return_address())?;
        let site = code.site_at(callee.return_address()).expect("a suspended call has a site");
        Some(CompiledFrame { code, site, callee })
    }

    /// Innermost first.
    pub fn positions(self) -> impl Iterator<Item = Position> {
        let layout = &self.code.layout;
        let innermost = layout.positions[layout.frames[self.site.frame as usize].position as usize];
        std::iter::successors(Some(innermost), |inner| inner.caller.map(|caller| layout.positions[caller as usize]))
    }

    /// The live registers of each frame, innermost first.
    pub fn registers(self) -> impl Iterator<Item = &'static [(Register, Location)]> {
        let layout = &self.code.layout;
        let frames = std::iter::successors(Some(self.site.frame), |&inner| layout.frames[inner as usize].caller);
        frames.map(|frame| span(&layout.registers, layout.frames[frame as usize].registers.clone()))
    }

    fn place(self, location: Location) -> *mut u64 {
        match location {
            Location::Slot(offset) => self.callee.caller().slot(offset),
            Location::Register(register) => self.callee.saved(register),
            _ => unreachable!("{location:?} is not in the frame"),
        }
    }

    pub fn roots(self) -> impl Iterator<Item = *mut u64> {
        span(&self.code.layout.roots, self.site.roots.clone()).iter().map(move |&root| self.place(root))
    }
}

/// Shows the code of each compiled frame of `thread`, which is the current one or is stopped.
pub fn for_each_running(thread: &Thread, mut visit: impl FnMut(&'static Code)) {
    let _ = crate::stack::walk(thread, crate::stack::Reach::Stacks, |physical| {
        if let crate::stack::Physical::Compiled(frame) = physical {
            visit(frame.code);
        }
        std::ops::ControlFlow::Continue(())
    });
}
