//! From a name and a loader to a class (JVMS 5.3).

use tenure_classfile::Name;
use tenure_classfile::descriptor::{self, Kind};

use super::Loader;
use crate::class::define_boot;
use crate::{Class, Fault, Gate, Handle, ModifiedName, Result, Thread, args, known, throw, vm};

static CLAIM_RELEASED: Gate = Gate::new();

/// The sole right to define a name in a loader, until it is dropped.
pub(crate) struct Claim<'a> {
    loader: &'static Loader,
    name: Name<'a>,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.loader.claims.lock().retain(|claimed| claimed.name() != self.name);
        CLAIM_RELEASED.notify();
    }
}

impl Loader {
    /// The class or array class of this name; `NoClassDefFoundError` if there is none.
    pub fn load(&'static self, thread: &mut Thread, name: Name<'_>) -> Result<&'static Class> {
        match self.try_load(thread, name) {
            Ok(Some(class)) => Ok(class),
            Ok(None) => throw!(thread, NoClassDefFound, "{name}"),
            Err(thrown) if !thread.is_throwing(Fault::ClassNotFound) => Err(thrown),
            Err(_) => Err(thread.wrap_exception(Fault::NoClassDefFound, Some(&name.to_string()))),
        }
    }

    /// As [`Loader::load`], but a missing class is `None`, or the loader's own `ClassNotFoundException`.
    pub fn try_load(&'static self, thread: &mut Thread, name: Name<'_>) -> Result<Option<&'static Class>> {
        if let Some(class) = self.find(name) {
            return Ok(Some(class));
        }
        let dimensions = descriptor::dimensions(name);
        if dimensions == 0 {
            return thread.scope(|thread| match self.object(thread) {
                Some(object) => self.ask(thread, object, name),
                None => self.load_from_boot_path(thread, name),
            });
        }
        let element = match &name.0[dimensions..] {
            _ if dimensions > descriptor::LIMIT => None,
            [b'L', inner @ .., b';'] if !inner.starts_with(b"[") => self.try_load(thread, Name(inner))?,
            [letter] => Kind::from_letter(*letter)
                .filter(|kind| Kind::PRIMITIVES.contains(kind))
                .map(|kind| known().primitive(kind)),
            _ => None,
        };
        element.map(|element| (0..dimensions).try_fold(element, |class, _| class.array_class(thread))).transpose()
    }

    /// The class that a field descriptor, or `V`, stands for.
    pub fn load_type(&'static self, thread: &mut Thread, descriptor: Name<'_>) -> Result<&'static Class> {
        match Kind::of(descriptor) {
            Kind::Reference => self.load(thread, descriptor::class_name(descriptor)),
            primitive => Ok(known().primitive(primitive)),
        }
    }

    fn load_from_boot_path(&'static self, thread: &mut Thread, name: Name<'_>) -> Result<Option<&'static Class>> {
        let module = match self.package(name.package()) {
            Some(package) => package.module(),
            None if vm().is_java_base_defined() => self.unnamed_module,
            None => vm().java_base,
        };
        let built = vm()
            .history
            .as_ref()
            .filter(|_| std::ptr::eq(module, vm().java_base))
            .and_then(|it| it.take_built(thread, name));
        let found = match built.and_then(Class::file) {
            Some(file) => Some((file.bytes.into(), vm().library.image_source(Name::new("java.base")))),
            None => vm().library.find_boot_class(name, module.name()),
        };
        found.map(|(bytes, source)| define_boot(thread, name, bytes, source, built)).transpose()
    }

    /// Calls `loadClass`, and records that this loader initiated the result.
    fn ask(&'static self, thread: &mut Thread, object: Handle, name: Name<'_>) -> Result<Option<&'static Class>> {
        let fields = &known().loader;
        let ask = |thread: &mut Thread| {
            if let Some(class) = self.find(name) {
                return Ok(Some(class));
            }
            let text = thread.new_name(ModifiedName::dotted(name).name())?;
            let mirror = thread.call_virtual(fields.load_class, args![object, text])?.reference();
            let class = mirror
                .map(|mirror| thread.class_in(mirror))
                .filter(|class| class.name == name && !class.is_primitive());
            class.map(|class| self.record(thread, class)).transpose()
        };
        let is_parallel_capable = thread.load(object, fields.parallel_lock_map).is_some();
        if is_parallel_capable { ask(thread) } else { thread.synchronized(object, ask) }
    }

    /// Enters `class` in the dictionary, and has the loader keep it reachable. Returns what the name now stands for.
    pub(crate) fn record(&'static self, thread: &mut Thread, class: &'static Class) -> Result<&'static Class> {
        if let Some(first) = self.find(class.name) {
            return Ok(first);
        }
        if class.loader == self || !class.is_permanent {
            self.hold(thread, class)?;
        }
        let mut constraints = vm().constraints.lock();
        if let Err(other) = constraints.admit(self, class) {
            drop(constraints);
            return throw!(
                thread,
                Linkage,
                "loader constraint violation: loader {} wants to load {} {class}. A different {} with the same name was \
                 previously loaded by {}. ({})",
                self.description,
                class.sort(),
                other.sort(),
                other.loader.description,
                other.lineage(thread)
            );
        }
        Ok(self.dictionary.write().entry(class.name).or_insert(class))
    }

    /// Keeps `class` loaded for as long as this loader is reachable.
    pub(crate) fn hold(&self, thread: &mut Thread, class: &'static Class) -> Result<()> {
        match self.object(thread) {
            Some(object) => thread.call(known().loader.add_class, args![object, class.mirror()]).map(drop),
            None => Ok(()),
        }
    }

    /// Waits until no other thread is defining `name` in this loader.
    pub(crate) fn claim<'a>(&'static self, thread: &mut Thread, name: Name<'a>) -> Claim<'a> {
        let try_claim = || {
            let mut claims = self.claims.lock();
            let is_free = claims.iter().all(|claimed| claimed.name() != name);
            if is_free {
                claims.push(ModifiedName::from(name));
            }
            is_free
        };
        if !try_claim() {
            CLAIM_RELEASED.wait(thread, try_claim);
        }
        Claim { loader: self, name }
    }
}
