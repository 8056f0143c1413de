//! Encodes instructions.

mod link;

use tenure_jit::ir::Binary;

pub use self::link::{Assembler, Label};

/// 0 to 15 are the general registers, and 16 to 31 the vector ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u8);

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
pub const XMM0: Reg = Reg(16);

/// Never allocated: any sequence may use these two.
pub const SCRATCH: Reg = Reg(tenure_engine::arch::HELPER_REGISTER);
pub const VECTOR_SCRATCH: Reg = Reg(31);
pub const THREAD: Reg = Reg(15);

impl Reg {
    pub fn is_vector(self) -> bool {
        self.0 >= 16
    }

    pub fn bit(self) -> u32 {
        1 << self.0
    }

    pub fn at(self, displacement: i32) -> Mem {
        Mem { base: Some(self), index: None, scale: 0, displacement }
    }

    fn low(self) -> u8 {
        self.0 & 7
    }

    fn high(self) -> u8 {
        self.0 >> 3 & 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mem {
    pub base: Option<Reg>,
    pub index: Option<Reg>,
    /// As a power of two.
    pub scale: u8,
    pub displacement: i32,
}

impl Mem {
    pub fn indexed(self, index: Reg, scale: u8) -> Mem {
        Mem { index: Some(index), scale, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Reg(Reg),
    Mem(Mem),
    /// Relative to the instruction, which must have no immediate.
    At(Label),
}

impl From<Reg> for Operand {
    fn from(register: Reg) -> Operand {
        Operand::Reg(register)
    }
}

impl From<Mem> for Operand {
    fn from(memory: Mem) -> Operand {
        Operand::Mem(memory)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Byte,
    Word,
    Dword,
    Qword,
}

/// A condition code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(pub u8);

impl Cc {
    pub const OVERFLOW: Cc = Cc(0);
    pub const BELOW: Cc = Cc(2);
    pub const EQUAL: Cc = Cc(4);
    pub const NOT_EQUAL: Cc = Cc(5);
    pub const AT_OR_BELOW: Cc = Cc(6);
    pub const ABOVE: Cc = Cc(7);
    pub const SIGN: Cc = Cc(8);
    pub const PARITY: Cc = Cc(10);
    pub const LESS: Cc = Cc(12);
    pub const GREATER: Cc = Cc(15);

    pub const fn negated(self) -> Cc {
        Cc(self.0 ^ 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Rol = 0,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

/// The instructions of one operand that share the opcode `F7`.
#[derive(Clone, Copy)]
pub enum Single {
    Not = 2,
    Neg = 3,
    WideMultiply = 5,
    Divide = 7,
}

/// A mandatory prefix or zero, and the bytes of an opcode.
#[derive(Clone, Copy)]
pub struct Opcode(pub u8, pub &'static [u8]);

/// The fields for the prefix and the map in a VEX prefix, and an opcode.
#[derive(Clone, Copy)]
pub struct Avx(pub u8, pub u8, pub u8);

pub const IMUL: Opcode = Opcode(0, &[0x0f, 0xaf]);
pub const LEA: Opcode = Opcode(0, &[0x8d]);
pub const TEST: Opcode = Opcode(0, &[0x85]);
pub const XCHG: Opcode = Opcode(0, &[0x87]);
pub const LOCK_CMPXCHG: Opcode = Opcode(0xf0, &[0x0f, 0xb1]);
pub const LOCK_CMPXCHG_BYTE: Opcode = Opcode(0xf0, &[0x0f, 0xb0]);
pub const LOCK_XADD: Opcode = Opcode(0xf0, &[0x0f, 0xc1]);
pub const MOVSXD: Opcode = Opcode(0, &[0x63]);
pub const MOVSX_WORD: Opcode = Opcode(0, &[0x0f, 0xbf]);
pub const MOVZX_WORD: Opcode = Opcode(0, &[0x0f, 0xb7]);
pub const POPCNT: Opcode = Opcode(0xf3, &[0x0f, 0xb8]);
pub const TZCNT: Opcode = Opcode(0xf3, &[0x0f, 0xbc]);
pub const LZCNT: Opcode = Opcode(0xf3, &[0x0f, 0xbd]);
pub const ANDPS: Opcode = Opcode(0, &[0x0f, 0x54]);
pub const ORPS: Opcode = Opcode(0, &[0x0f, 0x56]);
pub const XORPS: Opcode = Opcode(0, &[0x0f, 0x57]);
const MOVAPS: Opcode = Opcode(0, &[0x0f, 0x28]);

/// The scalar instructions that differ between `float` and `double` only in their prefix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Min = 0x5d,
    Max = 0x5f,
    Load = 0x10,
    Store = 0x11,
    FromInteger = 0x2a,
    Truncate = 0x2c,
    Sqrt = 0x51,
    Add = 0x58,
    Mul = 0x59,
    /// To the other width.
    Convert = 0x5a,
    Sub = 0x5c,
    Div = 0x5e,
}

impl Scalar {
    pub fn of(op: Binary) -> Scalar {
        match op {
            Binary::Add => Scalar::Add,
            Binary::Sub => Scalar::Sub,
            Binary::Mul => Scalar::Mul,
            _ => Scalar::Div,
        }
    }
}

impl Assembler {
    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    fn extension_bits(reg: Reg, operand: Operand) -> u8 {
        reg.high() << 2
            | match operand {
                Operand::Reg(register) => register.high(),
                Operand::Mem(memory) => memory.index.map_or(0, Reg::high) << 1 | memory.base.map_or(0, Reg::high),
                Operand::At(_) => 0,
            }
    }

    fn encode(&mut self, size: Size, prefix: u8, opcode: &[u8], reg: Reg, operand: Operand) {
        if size == Size::Word {
            self.byte(0x66);
        }
        if prefix != 0 {
            self.byte(prefix);
        }
        let rex = u8::from(size == Size::Qword) << 3 | Assembler::extension_bits(reg, operand);
        // Without a prefix, the byte registers 4 to 7 are `ah` and its kin.
        if rex != 0 || (size == Size::Byte && (reg.0 >= 4 || matches!(operand, Operand::Reg(Reg(4..))))) {
            self.byte(0x40 | rex);
        }
        self.raw(opcode);
        self.modrm(reg, operand);
    }

    fn modrm(&mut self, reg: Reg, operand: Operand) {
        let field = reg.low() << 3;
        let Mem { base, index, scale, displacement } = match operand {
            Operand::Reg(register) => return self.byte(0xc0 | field | register.low()),
            Operand::At(label) => {
                self.byte(field | 5);
                return self.relative(label);
            }
            Operand::Mem(memory) => memory,
        };
        let (mode, length) = match base {
            None => (0, 4),
            Some(base) if displacement == 0 && base.low() != 5 => (0, 0),
            Some(_) if i8::try_from(displacement).is_ok() => (0x40, 1),
            Some(_) => (0x80, 4),
        };
        match (base, index) {
            (Some(base), None) if base.low() != 4 => self.byte(mode | field | base.low()),
            _ => self.raw(&[mode | field | 4, scale << 6 | index.map_or(4, Reg::low) << 3 | base.map_or(5, Reg::low)]),
        }
        self.raw(&displacement.to_le_bytes()[..length]);
    }

    pub fn op(&mut self, size: Size, Opcode(prefix, opcode): Opcode, reg: Reg, operand: impl Into<Operand>) {
        self.encode(size, prefix, opcode, reg, operand.into());
    }

    fn encode_vex(&mut self, Avx(prefix, map, opcode): Avx, width: u8, reg: Reg, other: Reg, operand: Operand) {
        let extensions = Assembler::extension_bits(reg, operand);
        self.raw(&[0xc4, !extensions << 5 | map, width | (!other.0 & 15) << 3 | prefix, opcode]);
        self.modrm(reg, operand);
    }

    /// On scalars.
    pub fn vex(&mut self, size: Size, op: Avx, reg: Reg, other: Reg, operand: impl Into<Operand>) {
        self.encode_vex(op, u8::from(size == Size::Qword) << 7, reg, other, operand.into());
    }

    /// On 256 bits. `other` is the first register of its bank if the instruction has no use for it.
    pub fn avx(&mut self, op: Avx, reg: Reg, other: Reg, operand: impl Into<Operand>) {
        self.encode_vex(op, 1 << 2, reg, other, operand.into());
    }

    /// `vzeroupper`, without which older instructions on floats would be slow.
    pub fn clear_upper_halves(&mut self) {
        self.raw(&[0xc5, 0xf8, 0x77]);
    }

    /// `width` is that of the float. `integer` is the size of a general operand, if there is one.
    pub fn scalar(&mut self, op: Scalar, width: Size, integer: Size, reg: Reg, operand: impl Into<Operand>) {
        self.encode(integer, if width == Size::Qword { 0xf2 } else { 0xf3 }, &[0x0f, op as u8], reg, operand.into());
    }

    pub fn compare_floats(&mut self, width: Size, left: Reg, right: impl Into<Operand>) {
        self.encode(Size::Dword, if width == Size::Qword { 0x66 } else { 0 }, &[0x0f, 0x2e], left, right.into());
    }

    /// `mode` is 0 for the nearest, 1 for down and 2 for up.
    pub fn round(&mut self, width: Size, mode: u8, register: Reg) {
        self.encode(Size::Dword, 0x66, &[0x0f, 0x3a, 0x0a + u8::from(width == Size::Qword)], register, register.into());
        self.byte(mode | 8);
    }

    /// Between registers of either sort, or from memory.
    pub fn load(&mut self, size: Size, to: Reg, from: impl Into<Operand>) {
        match (to.is_vector(), from.into()) {
            (true, Operand::Reg(from)) if from.is_vector() => self.op(Size::Dword, MOVAPS, to, from),
            (true, Operand::Reg(from)) => self.op(size, Opcode(0x66, &[0x0f, 0x6e]), to, from),
            (true, from) => self.scalar(Scalar::Load, size, Size::Dword, to, from),
            (false, Operand::Reg(from)) if from.is_vector() => self.op(size, Opcode(0x66, &[0x0f, 0x7e]), from, to),
            (false, from) => self.op(size, Opcode(0, &[0x8b]), to, from),
        }
    }

    pub fn extend_byte(&mut self, is_signed: bool, to: Reg, from: impl Into<Operand>) {
        self.encode(Size::Byte, 0, &[0x0f, if is_signed { 0xbe } else { 0xb6 }], to, from.into());
    }

    pub fn store(&mut self, size: Size, to: Mem, from: Reg) {
        match from.is_vector() {
            true => self.scalar(Scalar::Store, size, Size::Dword, from, to),
            false => self.encode(size, 0, &[0x88 | u8::from(size != Size::Byte)], from, to.into()),
        }
    }

    fn immediate(&mut self, size: Size, value: i32) {
        self.raw(&value.to_le_bytes()[..[1, 2, 4, 4][size as usize]]);
    }

    pub fn store_immediate(&mut self, size: Size, to: Mem, value: i32) {
        self.encode(size, 0, &[0xc6 | u8::from(size != Size::Byte)], RAX, to.into());
        self.immediate(size, value);
    }

    /// It leaves the flags alone.
    pub fn load_immediate(&mut self, to: Reg, value: i64) {
        if let Ok(small @ ..0) = i32::try_from(value) {
            self.encode(Size::Qword, 0, &[0xc7], RAX, to.into());
            return self.immediate(Size::Dword, small);
        }
        let is_wide = u32::try_from(value).is_err();
        if is_wide || to.high() != 0 {
            self.byte(0x40 | u8::from(is_wide) << 3 | to.high());
        }
        self.byte(0xb8 | to.low());
        self.raw(&value.to_le_bytes()[..if is_wide { 8 } else { 4 }]);
    }

    /// It leaves the flags alone.
    pub fn load_address(&mut self, to: Reg, address: usize) {
        self.raw(&[0x48 | to.high(), 0xb8 | to.low()]);
        self.address(address);
    }

    pub fn alu(&mut self, op: Alu, size: Size, to: Reg, from: impl Into<Operand>) {
        self.encode(size, 0, &[(op as u8) << 3 | 3], to, from.into());
    }

    pub fn alu_immediate(&mut self, op: Alu, size: Size, to: impl Into<Operand>, value: i32) {
        let is_short = i8::try_from(value).is_ok();
        let opcode = if size == Size::Byte { 0x80 } else { 0x81 | u8::from(is_short) << 1 };
        self.encode(size, 0, &[opcode], Reg(op as u8), to.into());
        self.immediate(if is_short { Size::Byte } else { size }, value);
    }

    pub fn test_byte(&mut self, operand: impl Into<Operand>, mask: u8) {
        self.encode(Size::Byte, 0, &[0xf6], RAX, operand.into());
        self.byte(mask);
    }

    pub fn multiply_immediate(&mut self, size: Size, to: Reg, from: impl Into<Operand>, value: i32) {
        self.encode(size, 0, &[0x69], to, from.into());
        self.immediate(Size::Dword, value);
    }

    /// By `cl`, without a distance.
    pub fn shift(&mut self, op: Shift, size: Size, register: Reg, distance: Option<u8>) {
        self.encode(size, 0, &[if distance.is_some() { 0xc1 } else { 0xd3 }], Reg(op as u8), register.into());
        self.raw(distance.as_slice());
    }

    pub fn single(&mut self, op: Single, size: Size, operand: impl Into<Operand>) {
        self.encode(size, 0, &[0xf7], Reg(op as u8), operand.into());
    }

    /// `cdq` or `cqo`.
    pub fn extend_accumulator(&mut self, size: Size) {
        self.raw(if size == Size::Qword { &[0x48, 0x99] } else { &[0x99] });
    }

    pub fn swap_bytes(&mut self, size: Size, register: Reg) {
        self.raw(&[0x40 | u8::from(size == Size::Qword) << 3 | register.high(), 0x0f, 0xc8 | register.low()]);
    }

    /// Sets the whole register to 0 or 1.
    pub fn set(&mut self, Cc(code): Cc, register: Reg) {
        self.encode(Size::Byte, 0, &[0x0f, 0x90 | code], RAX, register.into());
        self.extend_byte(false, register, register);
    }

    pub fn move_if(&mut self, Cc(code): Cc, size: Size, to: Reg, from: impl Into<Operand>) {
        self.encode(size, 0, &[0x0f, 0x40 | code], to, from.into());
    }

    pub fn call_indirect(&mut self, target: impl Into<Operand>) {
        self.encode(Size::Dword, 0, &[0xff], Reg(2), target.into());
    }

    pub fn jump_indirect(&mut self, target: impl Into<Operand>) {
        self.encode(Size::Dword, 0, &[0xff], Reg(4), target.into());
    }

    pub fn call(&mut self, target: Label) {
        self.byte(0xe8);
        self.relative(target);
    }

    /// A locked no-op, which is quicker than `mfence`.
    pub fn fence(&mut self) {
        self.byte(0xf0);
        self.alu_immediate(Alu::Add, Size::Dword, RSP.at(-64), 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes_of(emit: impl FnOnce(&mut Assembler)) -> Vec<u8> {
        let mut assembler = Assembler::default();
        emit(&mut assembler);
        assembler.finish().bytes
    }

    #[test]
    fn the_irregular_registers_are_encoded() {
        let (r12, r13) = (Reg(12), Reg(13));
        assert_eq!(bytes_of(|it| it.load(Size::Qword, RAX, r12.at(0))), [0x49, 0x8b, 0x04, 0x24]);
        assert_eq!(bytes_of(|it| it.load(Size::Dword, RAX, r13.at(0))), [0x41, 0x8b, 0x45, 0x00]);
        assert_eq!(
            bytes_of(|it| it.load(Size::Dword, RCX, RAX.at(16).indexed(r12, 2))),
            [0x42, 0x8b, 0x4c, 0xa0, 0x10]
        );
        assert_eq!(bytes_of(|it| it.store(Size::Byte, RAX.at(0), RSI)), [0x40, 0x88, 0x30]);
        assert_eq!(bytes_of(|it| it.load(Size::Qword, R8, Reg(25))), [0x66, 0x4d, 0x0f, 0x7e, 0xc8]);
    }

    #[test]
    fn a_jump_grows_only_when_it_must() {
        let over = |padding: usize| {
            bytes_of(|it| {
                let end = it.label();
                it.jump_if(Cc::EQUAL, end);
                it.raw(&vec![0x90; padding]);
                it.bind(end);
            })
        };
        assert_eq!(over(127)[..2], [0x74, 127]);
        assert_eq!(over(128)[..6], [0x0f, 0x84, 128, 0, 0, 0]);
    }

    #[test]
    fn a_branch_over_a_jump_is_inverted() {
        let code = bytes_of(|it| {
            let (near, far) = (it.label(), it.label());
            it.jump_if(Cc::EQUAL, near);
            it.jump(far);
            it.bind(near);
            it.byte(0x90);
            it.bind(far);
            it.byte(0xc3);
        });
        assert_eq!(code, [0x75, 1, 0x90, 0xc3]);
    }
}
