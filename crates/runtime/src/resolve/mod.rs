//! Resolution (JVMS 5.4.3): from an index in a class's constant pool to what it names.
//!
//! The first result to be stored wins, so racing threads agree. Each `peek_` function answers without loading,
//! throwing or a thread, and only if the entry has been resolved: they are for compilers.

mod access;
mod call;
mod constant;
mod field;
mod polymorphic;
pub mod quiet;
mod table;

use rustc_hash::FxHashMap;
use tenure_classfile::{Access, MemberKind, MemberRef};
use tenure_heap::RootSlot;

pub(crate) use self::access::Denial;
pub use self::access::check_class_access;
pub use self::call::{Call, Dispatch, Invoke, bind, call, find_method, method_in, peek_call};
pub use self::constant::{Loadable, bootstrap_of, call_site, constant, method_type, peek_call_site, peek_constant};
pub use self::field::{FieldUse, field, field_in, find_field, peek_field};
pub(crate) use self::polymorphic::Intrinsics;
pub(crate) use self::table::Table;
use crate::{Class, Fault, Result, Thread, known, vm};

/// What can be linked once: an entry of the pool, or one `invokedynamic` instruction of the method with this index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Site {
    Entry(u16),
    Instruction { method: usize, bci: u16 },
}

#[derive(Clone)]
enum Outcome {
    Linked(Call),
    /// The mirror and the message of the error, and then of its cause.
    Failed(Vec<(RootSlot, Option<String>)>),
}

/// The outcomes that do not fit a word of the pool's cache.
#[derive(Default)]
pub(crate) struct Linkages(FxHashMap<Site, Outcome>);

fn table(class: &Class) -> &'static Table {
    &class.file().expect("only a class file has a constant pool").resolved
}

/// Whether an entry of the pool has been resolved.
pub fn is_resolved(class: &Class, index: u16) -> bool {
    table(class).get(index) != 0
}

/// # Safety
/// Entry `index` is of the kind that caches a `T`.
unsafe fn cached<T>(class: &Class, index: u16) -> Option<&'static T> {
    // SAFETY: `remember` stored a reference, and the class keeps what it refers to alive.
    unsafe { std::ptr::with_exposed_provenance::<T>(table(class).get(index)).as_ref() }
}

/// Stores `value`, unless another thread was first, and returns what is stored.
///
/// # Safety
/// As for [`cached`].
unsafe fn remember<T>(class: &Class, index: u16, value: &'static T) -> &'static T {
    table(class).offer(class.arena, index, std::ptr::from_ref(value).expose_provenance());
    // SAFETY: the caller's promise.
    unsafe { cached(class, index) }.unwrap_or(value)
}

/// Runs `link`, unless it has failed before: a `LinkageError` is final (JVMS 5.4.3).
fn once<T>(
    thread: &mut Thread,
    class: &'static Class,
    site: Site,
    link: impl FnOnce(&mut Thread) -> Result<T>,
) -> Result<T> {
    thread.scope(|thread| {
        let earlier = class.linkages.lock().0.get(&site).cloned();
        if let Some(Outcome::Failed(chain)) = earlier {
            return Err(throw_again(thread, &chain)?);
        }
        link(thread).inspect_err(|_| {
            if thread.is_throwing(Fault::Linkage) {
                record_failure(thread, class, site);
            }
        })
    })
}

fn record_failure(thread: &Thread, class: &'static Class, site: Site) {
    let fields = &known().throwable;
    let cause = |&error: &_| thread.load(error, fields.cause).filter(|&cause| !thread.same(cause, error));
    let chain = std::iter::successors(thread.pending_exception(), cause).take(2).map(|error| {
        let mirror = class.new_root(thread, Some(thread.class_of(error).mirror()));
        (mirror, thread.load(error, fields.message).map(|message| thread.text(message)))
    });
    let failure = Outcome::Failed(chain.collect());
    class.linkages.lock().0.entry(site).or_insert(failure);
}

fn throw_again(thread: &mut Thread, chain: &[(RootSlot, Option<String>)]) -> Result<crate::Thrown> {
    let mut error = None;
    for (mirror, message) in chain.iter().rev() {
        let class = thread.class_in(crate::Handle::of_root(*mirror));
        let (outer, message) =
            (thread.new_instance(class)?, message.as_ref().map(|it| thread.new_string(it)).transpose()?);
        // The class need have no constructor that takes just a message.
        thread.call(known().throwable.constructor, crate::args![outer, message])?;
        if error.is_some() {
            thread.store(outer, known().throwable.cause, error);
        }
        error = Some(outer);
    }
    Ok(thread.throw_object(error.expect("a failure has an error")))
}

/// Resolves a `CONSTANT_Class`.
pub fn class(thread: &mut Thread, accessor: &'static Class, index: u16) -> Result<&'static Class> {
    if let Some(class) = peek_class(accessor, index) {
        return Ok(class);
    }
    let name = accessor.pool().class_name(index);
    once(thread, accessor, Site::Entry(index), |thread| {
        let class = accessor.loader.load(thread, name)?;
        if !accessor.loader.is_boot() {
            vm().library.check_package_access(thread, accessor, class)?;
        }
        check_class_access(thread, accessor, class)?;
        // SAFETY: `class_name` has checked the entry's kind.
        Ok(unsafe { remember(accessor, index, class) })
    })
}

pub fn peek_class(accessor: &Class, index: u16) -> Option<&'static Class> {
    accessor.pool().try_class_name(index)?;
    // SAFETY: the entry is a class.
    unsafe { cached(accessor, index) }
}

/// The modifiers and the holder of the field or method that `member` names in `class`.
pub(crate) fn find_member(class: &'static Class, member: MemberRef<'_>) -> Option<(Access, &'static Class)> {
    match member.kind {
        MemberKind::Field => find_field(class, member.name, member.descriptor).map(|it| (it.access, it.class())),
        _ => find_method(class, member.name, member.descriptor).map(|it| (it.access, it.class())),
    }
}
