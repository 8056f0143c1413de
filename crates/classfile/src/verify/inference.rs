//! Verification by type inference (JVMS 4.10.2): frames flow along every path, and join where paths meet.
//!
//! Frames that hold different return addresses are never joined. So a subroutine is analysed once for each caller, as
//! if it were inlined, and `ret` knows exactly where it goes. An address dies when it is used, or when its subroutine
//! is entered again, so none is returned to twice.

use std::collections::{BTreeSet, HashMap};

use super::frame::Frame;
use super::types::Type;
use super::{Catch, Hierarchy, Method, Result, Verifier, ensure};
use crate::bytecode::{Instruction, Operand, op};

/// An offset in the code, and which slots hold which return addresses there.
type Place = (u32, Vec<(usize, u16)>);

#[derive(Default)]
struct Flow {
    frames: HashMap<Place, Frame>,
    /// The places whose frames have changed since they were last followed.
    pending: BTreeSet<Place>,
}

impl<'a, H: Hierarchy<'a>> Verifier<'a, '_, H> {
    pub(super) fn infer(&mut self, method: Method<'a>, catches: &[Catch], entry: Frame) -> Result<(), H::Error> {
        let code = method.code;
        let mut is_meeting = vec![false; code.bytes.len()];
        let targets = code.instructions().flat_map(|at| at.targets()).chain(catches.iter().map(|catch| catch.target));
        targets.for_each(|target| is_meeting[target as usize] = true);

        let mut flow = Flow::default();
        self.flow_to(&mut flow, 0, &entry, &entry.stack)?;
        while let Some(place) = flow.pending.pop_first() {
            let (mut frame, mut pc) = (flow.frames[&place].clone(), place.0);
            let mut has_changed = true;
            loop {
                let at = Instruction::at(code.bytes, pc);
                ensure!(at.is_ok(), "Falling off the end of the code");
                let Ok(at) = at else { break };
                self.spend(1 + catches.len() / 4)?;
                self.advance(&mut flow, method, catches, at, &mut frame, has_changed)?;
                has_changed = matches!(at.opcode, op::ISTORE..=op::ASTORE | op::NEW);
                pc = at.next;
                if !at.falls_through() {
                    break;
                }
                if is_meeting.get(pc as usize) == Some(&true) {
                    self.flow_to(&mut flow, pc, &frame, &frame.stack)?;
                    break;
                }
            }
        }
        Ok(())
    }

    /// Applies one instruction, and sends the frame everywhere but to the next one.
    fn advance(
        &mut self,
        flow: &mut Flow,
        method: Method<'a>,
        catches: &[Catch],
        at: Instruction<'a>,
        frame: &mut Frame,
        has_changed: bool,
    ) -> Result<(), H::Error> {
        let covering = || catches.iter().filter(|catch| catch.range.contains(&at.pc));
        for catch in covering().filter(|catch| has_changed || catch.range.start == at.pc) {
            self.flow_to(flow, catch.target, frame, &[catch.exception])?;
        }
        let jsr_at = |pc: u16| Instruction::at(method.code.bytes, pc.into()).ok();
        if at.opcode == op::JSR {
            let is_same = |operand: Option<Operand<'_>>| operand == Some(at.operand);
            frame.replace(
                |slot| matches!(slot, Type::ReturnAddress(pc) if is_same(jsr_at(pc).map(|jsr| jsr.operand))),
                Type::Top,
            );
        }
        self.step(method, at, frame)?;
        if at.opcode == op::INVOKESPECIAL {
            covering().try_for_each(|catch| self.flow_to(flow, catch.target, frame, &[catch.exception]))?;
        }
        if let (op::RET, address @ Type::ReturnAddress(pc)) = (at.opcode, frame.local(at.index().into())) {
            frame.replace(|slot| slot == address, Type::Top);
            return self.flow_to(flow, jsr_at(pc).map_or(u32::MAX, |jsr| jsr.next), frame, &frame.stack);
        }
        at.targets().try_for_each(|target| self.flow_to(flow, target, frame, &frame.stack))
    }

    /// Joins the locals of `frame`, with `stack`, into what is known at `pc`.
    fn flow_to(&mut self, flow: &mut Flow, pc: u32, frame: &Frame, stack: &[Type]) -> Result<(), H::Error> {
        self.spend(frame.size() + 16)?;
        let slots = frame.locals.iter().enumerate().chain(stack.iter().enumerate().map(|(depth, slot)| (!depth, slot)));
        let addresses = slots
            .filter_map(|(index, slot)| if let Type::ReturnAddress(jsr) = *slot { Some((index, jsr)) } else { None });
        let place = (pc, addresses.collect());
        let Some(known) = flow.frames.get_mut(&place) else {
            self.spend_on_copy(frame)?;
            flow.frames.insert(place.clone(), Frame { stack: stack.to_vec(), ..frame.clone() });
            flow.pending.insert(place);
            return Ok(());
        };
        ensure!(
            known.stack.len() == stack.len(),
            "Inconsistent stack height at {pc}: {} != {}",
            stack.len(),
            known.stack.len()
        );
        let mut has_changed = frame.is_this_uninitialized && !known.is_this_uninitialized;
        known.is_this_uninitialized |= frame.is_this_uninitialized;
        for (slot, &arriving) in known.stack.iter_mut().zip(stack) {
            let joined = self.join(*slot, arriving)?;
            ensure!(joined != Type::Top, "Mismatched stack types at {pc}");
            has_changed |= std::mem::replace(slot, joined) != joined;
        }
        self.spend(known.locals.len())?;
        for (index, slot) in known.locals.iter_mut().enumerate() {
            let joined = self.join(*slot, frame.local(index))?;
            has_changed |= std::mem::replace(slot, joined) != joined;
        }
        if has_changed {
            flow.pending.insert(place);
        }
        Ok(())
    }
}
