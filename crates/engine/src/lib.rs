//! Runs bytecode: the register form, the interpreter, and the frames, stubs and deoptimisation that compiled code
//! shares with it.
//!
//! A [`Compiler`] plugs in from above. This crate knows what a compiled frame looks like, and nothing of how it is made.
// Only the stubs of a port call the interpreter.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

pub mod arch;
pub mod compiled;
pub mod continuation;
pub mod form;
mod frame;
pub mod interpreter;
mod stack;

use std::ops::ControlFlow;
use std::sync::OnceLock;

use smallvec::SmallVec;
use tenure_heap::{RootSlot, RootVisitor, ShapeId};
use tenure_runtime::class::rows;
use tenure_runtime::{Class, Engine, Frame, Frozen, Method, Result, Thread, Thrown};

use self::compiled::{Code, Position};
use self::form::Body;
pub use self::frame::Context;
use self::stack::Reach;

/// Turns hot methods into machine code, and decides which are hot.
pub trait Compiler: Send + Sync {
    /// The first value of [`Body::countdown`].
    fn first_countdown(&self, method: &Method) -> i32;

    /// The body's countdown has run out, and this must set it again. It may reach a safepoint.
    fn method_is_hot(&'static self, thread: &mut Thread, body: &'static Body);

    /// The `Loop` at `index` has been passed another [`interpreter::LOOP_PERIOD`] times. It may reach a safepoint.
    ///
    /// The result is code that finishes the frame's work. Its one argument is the address of the frame's registers.
    fn loop_is_hot(&'static self, thread: &mut Thread, body: &'static Body, index: u32) -> Option<usize>;

    /// A frame is leaving `code` because of something that the code did not provide for. It reaches no safepoint.
    fn trapped(&'static self, code: &'static Code, position: Position);

    /// As [`Engine::class_loaded`].
    fn class_loaded(&self, thread: &mut Thread, class: &'static Class);

    /// As [`Engine::classes_unloaded`]. Their bodies are freed afterwards.
    fn classes_unloaded(&self, classes: &[&'static Class]);

    /// As [`Engine::redundant_roots`].
    fn redundant_roots(&self, thread: &Thread) -> Vec<RootSlot>;

    fn compilation_millis(&self) -> u64;
}

/// The engine's stress modes.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// Deoptimise the caller after each call of the runtime.
    pub deoptimize_a_lot: bool,
    /// Move the running frames to another address from time to time.
    pub move_stacks: bool,
}

static SETUP: OnceLock<(Settings, Option<&'static dyn Compiler>)> = OnceLock::new();

fn settings() -> Settings {
    SETUP.get().map(|setup| setup.0).unwrap_or_default()
}

pub fn compiler() -> Option<&'static dyn Compiler> {
    SETUP.get()?.1
}

fn first_countdown(method: &Method) -> i32 {
    compiler().map_or(i32::MAX, |compiler| compiler.first_countdown(method))
}

/// The value of [`Method::entry`] while the method has no compiled code.
#[inline(always)]
pub fn interpreter_entry() -> usize {
    arch::interpret as *const () as usize
}

/// The class with this id, which is loaded.
#[inline(always)]
pub fn class_with_id(id: u32) -> &'static Class {
    rows::class(ShapeId::new(id).expect("no class has the id zero"))
}

/// The process's one engine.
pub struct Executor(());

impl Executor {
    /// Without a compiler, everything is interpreted. Only the first call's arguments count.
    pub fn new(settings: Settings, compiler: Option<&'static dyn Compiler>) -> Executor {
        SETUP.get_or_init(|| (settings, compiler));
        Executor(())
    }
}

impl Engine for Executor {
    fn initial_entry(&self, _: &Method) -> usize {
        interpreter_entry()
    }

    fn call(&self, thread: &mut Thread, method: &'static Method, args: &[u64]) -> Result<u64> {
        assert!(args.len() == usize::from(method.argument_count), "{method:?} was given {} arguments", args.len());
        debug_assert!(thread.exception.get().is_none(), "{method:?} was called with an exception pending");
        let mut padded = SmallVec::<[u64; 16]>::from_slice(args);
        padded.resize(args.len().max(arch::REGISTER_ARGUMENTS), 0);
        // SAFETY: the thread is attached, and the arguments are the method's.
        let result = unsafe { arch::enter(method, thread, padded.as_ptr(), args.len()) };
        if thread.exception.get().is_some() { Err(Thrown) } else { Ok(result) }
    }

    fn walk(&self, thread: &Thread, visit: &mut dyn FnMut(Frame) -> ControlFlow<()>) {
        let _ = stack::walk(thread, Reach::All, |physical| physical.show(visit));
    }

    fn local(&self, thread: &Thread, depth: usize, slot: u16) -> Option<u64> {
        stack::local(thread, depth, slot)
    }

    fn visit_frames(&self, thread: &Thread, visitor: &mut dyn RootVisitor) {
        let _ = stack::walk(thread, Reach::Stacks, |physical| {
            physical.visit_roots(visitor);
            ControlFlow::Continue(())
        });
    }

    fn redundant_roots(&self, thread: &Thread) -> Vec<RootSlot> {
        compiler().map(|compiler| compiler.redundant_roots(thread)).unwrap_or_default()
    }

    fn mark(&self, thread: &mut Thread) -> usize {
        Context::of(thread).anchor
    }

    fn freeze(&self, thread: &mut Thread, mark: usize) -> Result<Option<Frozen>> {
        continuation::freeze(thread, mark)
    }

    fn abandon(&self, thread: &mut Thread) -> Thrown {
        continuation::abandon(thread)
    }

    fn thaw(&self, thread: &mut Thread, frozen: Frozen) -> Result<()> {
        continuation::thaw(thread, frozen)
    }

    fn walk_frozen(&self, thread: &Thread, frozen: Frozen, visit: &mut dyn FnMut(Frame) -> ControlFlow<()>) {
        let _ = continuation::walk(thread, frozen, &mut |physical| physical.show(visit));
    }

    fn attach(&self, thread: &mut Thread, stack_size: usize) -> bool {
        Context::attach(thread, stack_size)
    }

    fn detach(&self, thread: &mut Thread) {
        Context::detach(thread);
    }

    fn class_loaded(&self, thread: &mut Thread, class: &'static Class) {
        if let Some(compiler) = compiler() {
            compiler.class_loaded(thread, class);
        }
    }

    fn prepare(&self, method: &'static Method) {
        Body::of(method);
    }

    fn initializer_ended(&self, initializer: &Method) {
        if Body::peek(initializer).is_some_and(|body| body.attachment.get().is_none()) {
            // SAFETY: its one frame is gone, and the compiler has never seen it.
            unsafe { Body::free(initializer) }
        }
    }

    fn classes_unloaded(&self, classes: &[&'static Class]) {
        if let Some(compiler) = compiler() {
            compiler.classes_unloaded(classes);
        }
        // SAFETY: the classes have no frames, and the compiler has let go of their bodies.
        classes.iter().flat_map(|class| class.methods.all()).for_each(|method| unsafe { Body::free(method) });
    }

    fn code_bytes(&self) -> usize {
        compiled::cache::usage().0
    }

    fn compilation_millis(&self) -> Option<u64> {
        compiler().map(Compiler::compilation_millis)
    }
}

/// The numbers of the bits that are set, lowest first.
#[inline]
fn set_bits(bits: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
    rests.take_while(|&bits| bits != 0).map(|bits| bits.trailing_zeros() as usize)
}
