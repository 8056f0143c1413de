//! Which calls are inlined. Sizes are in instructions of the register form, and frequencies are per call of the method
//! that is being compiled.

use tenure_engine::continuation::switches_stacks;
use tenure_engine::form::{Body, Moment};
use tenure_runtime::{Method, Traits, known};

use super::{Builder, Exits, Scope};
use crate::ir::{Op, Value};
use crate::tiers::Record;

/// No larger than the call would be.
const TRIVIAL: usize = 5;
const SMALL: usize = 14;
const LARGEST: usize = 130;

const WARM: f32 = 0.02;
const HOT: f32 = 0.2;

/// Beyond this many nodes only small methods are inlined, and beyond twice as many only trivial ones.
const BUDGET: usize = 1800;

/// Even the JDK's `@ForceInline` yields at these.
const MOST_NODES: usize = 12_000;
const MOST_LEVELS: usize = 48;

const DEEPEST: usize = 12;

/// A method whose own optimised code is larger than this gains little from being copied.
const LARGEST_CODE: usize = 1800;

impl Builder<'_, '_> {
    pub(super) fn is_small(&self, method: &Method) -> bool {
        Body::peek(method).is_some_and(|body| body.insts.len() <= SMALL)
    }

    /// `share` is the part of the current block's runs that would make the call.
    pub(super) fn wants_to_inline(&self, method: &'static Method, share: f32, arguments: &[Value]) -> bool {
        let (nodes, is_forced) = (self.ssa.graph.nodes.len(), method.traits.has(Traits::FORCE_INLINE));
        let is_short = method.code().is_some_and(|code| code.bytes.len() <= 8);
        let body =
            if is_forced || is_short || method.access.is_native() { Body::of(method) } else { Body::peek(method) };
        let Some(body) = body.filter(|_| self.job.inlines && nodes < MOST_NODES && self.outer.len() < MOST_LEVELS)
        else {
            return false;
        };
        let scopes = || self.outer.iter().chain([&self.scope]);
        let recursions = scopes().filter(|scope| scope.body.method == method).count();
        if method.traits.has(Traits::DONT_INLINE) || method.access.is_abstract() || switches_stacks(method) {
            return false;
        }
        let (size, record) = (body.insts.len(), Record::of(body));
        if !self.job.optimizes {
            let is_cheap = size <= if self.job.profiles { TRIVIAL + 3 } else { SMALL } || is_forced;
            return is_cheap
                && recursions == 0
                && nodes < BUDGET
                && self.outer.len() < DEEPEST
                && !record.plan(body).has_loops();
        }
        if is_forced || (size <= TRIVIAL && recursions == 0 && !self.is_exception_constructor(method)) {
            return true;
        }
        let depth = scopes().filter(|scope| !scope.body.method.traits.has(Traits::FORCE_INLINE)).count();
        if recursions > 1 || depth > DEEPEST || nodes > BUDGET * 2 || self.is_exception_constructor(method) {
            return false;
        }
        // An object that is passed to a call has escaped, and a constant may decide the callee's branches.
        let is_promising =
            arguments.iter().any(|&it| matches!(self.ssa.graph[it].op, Op::New(_) | Op::Box(_) | Op::Object(_)));
        let frequency = self.frequency() * share * if is_promising { 3.0 } else { 1.0 };
        if size <= SMALL && frequency < WARM {
            return false;
        }
        let is_compact = record.optimized_size() <= LARGEST_CODE * if is_promising { 2 } else { 1 };
        match size {
            ..=SMALL => is_compact,
            _ => size <= LARGEST && frequency >= HOT && nodes <= BUDGET && is_compact,
        }
    }

    /// It would bring in the whole of filling in a stack trace.
    fn is_exception_constructor(&self, method: &Method) -> bool {
        method.is_constructor() && method.class().is_subtype_of(known().throwable.class)
    }

    /// Control goes on if the call is not inlined.
    pub(super) fn inline(&mut self, method: &'static Method, arguments: &[Value], exits: &mut Exits) -> Option<()> {
        let Some(body) = self.wants_to_inline(method, 1.0, arguments).then(|| Body::peek(method)).flatten() else {
            return Some(());
        };
        self.ssa.world.keep(method.class());
        if self.job.speculates {
            Record::of(body).restore_profile(body);
        }
        let (entries, callee) = (self.frequency(), Scope::new(body, arguments, Some(self.state(Moment::During))));
        self.outer.push(std::mem::replace(&mut self.scope, callee));
        self.parse(0);
        let callee = std::mem::replace(&mut self.scope, self.outer.pop()?);
        // The estimates inside a loop are rough, and must not make the caller's code after it seem hotter.
        let returns: f32 = callee.exits.returns.iter().map(|&(block, _)| self.ssa.graph[block].frequency).sum();
        for &(block, _) in &callee.exits.returns {
            self.ssa.graph[block].frequency *= (entries / returns).min(1.0);
        }
        exits.returns.extend(callee.exits.returns);
        exits.throws.extend(callee.exits.throws);
        None
    }
}
