//! The method area: classes, with their fields and methods.
//!
//! Metadata is `&'static`, but lives only as long as its arena (see [`crate::loader::Arena`]). A reference to a class
//! that can be unloaded is good for as long as something keeps the class reachable: a frame of one of its methods, an
//! instance, its mirror, or the constant pool of a reachable class.

mod array;
mod build;
mod define;
mod field;
mod hierarchy;
mod init;
mod inner;
mod layout;
mod link;
mod members;
mod method;
mod mirror;
mod registry;
pub mod rows;
mod unload;
mod verify;
mod vtable;

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU8, Ordering};

use parking_lot::Mutex;
use tenure_classfile::descriptor::Kind;
use tenure_classfile::{Access, ClassAttributes, ConstantPool, Name};
use tenure_heap::{ReferenceKind, RootSlot, ShapeId};

pub use self::define::{Definition, Hidden};
pub(crate) use self::define::{build_ahead, define_boot};
pub use self::field::Field;
pub use self::hierarchy::SubtypeTest;
pub use self::members::{Key, Members};
pub use self::method::{Intrinsic, Method, Traits};
pub(crate) use self::mirror::{complete_early_mirrors, set_java_base_module};
pub use self::registry::{ClassCounts, Classes};
pub(crate) use self::unload::unload;
use crate::history::Identity;
use crate::loader::{Arena, Loader, Module, Package};
use crate::resolve::{self, Linkages};
use crate::{Handle, ModifiedName, Thread, known};

/// How far a class has come (JVMS 5.5). Compiled code compares the byte with `Initialized`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum State {
    Loaded,
    Linked,
    Initializing,
    Failed,
    Initialized,
}

/// What a class was made from.
#[derive(Clone, Copy)]
pub enum Form {
    /// A class or an interface.
    File(&'static File),
    /// An array, with the class of its components.
    Array(&'static Class),
    /// A primitive type or `void`.
    Primitive(Kind),
}

/// What only a class with a class file has.
pub struct File {
    pub bytes: &'static [u8],
    pub major: u16,
    pub minor: u16,
    pub pool: ConstantPool<'static>,
    pub attributes: ClassAttributes<'static>,
    pub(crate) bootstrap_offsets: &'static [u32],
    pub(crate) resolved: resolve::Table,
}

/// A class, an interface, an array class or a primitive type.
pub struct Class {
    /// What the headers of its instances hold, and its index in [`rows`].
    pub id: ShapeId,
    /// The internal form: `java/lang/String`, `[I`, `int`.
    pub name: Name<'static>,
    pub access: Access,
    pub form: Form,
    pub loader: &'static Loader,
    /// `Object` for arrays and interfaces.
    pub super_class: Option<&'static Class>,
    /// The direct superinterfaces.
    pub interfaces: &'static [&'static Class],
    /// Every superinterface, once.
    pub all_interfaces: &'static [&'static Class],
    pub fields: Members<Field>,
    pub methods: Members<Method>,
    pub vtable: &'static [&'static Method],
    /// Where an instance's last field ends, header included.
    pub instance_end: u32,
    pub is_hidden: bool,
    /// Instances must be passed to [`crate::Thread::register_finalizer`] when `Object.<init>` returns.
    pub has_finalizer: bool,
    /// The class is never unloaded.
    pub is_permanent: bool,
    /// The JDK's reflection accessors skip access checks and verification.
    pub is_reflection_accessor: bool,
    /// How other runs know it, if there is a [`crate::history`] and they can.
    pub identity: Option<Identity>,
    pub state: AtomicU8,
    /// The strength of a subclass of `java.lang.ref.Reference`.
    pub reference_kind: Option<ReferenceKind>,
    /// The final methods that a subclass might try to override.
    final_methods: &'static [&'static Method],
    /// The size of the mirror with its static fields, and how many of those are references.
    statics: (u32, u32),
    /// Where the tables of the hierarchy place the class: its number of primary supertypes.
    depth: u32,
    /// The offsets of an instance's reference fields, inherited ones included.
    pub reference_offsets: &'static [u32],
    /// Unused bytes among an instance's fields, as (offset, length), for subclasses to fill.
    gaps: &'static [(u32, u32)],
    /// The length of this interface's method table in each class that implements it.
    table_length: u32,
    pub(crate) arena: &'static Arena,
    package: Option<&'static Package>,
    mirror: RootSlot,
    array: AtomicPtr<Class>,
    modifiers: OnceLock<u16>,
    pub(crate) nest_host: OnceLock<&'static Class>,
    subtypes: Mutex<Vec<&'static Class>>,
    initializer: Mutex<init::Initializer>,
    pub(crate) linkages: Mutex<Linkages>,
}

impl Class {
    /// Where compiled code finds [`Class::mirror_slot`].
    pub const MIRROR_OFFSET: usize = std::mem::offset_of!(Class, mirror);

    pub fn is_interface(&self) -> bool {
        self.access.is_interface()
    }

    pub fn is_array(&self) -> bool {
        matches!(self.form, Form::Array(_))
    }

    #[inline]
    pub fn is_primitive(&self) -> bool {
        matches!(self.form, Form::Primitive(_))
    }

    pub fn is_record(&self) -> bool {
        let extends_record = self.super_class.is_some_and(|parent| parent.name == "java/lang/Record");
        extends_record
            && self.access.is_final()
            && self.file().is_some_and(|file| file.attributes.get(file.pool, "Record").is_some())
    }

    /// Whether `new` may make one.
    pub fn is_instantiable(&self) -> bool {
        !self.access.is_abstract() && !self.is_interface()
    }

    /// The kind of a variable of this type.
    #[inline]
    pub fn kind(&self) -> Kind {
        match self.form {
            Form::Primitive(kind) => kind,
            _ => Kind::Reference,
        }
    }

    pub fn file(&self) -> Option<&'static File> {
        match self.form {
            Form::File(file) => Some(file),
            _ => None,
        }
    }

    /// The constant pool of a class that has code or fields.
    pub fn pool(&self) -> ConstantPool<'static> {
        self.file().expect("arrays and primitive types have no constant pool").pool
    }

    #[inline]
    pub fn component(&self) -> Option<&'static Class> {
        match self.form {
            Form::Array(component) => Some(component),
            _ => None,
        }
    }

    /// The class with every dimension taken off.
    pub fn element(&'static self) -> &'static Class {
        std::iter::successors(Some(self), |class| class.component()).last().unwrap_or(self)
    }

    /// Whether this is the JDK's own class of that internal name.
    pub fn is_boot(&self, name: &str) -> bool {
        self.name == name && self.loader.is_boot()
    }

    /// The class and its superclasses, nearest first.
    pub fn ancestry(&'static self) -> impl Iterator<Item = &'static Class> {
        std::iter::successors(Some(self), |class| class.super_class)
    }

    /// The bytes that an instance takes before the heap aligns it.
    pub fn instance_size(&self) -> u32 {
        self.instance_end.next_multiple_of(8)
    }

    pub fn state(&self) -> State {
        const STATES: [State; 5] =
            [State::Loaded, State::Linked, State::Initializing, State::Failed, State::Initialized];
        STATES[usize::from(self.state.load(Ordering::Acquire))]
    }

    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.state.load(Ordering::Acquire) == State::Initialized as u8
    }

    /// The fixed place that holds the address of the `java.lang.Class`, which also holds the static fields.
    #[inline]
    pub fn mirror_slot(&self) -> RootSlot {
        self.mirror
    }

    /// The `java.lang.Class`. The handle does not keep the class loaded; [`crate::Thread::pin`] gives one that does.
    #[inline]
    pub fn mirror(&self) -> Handle {
        Handle::of_root(self.mirror)
    }

    /// The run-time package; `None` in the unnamed package and for primitive types and their arrays.
    pub fn package(&self) -> Option<&'static Package> {
        self.package
    }

    /// Whether both are in one run-time package (JVMS 5.3).
    pub fn same_package(&self, other: &Class) -> bool {
        self.loader == other.loader && self.package.map(std::ptr::from_ref) == other.package.map(std::ptr::from_ref)
    }

    pub fn module(&'static self) -> &'static Module {
        match self.package {
            Some(package) => package.module(),
            None if self.element().is_primitive() => crate::vm().java_base,
            None => self.loader.unnamed_module(),
        }
    }

    /// The name as `Class.getName` gives it.
    pub fn external_name(&self) -> ModifiedName {
        let mut name: Vec<u8> = self.name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        if self.component().map_or(self.is_hidden, |component| component.element().is_hidden)
            && let Some(mark) = name.iter().rposition(|&byte| byte == b'+')
        {
            name[mark] = b'/';
        }
        ModifiedName(name)
    }

    /// `class`, `abstract class` or `interface`, for messages.
    pub fn sort(&self) -> &'static str {
        match (self.is_interface(), self.access.is_abstract()) {
            (true, _) => "interface",
            (_, true) => "abstract class",
            _ => "class",
        }
    }

    /// Where the class comes from, for messages: `module java.base of loader 'bootstrap'`.
    pub fn origin(&'static self) -> String {
        match self.module().name() {
            Some(name) => format!("module {name} of loader {}", self.loader.description()),
            None => format!("unnamed module of loader {}", self.loader.description()),
        }
    }

    /// As [`Class::origin`], with the loader's parent: what tells apart the loaders in a dispute over a name.
    pub fn lineage(&'static self, thread: &Thread) -> String {
        let parent = self
            .loader
            .object(thread)
            .filter(|_| !self.loader.is_permanent)
            .map(|it| thread.load(it, known().loader.parent));
        let parent = parent.map(|parent| format!(", parent loader {}", Loader::of(thread, parent).description()));
        format!("{self} is in {}{}", self.origin(), parent.unwrap_or_default())
    }

    /// Where two classes come from, for messages.
    pub fn origins(&'static self, other: &'static Class) -> String {
        if std::ptr::eq(self.module(), other.module()) {
            format!("{self} and {other} are in {}", self.origin())
        } else {
            format!("{self} is in {}; {other} is in {}", self.origin(), other.origin())
        }
    }
}

impl PartialEq for Class {
    fn eq(&self, other: &Class) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Class {}

impl std::hash::Hash for Class {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.external_name().fmt(f)
    }
}

impl fmt::Debug for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
