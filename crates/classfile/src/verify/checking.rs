//! Verification by type checking (JVMS 4.10.1): one pass, which takes the declared frame wherever paths meet.

use super::constraints::Starts;
use super::frame::Frame;
use super::types::Type;
use super::{Catch, Error, Hierarchy, Method, Result, Verifier, ensure};
use crate::bytecode::op;

impl<'a, H: Hierarchy<'a>> Verifier<'a, '_, H> {
    pub(super) fn check(
        &mut self,
        method: Method<'a>,
        starts: &Starts,
        catches: &[Catch],
        mut frame: Frame,
    ) -> Result<(), H::Error> {
        let declared = self.stack_map(method, starts, &frame)?;
        let declared_at = |pc: u32| match declared.binary_search_by_key(&pc, |(offset, _)| *offset) {
            Ok(found) => Ok(&declared[found].1),
            Err(_) => Err(Error::Verify(format!("Expecting a stackmap frame at branch target {pc}"))),
        };
        let mut upcoming = declared.iter().peekable();
        // A handler is checked where its range starts, and again only where the locals may have changed.
        let (mut is_reached, mut has_changed) = (true, true);
        for at in method.code.instructions() {
            self.at = Some(at);
            if let Some((_, stated)) = upcoming.next_if(|(offset, _)| *offset == at.pc) {
                if is_reached {
                    self.conform(&frame, &frame.stack, stated, at.pc)?;
                }
                frame.clone_from(stated);
                has_changed = true;
            } else {
                ensure!(is_reached, "Expecting a stack map frame");
            }
            self.hierarchy.observe(method.info, at.pc, || frame.stack.iter().filter(|&&it| it != Type::High).count());
            self.spend(catches.len() / 4)?;
            let covering = || catches.iter().filter(|catch| catch.range.contains(&at.pc));
            for catch in covering().filter(|catch| has_changed || catch.range.start == at.pc) {
                self.conform(&frame, &[catch.exception], declared_at(catch.target)?, catch.target)?;
            }

            let was_uninitialized = frame.is_this_uninitialized;
            self.step(method, at, &mut frame)?;
            if at.opcode == op::INVOKESPECIAL {
                // A constructor that throws leaves its object neither raw nor initialised: a handler must suit both.
                let is_uninitialized = std::mem::replace(&mut frame.is_this_uninitialized, was_uninitialized);
                for catch in covering() {
                    self.conform(&frame, &[catch.exception], declared_at(catch.target)?, catch.target)?;
                }
                frame.is_this_uninitialized = is_uninitialized;
            }
            for target in at.targets() {
                self.conform(&frame, &frame.stack, declared_at(target)?, target)?;
            }
            has_changed = matches!(at.opcode, op::ISTORE..=op::ASTORE | op::NEW);
            is_reached = at.falls_through();
        }
        ensure!(!is_reached, "Control flow falls through code end");
        Ok(())
    }

    /// Checks that the locals of `frame`, with `stack`, may stand for the frame declared at `pc`.
    fn conform(&mut self, frame: &Frame, stack: &[Type], declared: &Frame, pc: u32) -> Result<(), H::Error> {
        const WHAT: &str = "Inconsistent stackmap frames at branch target";
        self.spend(declared.size() + 1)?;
        ensure!(stack.len() == declared.stack.len(), "{WHAT} {pc}: the stack's size differs");
        ensure!(declared.is_this_uninitialized || !frame.is_this_uninitialized, "{WHAT} {pc}: this is uninitialized");
        let locals = (0..declared.locals.len()).map(|index| frame.local(index));
        for (found, wanted) in locals.chain(stack.iter().copied()).zip(declared.slots()) {
            let fits = self.is_assignable(found, wanted)?;
            ensure!(
                fits,
                "{WHAT} {pc}: {} is not assignable to {}",
                self.types.describe(found),
                self.types.describe(wanted)
            );
        }
        Ok(())
    }
}
