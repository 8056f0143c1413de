//! Reads the `StackMapTable` attribute (JVMS 4.7.4).

use super::constraints::Starts;
use super::frame::Frame;
use super::types::Type;
use super::{Error, Hierarchy, Method, Result, Verifier, ensure};
use crate::bytecode::op;
use crate::reader::{Reader, Truncated};

pub(super) const MALFORMED: &str = "StackMapTable format error";

fn malformed<E>(why: &str) -> Error<E> {
    Error::Format(format!("{MALFORMED}: {why}"))
}

impl<E> From<Truncated> for Error<E> {
    fn from(_: Truncated) -> Error<E> {
        malformed("access beyond the end of attribute")
    }
}

impl<'a, H: Hierarchy<'a>> Verifier<'a, '_, H> {
    /// The declared frames, by rising offset.
    pub(super) fn stack_map(
        &mut self,
        method: Method<'a>,
        starts: &Starts,
        entry: &Frame,
    ) -> Result<Vec<(u32, Frame)>, H::Error> {
        let Some(body) = method.code.stack_map(self.pool).filter(|body| !body.is_empty()) else {
            return Ok(Vec::new());
        };
        let mut reader = Reader(body);
        let mut frames: Vec<(u32, Frame)> = Vec::new();
        for _ in 0..reader.u16()? {
            let (base, previous) = frames.last().map_or((0, entry), |(offset, frame)| (offset + 1, frame));
            let (delta, frame) = self.declared_frame(&mut reader, method, starts, previous)?;
            self.spend_on_copy(&frame)?;
            if frame.locals.len() > method.code.max_locals.into() || frame.stack.len() > method.code.max_stack.into() {
                return Err(Error::Format("A stack map frame exceeds the method's locals or stack".into()));
            }
            ensure!(starts.contains(base + delta), "StackMapTable error: bad offset");
            frames.push((base + delta, frame));
        }
        if reader.0.is_empty() { Ok(frames) } else { Err(malformed("wrong attribute size")) }
    }

    fn declared_frame(
        &mut self,
        reader: &mut Reader<'_>,
        method: Method<'a>,
        starts: &Starts,
        previous: &Frame,
    ) -> Result<(u32, Frame), H::Error> {
        let tag = reader.u8()?;
        let delta = match tag {
            ..128 => u16::from(tag % 64),
            128..247 => return Err(malformed("reserved frame type")),
            247.. => reader.u16()?,
        };
        let mut read = |reader: &mut Reader<'_>, count: u16, into: &mut Vec<Type>| {
            (0..count).try_for_each(|_| self.declared_type(reader, method, starts).map(|it| into.extend(it.slots())))
        };
        let (mut locals, mut stack) = (previous.locals.clone(), Vec::new());
        match tag {
            64..128 | 247 => read(reader, 1, &mut stack)?,
            248..=250 => {
                for _ in tag..251 {
                    locals.pop_if(|slot| *slot == Type::High);
                    locals.pop().ok_or_else(|| malformed("bad chop"))?;
                }
            }
            252..=254 => read(reader, u16::from(tag - 251), &mut locals)?,
            255 => {
                locals = Vec::new();
                for part in [&mut locals, &mut stack] {
                    let count = reader.u16()?;
                    read(reader, count, part)?;
                }
            }
            _ => {}
        }
        let is_this_uninitialized = locals.iter().chain(&stack).any(|&slot| slot == Type::UninitializedThis);
        Ok((delta.into(), Frame { locals, stack, is_this_uninitialized }))
    }

    fn declared_type(
        &mut self,
        reader: &mut Reader<'_>,
        method: Method<'a>,
        starts: &Starts,
    ) -> Result<Type, H::Error> {
        use Type::*;
        match reader.u8()? {
            tag @ ..7 => Ok([Top, Int, Float, Double, Long, Null, UninitializedThis][usize::from(tag)]),
            7 => {
                let index = reader.u16()?;
                self.pool.try_class_name(index).ok_or_else(|| malformed("bad class index"))?;
                Ok(self.class_at(index))
            }
            8 => match reader.u16()? {
                pc if starts.contains(pc) && method.code.bytes[usize::from(pc)] == op::NEW => Ok(Uninitialized(pc)),
                _ => Err(malformed("bad offset for Uninitialized")),
            },
            _ => Err(malformed("bad verification type")),
        }
    }
}
