//! Checks, and the paths that exceptions take.
//!
//! An instruction that has never thrown gets no such paths: if it does, the interpreter takes over and remembers.

use tenure_classfile::descriptor::Kind;
use tenure_engine::compiled::Helper;
use tenure_engine::form::{Mishap, Moment};
use tenure_runtime::resolve;

use super::Builder;
use super::control::RARELY;
use crate::helpers;
use crate::ir::{Node, Null, Op, Routine, State, StateId, Value};
use crate::simplify::Question;

impl Builder<'_, '_> {
    /// Unless the question holds, `thrower` is called with `arguments`.
    pub(super) fn check(&mut self, question: Question, thrower: Helper, arguments: &[Value]) -> Option<()> {
        if !self.origin().had(Mishap::Threw) {
            return self.guard(question, None);
        }
        self.when(question.negated(), RARELY, |this| {
            let state = this.state(Moment::During);
            this.allow_allocation();
            this.attempt(Node::new(Op::Perform(Routine::of(thrower)), Kind::Void, arguments).with_state(state));
            this.ssa.op(Op::Unreachable, Kind::Void, &[]);
            None
        })
    }

    pub(super) fn non_null(&mut self, object: Value) -> Option<Value> {
        let question = self.is_non_null(object);
        self.check(question, helpers::throw_null_pointer, &[]).map(|()| object)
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
        });
        self.throw_out(exception, state)
    }

    fn throw_out(&mut self, exception: Value, state: StateId) -> Option<()> {
        self.ssa.add(Node::new(Op::Perform(Routine::of(helpers::throw)), Kind::Void, &[exception]).with_state(state));
        self.ssa.op(Op::Unreachable, Kind::Void, &[]);
        None
    }
}
