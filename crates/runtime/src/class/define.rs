//! Deriving a class from a class file (JVMS 5.3.5): its name, its supertypes, and its place in a loader.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use tenure_cache::Digest;
use tenure_classfile::{ClassFile, ErrorKind, Name, ParseOptions};

use super::Class;
use super::array::or_throw;
use super::build::Plan;
use crate::history::{Likeness, content_digest};
use crate::loader::{Arena, Loader};
use crate::resolve::Denial;
use crate::{Fault, Handle, ModifiedName, Result, Thread, known, throw, vm};

/// A request to define a class.
pub struct Definition<'a> {
    pub loader: &'static Loader,
    /// What the class must be called, if that is known. A hidden class is named after it.
    pub name: Option<Name<'a>>,
    pub bytes: Cow<'static, [u8]>,
    pub protection_domain: Option<Handle>,
    /// Where the bytes came from, for logs.
    pub source: &'a str,
    pub hidden: Option<Hidden>,
}

/// What is particular to a hidden class.
#[derive(Clone, Copy)]
pub struct Hidden {
    /// The host of the nest that it joins.
    pub nest_host: Option<&'static Class>,
    /// It lasts as long as its loader, rather than as long as it is reachable.
    pub is_strong: bool,
    /// The JDK made it, and it may use the VM's annotations.
    pub is_privileged: bool,
    pub class_data: Option<Handle>,
}

/// Defines a class that the boot loader has found. Threads may race to do so, and all get the same class.
pub(crate) fn define_boot(
    thread: &mut Thread,
    name: Name<'_>,
    bytes: Cow<'static, [u8]>,
    source: String,
    built: Option<&'static Class>,
) -> Result<&'static Class> {
    Definition::of_boot_class(name, bytes, &source).derive(thread, true, built)
}

/// The metadata of a class of `java.base`, for [`define_boot`] to use if it is ever asked for the class. `find` gives its
/// supertypes, which need not have been loaded either. Any thread may do this.
pub(crate) fn build_ahead(
    name: Name<'_>,
    bytes: &'static [u8],
    find: impl Fn(Name<'_>) -> Option<&'static Class>,
) -> Option<&'static Class> {
    let definition = Definition::of_boot_class(name, bytes.into(), "");
    let file = tenure_classfile::parse(bytes, definition.parse_options(None)).ok().filter(|it| it.name == name)?;
    let interfaces = file.interfaces.iter().map(|&name| find(name)).collect::<Option<Vec<_>>>()?;
    let parent = Some(find(file.super_name?)?);
    // The module system may be half-way through telling the VM of the packages.
    definition.loader.define_package(name.package(), vm().java_base);
    let likeness = Likeness::of_file(&definition, content_digest(&definition), true, parent, &interfaces);
    definition.plan(&file, name, parent, &interfaces, likeness).build()
}

impl<'a> Definition<'a> {
    fn of_boot_class(name: Name<'a>, bytes: Cow<'static, [u8]>, source: &'a str) -> Definition<'a> {
        Definition { loader: vm().boot_loader, name: Some(name), bytes, protection_domain: None, source, hidden: None }
    }
}

impl Definition<'_> {
    /// The current scope keeps the class loaded.
    pub fn define(self, thread: &mut Thread) -> Result<&'static Class> {
        self.derive(thread, false, None)
    }

    fn derive(mut self, thread: &mut Thread, may_exist: bool, built: Option<&'static Class>) -> Result<&'static Class> {
        thread.check_stack()?;
        let changed = if self.hidden.is_none() { vm().library.transform(thread, &self)? } else { None };
        if let Some(class) = built.filter(|_| changed.is_none())
            && has_loaded_supertypes(thread, class)?
        {
            let _claim = self.loader.claim(thread, class.name);
            return self.loader.find(class.name).map_or_else(|| self.complete(thread, class), Ok);
        }
        let is_public = changed.is_none() && vm().history.is_some() && vm().library.is_from_code(thread, &self);
        if let Some(changed) = changed {
            self.bytes = changed.into();
        }
        let loader = self.loader;
        let content = vm().history.is_some().then(|| content_digest(&self));
        let bytes = std::mem::take(&mut self.bytes);
        // SAFETY: moving a `Vec` does not move its contents. Either the class's arena adopts it, or no class is made and
        // it outlives `file`.
        let contents: &'static [u8] = unsafe { &*std::ptr::from_ref::<[u8]>(&bytes) };
        let file = self.parse(thread, contents, content)?;
        let name = self.check_name(thread, &file)?;
        let (super_class, interfaces) = self.load_supertypes(thread, &file, name.name())?;
        vm().metaspace.make_room(thread, contents.len())?;

        let _claim = self.hidden.is_none().then(|| loader.claim(thread, file.name));
        match loader.find(name.name()) {
            Some(class) if may_exist => return Ok(class),
            Some(class) => {
                let (who, sort, origin) = (loader.description(), class.sort(), class.lineage(thread));
                return throw!(
                    thread,
                    Linkage,
                    "loader {who} attempted duplicate {sort} definition for {class}. ({origin})"
                );
            }
            None => {}
        }
        let likeness = content.and_then(|it| Likeness::of_file(&self, it, is_public, super_class, &interfaces));
        let class = or_throw(thread, self.plan(&file, name.name(), super_class, &interfaces, likeness).build())?;
        if let Cow::Owned(bytes) = bytes {
            class.arena.adopt(bytes);
        }
        self.complete(thread, class)
    }

    fn plan<'p>(
        &self,
        file: &'p ClassFile<'static>,
        name: Name<'_>,
        super_class: Option<&'static Class>,
        interfaces: &'p [&'static Class],
        likeness: Option<Likeness>,
    ) -> Plan<'p> {
        let (loader, is_alone) = (self.loader, self.hidden.is_some_and(|hidden| !hidden.is_strong));
        let arena = if is_alone { Arena::create() } else { loader.arena };
        Plan {
            file,
            name: if self.hidden.is_some() { arena.name(name) } else { file.name },
            loader,
            arena,
            super_class,
            interfaces,
            is_hidden: self.hidden.is_some(),
            is_permanent: loader.is_permanent && !is_alone,
            is_privileged: loader.is_privileged || self.hidden.is_some_and(|hidden| hidden.is_privileged),
            likeness,
        }
    }

    /// A class that is refused here is unreachable, and the next collection unloads it.
    fn complete(&self, thread: &mut Thread, class: &'static Class) -> Result<&'static Class> {
        let mirror = class.come_alive(thread, class.super_class)?;
        check_supertypes(thread, class)?;
        if let Some(mirror) = mirror {
            thread.store(mirror, known::mirror().protection_domain, self.protection_domain);
            thread.store(mirror, known::mirror().class_data, self.hidden.and_then(|hidden| hidden.class_data));
        }
        self.publish(thread, class)
    }

    fn parse_options(&self, content: Option<Digest>) -> ParseOptions {
        let was_checked = || vm().history.as_ref().zip(content).is_some_and(|(history, it)| history.has_seen(it));
        ParseOptions {
            trusted: !self.loader.needs_verification() || was_checked(),
            max_major: vm().library.max_class_version(),
            preview: vm().options.preview,
        }
    }

    fn parse(&self, thread: &mut Thread, bytes: &'static [u8], content: Option<Digest>) -> Result<ClassFile<'static>> {
        tenure_classfile::parse(bytes, self.parse_options(content)).map_err(|error| {
            let fault = match error.kind {
                ErrorKind::Format => Fault::ClassFormat,
                ErrorKind::UnsupportedVersion => Fault::UnsupportedClassVersion,
                ErrorKind::NoClassDefFound => Fault::NoClassDefFound,
            };
            thread.throw(fault, Some(&error.message))
        })
    }

    /// The name that the class will have.
    fn check_name(&self, thread: &mut Thread, file: &ClassFile<'_>) -> Result<ModifiedName> {
        static HIDDEN_COUNT: AtomicU64 = AtomicU64::new(1);
        let asked = self.name.unwrap_or(file.name);
        if self.hidden.is_some() {
            let suffix = format!("+{:#018x}", HIDDEN_COUNT.fetch_add(1, Ordering::Relaxed));
            return Ok(ModifiedName([asked.0, suffix.as_bytes()].concat()));
        }
        if asked != file.name {
            return throw!(thread, NoClassDefFound, "{} (wrong name: {asked})", file.name);
        }
        if !self.loader.is_privileged && asked.starts_with(b"java/") {
            return throw!(thread, Security, "Prohibited package name: {}", asked.package().dotted());
        }
        Ok(asked.into())
    }

    fn load_supertypes(
        &self,
        thread: &mut Thread,
        file: &ClassFile<'_>,
        name: Name<'_>,
    ) -> Result<(Option<&'static Class>, Vec<&'static Class>)> {
        let this = (self.loader, ModifiedName::from(name));
        if thread.deriving.contains(&this) {
            return throw!(thread, ClassCircularity, "{name}");
        }
        thread.deriving.push(this);
        let mut load = |name: Name<'_>| self.loader.load(thread, name);
        let loaded = file.interfaces.iter().map(|&name| load(name)).collect::<Result<Vec<_>>>();
        let loaded = loaded.and_then(|interfaces| Ok((file.super_name.map(load).transpose()?, interfaces)));
        thread.deriving.pop();
        let (super_class, interfaces) = loaded?;

        let name = || name.dotted();
        if let Some(class) = interfaces.iter().find(|class| !class.is_interface()) {
            let (name, origin) = (name(), class.origin());
            return throw!(
                thread,
                IncompatibleClassChange,
                "class {name} can not implement {class}, because it is not an interface ({class} is in {origin})"
            );
        }
        match super_class {
            Some(parent) if parent.is_interface() => {
                throw!(thread, IncompatibleClassChange, "class {} has interface {parent} as super class", name())
            }
            Some(parent) if parent.access.is_final() => {
                throw!(thread, IncompatibleClassChange, "class {} cannot inherit from final class {parent}", name())
            }
            _ => Ok((super_class, interfaces)),
        }
    }

    fn publish(&self, thread: &mut Thread, class: &'static Class) -> Result<&'static Class> {
        for (_, _, overridden) in class.overrides() {
            overridden.is_overridden.store(true, Ordering::Release);
        }
        class.direct_supertypes().for_each(|supertype| supertype.subtypes.lock().push(class));
        class.package.inspect(|package| package.has_classes.store(true, Ordering::Relaxed));
        vm().classes.add(class);
        vm().engine.class_loaded(thread, class);
        vm().notify(|observer| observer.class_loaded(class, self.source));
        let Some(hidden) = self.hidden else { return self.loader.record(thread, class) };
        if let Some(host) = hidden.nest_host {
            class.nest_host.get_or_init(|| host);
            class.new_root(thread, Some(host.mirror()));
        }
        if hidden.is_strong {
            self.loader.hold(thread, class)?;
        }
        Ok(class)
    }
}

/// Loads the supertypes of a class that was built ahead, and says whether they are the ones that it was built on.
fn has_loaded_supertypes(thread: &mut Thread, class: &'static Class) -> Result<bool> {
    for &supertype in class.interfaces.iter().chain(&class.super_class) {
        if class.loader.load(thread, supertype.name)? != supertype {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The checks that need the class's package and methods.
fn check_supertypes(thread: &mut Thread, class: &'static Class) -> Result<()> {
    for supertype in class.direct_supertypes() {
        let (verb, role) =
            if supertype.is_interface() { ("implement", "interface") } else { ("inherit from", "class") };
        if !supertype.permits(class) {
            let verb = if class.is_interface() { "extend" } else { verb };
            return throw!(thread, IncompatibleClassChange, "class {class} cannot {verb} sealed {role} {supertype}");
        }
        match supertype.denial(thread, class) {
            None => {}
            Some(Denial::Modules(reason)) => {
                return throw!(thread, IllegalAccess, "super{role} access check failed: {reason}");
            }
            Some(Denial::NotPublic) => {
                let is_abstract = supertype.access.is_abstract() && !supertype.is_interface();
                let (modifier, origins) = (if is_abstract { "abstract " } else { "" }, class.origins(supertype));
                return throw!(
                    thread,
                    IllegalAccess,
                    "class {class} cannot access its {modifier}super{role} {supertype} ({origins})"
                );
            }
        }
    }
    match class.loader.needs_verification().then(|| class.overridden_final()).flatten() {
        Some(method) => throw!(thread, IncompatibleClassChange, "class {class} overrides final method {method:?}"),
        None => Ok(()),
    }
}

impl Class {
    /// Whether `subtype` may extend or implement this class, which may be sealed.
    fn permits(&'static self, subtype: &'static Class) -> bool {
        let Some(file) = self.file() else { return false };
        file.attributes.permitted_subclasses(file.pool).is_none_or(|permitted| {
            std::ptr::eq(self.module(), subtype.module())
                && (subtype.access.is_public() || self.same_package(subtype))
                && permitted.iter().any(|index| file.pool.class_name(index) == subtype.name)
        })
    }
}
