//! Checks, and the paths that exceptions take.
//!
//! An instruction that has never thrown gets no such paths: if it does, the interpreter takes over and remembers.

use tenure_classfile::Name;
use tenure_classfile::descriptor::Kind;
use tenure_engine::compiled::Helper;
use tenure_engine::form::{Body, Mishap, Moment, Op as Bytecode};
use tenure_runtime::{Class, resolve, vm};

use super::control::RARELY;
use super::{Builder, Scope};
use crate::helpers;
use crate::ir::{Node, Null, Op, Routine, State, StateId, Value};
use crate::simplify::Question;

/// What a failed check throws: the class, and the helper that makes one with its message and its stack trace.
#[derive(Clone, Copy)]
pub(super) struct Failure(&'static str, Helper);

impl Failure {
    const NULL_POINTER: Failure = Failure("java/lang/NullPointerException", helpers::throw_null_pointer);
    pub const DIVISION: Failure = Failure("java/lang/ArithmeticException", helpers::throw_division_by_zero);
    pub const BOUNDS: Failure = Failure("java/lang/ArrayIndexOutOfBoundsException", helpers::throw_out_of_bounds);
    pub const CAST: Failure = Failure("java/lang/ClassCastException", helpers::throw_class_cast);
    pub const STORE: Failure = Failure("java/lang/ArrayStoreException", helpers::throw_array_store);
}

/// Whether the handler at `index` does anything with its exception but put it in a variable that is never read.
fn looks_at_exception(body: &Body, index: u32) -> bool {
    let (first, is_live) =
        (&body.insts[index as usize], |index, register| body.live(index, Moment::Before).kind(register).is_some());
    if first.op() == Bytecode::Move && first.b == body.exception_register {
        return is_live(index + 1, first.a) || is_live(index + 1, first.b);
    }
    is_live(index, body.exception_register)
}

impl Builder<'_, '_> {
    /// Whether an exception of this class, thrown here, would be caught in these frames and dropped.
    fn is_dropped(&self, class: &'static Class) -> bool {
        for Scope { body, index, .. } in std::iter::once(&self.scope).chain(self.outer.iter().rev()) {
            for catch in body.catches(*index) {
                match resolve::peek_class(body.method.class(), catch.class) {
                    None if catch.class != 0 => return false,
                    Some(caught) if !class.is_subtype_of(caught) => {}
                    _ => return !looks_at_exception(body, catch.target),
                }
            }
        }
        false
    }

    /// Unless the question holds, the failure's helper is called with `arguments`.
    pub(super) fn check(
        &mut self,
        question: Question,
        Failure(name, thrower): Failure,
        arguments: &[Value],
    ) -> Option<()> {
        if !self.origin().had(Mishap::Threw) {
            return self.guard(question, None);
        }
        self.when(question.negated(), RARELY, |this| {
            // A blank instance finds the same handler.
            if let Some(class) = vm().boot_loader.find(Name::new(name)).filter(|&class| this.is_dropped(class)) {
                let blank = this.allocate(Op::New(class), &[]);
                return this.throw(blank);
            }
            let state = this.state(Moment::During);
            this.allow_allocation();
            this.attempt(Node::new(Op::Perform(Routine::of(thrower)), Kind::Void, arguments).with_state(state));
            this.ssa.op(Op::Unreachable, Kind::Void, &[]);
            None
        })
    }

    pub(super) fn non_null(&mut self, object: Value) -> Option<Value> {
        let question = self.is_non_null(object);
        self.check(question, Failure::NULL_POINTER, &[]).map(|()| object)
    }

    /// Adds a call, and a path from it to the handlers if it has been known to throw.
    pub(super) fn attempt(&mut self, call: Node) -> Value {
        let has_handlers = call.state.is_some_and(|state| self.ssa.graph[state].has_handlers);
        let result = self.ssa.add(call);
        if has_handlers && self.origin().had(Mishap::Threw) {
            let ways = self.split(Node::new(Op::Outcome, Kind::Void, &[]), &[0.97, 0.03]);
            self.ssa.resume(ways[1]);
            let exception = self.ssa.op(Op::Caught, Kind::Reference, &[]);
            self.throw(exception);
            self.ssa.resume(ways[0]);
        }
        result
    }

    /// Takes an exception from the current instruction to its handler. The registers are left as they were.
    pub(super) fn throw(&mut self, exception: Value) -> Option<()> {
        let body = self.scope.body;
        for catch in body.catches(self.scope.index) {
            let caught = resolve::peek_class(body.method.class(), catch.class);
            // A handler that lies behind would make a loop that the plan does not have.
            if (catch.class != 0 && caught.is_none()) || self.scope.plan.block_at(catch.target)? <= self.scope.block {
                let state = self.state(Moment::During);
                return self.throw_out(exception, state);
            }
            let [matched, unmatched] = match caught {
                Some(class) => self.fork(Question::instance(exception, class, Null::Impossible), 0.7),
                None => [Some(self.ssa.block), None],
            };
            if let Some(block) = matched {
                self.ssa.resume(block);
                let register = usize::from(body.exception_register);
                let displaced = self.scope.registers[register].replace(exception);
                self.go_to(catch.target);
                self.scope.registers[register] = displaced;
            }
            self.ssa.resume(unmatched?);
        }
        if self.scope.caller.is_some_and(|caller| self.ssa.graph[caller].has_handlers) {
            self.scope.exits.throws.push((self.ssa.block, exception));
            return None;
        }
        // Nothing will come back to these frames, so they need no values.
        let current = self.state(Moment::During);
        let position = self.ssa.graph[current].position;
        let state = self.ssa.graph.add_state(State {
            position,
            registers: 0..0,
            caller: None,
            objects: 0..0,
            has_handlers: false,
            is_supposed: false,
        });
        self.throw_out(exception, state)
    }

    fn throw_out(&mut self, exception: Value, state: StateId) -> Option<()> {
        self.ssa.add(Node::new(Op::Perform(Routine::of(helpers::throw)), Kind::Void, &[exception]).with_state(state));
        self.ssa.op(Op::Unreachable, Kind::Void, &[]);
        None
    }
}
