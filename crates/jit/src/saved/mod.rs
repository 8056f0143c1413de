//! Compiled code that outlives the run: what a note in the [`tenure_runtime::history`] holds.
//!
//! A note lists all that its compilation learnt from the VM, as [`Need`]s. A later run that meets them would have been
//! right to make the same code, so it takes this code and fills in its addresses. Class ids need no filling in, because
//! only classes that are at home are named.
//!
//! Code that has a number in it which may come from the environment or from the program's data is *private*: its note
//! has the needs, which say when it can be compiled again, and not the code.

mod journal;
mod load;
mod privacy;
mod write;

use serde::{Deserialize, Serialize};
use tenure_cache::Digest;
use tenure_engine::compiled::{FrameState, Location, Site};
use tenure_engine::form::{Body, Register};
use tenure_runtime::history::{History, Topic};
use tenure_runtime::{Class, vm};

pub use self::journal::{Event, Journal};
pub use self::load::{Recalled, recall};
pub use self::privacy::Statics;
pub use self::write::write;
use crate::{Backend, Job};

/// An index into [`Note::classes`].
type ClassRef = u32;

/// An index among the objects that the note's [`Need::Object`]s find, in order.
type ObjectRef = u32;

/// An index into [`Machine::bodies`].
type BodyRef = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct MethodRef(ClassRef, u16);

#[derive(Serialize, Deserialize)]
struct Note<'a> {
    /// The ids of all the classes that it names.
    classes: Vec<u32>,
    /// See [`seal`].
    seal: Digest,
    needs: Vec<Need>,
    /// An encoded [`Machine`], unless the code is private.
    code: Option<&'a [u8]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Need {
    Initialized(ClassRef),
    /// The entry of `user`'s pool resolves to the class.
    Class {
        user: ClassRef,
        index: u16,
        class: ClassRef,
    },
    /// The entry resolves. The fingerprint of the class that it names says to what.
    Member {
        user: ClassRef,
        index: u16,
    },
    /// `user`'s loader knows the class by its name.
    Visible {
        user: ClassRef,
        class: ClassRef,
    },
    /// The library has linked the call to this method.
    Adapter(Caller, MethodRef),
    OnlyTarget {
        class: ClassRef,
        resolved: MethodRef,
        target: MethodRef,
    },
    /// There is an object here, of exactly this class.
    Object(Source, ClassRef),
    /// The kind is a descriptor's letter. A null reference is zero.
    Number {
        holder: ObjectRef,
        offset: i32,
        kind: u8,
        bits: i64,
    },
    Length(ObjectRef, u32),
    Same(ObjectRef, ObjectRef, bool),
    /// The object is the mirror of the class.
    Mirrors(ObjectRef, ClassRef),
    /// The object is a `MemberName` of the method.
    Names(ObjectRef, MethodRef),
}

/// A call that the library links.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Caller {
    Polymorphic { user: ClassRef, index: u16 },
    Dynamic { user: MethodRef, bci: u16 },
}

/// Where a constant object is found.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Source {
    Mirror(ClassRef),
    Pool { user: ClassRef, index: u16 },
    Appendix(Caller),
    Field { holder: ObjectRef, offset: i32 },
}

/// A word that differs from run to run.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Symbol {
    /// This far into the executable.
    Image(u32),
    Class(ClassRef),
    Method(MethodRef),
    /// Within one of [`Body::regions`].
    Body {
        body: BodyRef,
        region: u32,
        offset: u32,
    },
    Root(ObjectRef),
    /// Only among a layout's constants.
    Number(u64),
}

/// The code, and its [`tenure_engine::compiled::Layout`] with references in place of addresses.
#[derive(Serialize, Deserialize)]
struct Machine<'a> {
    bytes: &'a [u8],
    addresses: Vec<(u32, Symbol)>,
    bodies: Vec<MethodRef>,
    sites: Vec<Site>,
    positions: Vec<(BodyRef, u32, Option<u32>)>,
    frames: Vec<FrameState>,
    registers: Vec<(Register, Location)>,
    roots: Vec<Location>,
    objects: Vec<SavedObject>,
    constants: Vec<Symbol>,
    calls: Vec<(u32, MethodRef)>,
}

#[derive(Serialize, Deserialize)]
struct SavedObject {
    class: ClassRef,
    length: Option<u32>,
    fields: Vec<(u32, u8, Location)>,
    locks: u32,
    cache: Option<ObjectRef>,
}

/// Covers what is not among the needs: that the ids still mean the same classes, and how the code was to be made.
fn seal(job: &Job, backend: &dyn Backend, classes: &[&'static Class]) -> Option<Digest> {
    let Job { body: _, entry, profiles, optimizes, speculates: _, inlines, removes_allocations } = *job;
    let fingerprints: Vec<_> = classes.iter().map(|class| Some(class.identity?.fingerprint)).collect::<Option<_>>()?;
    Some(Digest::of(&(fingerprints, backend.edition(), entry, [profiles, optimizes, inlines, removes_allocations])))
}

/// The addresses of the executable or library that this code is in, static data included.
fn image() -> std::ops::Range<usize> {
    unsafe extern "C" {
        /// The linker defines both.
        static __ehdr_start: u8;
        static _end: u8;
    }
    (&raw const __ehdr_start).expose_provenance()..(&raw const _end).addr()
}

pub fn topic(method: u16, entry: Option<u32>, is_optimized: bool) -> Topic {
    entry.map_or(Topic::Code { method, is_optimized }, |entry| Topic::LoopCode { method, entry })
}

fn history() -> Option<&'static History> {
    vm().history.as_ref()
}

/// Adds what earlier runs saw of the method to its profile.
pub fn restore_profile(body: &Body) -> Option<()> {
    let history = history()?;
    let note = history.note(body.method.class(), Topic::Profile { method: body.method.declared_index()? })?;
    body.add_profile(&tenure_cache::decode(&note)?, |id| history.resident(id).is_some())
}

fn write_profile(body: &Body) -> Option<()> {
    let topic = Topic::Profile { method: body.method.declared_index()? };
    history()?.write(body.method.class(), topic, &tenure_cache::encode(&body.profile()))
}
