//! Interpreter frames, which live on a stack of their own, and the engine's part of a thread.
//!
//! A frame is a [`Header`] and then its registers. It names its caller by distance, so frames can be moved. Each run
//! of the interpreter (an *activation*) starts with a sentinel frame that has no method: the frame above returns to it
//! as to any caller, and its next instruction leaves the interpreter.

use std::ptr::{self, NonNull};

use tenure_classfile::descriptor::Kind;
use tenure_runtime::class::rows;
use tenure_runtime::{Thread, vm};

use crate::form::{Body, Inst, Op, Register};

/// Mapped above the limit. A frame is written before it is checked, and deoptimisation pushes its frames unchecked.
const MARGIN: usize = 2 << 20;

/// Lies in [`Thread::engine`]. Stubs and compiled code use it in place.
#[repr(C)]
pub struct Context {
    /// The frame pointer of the innermost stub frame, while Rust runs above it; zero if there is none.
    pub(crate) anchor: usize,
    /// The innermost interpreter frame. It is current whenever the interpreter's loop is not running.
    pub(crate) top: Frame,
    pub(crate) limit: usize,
    /// Where a runtime call leaves its result for compiled code.
    pub result: u64,
    pub arguments: [u64; 3],
    /// The addresses of the class rows and of the card for address zero, which are too large to be operands.
    pub rows: usize,
    pub cards: usize,
    /// The frames since the last entry from Rust have been frozen, and are to be dropped.
    pub(crate) is_abandoned: bool,
    /// A helper has left its instruction to the interpreter.
    pub(crate) is_undone: bool,
    mapping: *mut libc::c_void,
    mapped_bytes: usize,
}

const _: () = assert!(size_of::<Context>() <= size_of::<[usize; 16]>());

impl Context {
    /// Where the context is in a thread.
    pub const OFFSET: usize = std::mem::offset_of!(Thread, engine);

    #[inline(always)]
    pub(crate) fn of(thread: &mut Thread) -> &mut Context {
        // SAFETY: the words are the engine's and large enough, and `attach` has set them.
        unsafe { &mut *thread.engine.as_mut_ptr().cast() }
    }

    /// `None` before `attach` and after `detach`.
    pub(crate) fn peek(thread: &Thread) -> Option<&Context> {
        // SAFETY: as in `of`; the second word is `top`, which is zero until then.
        (thread.engine[1] != 0).then(|| unsafe { &*thread.engine.as_ptr().cast() })
    }

    pub(crate) fn attach(thread: &mut Thread, stack_size: usize) -> bool {
        let mapped_bytes = stack_size.saturating_add(MARGIN);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: a new anonymous mapping affects nothing else.
        let mapping =
            unsafe { libc::mmap(ptr::null_mut(), mapped_bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        let Some(start) = NonNull::new(mapping).filter(|_| mapping != libc::MAP_FAILED) else { return false };
        // SAFETY: the mapping is larger than a header.
        let top = unsafe { Frame::bottom(start.as_ptr().cast()) };
        let (limit, rows, cards) = (mapping.addr() + stack_size, rows::base().addr(), vm().heap.barriers().card_base);
        let context = Context {
            anchor: 0,
            is_abandoned: false,
            is_undone: false,
            top,
            limit,
            result: 0,
            arguments: [0; 3],
            rows,
            cards,
            mapping,
            mapped_bytes,
        };
        // SAFETY: as in `of`.
        unsafe { thread.engine.as_mut_ptr().cast::<Context>().write(context) };
        true
    }

    pub(crate) fn detach(thread: &mut Thread) {
        let context = Context::of(thread);
        // SAFETY: the thread has no frames.
        unsafe { libc::munmap(context.mapping, context.mapped_bytes) };
        thread.engine.fill(0);
    }
}

#[repr(C)]
struct Header {
    /// The instruction in progress. The interpreter stores it before anything that may look at the stack.
    pc: *const Inst,
    body: Option<&'static Body>,
    /// How many bytes lower the caller's registers are.
    distance: u32,
    /// The instruction has thrown, so its operands are no longer roots.
    is_unwinding: bool,
}

/// What a sentinel is in the middle of, and what it does next.
static SENTINEL_CODE: [Inst; 2] =
    [Inst::new(Op::CallStatic, Kind::Void, [0; 3], 0), Inst::new(Op::Exit, Kind::Void, [0; 3], 0)];

/// Points to a frame's first register.
///
/// Its methods are safe on the strength of one rule, which this crate keeps: a `Frame` is used only while it is on its
/// thread's stack or just above the top, by that thread or with the world stopped, and with registers of its own body.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Frame(NonNull<u64>);

impl Frame {
    #[inline(always)]
    fn header<'a>(self) -> &'a mut Header {
        // SAFETY: the type's rule.
        unsafe { self.0.cast::<Header>().sub(1).as_mut() }
    }

    #[inline(always)]
    fn initialize(self, body: Option<&'static Body>, caller: Frame) {
        let pc = body.map_or(SENTINEL_CODE.as_ptr(), |body| body.insts.as_ptr());
        *self.header() = Header { pc, body, distance: (self.address() - caller.address()) as u32, is_unwinding: false };
    }

    /// Begins a stack.
    ///
    /// # Safety
    /// `start` has room for a header and for the frames that will follow.
    pub unsafe fn bottom(start: *mut u64) -> Frame {
        // SAFETY: the caller's promise.
        let bottom = Frame(unsafe { NonNull::new_unchecked(start).byte_add(size_of::<Header>()) });
        bottom.initialize(None, bottom);
        bottom
    }

    /// The frame whose registers are this much higher.
    pub fn raised(self, bytes: usize) -> Frame {
        // SAFETY: the type's rule.
        Frame(unsafe { self.0.byte_add(bytes) })
    }

    /// Where the registers of the next frame go.
    #[inline(always)]
    pub fn above(self) -> Frame {
        self.above_registers(self.body().map_or(1, |body| body.registers))
    }

    #[inline(always)]
    pub fn above_registers(self, registers: u32) -> Frame {
        // SAFETY: `MARGIN` leaves room.
        Frame(unsafe { self.0.add(registers as usize).byte_add(size_of::<Header>()) })
    }

    /// The address after its last register.
    pub fn end(self) -> usize {
        self.above().address() - size_of::<Header>()
    }

    /// Makes a frame of this place, which is [`Frame::above`] `caller`. The registers are left as they are.
    #[inline(always)]
    pub fn begin(self, body: &'static Body, caller: Frame) {
        self.initialize(Some(body), caller);
    }

    pub fn push_sentinel(self) -> Frame {
        let sentinel = self.above();
        sentinel.initialize(None, self);
        sentinel
    }

    #[inline(always)]
    pub fn caller(self) -> Frame {
        // SAFETY: the distance leads to a frame of the same stack.
        Frame(unsafe { self.0.byte_sub(self.header().distance as usize) })
    }

    /// Copies this frame and those up to `top` to a higher place, and returns the new top.
    pub fn lift(self, top: Frame, bytes: usize) -> Frame {
        let (start, length) = (ptr::from_mut(self.header()).cast::<u8>(), top.above().address() - self.address());
        // SAFETY: the caller has checked the limit. The headers are whole after the copy.
        unsafe {
            start.copy_to(start.add(bytes), length);
            start.write_bytes(0xdb, bytes.min(length));
            Frame(self.0.byte_add(bytes)).header().distance += bytes as u32;
            Frame(top.0.byte_add(bytes))
        }
    }

    /// `None` in a sentinel.
    #[inline(always)]
    pub fn body(self) -> Option<&'static Body> {
        self.header().body
    }

    /// The body of a frame that is running an instruction.
    #[inline(always)]
    pub fn running(self) -> &'static Body {
        // SAFETY: a sentinel runs only `Exit`, which does not ask.
        unsafe { self.body().unwrap_unchecked() }
    }

    #[inline(always)]
    pub fn pc(self) -> *const Inst {
        self.header().pc
    }

    #[inline(always)]
    pub fn set_pc(self, pc: *const Inst) {
        self.header().pc = pc;
    }

    #[inline(always)]
    pub fn inst(self) -> &'static Inst {
        // SAFETY: the stored pc is always at an instruction.
        unsafe { &*self.pc() }
    }

    /// The place of the stored pc in the body.
    pub fn index(self) -> u32 {
        self.running().index_of(self.pc())
    }

    pub fn is_unwinding(self) -> bool {
        self.header().is_unwinding
    }

    pub fn set_unwinding(self, is_unwinding: bool) {
        self.header().is_unwinding = is_unwinding;
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.addr().get()
    }

    #[inline(always)]
    pub fn slot(self, register: Register) -> *mut u64 {
        self.0.as_ptr().wrapping_add(register.into())
    }

    #[inline(always)]
    pub fn get(self, register: Register) -> u64 {
        // SAFETY: the type's rule.
        unsafe { self.slot(register).read() }
    }

    #[inline(always)]
    pub fn set(self, register: Register, word: u64) {
        // SAFETY: the type's rule.
        unsafe { self.slot(register).write(word) }
    }
}
