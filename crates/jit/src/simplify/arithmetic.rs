//! Folds constants, and turns arithmetic into cheaper arithmetic.

use tenure_classfile::descriptor::Kind;

use super::{Known, Simplifier};
use crate::ir::Binary::{self, *};
use crate::ir::{Node, Op, Unary, Value};

fn width(kind: Kind) -> u32 {
    if kind == Kind::Int { 32 } else { 64 }
}

/// The result is yet to be truncated to its kind.
fn evaluate(op: Binary, kind: Kind, a: i64, b: i64) -> Option<i64> {
    let distance = b as u32 % width(kind);
    let unsigned = if kind == Kind::Int { u64::from(a as u32) } else { a as u64 };
    Some(match op {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        MulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        Div | Rem if b == 0 => return None,
        Div => a.wrapping_div(b),
        Rem => a.wrapping_rem(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << distance,
        Shr => a >> distance,
        Ushr => (unsigned >> distance) as i64,
        RotateLeft if kind == Kind::Int => (a as i32).rotate_left(distance).into(),
        RotateLeft => a.rotate_left(distance),
    })
}

/// A `float` is exact as a `double`, and rounding the result twice is harmless for the four basic operations.
fn as_double(kind: Kind, bits: i64) -> f64 {
    if kind == Kind::Float { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

fn float_bits(kind: Kind, number: f64) -> i64 {
    if kind == Kind::Float { (number as f32).to_bits().into() } else { number.to_bits() as i64 }
}

impl Simplifier<'_, '_> {
    pub(super) fn fold_binary(&mut self, op: Binary, node: &mut Node) -> Option<Value> {
        if op.is_commutative() && self.graph.bits(node.inputs[0]).is_some() {
            node.inputs.swap(0, 1);
        }
        let (kind, left, right) = (node.kind, node.inputs[0], node.inputs[1]);
        match (self.graph.bits(left), self.graph.bits(right)) {
            (known, Some(bits)) if kind.is_float_or_double() => self.fold_float(op, left, known, bits),
            _ if kind.is_float_or_double() => None,
            (Some(a), Some(b)) => evaluate(op, kind, a, b).map(|bits| self.graph.constant(kind, bits)),
            (_, Some(constant)) => self.fold_with_constant(op, left, constant),
            (Some(0), _) if op == Sub => Some(self.unary(Unary::Neg, kind, right)),
            _ => match op {
                Sub | Xor if left == right => Some(self.graph.constant(kind, 0)),
                And | Or if left == right => Some(left),
                Or => self.fold_rotation(left, right).or_else(|| self.fold_rotation(right, left)),
                _ => None,
            },
        }
    }

    fn fold_float(&mut self, op: Binary, left: Value, known: Option<i64>, bits: i64) -> Option<Value> {
        let kind = self.graph[left].kind;
        let b = as_double(kind, bits);
        let result = match (op, known.map(|bits| as_double(kind, bits))) {
            (Add, Some(a)) => a + b,
            (Sub, Some(a)) => a - b,
            (Mul, Some(a)) => a * b,
            (Div, Some(a)) => a / b,
            // The reciprocal of a modest power of two is exact.
            (Div, None) if b.to_bits() << 12 == 0 && (1e-30..1e30).contains(&b.abs()) => {
                return Some(self.binary_with(Mul, left, float_bits(kind, 1.0 / b)));
            }
            _ => return None,
        };
        Some(self.graph.constant(kind, float_bits(kind, result)))
    }

    /// The other input of `value`, and the constant, if it is this operation with a constant.
    fn with_constant(&self, value: Value, op: Binary) -> Option<(Value, i64)> {
        let node = &self.graph[value];
        (node.op == Op::Binary(op)).then(|| Some((node.inputs[0], self.graph.bits(node.inputs[1])?)))?
    }

    fn fold_with_constant(&mut self, op: Binary, left: Value, constant: i64) -> Option<Value> {
        let kind = self.graph[left].kind;
        let is_mask_of =
            |known: Known| known.low >= 0 && constant >= known.high.into() && constant & (constant + 1) == 0;
        Some(match (op, constant) {
            (Add | Sub | Or | Xor, 0) | (Mul | Div, 1) | (And, -1) => left,
            (Shl | Shr | Ushr | RotateLeft, _) if (constant as u32).is_multiple_of(width(kind)) => left,
            (Mul | And, 0) | (Rem, 1 | -1) => self.graph.constant(kind, 0),
            (Mul | Div, -1) => self.unary(Unary::Neg, kind, left),
            (Sub, _) => self.binary_with(Add, left, constant.wrapping_neg()),
            (Mul, 2..) if constant.count_ones() == 1 => self.binary_with(Shl, left, constant.ilog2().into()),
            (And, _) if kind == Kind::Int && is_mask_of(self.known(left)) => left,
            (And, 0xffff_ffff) if let Some(narrow) = self.as_int(left) => self.unary(Unary::ZeroExtend, kind, narrow),
            (Add | And | Or | Xor | Mul, _) => {
                let (inner, earlier) = self.with_constant(left, op)?;
                self.binary_with(op, inner, evaluate(op, kind, earlier, constant)?)
            }
            (Div | Rem, _) if constant != 0 && constant.unsigned_abs() < 1 << (width(kind) - 1) => {
                self.divide(op, left, constant)
            }
            _ => return None,
        })
    }

    fn divide(&mut self, op: Binary, dividend: Value, divisor: i64) -> Value {
        let (kind, size) = (self.graph[dividend].kind, divisor.abs());
        let known = if kind == Kind::Int { self.known(dividend) } else { Known::NOTHING };
        if op == Rem && known.low >= 0 && size.count_ones() == 1 {
            return self.binary_with(And, dividend, size - 1);
        }
        let quotient = self.quotient(dividend, size, known.low >= 0);
        if op == Div {
            return if divisor < 0 { self.unary(Unary::Neg, kind, quotient) } else { quotient };
        }
        let multiple = self.binary_with(Mul, quotient, size);
        self.binary(Sub, dividend, multiple)
    }

    /// Granlund and Montgomery's division by a constant, which is at least two.
    fn quotient(&mut self, dividend: Value, divisor: i64, is_positive: bool) -> Value {
        let kind = self.graph[dividend].kind;
        let (bits, log) = (i64::from(width(kind)), i64::from((divisor - 1).ilog2() + 1));
        let sign = if is_positive { self.graph.constant(kind, 0) } else { self.binary_with(Shr, dividend, bits - 1) };
        if divisor.count_ones() == 1 {
            let bias = self.binary_with(Ushr, sign, bits - log);
            let biased = self.binary(Add, dividend, bias);
            return self.binary_with(Shr, biased, log);
        }
        let multiplier = ((1u128 << (bits - 1 + log)) / divisor as u128 + 1) as i64;
        let floor = if kind == Kind::Int {
            let wide = self.unary(Unary::Convert, Kind::Long, dividend);
            let product = self.binary_with(Mul, wide, multiplier);
            let shifted = self.binary_with(Shr, product, bits - 1 + log);
            self.unary(Unary::Convert, Kind::Int, shifted)
        } else {
            let high = self.binary_with(MulHigh, dividend, multiplier);
            let sum = self.binary(Add, high, dividend);
            self.binary_with(Shr, sum, log - 1)
        };
        self.binary(Sub, floor, sign)
    }

    fn fold_rotation(&mut self, high: Value, low: Value) -> Option<Value> {
        let ((value, left), (other, right)) = (self.with_constant(high, Shl)?, self.with_constant(low, Ushr)?);
        let is_whole = ((left + right) as u32).is_multiple_of(width(self.graph[value].kind));
        (value == other && is_whole).then(|| self.binary_with(RotateLeft, value, left))
    }

    pub(super) fn fold_unary(&mut self, op: Unary, kind: Kind, input: Value) -> Option<Value> {
        let (from, node) = (self.graph[input].kind, &self.graph[input]);
        let Op::Const(bits) = node.op else {
            return match (op, node.op) {
                (Unary::Narrow(narrow), _) => self.known(input).fits(narrow).then_some(input),
                (Unary::Reinterpret, Op::Unary(Unary::Reinterpret)) => Some(node.inputs[0]),
                (Unary::Convert, Op::Unary(Unary::Convert | Unary::ZeroExtend))
                    if (from, kind) == (Kind::Long, Kind::Int) =>
                {
                    Some(node.inputs[0]).filter(|&inner| self.graph[inner].kind == Kind::Int)
                }
                _ => None,
            };
        };
        let is_integer = matches!(from, Kind::Int | Kind::Long);
        let result = match (op, kind) {
            (Unary::Neg, _) if is_integer => bits.wrapping_neg(),
            (Unary::Convert, Kind::Int | Kind::Long) if is_integer => bits,
            (Unary::Convert, Kind::Float) if is_integer => (bits as f32).to_bits().into(),
            (Unary::Convert, _) if is_integer => float_bits(kind, bits as f64),
            (Unary::Convert, Kind::Int) => (as_double(from, bits) as i32).into(),
            (Unary::Convert, Kind::Long) => as_double(from, bits) as i64,
            (Unary::Convert, _) => float_bits(kind, as_double(from, bits)),
            (Unary::Reinterpret, _) => bits,
            (Unary::ZeroExtend, _) => (bits as u32).into(),
            (Unary::Narrow(Kind::Byte), _) => (bits as i8).into(),
            (Unary::Narrow(Kind::Char), _) => (bits as u16).into(),
            (Unary::Narrow(Kind::Short), _) => (bits as i16).into(),
            _ => return None,
        };
        Some(self.graph.constant(kind, result))
    }
}
