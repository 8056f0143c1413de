//! The compiler: builds SSA form from the register form and its profile, optimises it, and hands it to a [`Backend`].
//! [`engine`] puts it together with the interpreter.
//!
//! Both tiers take the same path, and differ in their [`Job`].

mod build;
pub mod helpers;
pub mod ir;
pub mod leaves;
mod passes;
mod saved;
mod simplify;
mod tiers;
mod world;

use tenure_engine::compiled::Layout;
use tenure_engine::form::Body;
use tenure_engine::{Compiler, Executor, Settings};
use tenure_options::Options;

use self::ir::{Graph, Kernel, Op, Order};
use self::tiers::Tiers;

/// Turns a graph into machine code.
pub trait Backend: Send + Sync {
    /// Whether the processor has an operation that only an intrinsic would ask for.
    fn supports(&self, op: Op) -> bool;

    /// How many indices the kernel would take at a time, if the processor can run it.
    fn lanes(&self, kernel: &Kernel) -> Option<usize>;

    /// Differs between two runs if code from one would be wrong in the other, given the same graph.
    fn edition(&self) -> tenure_cache::Digest;

    /// Position-independent code and its tables, or `None` if its frame would be too large. It does not touch the heap.
    fn emit(&self, graph: &mut Graph, order: &Order, job: &Job) -> Option<(Vec<u8>, Layout)>;
}

/// What to compile, and how.
#[derive(Clone, Copy)]
pub struct Job {
    pub body: &'static Body,
    /// The `Loop` at which the code takes over a running frame; `None` for code that is called.
    pub entry: Option<u32>,
    /// The code keeps the profile up to date, and counts down to the next tier.
    pub profiles: bool,
    /// Inline deeply, and run the passes.
    pub optimizes: bool,
    /// Leave out what the profile has not seen.
    pub speculates: bool,
    pub inlines: bool,
    pub removes_allocations: bool,
}

/// The interpreter, and whichever tiers the options ask for. It only interprets if executable memory is refused.
pub fn engine(options: &Options, backend: impl Backend + 'static) -> Executor {
    let flags = &options.flags;
    let settings = Settings { deoptimize_a_lot: flags.deoptimize_a_lot, move_stacks: flags.move_stacks_a_lot };
    let tiers = Tiers::new(options, Box::new(backend));
    Executor::new(settings, tiers.map(|tiers| -> &'static dyn Compiler { Box::leak(Box::new(tiers)) }))
}
