//! The loaded classes, as the bytecode verifier sees them.

use tenure_classfile::verify::{Error, Hierarchy, verify};
use tenure_classfile::{MemberKind, MemberRef, Name, ParseOptions};

use super::Class;
use crate::{Result, Thread, Thrown, resolve, throw};

struct View<'t> {
    thread: &'t mut Thread,
    class: &'static Class,
}

impl<'a> Hierarchy<'a> for View<'_> {
    type Class = &'static Class;
    type Error = Thrown;

    fn this(&self) -> &'static Class {
        self.class
    }

    fn is_hidden(&self) -> bool {
        self.class.is_hidden
    }

    fn load(&mut self, name: Name<'a>) -> Result<&'static Class> {
        self.class.loader.load(self.thread, name)
    }

    fn name(&self, class: &'static Class) -> Name<'a> {
        class.name
    }

    fn super_class(&self, class: &'static Class) -> Option<&'static Class> {
        class.super_class
    }

    fn is_interface(&self, class: &'static Class) -> bool {
        class.is_interface()
    }

    fn is_protected_elsewhere(&self, class: &'static Class, member: MemberRef<'a>) -> bool {
        let found = match member.kind {
            MemberKind::Field => {
                resolve::find_field(class, member.name, member.descriptor).map(|it| (it.access, it.class()))
            }
            _ => resolve::find_method(class, member.name, member.descriptor).map(|it| (it.access, it.class())),
        };
        found.is_some_and(|(access, holder)| access.is_protected() && !holder.same_package(self.class))
    }
}

impl Class {
    pub(super) fn verify(&'static self, thread: &mut Thread) -> Result<()> {
        let Some(file) = self.file().filter(|_| self.loader.needs_verification() && !self.is_reflection_accessor)
        else {
            return Ok(());
        };
        // Parsing again is cheaper than keeping the parsed form of every class that is loaded and never linked.
        let options = ParseOptions { trusted: true, max_major: file.major, preview: true };
        let file = tenure_classfile::parse(file.bytes, options).expect("the class was parsed when it was defined");
        match verify(&file, &mut View { thread, class: self }) {
            Ok(()) => Ok(()),
            Err(Error::Verify(why)) => throw!(thread, Verify, "{why}"),
            Err(Error::Format(why)) => throw!(thread, ClassFormat, "{why}"),
            Err(Error::Load(thrown)) => Err(thrown),
        }
    }
}
