//! Recognising a class in another run.
//!
//! A fingerprint covers all that a class's metadata is computed from: its bytes, the sort of its loader, and its
//! supertypes' fingerprints. So two classes with one fingerprint have the same layout, the same tables and the same
//! place in the hierarchy. No two loaded classes share one, because copies are numbered.
//!
//! It does not cover what the class's names resolve to.

use std::borrow::Cow;

use smallvec::SmallVec;
use tenure_cache::Digest;

use crate::class::Definition;
use crate::{Class, vm};

#[derive(Clone, Copy)]
pub struct Identity {
    pub fingerprint: Digest,
    /// It has the id that its record gives it.
    pub is_at_home: bool,
    /// Its names and constants may be saved. Those of a class that the program has made may come from its data.
    pub is_public: bool,
}

/// What the copies of a class have in common.
#[derive(Clone, Copy)]
pub(crate) struct Likeness {
    pub content: Digest,
    shape: Digest,
    pub is_public: bool,
}

/// Borrowed bytes come from the JDK's image, which the cache's keys cover, so they need not be read.
pub(crate) fn content_digest(definition: &Definition<'_>) -> Digest {
    let bytes = match (&definition.bytes, definition.name) {
        (Cow::Borrowed(_), Some(name)) => name.0,
        (bytes, _) => bytes,
    };
    Digest::of(&(Digest::of_bytes(bytes), definition.loader.needs_verification()))
}

impl Likeness {
    /// `None` if a supertype cannot be recognised.
    pub fn of_file(
        definition: &Definition<'_>,
        content: Digest,
        is_public: bool,
        parent: Option<&'static Class>,
        interfaces: &[&'static Class],
    ) -> Option<Likeness> {
        let supertypes = parent.iter().chain(interfaces).map(|class| Some(class.identity?.fingerprint));
        let supertypes: SmallVec<[_; 4]> = supertypes.collect::<Option<_>>()?;
        let loader = definition.loader;
        // Overriding and protected access depend on which ancestors are in the same run-time package.
        let neighbours: SmallVec<[_; 8]> =
            parent.into_iter().flat_map(Class::ancestry).map(|ancestor| ancestor.loader == loader).collect();
        let sort = [loader.is_boot(), loader.is_privileged, loader.is_permanent, loader.is_for_reflection];
        let hidden = definition.hidden.map(|hidden| [hidden.is_strong, hidden.is_privileged]);
        let shape = Digest::of(&(content, supertypes, neighbours, sort, hidden, vm().options.finalizes));
        Some(Likeness { content, shape, is_public })
    }

    pub fn of_array(component: &Class) -> Option<Likeness> {
        let content = Digest::of(&component.identity?.fingerprint);
        Some(Likeness { content, shape: content, is_public: true })
    }

    pub fn of_primitive(name: &str) -> Likeness {
        let content = Digest::of(&name);
        Likeness { content, shape: content, is_public: true }
    }

    pub(super) fn fingerprint(self, copy: u8) -> Digest {
        Digest::of(&(self.shape, copy))
    }
}
