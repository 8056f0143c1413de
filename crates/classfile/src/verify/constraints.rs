//! The static constraints on code (JVMS 4.9.1). They hold for dead code too, so whoever decodes a verified method
//! may trust every operand.

use super::types::Type;
use super::{Error, Hierarchy, Method, Result, Verifier, ensure};
use crate::bytecode::{Instruction, Operand, op};
use crate::descriptor::{self, Kind};
use crate::{Constant, MemberKind};

/// The offsets at which instructions start.
pub(super) struct Starts(Vec<bool>);

impl Starts {
    pub fn contains(&self, pc: impl Into<u32>) -> bool {
        self.0.get(pc.into() as usize) == Some(&true)
    }

    fn bounds(&self, start: u16, end: u32) -> bool {
        self.contains(start) && (self.contains(end) || end as usize == self.0.len())
    }
}

impl<'a, H: Hierarchy<'a>> Verifier<'a, '_, H> {
    pub(super) fn check_constraints(&mut self, method: Method<'a>, has_stack_maps: bool) -> Result<Starts, H::Error> {
        let code = method.code;
        let (mut starts, mut end) = (Starts(vec![false; code.bytes.len()]), 0);
        for instruction in code.instructions() {
            starts.0[instruction.pc as usize] = true;
            end = instruction.next as usize;
        }
        ensure!(end == code.bytes.len(), "Bad instruction at offset {end}");
        let malformed = |what: &str| Err(if has_stack_maps { Error::Format } else { Error::Verify }(what.to_owned()));
        if !code.handlers().all(|row| starts.bounds(row.start, row.end.into()) && starts.contains(row.target)) {
            return malformed("Illegal exception table range or handler");
        }
        let mut variables = code.local_variables(self.pool).filter(|_| has_stack_maps);
        if !variables.all(|row| starts.bounds(row.start, u32::from(row.start) + u32::from(row.length))) {
            return malformed("Illegal local variable table range");
        }
        for instruction in code.instructions() {
            self.at = Some(instruction);
            ensure!(instruction.targets().all(|target| starts.contains(target)), "Illegal target of jump or branch");
            let is_subroutine = matches!(instruction.opcode, op::JSR | op::RET);
            ensure!(!(is_subroutine && has_stack_maps), "Bad instruction: this class file version has no subroutines");
            self.check_operand(method, instruction)?;
        }
        Ok(starts)
    }

    fn check_operand(&mut self, method: Method<'a>, instruction: Instruction<'a>) -> Result<(), H::Error> {
        let Instruction { pc, next, opcode, operand } = instruction;
        let (index, bytes) = (instruction.index(), &method.code.bytes[pc as usize..next as usize]);
        match operand {
            Operand::Local(_) | Operand::Increment { .. } => {
                let is_wide = matches!(opcode, op::LLOAD | op::DLOAD | op::LSTORE | op::DSTORE);
                let last = u32::from(index) + u32::from(is_wide);
                ensure!(last < method.code.max_locals.into(), "Illegal local variable number");
            }
            Operand::Switch(switch) => {
                ensure!(switch.cases().is_sorted_by(|a, b| a.0 < b.0), "Bad lookupswitch instruction: unsorted keys");
                let is_padded_well =
                    self.class.major >= 51 || bytes[1..4 - pc as usize % 4].iter().all(|&byte| byte == 0);
                ensure!(is_padded_well, "Nonzero padding byte in lookupswitch or tableswitch");
            }
            Operand::Constant(_) | Operand::Dimensions { .. } => {
                ensure!(self.suits(opcode, index), "Illegal type at constant pool entry {index}");
                self.check_constant(instruction, bytes)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the entry at `index` is of a kind that `opcode` takes.
    fn suits(&self, opcode: u8, index: u16) -> bool {
        use op::*;
        let Some(constant) = self.pool.get(index) else { return false };
        match constant {
            Constant::Long(_) | Constant::Double(_) => opcode == LDC2_W,
            Constant::Integer(_) | Constant::Float(_) | Constant::String(_) => opcode == LDC,
            Constant::MethodHandle { .. } | Constant::MethodType(_) => opcode == LDC,
            Constant::Dynamic { .. } => {
                opcode == if Kind::of(self.pool.dynamic(index).2).slots() == 2 { LDC2_W } else { LDC }
            }
            Constant::Class(_) if opcode == LDC => self.class.major >= 49,
            Constant::Class(_) => matches!(opcode, NEW | ANEWARRAY | CHECKCAST | INSTANCEOF | MULTIANEWARRAY),
            Constant::Member { kind: MemberKind::Field, .. } => matches!(opcode, GETSTATIC..=PUTFIELD),
            Constant::Member { kind: MemberKind::Method, .. } => matches!(opcode, INVOKEVIRTUAL..=INVOKESTATIC),
            Constant::Member { kind: MemberKind::InterfaceMethod, .. } => {
                opcode == INVOKEINTERFACE || self.class.major >= 52 && matches!(opcode, INVOKESPECIAL | INVOKESTATIC)
            }
            Constant::InvokeDynamic { .. } => opcode == INVOKEDYNAMIC,
            _ => false,
        }
    }

    fn check_constant(&mut self, instruction: Instruction<'a>, bytes: &[u8]) -> Result<(), H::Error> {
        let (opcode, index) = (instruction.opcode, instruction.index());
        match opcode {
            op::NEW => {
                ensure!(self.class_at(index).dimensions() == 0, "Illegal new instruction: the class is an array")
            }
            op::ANEWARRAY => ensure!(self.class_at(index).in_array().is_some(), "Array with too many dimensions"),
            op::MULTIANEWARRAY => {
                ensure!(
                    (1..=self.class_at(index).dimensions()).contains(&bytes[3]),
                    "Illegal dimension in multianewarray"
                );
            }
            op::GETSTATIC..=op::PUTFIELD => {
                let class = self.class_at(self.pool.member(index).class);
                ensure!(class.dimensions() == 0, "Expecting reference to class at constant pool index {index}");
            }
            op::INVOKEVIRTUAL..=op::INVOKEDYNAMIC => {
                let (name, descriptor) = self.callee(instruction);
                let is_constructor_call = opcode == op::INVOKESPECIAL && name == "<init>";
                ensure!(!name.starts_with(b"<") || is_constructor_call, "Illegal call to internal method");
                let slots = self.types.signature(descriptor).parameters.iter().copied().flat_map(Type::slots).count();
                self.spend(slots)?;
                let has_receiver = !matches!(opcode, op::INVOKESTATIC | op::INVOKEDYNAMIC);
                let slots = slots + usize::from(has_receiver);
                ensure!(slots <= descriptor::LIMIT, "Too many arguments in method signature");
                let count = if opcode == op::INVOKEINTERFACE { slots as u8 } else { 0 };
                ensure!(
                    bytes.len() == 3 || bytes[3..] == [count, 0],
                    "Inconsistent count operand, or a nonzero one after it"
                );
            }
            _ => {}
        }
        Ok(())
    }
}
