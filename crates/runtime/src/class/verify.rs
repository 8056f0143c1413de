//! The loaded classes, as the bytecode verifier sees them.

use rustc_hash::FxHashSet;
use tenure_cache::Digest;
use tenure_classfile::verify::{Error, Hierarchy, verify};
use tenure_classfile::{MemberRef, Name, ParseOptions};

use super::Class;
use crate::history::Topic;
use crate::{Result, Thread, Thrown, resolve, throw, vm};

struct View<'t> {
    thread: &'t mut Thread,
    class: &'static Class,
    /// What the verifier has asked for, in order. Its verdict depends on nothing else outside the class.
    loaded: Vec<&'static Class>,
}

/// The note on a class that has passed: the name and the fingerprint of each class that was loaded for it.
type Consulted<'a> = Vec<(&'a [u8], Digest)>;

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
        self.class.loader.load(self.thread, name).inspect(|&class| self.loaded.push(class))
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
        resolve::find_member(class, member)
            .is_some_and(|(access, holder)| access.is_protected() && !holder.same_package(self.class))
    }
}

impl Class {
    pub(super) fn verify(&'static self, thread: &mut Thread) -> Result<()> {
        let Some(file) = self.file().filter(|_| self.loader.needs_verification() && !self.is_reflection_accessor)
        else {
            return Ok(());
        };
        if self.passed_before(thread)? {
            return Ok(());
        }
        // Parsing again is cheaper than keeping the parsed form of every class that is loaded and never linked.
        let options = ParseOptions { trusted: true, max_major: file.major, preview: true };
        let file = tenure_classfile::parse(file.bytes, options).expect("the class was parsed when it was defined");
        let mut view = View { thread, class: self, loaded: Vec::new() };
        match verify(&file, &mut view) {
            Ok(()) => {
                self.note_passing(&view.loaded);
                Ok(())
            }
            Err(Error::Verify(why)) => throw!(thread, Verify, "{why}"),
            Err(Error::Format(why)) => throw!(thread, ClassFormat, "{why}"),
            Err(Error::Load(thrown)) => Err(thrown),
        }
    }

    /// Loads what the verifier would, for as long as each class turns out to be the one that it met in an earlier run.
    fn passed_before(&'static self, thread: &mut Thread) -> Result<bool> {
        let note = vm().history.as_ref().and_then(|history| history.note(self, Topic::Verification));
        let Some(consulted) = note.as_deref().and_then(tenure_cache::decode::<Consulted<'_>>) else { return Ok(false) };
        for (name, fingerprint) in consulted {
            if self.loader.load(thread, Name(name))?.identity.is_none_or(|it| it.fingerprint != fingerprint) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn note_passing(&self, loaded: &[&'static Class]) -> Option<()> {
        self.identity.filter(|identity| identity.is_public)?;
        let mut seen = FxHashSet::default();
        let distinct = loaded.iter().filter(|class| seen.insert(class.id));
        let consulted: Consulted<'_> =
            distinct.map(|it| Some((it.name.0, it.identity?.fingerprint))).collect::<Option<_>>()?;
        vm().history.as_ref()?.write(self, Topic::Verification, &tenure_cache::encode(&consulted))
    }
}
