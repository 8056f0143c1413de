//! `Math`, and the bits of numbers.

use tenure_classfile::descriptor::Kind;

use super::{Builder, Outcome, Use};
use crate::ir::{Binary, Op, Relation, Unary};

impl Builder<'_, '_> {
    /// The operation on the call's arguments, if the processor has it.
    fn directly(&mut self, call: &mut Use<'_>, op: Op) -> Outcome {
        if self.backend.supports(op) {
            Some(self.ssa.op(op, call.method.result, call.arguments))
        } else {
            self.decline(call)
        }
    }

    pub(super) fn mathematics(&mut self, call: &mut Use<'_>) -> Outcome {
        let kind = call.method.result;
        let is_integer = matches!(kind, Kind::Int | Kind::Long);
        let op = match (call.method.name.0, call.arguments) {
            (b"min", &[a, b]) if is_integer => {
                return Some(self.ssa.op(Op::Select(Relation::LESS), kind, &[a, b, a, b]));
            }
            (b"max", &[a, b]) if is_integer => {
                return Some(self.ssa.op(Op::Select(Relation::GREATER), kind, &[a, b, a, b]));
            }
            (b"abs", &[a]) if is_integer => {
                let (zero, negated) = (self.ssa.graph.constant(kind, 0), self.ssa.unary(Unary::Neg, kind, a));
                return Some(self.ssa.op(Op::Select(Relation::LESS), kind, &[a, zero, negated, a]));
            }
            (b"abs", _) => Op::Unary(Unary::Abs),
            (b"sqrt", _) => Op::Unary(Unary::Sqrt),
            (b"floor", _) => Op::Unary(Unary::Floor),
            (b"ceil", _) => Op::Unary(Unary::Ceil),
            (b"rint", _) => Op::Unary(Unary::Rint),
            (b"fma", _) => Op::FusedMultiplyAdd,
            (b"multiplyHigh", _) => Op::Binary(Binary::MulHigh),
            _ => return self.decline(call),
        };
        self.directly(call, op)
    }

    pub(super) fn bits(&mut self, call: &mut Use<'_>) -> Outcome {
        let op = match call.method.name.0 {
            b"numberOfLeadingZeros" => Op::Unary(Unary::LeadingZeros),
            b"numberOfTrailingZeros" => Op::Unary(Unary::TrailingZeros),
            b"bitCount" => Op::Unary(Unary::BitCount),
            b"reverseBytes" => Op::Unary(Unary::ReverseBytes),
            b"rotateLeft" => Op::Binary(Binary::RotateLeft),
            b"floatToRawIntBits" | b"intBitsToFloat" | b"doubleToRawLongBits" | b"longBitsToDouble" => {
                Op::Unary(Unary::Reinterpret)
            }
            _ => return self.decline(call),
        };
        self.directly(call, op)
    }
}
