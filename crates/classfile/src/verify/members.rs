//! The rules for field access and for calls.

use super::frame::Frame;
use super::types::Type;
use super::{Hierarchy, Method, Result, Verifier, ensure};
use crate::bytecode::{Instruction, op};
use crate::{MemberKind, MemberRef, Name};

impl<'a, H: Hierarchy<'a>> Verifier<'a, '_, H> {
    pub(super) fn access_field(&mut self, at: Instruction<'a>, frame: &mut Frame) -> Result<Option<Type>, H::Error> {
        let field = self.pool.member(at.index());
        let (class, value) = (self.class_at(field.class), self.types.of_descriptor(field.descriptor));
        let is_store = matches!(at.opcode, op::PUTSTATIC | op::PUTFIELD);
        if is_store {
            self.pop(frame, value)?;
        }
        // A constructor may set its own class's fields before it calls another.
        let is_early = at.opcode == op::PUTFIELD && frame.stack.last() == Some(&Type::UninitializedThis);
        if is_early && class == self.types.this && self.declares(field)? {
            frame.stack.pop();
        } else if at.opcode >= op::GETFIELD {
            let object = self.pop(frame, class)?;
            self.check_protected(field, object)?;
        }
        Ok((!is_store).then_some(value))
    }

    fn declares(&mut self, field: MemberRef<'a>) -> Result<bool, H::Error> {
        self.spend(field.name.len() + field.descriptor.len())?;
        if self.own_fields.is_none() {
            let fields = self.class.fields.iter().map(|field| (field.name, field.descriptor));
            self.spend(fields.clone().map(|(name, descriptor)| name.len() + descriptor.len()).sum())?;
            self.own_fields = Some(fields.collect());
        }
        Ok(self.own_fields.as_ref().is_some_and(|fields| fields.contains(&(field.name, field.descriptor))))
    }

    /// The name and descriptor that a call names.
    pub(super) fn callee(&self, at: Instruction<'a>) -> (Name<'a>, Name<'a>) {
        if at.opcode == op::INVOKEDYNAMIC {
            let (_, name, descriptor) = self.pool.dynamic(at.index());
            return (name, descriptor);
        }
        let member = self.pool.member(at.index());
        (member.name, member.descriptor)
    }

    pub(super) fn invoke(
        &mut self,
        method: Method<'a>,
        at: Instruction<'a>,
        frame: &mut Frame,
    ) -> Result<Option<Type>, H::Error> {
        let signature = self.types.signature(self.callee(at).1);
        signature.parameters.iter().rev().try_for_each(|&parameter| self.pop(frame, parameter).map(drop))?;
        if matches!(at.opcode, op::INVOKESTATIC | op::INVOKEDYNAMIC) {
            return Ok(signature.result);
        }
        let callee = self.pool.member(at.index());
        let (class, this) = (self.class_at(callee.class), self.types.this);
        if callee.name == "<init>" {
            self.initialize(method, callee, frame)?;
        } else if at.opcode == op::INVOKESPECIAL {
            self.spend(self.class.interfaces.len())?;
            let mut direct = self.class.super_name.iter().chain(&self.class.interfaces);
            let is_near = class == this || direct.any(|&name| self.types.named(name) == class);
            let is_inherited = is_near || self.is_assignable(this, class)? && callee.kind == MemberKind::Method;
            ensure!(
                is_inherited,
                "Bad invokespecial instruction: the method is not in a superclass or direct superinterface"
            );
            self.pop(frame, this)?;
        } else {
            let receiver = self.pop(frame, class)?;
            // Arrays have a public `clone`, which old compilers name as `Object`'s.
            let is_array_clone = receiver.dimensions() > 0 && class == Type::OBJECT && callee.name == "clone";
            if at.opcode == op::INVOKEVIRTUAL && !is_array_clone {
                self.check_protected(callee, receiver)?;
            }
        }
        Ok(signature.result)
    }

    fn initialize(
        &mut self,
        method: Method<'a>,
        constructor: MemberRef<'a>,
        frame: &mut Frame,
    ) -> Result<(), H::Error> {
        let is_raw = |object| matches!(object, Type::UninitializedThis | Type::Uninitialized(_));
        let (raw, class) = (self.pop_if(frame, "an uninitialized object", is_raw)?, self.class_at(constructor.class));
        let initialized = if let Type::Uninitialized(pc) = raw {
            let new = Instruction::at(method.code.bytes, pc.into()).map(|new| self.class_at(new.index()));
            ensure!(new == Ok(class), "Call to wrong <init> method");
            self.check_protected(constructor, class)?;
            class
        } else {
            let parent = self.class.super_name.map(|name| self.types.named(name));
            ensure!(class == self.types.this || Some(class) == parent, "Bad <init> method call");
            frame.is_this_uninitialized = false;
            self.types.this
        };
        self.spend(frame.size())?;
        frame.replace(|slot| slot == raw, initialized);
        Ok(())
    }

    /// A protected member of a superclass in another package may be used only on this class's own (JVMS 4.10.1.8).
    fn check_protected(&mut self, member: MemberRef<'a>, object: Type) -> Result<(), H::Error> {
        if object == self.types.this || object == Type::Null {
            return Ok(());
        }
        let (name, this) = (self.pool.class_name(member.class), self.hierarchy.this());
        let named = self.ancestry(this)?.into_iter().skip(1).find(|&class| self.hierarchy.name(class) == name);
        if named.is_some_and(|class| self.hierarchy.is_protected_elsewhere(class, member)) {
            // That anything may stand for an interface must not open up `Object`'s protected methods.
            let is_own = object != Type::OBJECT && self.is_assignable(object, self.types.this)?;
            ensure!(is_own, "Bad access to protected data: {} is not of this class", self.types.describe(object));
        }
        Ok(())
    }
}
