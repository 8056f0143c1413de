//! Overriding (JVMS 5.4.5) and selection (5.4.6).
//!
//! A vtable has slots only for methods that classes declare. A call that resolves to an interface's method goes through
//! the receiver's table for that interface, whatever instruction made it, so default methods need no slots.

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;
use tenure_classfile::Access;

use super::members::{Key, Member};
use super::method::NO_INDEX;
use super::{Class, Members, Method, rows};
use crate::loader::{Arena, Loader, Package};
use crate::{Result, Thread, throw};

/// A run-time package.
type Place = (&'static Loader, Option<&'static Package>);

impl Method {
    fn is_open(&self) -> bool {
        self.access.is_public() || self.access.is_protected()
    }

    /// Whether a method with the same name and descriptor, in that package, overrides this one directly.
    fn is_overridable_from(&self, (loader, package): Place) -> bool {
        let address = |package: Option<&Package>| package.map(std::ptr::from_ref);
        self.is_open() || (self.class().loader == loader && address(self.class().package) == address(package))
    }
}

/// The vtable of a class that is being defined. Gives each of its methods its slot.
pub(super) fn build(
    arena: &'static Arena,
    parent: Option<&'static Class>,
    methods: &Members<Method>,
    access: Access,
    place: Place,
    major: u16,
) -> &'static [&'static Method] {
    let inherited = parent.map_or(&[][..], |parent| parent.vtable);
    let mut vtable = Cow::Borrowed(inherited);
    for (slot, method, overridden) in overrides(parent, methods, place, major) {
        vtable.to_mut()[slot] = method;
        // A package-private method cannot stand for a slot that any subclass may take.
        if method.is_open() || !overridden.is_open() {
            method.table_index.store(slot as u32, Ordering::Relaxed);
        }
    }
    for method in methods.all().iter().filter(|method| method.is_virtual()) {
        if method.access.is_final() || access.is_final() {
            method.table_index.store(NO_INDEX, Ordering::Relaxed);
        } else if method.table_index().is_none() {
            method.table_index.store(vtable.len() as u32, Ordering::Relaxed);
            vtable.to_mut().push(method);
        }
    }
    match vtable {
        Cow::Borrowed(_) => inherited,
        Cow::Owned(vtable) => arena.copy(&vtable),
    }
}

/// Each slot of the vtable of `parent` that one of `methods` takes: the slot, its new method, and the one it replaces.
fn overrides(
    parent: Option<&'static Class>,
    methods: &Members<Method>,
    place: Place,
    major: u16,
) -> impl Iterator<Item = (usize, &'static Method, &'static Method)> {
    let inherited = parent.map_or(&[][..], |parent| parent.vtable);
    inherited.iter().enumerate().filter_map(move |(slot, &overridden)| {
        let method = methods.find(overridden.key()).filter(|method| method.is_virtual())?;
        // From Java 7 on, overriding is transitive: it is enough to override anything that ever held the slot.
        let mut holders = parent?.ancestry().map_while(|ancestor| ancestor.vtable.get(slot)).take(if major >= 51 {
            usize::MAX
        } else {
            1
        });
        holders.any(|holder| holder.is_overridable_from(place)).then_some((slot, method, overridden))
    })
}

impl Class {
    pub(super) fn overrides(&'static self) -> impl Iterator<Item = (usize, &'static Method, &'static Method)> {
        let major = self.file().map_or(0, |file| file.major);
        overrides(self.super_class.filter(|_| !self.is_interface()), &self.methods, (self.loader, self.package), major)
    }

    /// A final method that this class would override.
    pub(super) fn overridden_final(&'static self) -> Option<&'static Method> {
        let ancestors = self.ancestry().skip(1).filter(|_| !self.is_interface());
        let mut finals = ancestors.flat_map(|ancestor| ancestor.final_methods.iter().copied());
        finals.find(|last| {
            self.methods.find(last.key()).is_some_and(Method::is_virtual)
                && last.is_overridable_from((self.loader, self.package))
        })
    }

    /// The method that a virtual or interface call of `resolved` runs on an instance of this class.
    #[inline]
    pub fn select(&'static self, thread: &mut Thread, resolved: &'static Method) -> Result<&'static Method> {
        match self.try_select(resolved) {
            Some(selected) if !selected.access.is_abstract() => Ok(selected),
            _ => self.explain_failed_selection(thread, resolved),
        }
    }

    /// As [`Class::select`], but `None` where that throws, except that the result may be abstract.
    #[inline]
    pub fn try_select(&'static self, resolved: &'static Method) -> Option<&'static Method> {
        let Some(index) = resolved.table_index() else { return Some(resolved) };
        if !resolved.class().is_interface() {
            return self.vtable.get(index as usize).copied();
        }
        let table = rows::row(self.id).interface(resolved.class().id)?.methods;
        // SAFETY: the table, if there is one, has an element for each index of the interface.
        let cached = (!table.is_null()).then(|| unsafe { &*table.add(index as usize) });
        // SAFETY: the table holds methods of this class and of its supertypes.
        if let Some(selected) = cached.and_then(|cached| unsafe { cached.load(Ordering::Acquire).as_ref() }) {
            return Some(selected);
        }
        let selected = self.implementation(resolved.key()).filter(|method| method.access.is_public())?;
        if let Some(cached) = cached.filter(|_| !selected.access.is_abstract()) {
            cached.store(std::ptr::from_ref(selected).cast_mut(), Ordering::Release);
        }
        Some(selected)
    }

    pub(super) fn implementation(&'static self, key: Key<'_>) -> Option<&'static Method> {
        let declared = self.ancestry().find_map(|class| class.methods.find(key).filter(|method| method.is_virtual()));
        declared.or_else(|| match self.default_methods(key)[..] {
            [only] => Some(only),
            _ => None,
        })
    }

    /// The maximally specific superinterface methods (JVMS 5.4.3.3) that are not abstract.
    pub(crate) fn default_methods(&'static self, key: Key<'_>) -> SmallVec<[&'static Method; 4]> {
        let candidates: SmallVec<[_; 4]> = self.interface_methods(key).collect();
        let is_hidden = |method: &Method| {
            candidates
                .iter()
                .any(|other| other.class() != method.class() && other.class().is_subtype_of(method.class()))
        };
        candidates.iter().copied().filter(|method| !method.access.is_abstract() && !is_hidden(method)).collect()
    }

    pub(crate) fn interface_methods(&'static self, key: Key<'_>) -> impl Iterator<Item = &'static Method> {
        self.all_interfaces
            .iter()
            .filter_map(move |interface| interface.methods.find(key))
            .filter(|method| method.is_virtual())
    }

    #[cold]
    fn explain_failed_selection<T>(&'static self, thread: &mut Thread, resolved: &'static Method) -> Result<T> {
        let holder = resolved.class();
        if !self.is_subtype_of(holder) {
            return throw!(
                thread,
                IncompatibleClassChange,
                "Class {self} does not implement the requested interface {holder}"
            );
        }
        let selected =
            if holder.is_interface() { self.implementation(resolved.key()) } else { self.try_select(resolved) };
        match selected {
            Some(method) if holder.is_interface() && !method.access.is_public() => {
                throw!(thread, IllegalAccess, "{method:#}")
            }
            None if self.default_methods(resolved.key()).len() > 1 => {
                throw!(thread, IncompatibleClassChange, "{}", self.conflicting_defaults(resolved.key()))
            }
            _ => {
                let selected = selected.filter(|&method| method != resolved);
                let note =
                    selected.map(|method| format!(" Selected method is 'abstract {method}'.")).unwrap_or_default();
                let modifier = if resolved.access.is_abstract() { "abstract " } else { "" };
                throw!(
                    thread,
                    AbstractMethod,
                    "Receiver class {self} does not define or inherit an implementation of the resolved method \
                     '{modifier}{}' of {} {holder}.{note}",
                    crate::names::signature(None, resolved.name, resolved.descriptor),
                    holder.sort()
                )
            }
        }
    }

    pub(crate) fn conflicting_defaults(&'static self, key: Key<'_>) -> String {
        let names: Vec<_> =
            self.default_methods(key).iter().map(|it| format!("{}.{}", it.class().name, it.name)).collect();
        format!("Conflicting default methods: {}", names.join(" "))
    }
}
