//! Linking (JVMS 5.4): verification, and the loader constraints that overriding implies.

use std::sync::atomic::Ordering;

use super::members::Member;
use super::{Class, Method, State};
use crate::{Result, Thread, throw};

impl Class {
    /// Two threads may link a class at once: the work has no effect but its errors.
    pub fn link(&'static self, thread: &mut Thread) -> Result<()> {
        if self.state() >= State::Linked {
            return Ok(());
        }
        thread.check_stack()?;
        self.direct_supertypes().try_for_each(|supertype| supertype.link(thread))?;
        self.verify(thread)?;
        if !self.loader.is_boot() {
            self.constrain_overriders(thread)?;
        }
        let _ =
            self.state.compare_exchange(State::Loaded as u8, State::Linked as u8, Ordering::AcqRel, Ordering::Acquire);
        Ok(())
    }

    fn constrain_overriders(&'static self, thread: &mut Thread) -> Result<()> {
        let overriding = self.overrides().map(|(_, method, overridden)| (method, overridden));
        let interfaces = self.all_interfaces.iter().filter(|_| !self.is_interface());
        let required = interfaces.flat_map(|interface| interface.methods.all()).filter(|method| method.is_virtual());
        let implementing = required.filter_map(|required| Some((self.implementation(required.key())?, required)));
        overriding.chain(implementing).try_for_each(|(method, overridden)| self.constrain(thread, method, overridden))
    }

    fn constrain(&'static self, thread: &mut Thread, method: &Method, overridden: &Method) -> Result<()> {
        let (ours, theirs) = (method.class(), overridden.class());
        let Some(name) = ours.loader.disagreement(theirs.loader, method.descriptor) else { return Ok(()) };
        throw!(
            thread,
            Linkage,
            "loader constraint violation for class {self}: when selecting overriding method {method:#} the class loader {} of \
             the selected method's type {ours} and the class loader {} for its super type {theirs} have different Class \
             objects for the type {} used in the signature ({}; {})",
            ours.loader.description(),
            theirs.loader.description(),
            name.dotted(),
            ours.lineage(thread),
            theirs.lineage(thread)
        )
    }
}
