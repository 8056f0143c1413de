//! `Math`, and the bits of numbers.

use tenure_classfile::Name;
use tenure_classfile::descriptor::Kind;
use tenure_runtime::Class;

use super::{Builder, Outcome, Use};
use crate::ir::{Binary, FieldRef, Op, Relation, Unary, Value};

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
            (b"pow", &[base, exponent]) if self.ssa.graph.bits(exponent) == Some(2f64.to_bits() as i64) => {
                return Some(self.ssa.binary(Binary::Mul, base, base));
            }
            (b"min", _) => Op::Extremum(false),
            (b"max", _) => Op::Extremum(true),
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

    /// `None` until the class has its cache of small boxes.
    fn boxed(&mut self, class: &'static Class, number: Value) -> Option<Value> {
        let (holder, descriptor) = match self.ssa.graph[number].kind {
            Kind::Int => ("java/lang/Integer$IntegerCache", "[Ljava/lang/Integer;"),
            _ => ("java/lang/Long$LongCache", "[Ljava/lang/Long;"),
        };
        let holder =
            class.loader.find(Name::new(holder)).filter(|it| it.is_initialized() && self.job.removes_allocations)?;
        let (field, cache) =
            (class.fields.all().iter().find(|it| !it.is_static())?, holder.fields.named("cache", descriptor)?);
        let mirror = self.ssa.mirror(holder);
        let cache = self.read_field(mirror, cache);
        let length = self.ssa.op(Op::ArrayLength, Kind::Int, &[cache]);
        self.ssa.graph.bits(length)?;
        Some(self.allocate(Op::Box(FieldRef(field)), &[number, cache, length]))
    }

    pub(super) fn bits(&mut self, call: &mut Use<'_>) -> Outcome {
        let op = match call.method.name.0 {
            b"valueOf" if call.method.descriptor.starts_with(b"(I)") || call.method.descriptor.starts_with(b"(J)") => {
                return self.boxed(call.method.class(), call.arguments[0]).or_else(|| self.decline(call));
            }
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
