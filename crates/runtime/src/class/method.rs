//! Methods.

use std::fmt;
use std::num::NonZeroU32;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering};

use tenure_classfile::descriptor::{self, Kind};
use tenure_classfile::{Access, Attributes, Code, ConstantPool, MethodInfo, Name};

use super::Class;
use super::members::{Key, Member};
use crate::native::Binding;
use crate::vm;

/// What the JDK's own annotations say of a class or a member. They are ignored in other code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits(u8);

impl Traits {
    /// Left out of stack traces.
    pub const HIDDEN: Traits = Traits(1);
    pub const CALLER_SENSITIVE: Traits = Traits(2);
    pub const FORCE_INLINE: Traits = Traits(4);
    pub const DONT_INLINE: Traits = Traits(8);
    /// Compiled from a lambda form.
    pub const LAMBDA_FORM: Traits = Traits(16);
    /// A field, and the elements of an array in it, are constant once they are not zero.
    pub const STABLE: Traits = Traits(32);
    /// Instances do not share a cache line.
    pub const CONTENDED: Traits = Traits(64);
    /// Accesses memory that another thread may free; see `ScopedMemoryAccess`.
    pub const SCOPED: Traits = Traits(128);

    pub fn has(self, other: Traits) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn with(self, other: Traits) -> Traits {
        Traits(self.0 | other.0)
    }

    pub(super) fn read(attributes: Attributes<'_>, pool: ConstantPool<'_>) -> Traits {
        let traits = attributes.annotation_types(pool).map(|annotation| match annotation.0 {
            b"Ljdk/internal/vm/annotation/Hidden;" => Traits::HIDDEN,
            b"Ljdk/internal/reflect/CallerSensitive;" => Traits::CALLER_SENSITIVE,
            b"Ljdk/internal/vm/annotation/ForceInline;" => Traits::FORCE_INLINE,
            b"Ljdk/internal/vm/annotation/DontInline;" => Traits::DONT_INLINE,
            b"Ljava/lang/invoke/LambdaForm$Compiled;" => Traits::LAMBDA_FORM,
            b"Ljdk/internal/vm/annotation/Stable;" => Traits::STABLE,
            b"Ljdk/internal/vm/annotation/Contended;" => Traits::CONTENDED,
            b"Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => Traits::SCOPED,
            _ => Traits::default(),
        });
        traits.fold(Traits::default(), Traits::with)
    }
}

/// The primitives under method handles. The runtime makes a method for each descriptor that one is called with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// Calls `receiver.form.vmentry`'s target with the same arguments.
    InvokeBasic,
    /// The rest take a `MemberName` off the end of the arguments, and call its target.
    LinkToStatic,
    LinkToSpecial,
    /// Selects by the class of the first argument, as does `LinkToInterface`.
    LinkToVirtual,
    LinkToInterface,
}

pub(super) const NO_INDEX: u32 = u32::MAX;

#[repr(C)]
pub struct Method {
    /// Where calls go. The engine owns it.
    pub entry: AtomicUsize,
    /// Null until the engine stores something of its own.
    pub engine_data: AtomicPtr<()>,
    class: NonNull<Class>,
    pub(super) table_index: AtomicU32,
    hash: u32,
    pub name: Name<'static>,
    pub descriptor: Name<'static>,
    /// Positions in the class file. Most methods are never run, so they keep no more than it takes to find their parts.
    code: Option<NonZeroU32>,
    attributes: Option<NonZeroU32>,
    binding: Option<&'static Binding>,
    pub access: Access,
    /// The number of arguments, `this` included.
    pub argument_count: u16,
    pub result: Kind,
    pub traits: Traits,
    pub intrinsic: Option<Intrinsic>,
    pub(super) is_overridden: AtomicBool,
}

// SAFETY: `class` is a shared reference in all but type; it is set before the class exists.
unsafe impl Send for Method {}
// SAFETY: as above.
unsafe impl Sync for Method {}

impl Method {
    pub(crate) fn new(
        class: NonNull<Class>,
        (info, file): (&MethodInfo<'static>, &[u8]),
        binding: Option<&'static Binding>,
        traits: Traits,
        intrinsic: Option<Intrinsic>,
    ) -> Method {
        let (parameters, result) = descriptor::count_and_result(info.descriptor);
        let mut method = Method {
            entry: AtomicUsize::new(0),
            engine_data: AtomicPtr::default(),
            class,
            table_index: AtomicU32::new(NO_INDEX),
            hash: Key::new(info.name, info.descriptor).hash(),
            name: info.name,
            descriptor: info.descriptor,
            code: info.code.and_then(|code| NonZeroU32::new(code.position(file))),
            attributes: info.attributes.position(file).and_then(NonZeroU32::new),
            binding,
            access: info.access,
            argument_count: parameters as u16 + u16::from(!info.access.is_static()),
            result: Kind::of(result),
            traits,
            intrinsic,
            is_overridden: AtomicBool::new(false),
        };
        method.entry = vm().engine.initial_entry(&method).into();
        method
    }

    #[inline]
    pub fn class(&self) -> &'static Class {
        // SAFETY: a method is reachable only through its class, once that is complete.
        unsafe { self.class.as_ref() }
    }

    /// `None` for native and abstract methods.
    pub fn code(&self) -> Option<Code<'static>> {
        self.code.zip(self.class().file()).map(|(position, file)| Code::at(file.bytes, position.get(), file.major))
    }

    pub fn attributes(&self) -> Attributes<'static> {
        let found = self.attributes.zip(self.class().file());
        found.map(|(position, file)| Attributes::at(file.bytes, position.get(), file.major)).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn binding(&self) -> &'static Binding {
        self.binding.expect("the method is native")
    }

    pub(crate) fn has_engine_data(&self) -> bool {
        !self.engine_data.load(Ordering::Relaxed).is_null()
    }

    pub fn is_static(&self) -> bool {
        self.access.is_static()
    }

    pub fn is_constructor(&self) -> bool {
        self.name == "<init>"
    }

    /// Whether the method takes part in overriding.
    pub fn is_virtual(&self) -> bool {
        !self.access.any(Access::STATIC | Access::PRIVATE) && !self.name.starts_with(b"<")
    }

    /// The slot in a vtable or, for an interface's method, in that interface's table. `None` if there is no need of one.
    #[inline]
    pub fn table_index(&self) -> Option<u32> {
        Some(self.table_index.load(Ordering::Relaxed)).filter(|&index| index != NO_INDEX)
    }

    /// Whether a class has ever been loaded that overrides this method of a class.
    pub fn is_overridden(&self) -> bool {
        self.is_overridden.load(Ordering::Acquire)
    }

    /// The kinds of the arguments, `this` first.
    pub fn argument_kinds(&self) -> impl Iterator<Item = Kind> + Clone + use<> {
        let this = (!self.is_static()).then_some(Kind::Reference);
        this.into_iter().chain(descriptor::parameters(self.descriptor).map(Kind::of))
    }

    /// The method's place in [`Class::methods`].
    pub fn index(&self) -> usize {
        self.class().methods.index_of(self)
    }

    /// As [`Method::index`], but `None` for the forms that the runtime makes of a polymorphic method.
    pub fn declared_index(&self) -> Option<u16> {
        self.class().methods.as_ptr_range().contains(&std::ptr::from_ref(self)).then(|| self.index() as u16)
    }

    pub fn line_at(&self, bci: u16) -> Option<u16> {
        self.code()?.line_at(self.class().pool(), bci.into())
    }

    /// JVMS 2.9.3.
    pub fn is_signature_polymorphic(&self) -> bool {
        self.access.is_native() && self.access.is_varargs() && self.class().has_polymorphic_methods()
    }
}

impl Member for Method {
    fn key(&self) -> Key<'static> {
        Key::with_hash(self.hash, self.name, self.descriptor)
    }
}

impl PartialEq for Method {
    fn eq(&self, other: &Method) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Method {}

impl std::hash::Hash for Method {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// `void java.lang.Object.wait(long)`; in quotes with `{:#}`.
impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = if f.alternate() { "'" } else { "" };
        write!(f, "{quote}{}{quote}", crate::names::signature(Some(self.class()), self.name, self.descriptor))
    }
}

impl fmt::Debug for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}{}", self.class(), self.name, self.descriptor)
    }
}
