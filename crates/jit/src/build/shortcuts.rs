//! Patterns in which bytecode makes a truth value only to test it, which inlining brings together.

use tenure_classfile::descriptor::Kind;
use tenure_engine::form::{Body, Op as Bytecode};

use super::{Arrival, Builder};
use crate::ir::Op;
use crate::simplify::Question;

/// The most paths that each get a copy of a test.
const MOST_THREADS: usize = 6;

/// The most instructions that are copied on the way to it.
const LONGEST_APPROACH: usize = 4;

/// Where control goes once a register has been set.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sequel {
    Returns,
    GoesTo(u32),
}

/// The constant, if the instruction at `index` only sets its register to 0 or 1 and goes elsewhere.
fn truth_at(body: &Body, index: u32) -> Option<(bool, Sequel)> {
    let (inst, next) = (&body.insts[index as usize], body.insts.get(index as usize + 1)?);
    let sequel = match next.op() {
        Bytecode::Goto => Sequel::GoesTo(body.target(index + 1)),
        Bytecode::Return if next.b == inst.a => Sequel::Returns,
        _ => Sequel::GoesTo(index + 1),
    };
    (inst.op() == Bytecode::Const && inst.kind == Kind::Int && inst.payload() <= 1)
        .then(|| (inst.payload() == 1, sequel))
}

impl Builder<'_, '_> {
    /// Makes a value of a branch that only chooses between 0 and 1. Whatever tests that value has a profile of its
    /// own, where the branch's is shared by all callers. Control goes on if the branch is of another sort.
    pub(super) fn branch_as_value(&mut self, question: Question, targets: [u32; 2]) -> Option<()> {
        let (body, plan) = (self.scope.body, self.scope.plan);
        let [Some((is_true, taken)), Some((other, untaken))] = targets.map(|target| truth_at(body, target)) else {
            return Some(());
        };
        let [register, other_register] = targets.map(|target| body.insts[target as usize].a);
        let returns = |sequel| match sequel {
            Sequel::GoesTo(index) => {
                (body.insts[index as usize].op(), body.insts[index as usize].b) == (Bytecode::Return, register)
            }
            Sequel::Returns => true,
        };
        let is_ahead = |index: u32| targets.iter().all(|&target| plan.block_at(target) < plan.block_at(index));
        let sequel = match taken {
            _ if is_true == other || register != other_register => return Some(()),
            _ if returns(taken) && returns(untaken) => Sequel::Returns,
            Sequel::GoesTo(index)
                if taken == untaken && is_ahead(index) && plan.block_at(targets[0]) > Some(self.scope.block) =>
            {
                taken
            }
            _ => return Some(()),
        };
        let value = self.test(if is_true { question } else { question.negated() });
        self.set(register, value);
        self.scope.states = [None; 2];
        match sequel {
            Sequel::Returns => self.leave(Some(value)),
            Sequel::GoesTo(index) => self.go_to(index),
        }
    }

    /// The instruction at `start` or soon after it, if it returns, or tests what some of the paths know.
    pub(super) fn worth_threading_to(&self, arrivals: &[Arrival], start: u32) -> Option<u32> {
        let rest = &self.scope.body.insts[start as usize..];
        let is_copy = |op| matches!(op, Bytecode::Move | Bytecode::IAndImm);
        let length =
            rest.iter().take(LONGEST_APPROACH + 1).position(|it| !is_copy(it.op()) && it.op() != Bytecode::Const)?;
        let (approach, last, end) = (&rest[..length], &rest[length], start + length as u32);
        if (start + 1..=end).any(|index| self.scope.plan.block_at(index).is_some()) {
            return None;
        }
        let is_worthwhile = match last.op() {
            Bytecode::Return | Bytecode::ReturnVoid => true,
            op if (Bytecode::IfEqImm..=Bytecode::IfNonNull).contains(&op) && arrivals.len() <= MOST_THREADS => {
                let tested = approach.iter().try_rfold(last.b, |register, inst| {
                    if inst.a == register { is_copy(inst.op()).then_some(inst.b) } else { Some(register) }
                })?;
                let decides = |op: Op| op.is_floating() || matches!(op, Op::New(_) | Op::Test(_));
                arrivals
                    .iter()
                    .any(|it| it.1[usize::from(tested)].is_some_and(|value| decides(self.ssa.graph[value].op)))
            }
            _ => false,
        };
        is_worthwhile.then_some(end)
    }
}
