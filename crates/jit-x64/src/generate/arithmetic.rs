//! Integer and floating-point operations.

use tenure_classfile::descriptor::Kind;
use tenure_jit::ir::{Binary, Node, Unary, Value};

use super::Generator;
use super::registers::{VECTOR, bank_of};
use crate::asm::*;

impl Generator<'_> {
    pub(super) fn binary(&mut self, value: Value, op: Binary, node: &Node) {
        let (mut left, mut right, size) = (node.inputs[0], node.inputs[1], self.size(value));
        let is_spent = |value: Value| self.registers.register_of(value).is_some() && !self.registers.survives(value);
        let is_wanted = |input: Value| self.registers.register_of(input) == self.registers.preferred(value);
        if op.is_commutative() && is_spent(right) && (!is_spent(left) || is_wanted(right)) {
            (left, right) = (right, left);
        }
        if bank_of(node.kind) == VECTOR {
            let (operand, result) = (self.operand(right), self.define_from(value, left));
            return self.asm.scalar(Scalar::of(op), size, Size::Dword, result, operand);
        }
        match op {
            Binary::Add => self.add(value, left, right),
            Binary::Sub => self.alu(Alu::Sub, value, left, right),
            Binary::And => self.alu(Alu::And, value, left, right),
            Binary::Or => self.alu(Alu::Or, value, left, right),
            Binary::Xor => self.alu(Alu::Xor, value, left, right),
            Binary::Mul => self.multiply(value, left, right),
            Binary::Div | Binary::Rem | Binary::MulHigh => self.wide(op, value, left, right),
            Binary::Shl => self.shift(Shift::Shl, value, left, right),
            Binary::Shr => self.shift(Shift::Sar, value, left, right),
            Binary::Ushr => self.shift(Shift::Shr, value, left, right),
            Binary::RotateLeft => self.shift(Shift::Rol, value, left, right),
        }
    }

    fn alu(&mut self, op: Alu, value: Value, left: Value, right: Value) {
        let size = self.size(value);
        match self.immediate(right) {
            Some(0xff) if op == Alu::And => {
                let (operand, result) = (self.operand(left), self.define_late(value));
                self.asm.extend_byte(false, result, operand);
            }
            Some(immediate) => {
                let result = self.define_from(value, left);
                self.asm.alu_immediate(op, size, result, immediate);
            }
            None => {
                let (operand, result) = (self.operand(right), self.define_from(value, left));
                self.asm.alu(op, size, result, operand);
            }
        }
    }

    /// `lea` spares a copy, and can put the sum where it is wanted.
    fn add(&mut self, value: Value, left: Value, right: Value) {
        let (held, wanted) = (self.registers.register_of(left), self.registers.preferred(value));
        let is_in_place = !self.registers.survives(left) && wanted.is_none_or(|it| Some(it) == held);
        let sum = match (self.immediate(right), self.registers.register_of(right)) {
            _ if is_in_place || held.is_none() => return self.alu(Alu::Add, value, left, right),
            (Some(immediate), _) => self.read(left).at(immediate),
            (None, Some(_)) => self.read(left).at(0).indexed(self.read(right), 0),
            (None, None) => return self.alu(Alu::Add, value, left, right),
        };
        let result = self.define_late(value);
        self.asm.op(self.size(value), LEA, result, sum);
    }

    fn multiply(&mut self, value: Value, left: Value, right: Value) {
        let size = self.size(value);
        match self.immediate(right) {
            Some(factor @ (3 | 5 | 9)) => {
                let (source, result) = (self.read(left), self.define_late(value));
                self.asm.op(size, LEA, result, source.at(0).indexed(source, factor.ilog2() as u8));
            }
            // A shift and a subtraction are ready a cycle sooner, which counts in a hash's chain.
            Some(factor @ 7..) if (factor as u32 + 1).count_ones() == 1 => {
                let (source, result) = (self.read(left), self.define(value));
                self.asm.load(size, result, source);
                self.asm.shift(Shift::Shl, size, result, Some(factor.count_ones() as u8));
                self.asm.alu(Alu::Sub, size, result, source);
            }
            Some(factor) => {
                let (operand, result) = (self.operand(left), self.define_late(value));
                self.asm.multiply_immediate(size, result, operand, factor);
            }
            None => {
                let (operand, result) = (self.operand(right), self.define_from(value, left));
                self.asm.op(size, IMUL, result, operand);
            }
        }
    }

    /// The operations on `rdx:rax`.
    fn wide(&mut self, op: Binary, value: Value, left: Value, right: Value) {
        self.claim(RAX.bit() | RDX.bit());
        let (size, operand) = (self.size(value), self.read(right));
        self.copy_into(RAX, left);
        if op == Binary::MulHigh {
            self.asm.single(Single::WideMultiply, size, operand);
        } else {
            // The processor faults on dividing the least integer by -1.
            let [by_minus_one, done] = self.labels();
            self.asm.alu_immediate(Alu::Cmp, size, operand, -1);
            self.asm.jump_if(Cc::EQUAL, by_minus_one);
            self.asm.extend_accumulator(size);
            self.asm.single(Single::Divide, size, operand);
            self.asm.bind(done);
            self.out_of_line(by_minus_one, done, |this| {
                this.asm.single(Single::Neg, size, RAX);
                this.asm.load_immediate(RDX, 0);
            });
        }
        self.define_in(value, if op == Binary::Div { RAX } else { RDX });
    }

    fn shift(&mut self, op: Shift, value: Value, left: Value, right: Value) {
        let size = self.size(value);
        if let Some(distance) = self.immediate(right) {
            let result = self.define_from(value, left);
            return self.asm.shift(op, size, result, Some(distance as u8 & if size == Size::Qword { 63 } else { 31 }));
        }
        let prefix = [Shift::Shl, Shift::Sar, Shift::Shr].iter().position(|&it| it == op);
        if let Some(prefix) = prefix.filter(|_| self.cpu.bit_manipulation) {
            let (distance, operand, result) = (self.read(right), self.operand(left), self.define_late(value));
            return self.asm.vex(size, Avx(prefix as u8 + 1, 2, 0xf7), result, distance, operand);
        }
        self.claim(RCX.bit());
        self.copy_into(RCX, right);
        let result = self.define_from(value, left);
        self.asm.shift(op, size, result, None);
    }

    pub(super) fn fused_multiply_add(&mut self, value: Value, node: &Node) {
        let (left, right) = (self.read(node.inputs[0]), self.operand(node.inputs[1]));
        let result = self.define_from(value, node.inputs[2]);
        self.asm.vex(self.size(value), Avx(1, 2, 0xb9), result, left, right);
    }

    /// The processor's instruction is wrong for NaN, and for zeroes of different signs.
    pub(super) fn extremum(&mut self, value: Value, is_max: bool, node: &Node) {
        let (size, other) = (self.size(value), self.read(node.inputs[1]));
        let (result, [alike, is_nan, done]) = (self.define_from(value, node.inputs[0]), self.labels());
        self.asm.compare_floats(size, result, other);
        self.asm.jump_if(Cc::EQUAL, alike);
        self.asm.scalar(if is_max { Scalar::Max } else { Scalar::Min }, size, Size::Dword, result, other);
        self.asm.bind(done);
        self.out_of_line(is_nan, done, |this| {
            this.asm.scalar(Scalar::of(Binary::Add), size, Size::Dword, result, other)
        });
        self.out_of_line(alike, done, |this| {
            this.asm.jump_if(Cc::PARITY, is_nan);
            this.asm.op(Size::Dword, if is_max { ANDPS } else { ORPS }, result, other);
        });
    }

    pub(super) fn unary(&mut self, value: Value, op: Unary, node: &Node) {
        let (input, size) = (node.inputs[0], self.size(value));
        let (from, sign) = (self.size(input), 1u128 << if size == Size::Qword { 63 } else { 31 });
        let is_float = [input, value].map(|it| bank_of(self.graph[it].kind) == VECTOR);
        match op {
            Unary::Convert if is_float == [true, false] => return self.truncate(value, input),
            Unary::Neg | Unary::Abs | Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Rint | Unary::ReverseBytes => {}
            Unary::Convert if is_float[0] => {}
            _ => {
                let (operand, result) = (self.operand(input), self.define_late(value));
                return match op {
                    Unary::Convert if is_float[1] => {
                        // The conversion keeps the rest of the register, and would wait for it.
                        self.asm.op(Size::Dword, XORPS, result, result);
                        self.asm.scalar(Scalar::FromInteger, size, from, result, operand);
                    }
                    Unary::Convert if size == Size::Qword => self.asm.op(size, MOVSXD, result, operand),
                    Unary::Reinterpret => self.asm.load(size, result, operand),
                    Unary::Narrow(Kind::Byte) => self.asm.extend_byte(true, result, operand),
                    Unary::Narrow(kind) => {
                        self.asm.op(size, if kind == Kind::Char { MOVZX_WORD } else { MOVSX_WORD }, result, operand)
                    }
                    Unary::LeadingZeros => self.asm.op(from, LZCNT, result, operand),
                    Unary::TrailingZeros => self.asm.op(from, TZCNT, result, operand),
                    Unary::BitCount => self.asm.op(from, POPCNT, result, operand),
                    _ => self.asm.load(Size::Dword, result, operand),
                };
            }
        }
        let result = self.define_from(value, input);
        match op {
            Unary::Neg if !is_float[0] => self.asm.single(Single::Neg, size, result),
            Unary::Neg | Unary::Abs => {
                let (opcode, mask) = if op == Unary::Neg { (XORPS, sign) } else { (ANDPS, sign - 1) };
                let mask = self.constant(mask);
                self.asm.op(Size::Dword, opcode, result, mask);
            }
            Unary::Sqrt => self.asm.scalar(Scalar::Sqrt, size, Size::Dword, result, result),
            Unary::Convert => self.asm.scalar(Scalar::Convert, from, Size::Dword, result, result),
            Unary::ReverseBytes => self.asm.swap_bytes(size, result),
            _ => self.asm.round(size, u8::from(op == Unary::Floor) + 2 * u8::from(op == Unary::Ceil), result),
        }
    }

    /// The processor gives the least integer for whatever does not fit. Java saturates, and makes zero of NaN.
    fn truncate(&mut self, value: Value, input: Value) {
        let (size, width, source, result) = (self.size(value), self.size(input), self.read(input), self.define(value));
        let [unfit, is_nan, done] = self.labels();
        self.asm.scalar(Scalar::Truncate, width, size, result, source);
        self.asm.alu_immediate(Alu::Cmp, size, result, 1);
        self.asm.jump_if(Cc::OVERFLOW, unfit);
        self.asm.bind(done);
        self.out_of_line(is_nan, done, |this| this.asm.load_immediate(result, 0));
        self.out_of_line(unfit, done, |this| {
            this.asm.op(Size::Dword, XORPS, VECTOR_SCRATCH, VECTOR_SCRATCH);
            this.asm.compare_floats(width, source, VECTOR_SCRATCH);
            this.asm.jump_if(Cc::PARITY, is_nan);
            this.asm.jump_if(Cc::BELOW, done);
            this.asm.single(Single::Not, size, result);
        });
    }
}
