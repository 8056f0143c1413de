//! Opcodes, and the one reader of instructions.
//!
//! The reader folds the forms that differ only in encoding. It never yields `wide`, `ldc_w`, `goto_w`, `jsr_w`,
//! `iload_0` and its kin, `iconst_*` or `bipush`: they become the general instruction (`sipush` for the constants).

use crate::descriptor::Kind;
use crate::reader::{Reader, Truncated};

macro_rules! opcodes {
    ($($name:ident)*) => {
        /// The opcodes of JVMS 6.5.
        pub mod op {
            #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
            enum Number { $($name),* }

            $(pub const $name: u8 = Number::$name as u8;)*
        }

        const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

opcodes! {
    NOP ACONST_NULL ICONST_M1 ICONST_0 ICONST_1 ICONST_2 ICONST_3 ICONST_4 ICONST_5 LCONST_0 LCONST_1
    FCONST_0 FCONST_1 FCONST_2 DCONST_0 DCONST_1 BIPUSH SIPUSH LDC LDC_W LDC2_W
    ILOAD LLOAD FLOAD DLOAD ALOAD ILOAD_0 ILOAD_1 ILOAD_2 ILOAD_3 LLOAD_0 LLOAD_1 LLOAD_2 LLOAD_3
    FLOAD_0 FLOAD_1 FLOAD_2 FLOAD_3 DLOAD_0 DLOAD_1 DLOAD_2 DLOAD_3 ALOAD_0 ALOAD_1 ALOAD_2 ALOAD_3
    IALOAD LALOAD FALOAD DALOAD AALOAD BALOAD CALOAD SALOAD
    ISTORE LSTORE FSTORE DSTORE ASTORE ISTORE_0 ISTORE_1 ISTORE_2 ISTORE_3 LSTORE_0 LSTORE_1 LSTORE_2 LSTORE_3
    FSTORE_0 FSTORE_1 FSTORE_2 FSTORE_3 DSTORE_0 DSTORE_1 DSTORE_2 DSTORE_3 ASTORE_0 ASTORE_1 ASTORE_2 ASTORE_3
    IASTORE LASTORE FASTORE DASTORE AASTORE BASTORE CASTORE SASTORE
    POP POP2 DUP DUP_X1 DUP_X2 DUP2 DUP2_X1 DUP2_X2 SWAP
    IADD LADD FADD DADD ISUB LSUB FSUB DSUB IMUL LMUL FMUL DMUL IDIV LDIV FDIV DDIV IREM LREM FREM DREM
    INEG LNEG FNEG DNEG ISHL LSHL ISHR LSHR IUSHR LUSHR IAND LAND IOR LOR IXOR LXOR IINC
    I2L I2F I2D L2I L2F L2D F2I F2L F2D D2I D2L D2F I2B I2C I2S LCMP FCMPL FCMPG DCMPL DCMPG
    IFEQ IFNE IFLT IFGE IFGT IFLE IF_ICMPEQ IF_ICMPNE IF_ICMPLT IF_ICMPGE IF_ICMPGT IF_ICMPLE IF_ACMPEQ IF_ACMPNE
    GOTO JSR RET TABLESWITCH LOOKUPSWITCH IRETURN LRETURN FRETURN DRETURN ARETURN RETURN
    GETSTATIC PUTSTATIC GETFIELD PUTFIELD INVOKEVIRTUAL INVOKESPECIAL INVOKESTATIC INVOKEINTERFACE INVOKEDYNAMIC
    NEW NEWARRAY ANEWARRAY ARRAYLENGTH ATHROW CHECKCAST INSTANCEOF MONITORENTER MONITOREXIT
    WIDE MULTIANEWARRAY IFNULL IFNONNULL GOTO_W JSR_W
}

const _: () = assert!(op::IINC == 132 && op::JSR_W == 201);

/// The specification's name for an opcode.
pub fn mnemonic(opcode: u8) -> String {
    NAMES.get(usize::from(opcode)).map_or_else(|| format!("opcode {opcode}"), |name| name.to_ascii_lowercase())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand<'a> {
    None,
    /// `sipush`.
    Int(i32),
    /// Loads, stores and `ret`.
    Local(u16),
    Increment {
        local: u16,
        by: i16,
    },
    /// A constant pool index.
    Constant(u16),
    /// Where a branch goes, from the start of the code.
    Target(u32),
    Switch(Switch<'a>),
    /// `newarray`.
    Element(Kind),
    /// `multianewarray`.
    Dimensions {
        class: u16,
        count: u8,
    },
}

/// Either kind of switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch<'a> {
    pc: u32,
    pub default: u32,
    /// The first key of a `tableswitch`.
    pub low: Option<i32>,
    table: &'a [u8],
}

impl<'a> Switch<'a> {
    /// Each key and its target, from the start of the code.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, u32)> + Clone + 'a {
        let word = |bytes: &[u8]| i32::from_be_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
        let width = if self.low.is_some() { 4 } else { 8 };
        self.table.chunks_exact(width).enumerate().map(move |(number, row)| {
            let key = self.low.map_or_else(|| word(row), |low| low.wrapping_add(number as i32));
            (key, self.pc.wrapping_add_signed(word(&row[width - 4..])))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction<'a> {
    pub pc: u32,
    /// Where the following instruction starts.
    pub next: u32,
    pub opcode: u8,
    pub operand: Operand<'a>,
}

/// The bytes at some place are no instruction, or it runs past the end of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

impl From<Truncated> for Malformed {
    fn from(_: Truncated) -> Malformed {
        Malformed
    }
}

impl<'a> Instruction<'a> {
    /// The instruction that starts at `pc`. Its targets and indices are not checked.
    #[inline(always)]
    pub fn at(code: &'a [u8], pc: u32) -> Result<Instruction<'a>, Malformed> {
        use op::*;
        let mut r = Reader(code.get(pc as usize..).ok_or(Malformed)?);
        let target = |offset: i32| Operand::Target(pc.wrapping_add_signed(offset));
        let short_form = |general: u8, number: u8| (general + number / 4, Operand::Local(u16::from(number % 4)));
        let raw = r.u8()?;
        let (opcode, operand) = match raw {
            ICONST_M1..=ICONST_5 => (SIPUSH, Operand::Int(i32::from(raw) - i32::from(ICONST_0))),
            BIPUSH => (SIPUSH, Operand::Int((r.u8()? as i8).into())),
            SIPUSH => (SIPUSH, Operand::Int((r.u16()? as i16).into())),
            LDC => (LDC, Operand::Constant(r.u8()?.into())),
            LDC_W => (LDC, Operand::Constant(r.u16()?)),
            ILOAD..=ALOAD | ISTORE..=ASTORE | RET => (raw, Operand::Local(r.u8()?.into())),
            ILOAD_0..=ALOAD_3 => short_form(ILOAD, raw - ILOAD_0),
            ISTORE_0..=ASTORE_3 => short_form(ISTORE, raw - ISTORE_0),
            IINC => (raw, Operand::Increment { local: r.u8()?.into(), by: (r.u8()? as i8).into() }),
            IFEQ..=JSR | IFNULL | IFNONNULL => (raw, target((r.u16()? as i16).into())),
            GOTO_W => (GOTO, target(r.u32()? as i32)),
            JSR_W => (JSR, target(r.u32()? as i32)),
            TABLESWITCH | LOOKUPSWITCH => (raw, Operand::Switch(read_switch(&mut r, pc, raw == TABLESWITCH)?)),
            LDC2_W | GETSTATIC..=INVOKESTATIC | NEW | ANEWARRAY | CHECKCAST | INSTANCEOF => {
                (raw, Operand::Constant(r.u16()?))
            }
            INVOKEINTERFACE | INVOKEDYNAMIC => (raw, Operand::Constant((r.u32()? >> 16) as u16)),
            NEWARRAY => (raw, Operand::Element(Kind::from_array_type(r.u8()?).ok_or(Malformed)?)),
            MULTIANEWARRAY => (raw, Operand::Dimensions { class: r.u16()?, count: r.u8()? }),
            WIDE => match r.u8()? {
                IINC => (IINC, Operand::Increment { local: r.u16()?, by: r.u16()? as i16 }),
                widened @ (ILOAD..=ALOAD | ISTORE..=ASTORE | RET) => (widened, Operand::Local(r.u16()?)),
                _ => return Err(Malformed),
            },
            _ if raw > JSR_W => return Err(Malformed),
            _ => (raw, Operand::None),
        };
        Ok(Instruction { pc, next: (code.len() - r.0.len()) as u32, opcode, operand })
    }

    /// The local variable or constant pool index that the instruction names; zero if it names none.
    #[inline]
    pub fn index(&self) -> u16 {
        match self.operand {
            Operand::Local(index) | Operand::Constant(index) => index,
            Operand::Increment { local, .. } => local,
            Operand::Dimensions { class, .. } => class,
            _ => 0,
        }
    }

    /// Every place that it may jump to, with repeats.
    pub fn targets(&self) -> impl Iterator<Item = u32> + use<'a> {
        let (first, switch) = match self.operand {
            Operand::Target(target) => (Some(target), None),
            Operand::Switch(switch) => (Some(switch.default), Some(switch)),
            _ => (None, None),
        };
        first.into_iter().chain(switch.into_iter().flat_map(|switch| switch.cases().map(|(_, target)| target)))
    }

    /// Whether control can pass straight to the following instruction. After `jsr` it cannot.
    pub fn falls_through(&self) -> bool {
        !matches!(self.opcode, op::GOTO..=op::RETURN | op::ATHROW)
    }
}

fn read_switch<'a>(r: &mut Reader<'a>, pc: u32, is_table: bool) -> Result<Switch<'a>, Malformed> {
    r.bytes(3 - pc as usize % 4)?;
    let default = pc.wrapping_add(r.u32()?);
    let (low, length) = if is_table {
        let (low, high) = (r.u32()? as i32, r.u32()? as i32);
        if low > high {
            return Err(Malformed);
        }
        (Some(low), (high.abs_diff(low) as usize + 1) * 4)
    } else {
        (None, r.u32()? as usize * 8)
    };
    Ok(Switch { pc, default, low, table: r.bytes(length)? })
}

/// A method's instructions in order. It ends early at a malformed one, which verified code never has.
#[derive(Clone, Debug)]
pub struct Instructions<'a> {
    code: &'a [u8],
    pc: u32,
}

impl<'a> Instructions<'a> {
    pub fn new(code: &'a [u8]) -> Instructions<'a> {
        Instructions { code, pc: 0 }
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Instruction<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Instruction<'a>> {
        let instruction = Instruction::at(self.code, self.pc).ok()?;
        self.pc = instruction.next;
        Some(instruction)
    }
}
