//! One instruction of the register form.

use tenure_classfile::descriptor::Kind;
use tenure_engine::form::{Inst, Moment, Op as B};
use tenure_heap::RootSlot;
use tenure_runtime::resolve::{self, Loadable};

use super::Builder;
use super::exceptions::Failure;
use crate::ir::{Binary, Effects, Op, Relation, Unary, Value};
use crate::leaves;
use crate::saved::Event;
use crate::simplify::Question;

fn binary_of(op: B) -> Option<Binary> {
    Some(match op {
        B::IAdd | B::LAdd | B::FAdd | B::DAdd | B::IAddImm => Binary::Add,
        B::ISub | B::LSub | B::FSub | B::DSub => Binary::Sub,
        B::IMul | B::LMul | B::FMul | B::DMul | B::IMulImm => Binary::Mul,
        B::IDiv | B::LDiv | B::FDiv | B::DDiv => Binary::Div,
        B::IRem | B::LRem => Binary::Rem,
        B::IAnd | B::LAnd | B::IAndImm => Binary::And,
        B::IOr | B::LOr => Binary::Or,
        B::IXor | B::LXor => Binary::Xor,
        B::IShl | B::LShl | B::IShlImm => Binary::Shl,
        B::IShr | B::LShr | B::IShrImm => Binary::Shr,
        B::IUshr | B::LUshr | B::IUshrImm => Binary::Ushr,
        _ => return None,
    })
}

fn relation_of(op: B) -> Relation {
    match op {
        B::IfEq | B::IfEqImm | B::IfSame | B::IfNull => Relation::EQUAL,
        B::IfLt | B::IfLtImm => Relation::LESS,
        B::IfGe | B::IfGeImm => Relation::AT_LEAST,
        B::IfGt | B::IfGtImm => Relation::GREATER,
        B::IfLe | B::IfLeImm => Relation::AT_MOST,
        _ => Relation::NOT_EQUAL,
    }
}

impl Builder<'_, '_> {
    pub(super) fn instruction(&mut self) -> Option<()> {
        let inst = &self.scope.body.insts[self.scope.index as usize];
        self.ssa.world.journal.note(Event::Compiled(self.scope.body, self.scope.index));
        // Another thread may link the instruction at any time, so its operation is read once.
        let op = inst.op();
        match op {
            _ if op.is_conditional() => {
                let left = self.get(inst.b);
                let question = match op {
                    B::IfNull | B::IfNonNull => self.compare_with(left, relation_of(op), 0),
                    _ if (B::IfEqImm..=B::IfLeImm).contains(&op) => {
                        self.compare_with(left, relation_of(op), inst.comparand().into())
                    }
                    _ => Question::compare(left, relation_of(op), self.get(inst.c)),
                };
                self.branch(inst, question)
            }
            B::Goto => self.go_to(self.scope.body.target(self.scope.index)),
            B::Switch => self.switch(inst.switch()?, self.get(inst.b)),
            B::Loop => self.pass_loop(inst),
            B::Return => self.leave(Some(self.get(inst.b))),
            B::ReturnVoid => self.leave(None),
            B::Throw => {
                self.allow_allocation();
                let exception = self.non_null(self.get(inst.b))?;
                self.throw(exception)
            }
            B::Abstract | B::Exit => self.trap(None),
            B::LinkPutStatic | B::PutStatic => self.put_field(inst, true),
            _ if (B::LinkPutField..=B::PutVolatile).contains(&op) => self.put_field(inst, false),
            _ if (B::StoreByte..=B::StoreRef).contains(&op) => self.store_element(inst),
            B::LinkCheckCast | B::CheckCast => self.cast(inst),
            B::MonitorEnter | B::MonitorExit => {
                self.allow_allocation();
                let object = self.non_null(self.get(inst.b))?;
                let op = if op == B::MonitorEnter { Op::MonitorEnter } else { Op::MonitorExit };
                self.with_state(op, Kind::Void, &[object], Moment::Before);
                Some(())
            }
            B::RegisterFinalizer => self.finish_construction(self.get(inst.b)),
            _ if op.has_call_site() && op != B::NewMultiArray => self.invoke(inst, op),
            _ => self.compute(inst, op).map(|result| self.set(inst.a, result)),
        }
    }

    pub(super) fn leave(&mut self, result: Option<Value>) -> Option<()> {
        if self.scope.caller.is_some() {
            if let Some(outermost) = self.scope.loops.first() {
                self.ssa.graph[self.ssa.block].frequency = outermost.entries;
            }
            self.scope.exits.returns.push((self.ssa.block, result));
            return None;
        }
        if result.is_some_and(|result| self.ssa.graph[result].kind == Kind::Reference) {
            self.allow_allocation();
        }
        self.ssa.op(Op::Return, Kind::Void, result.as_slice());
        None
    }

    /// An instruction that has a result and falls through.
    fn compute(&mut self, inst: &'static Inst, op: B) -> Option<Value> {
        let kind = inst.kind.widened();
        if let Some(binary) = binary_of(op) {
            let is_immediate = (B::IAddImm..=B::IUshrImm).contains(&op);
            let right = if is_immediate { self.ssa.graph.int(inst.payload() as i32) } else { self.get(inst.c) };
            if op.can_throw() {
                let is_not_zero = self.compare_with(right, Relation::NOT_EQUAL, 0);
                self.check(is_not_zero, Failure::DIVISION, &[])?;
            }
            return Some(self.ssa.binary(binary, self.get(inst.b), right));
        }
        let mut unary = |op: Unary| self.ssa.unary(op, kind, self.get(inst.b));
        Some(match op {
            B::INeg | B::LNeg | B::FNeg | B::DNeg => unary(Unary::Neg),
            B::I2L | B::I2F | B::I2D | B::L2I | B::L2F | B::L2D => unary(Unary::Convert),
            B::F2I | B::F2L | B::F2D | B::D2I | B::D2L | B::D2F => unary(Unary::Convert),
            B::I2B => unary(Unary::Narrow(Kind::Byte)),
            B::I2C => unary(Unary::Narrow(Kind::Char)),
            B::I2S => unary(Unary::Narrow(Kind::Short)),
            B::Move => self.get(inst.b),
            B::Const => self.ssa.graph.constant(kind, inst.payload() as i64),
            // SAFETY: that is what the payload is.
            B::ConstObject => self.root(unsafe { RootSlot::from_address(inst.payload() as usize) }),
            B::LinkConst => match resolve::peek_constant(self.scope.body.method.class(), inst.c) {
                Some(Loadable::Bits(_, bits)) => self.ssa.graph.constant(kind, bits as i64),
                Some(Loadable::Object(slot)) => self.root(slot),
                None => self.trap(None)?,
            },
            B::LCmp | B::FCmpL | B::DCmpL => self.ssa.op(Op::Order(-1), kind, &[self.get(inst.b), self.get(inst.c)]),
            B::FCmpG | B::DCmpG => self.ssa.op(Op::Order(1), kind, &[self.get(inst.b), self.get(inst.c)]),
            B::FRem | B::DRem => {
                let function =
                    if op == B::FRem { leaves::float_remainder as *const () } else { leaves::double_remainder as _ };
                self.leaf(function, Effects::NONE, kind, &[self.get(inst.b), self.get(inst.c)])
            }
            B::Function => {
                let function = std::ptr::with_exposed_provenance(inst.payload() as usize);
                self.leaf(function, Effects::NONE, kind, &[self.get(inst.b), self.get(inst.c)])
            }
            B::LinkInstanceOf | B::InstanceOf => self.instance_of(inst)?,
            B::LinkGetStatic | B::GetStatic => self.get_field(inst, true)?,
            B::ArrayLength => {
                let array = self.non_null(self.get(inst.b))?;
                self.ssa.op(Op::ArrayLength, Kind::Int, &[array])
            }
            B::LinkNew | B::New => self.new_instance(inst)?,
            B::LinkNewArray | B::NewArray => self.new_array(inst, op)?,
            B::NewMultiArray => self.new_multi_array(inst)?,
            _ if (B::LoadByte..=B::LoadRef).contains(&op) => {
                let (array, index) = self.element(inst)?;
                self.ssa.op(Op::Load(crate::ir::Access::element(inst.kind)), kind, &[array, index])
            }
            _ if (B::LinkGetField..=B::GetReferent).contains(&op) => self.get_field(inst, false)?,
            _ => unreachable!("{op:?} has no result"),
        })
    }

    pub(super) fn root(&mut self, slot: RootSlot) -> Value {
        self.ssa.constant_of(slot.peek().map_or(Op::Const(0), |_| Op::Object(slot)), Kind::Reference)
    }

    pub(super) fn leaf(&mut self, function: *const (), effects: Effects, kind: Kind, arguments: &[Value]) -> Value {
        self.ssa.op(Op::Leaf(function.expose_provenance(), effects), kind, arguments)
    }
}
