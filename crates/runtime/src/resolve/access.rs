//! Access control (JVMS 5.4.4).

use tenure_classfile::Access;

use crate::loader::Module;
use crate::{Class, Fault, Result, Thread, throw};

/// Why one class may not name another.
pub(crate) enum Denial {
    NotPublic,
    /// Says which module does not read or export what.
    Modules(String),
}

fn describe(thread: &Thread, class: &'static Class) -> String {
    let module: &Module = class.module();
    match class.module_object(thread).filter(|_| module.name().is_none()) {
        Some(object) => format!("{module} @{:#x}", thread.identity_hash(thread.get(object))),
        None => module.to_string(),
    }
}

impl Class {
    pub(crate) fn denial(&'static self, thread: &Thread, accessor: &'static Class) -> Option<Denial> {
        let class = self.element();
        if class.is_primitive() || class.same_package(accessor) || accessor.is_reflection_accessor {
            return None;
        }
        if !class.access.is_public() {
            return Some(Denial::NotPublic);
        }
        let (from, to) = (accessor.module(), class.module());
        let unexported = class.package().filter(|package| !package.is_exported_to(from));
        if from.reads(to) && unexported.is_none() {
            return None;
        }
        let (source, target) = (describe(thread, accessor), describe(thread, class));
        let reason = match unexported.filter(|_| from.reads(to)) {
            Some(package) => format!("{target} does not export {} to {source}", package.name.dotted()),
            None => format!("{source} does not read {target}"),
        };
        Some(Denial::Modules(format!(
            "class {accessor} (in {source}) cannot access class {class} (in {target}) because {reason}"
        )))
    }

    /// The host of the nest that the class belongs to; itself, if its claim to another is not borne out.
    pub fn nest_host(&'static self, thread: &mut Thread) -> Result<&'static Class> {
        if let Some(&host) = self.nest_host.get() {
            return Ok(host);
        }
        let claim = self.file().filter(|_| !self.is_hidden).and_then(|file| file.attributes.nest_host(file.pool));
        let host = match claim.map(|index| super::class(thread, self, index)).transpose() {
            Ok(host) => host.filter(|host| host.same_package(self) && host.lists_nest_member(self)),
            Err(thrown) if thread.is_throwing(Fault::VirtualMachine) => return Err(thrown),
            Err(_) => {
                thread.exception.set(None);
                None
            }
        };
        Ok(self.nest_host.get_or_init(|| host.unwrap_or(self)))
    }

    fn lists_nest_member(&self, member: &Class) -> bool {
        self.file().is_some_and(|file| {
            file.attributes.nest_members(file.pool).iter().any(|index| file.pool.class_name(index) == member.name)
        })
    }
}

pub fn check_class_access(thread: &mut Thread, accessor: &'static Class, class: &'static Class) -> Result<()> {
    let element = class.element();
    match class.denial(thread, accessor) {
        None => Ok(()),
        Some(Denial::Modules(message)) => throw!(thread, IllegalAccess, "{message}"),
        Some(Denial::NotPublic) => {
            throw!(
                thread,
                IllegalAccess,
                "failed to access class {element} from class {accessor} ({})",
                element.origins(accessor)
            )
        }
    }
}

/// A member, as a symbolic reference reaches it.
pub(super) struct Reach {
    /// The class that the reference names.
    pub named: &'static Class,
    pub holder: &'static Class,
    pub access: Access,
}

impl Reach {
    /// `member` describes it for the error: `field a.B.c`.
    pub fn check(&self, thread: &mut Thread, accessor: &'static Class, member: impl FnOnce() -> String) -> Result<()> {
        if self.is_allowed(thread, accessor)? {
            return Ok(());
        }
        let modifiers =
            [(Access::ABSTRACT, "abstract "), (Access::PROTECTED, "protected "), (Access::PRIVATE, "private ")];
        let modifiers: String =
            modifiers.iter().filter(|(bit, _)| self.access.any(*bit)).map(|(_, word)| *word).collect();
        let origins = accessor.origins(self.holder);
        throw!(thread, IllegalAccess, "class {accessor} tried to access {modifiers}{} ({origins})", member())
    }

    fn is_allowed(&self, thread: &mut Thread, accessor: &'static Class) -> Result<bool> {
        let Reach { named, holder, access } = *self;
        if access.is_public() || accessor == holder || accessor.is_reflection_accessor {
            return Ok(true);
        }
        if access.is_private() {
            return Ok(accessor.nest_host(thread)? == holder.nest_host(thread)?);
        }
        let is_related = || access.is_static() || named.is_subtype_of(accessor) || accessor.is_subtype_of(named);
        Ok(accessor.same_package(holder) || (access.is_protected() && accessor.is_subtype_of(holder) && is_related()))
    }
}
