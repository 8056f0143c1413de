//! What each instruction needs of the frame, and what it does to it (JVMS 4.10.1.9). Control flow is the drivers'.

use super::frame::Frame;
use super::types::Type;
use super::{Error, Hierarchy, Method, Result, Verifier, ensure};
use crate::Constant;
use crate::bytecode::{Instruction, Operand, op};
use crate::descriptor::Kind;

/// The order in which the instruction set lists its variants for each type.
const NUMBERS: [Type; 4] = [Type::Int, Type::Long, Type::Float, Type::Double];

/// The same for the array instructions.
const ELEMENTS: [Kind; 8] =
    [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference, Kind::Byte, Kind::Char, Kind::Short];

/// The operands, deepest first, and the result of an instruction whose types are fixed.
fn fixed_effect(opcode: u8) -> Option<([Option<Type>; 2], Option<Type>)> {
    use Type::{Double, Float, Int, Long};
    use op::*;
    let number = |first: u8, count: u8| NUMBERS[usize::from((opcode - first) % count)];
    let make = |result| ([None, None], Some(result));
    let unary = |operand, result| ([Some(operand), None], Some(result));
    let binary = |left, right, result| ([Some(left), Some(right)], Some(result));
    Some(match opcode {
        NOP | GOTO => ([None, None], None),
        ACONST_NULL => make(Type::Null),
        SIPUSH => make(Int),
        LCONST_0 | LCONST_1 => make(Long),
        FCONST_0..=FCONST_2 => make(Float),
        DCONST_0 | DCONST_1 => make(Double),
        IADD..=DREM => binary(number(IADD, 4), number(IADD, 4), number(IADD, 4)),
        INEG..=DNEG => unary(number(INEG, 4), number(INEG, 4)),
        ISHL..=LUSHR => binary(number(ISHL, 2), Int, number(ISHL, 2)),
        IAND..=LXOR => binary(number(IAND, 2), number(IAND, 2), number(IAND, 2)),
        I2L..=D2F => {
            let (from, other) = (usize::from(opcode - I2L) / 3, usize::from(opcode - I2L) % 3);
            unary(NUMBERS[from], NUMBERS[other + usize::from(other >= from)])
        }
        I2B..=I2S => unary(Int, Int),
        LCMP => binary(Long, Long, Int),
        FCMPL | FCMPG => binary(Float, Float, Int),
        DCMPL | DCMPG => binary(Double, Double, Int),
        IFEQ..=IFLE | TABLESWITCH | LOOKUPSWITCH => ([Some(Int), None], None),
        IF_ICMPEQ..=IF_ICMPLE => ([Some(Int), Some(Int)], None),
        INSTANCEOF => unary(Type::OBJECT, Int),
        ATHROW => ([Some(Type::THROWABLE), None], None),
        _ => return None,
    })
}

impl<'a, H: Hierarchy<'a>> Verifier<'a, '_, H> {
    /// Applies an instruction that has passed the static constraints.
    pub(super) fn step(&mut self, method: Method<'a>, at: Instruction<'a>, frame: &mut Frame) -> Result<(), H::Error> {
        self.at = Some(at);
        let result = match fixed_effect(at.opcode) {
            Some((operands, result)) => {
                operands.into_iter().rev().flatten().try_for_each(|operand| self.pop(frame, operand).map(drop))?;
                result
            }
            None => self.variable_effect(method, at, frame)?,
        };
        frame.stack.extend(result.into_iter().flat_map(Type::slots));
        ensure!(frame.stack.len() <= method.code.max_stack.into(), "Operand stack overflow");
        Ok(())
    }

    /// Takes the operands, and returns the result to push.
    fn variable_effect(
        &mut self,
        method: Method<'a>,
        at: Instruction<'a>,
        frame: &mut Frame,
    ) -> Result<Option<Type>, H::Error> {
        use op::*;
        let (opcode, index) = (at.opcode, at.index());
        let local = frame.local(index.into());
        let is_address = |value| matches!(value, Type::ReturnAddress(_));
        match opcode {
            LDC | LDC2_W => return Ok(Some(self.constant_at(index))),
            ILOAD..=ALOAD | IINC | RET => {
                let fits = match opcode {
                    ALOAD => local.is_reference(),
                    IINC => local == Type::Int,
                    RET => is_address(local),
                    _ => local == NUMBERS[usize::from(opcode - ILOAD)],
                };
                ensure!(fits, "Bad local variable type: local {index} holds {}", self.types.describe(local));
                return Ok((opcode <= ALOAD).then_some(local));
            }
            ISTORE..=ASTORE => {
                let value = match NUMBERS.get(usize::from(opcode - ISTORE)) {
                    Some(&number) => self.pop(frame, number)?,
                    None => self.pop_if(frame, "a reference", |value| value.is_reference() || is_address(value))?,
                };
                self.spend(usize::from(index).saturating_sub(frame.locals.len()))?;
                frame.store(index.into(), value);
            }
            IALOAD..=SALOAD => return self.pop_element(frame, ELEMENTS[usize::from(opcode - IALOAD)]).map(Some),
            IASTORE..=SASTORE => {
                let kind = ELEMENTS[usize::from(opcode - IASTORE)];
                self.pop(frame, if opcode == AASTORE { Type::OBJECT } else { Type::primitive(kind) })?;
                self.pop_element(frame, kind)?;
            }
            POP..=SWAP => shuffle(opcode, &mut frame.stack)?,
            IF_ACMPEQ | IF_ACMPNE | IFNULL | IFNONNULL | MONITORENTER | MONITOREXIT => {
                for _ in 0..if opcode <= IF_ACMPNE { 2 } else { 1 } {
                    self.pop_if(frame, "a reference", Type::is_reference)?;
                }
            }
            JSR => return Ok(Some(Type::ReturnAddress(at.pc as u16))),
            IRETURN..=RETURN => self.leave(method, opcode, frame)?,
            GETSTATIC..=PUTFIELD => return self.access_field(at, frame),
            INVOKEVIRTUAL..=INVOKEDYNAMIC => return self.invoke(method, at, frame),
            NEW => {
                // An object from an earlier pass through this instruction must not be initialised along with the new one.
                let fresh = Type::Uninitialized(at.pc as u16);
                self.spend(frame.size())?;
                ensure!(!frame.stack.contains(&fresh), "Uninitialized object from this instruction is on the stack");
                frame.replace(|slot| slot == fresh, Type::Top);
                return Ok(Some(fresh));
            }
            ARRAYLENGTH => {
                self.pop_if(frame, "an array", |array| array == Type::Null || array.dimensions() > 0)?;
                return Ok(Some(Type::Int));
            }
            CHECKCAST => {
                self.pop(frame, Type::OBJECT)?;
                return Ok(Some(self.class_at(index)));
            }
            _ => {
                let (lengths, array) = match at.operand {
                    Operand::Element(kind) => (1, Some(Type::array_of(kind))),
                    Operand::Dimensions { count, .. } => (count, Some(self.class_at(index))),
                    _ => (1, self.class_at(index).in_array()),
                };
                (0..lengths).try_for_each(|_| self.pop(frame, Type::Int).map(drop))?;
                return Ok(array);
            }
        }
        Ok(None)
    }

    fn constant_at(&mut self, index: u16) -> Type {
        match self.pool.get(index) {
            Some(Constant::Integer(_)) => Type::Int,
            Some(Constant::Float(_)) => Type::Float,
            Some(Constant::Long(_)) => Type::Long,
            Some(Constant::Double(_)) => Type::Double,
            Some(Constant::String(_)) => Type::STRING,
            Some(Constant::Class(_)) => Type::CLASS,
            Some(Constant::MethodType(_)) => Type::METHOD_TYPE,
            Some(Constant::MethodHandle { .. }) => Type::METHOD_HANDLE,
            _ => self.types.of_descriptor(self.pool.dynamic(index).2),
        }
    }

    fn leave(&mut self, method: Method<'a>, opcode: u8, frame: &mut Frame) -> Result<(), H::Error> {
        let result = self.types.signature(method.info.descriptor).result;
        let fits = match opcode {
            op::RETURN => result.is_none(),
            op::ARETURN => result.is_some_and(Type::is_reference),
            _ => result == Some(NUMBERS[usize::from(opcode - op::IRETURN)]),
        };
        ensure!(fits, "Bad return type: the instruction does not suit the method's descriptor");
        let may_leave = !frame.is_this_uninitialized || method.info.name != "<init>";
        ensure!(may_leave, "Constructor must call super() or this() before return");
        result.map_or(Ok(()), |result| self.pop(frame, result).map(drop))
    }

    /// Takes a value that may stand for `wanted`, and returns its own type.
    #[inline]
    pub(super) fn pop(&mut self, frame: &mut Frame, wanted: Type) -> Result<Type, H::Error> {
        frame.stack.pop_if(|slot| *slot == Type::High && wanted.is_wide());
        let Some(found) = frame.stack.pop() else { return Err(underflow()) };
        if self.is_assignable(found, wanted)? {
            Ok(found)
        } else {
            Err(self.mismatch(found, &self.types.describe(wanted)))
        }
    }

    pub(super) fn pop_if(
        &self,
        frame: &mut Frame,
        wanted: &str,
        fits: impl Fn(Type) -> bool,
    ) -> Result<Type, H::Error> {
        let found = frame.stack.pop().ok_or_else(underflow)?;
        if fits(found) { Ok(found) } else { Err(self.mismatch(found, wanted)) }
    }

    /// Takes an index and an array, and returns the type of its elements.
    fn pop_element(&mut self, frame: &mut Frame, kind: Kind) -> Result<Type, H::Error> {
        self.pop(frame, Type::Int)?;
        let array = self.pop_if(frame, "an array of the instruction's type", |array| match kind {
            _ if array == Type::Null => true,
            Kind::Reference => array.component().is_some(),
            _ => array == Type::array_of(kind) || kind == Kind::Byte && array == Type::array_of(Kind::Boolean),
        })?;
        Ok(if kind == Kind::Reference { array.component().unwrap_or(Type::Null) } else { Type::primitive(kind) })
    }

    #[cold]
    fn mismatch(&self, found: Type, wanted: &str) -> Error<H::Error> {
        Error::Verify(format!(
            "Bad type on operand stack: {} is not assignable to {wanted}",
            self.types.describe(found)
        ))
    }
}

#[cold]
fn underflow<E>() -> Error<E> {
    Error::Verify("Operand stack underflow".to_owned())
}

/// The instructions that move slots without regard to type. None may split a `long` or a `double`.
fn shuffle<E>(opcode: u8, stack: &mut Vec<Type>) -> Result<(), E> {
    // The slots on top that move, and those below that they pass.
    let (moved, passed) = match opcode {
        op::POP | op::POP2 => (usize::from(opcode - op::POP) + 1, 0),
        op::SWAP => (1, 1),
        _ => (usize::from(opcode - op::DUP) / 3 + 1, usize::from(opcode - op::DUP) % 3),
    };
    let bottom = stack.len().checked_sub(moved + passed).ok_or_else(underflow)?;
    let top = bottom + passed;
    let is_whole = stack[bottom] != Type::High && stack[top] != Type::High && !stack[bottom..].contains(&Type::Top);
    ensure!(
        is_whole,
        "Bad type on operand stack: the instruction splits a long or a double, or moves an unusable slot"
    );
    match opcode {
        op::POP | op::POP2 => stack.truncate(top),
        op::SWAP => stack.swap(bottom, top),
        _ => {
            stack.extend_from_within(top..);
            stack[bottom..].rotate_right(moved);
        }
    }
    Ok(())
}
