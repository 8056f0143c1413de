//! The classes, fields and methods of the library that the runtime itself uses. They are alike in every release.

use std::sync::OnceLock;

use tenure_classfile::Name;
use tenure_classfile::descriptor::Kind;

use crate::loader::{Loader, Module};
use crate::{Class, Handle, Method, Offset, Result, Stored, Thread, vm};

/// A reference field.
pub type Reference = Offset<Option<Handle>>;

/// A field that the VM injects to point at its own metadata.
pub type Metadata<T> = Offset<Option<&'static T>>;

/// The fields that the VM adds to classes of the library, with their descriptors.
pub(crate) fn injected_fields(class: Name<'_>) -> &'static [(&'static str, &'static str)] {
    const OBJECT: &str = "Ljava/lang/Object;";
    match class.0 {
        b"java/lang/Class" => &[
            (";class", "J"),
            (";size", "I"),
            (";references", "I"),
            (";described", "I"),
            (";protectionDomain", OBJECT),
            (";signers", OBJECT),
        ],
        b"java/lang/ClassLoader" => &[(";loader", "J")],
        b"java/lang/Module" => &[(";module", "J")],
        b"java/lang/invoke/MemberName" => &[(";target", "J"), (";index", "J")],
        b"java/lang/invoke/ResolvedMethodName" => &[(";target", "J")],
        b"jdk/internal/vm/StackChunk" => {
            &[(";words", OBJECT), (";references", OBJECT), (";locks", OBJECT), (";ticket", "J")]
        }
        _ => &[],
    }
}

/// A member that [`members!`] can find.
pub trait Known: Sized {
    fn find(class: &'static Class, name: &str, descriptor: &str) -> Option<Self>;
}

/// A field may have several names, with `|` between them; the first that the class has counts.
impl<T: Stored> Known for Offset<T> {
    fn find(class: &'static Class, name: &str, _: &str) -> Option<Self> {
        let named = |name| class.ancestry().flat_map(|class| class.fields.all()).find(|field| field.name == name);
        name.split('|').find_map(named).and_then(Offset::of)
    }
}

/// A method that is not overloaded needs no descriptor.
impl Known for &'static Method {
    fn find(class: &'static Class, name: &str, descriptor: &str) -> Option<Self> {
        match descriptor {
            "" => class.methods.all().iter().find(|method| method.name == name),
            _ => class.methods.named(name, descriptor),
        }
    }
}

/// A member that only some releases have.
impl<T: Known> Known for Option<T> {
    fn find(class: &'static Class, name: &str, descriptor: &str) -> Option<Self> {
        Some(T::find(class, name, descriptor))
    }
}

#[doc(hidden)]
pub fn member<T: Known>(class: &'static Class, name: &str, descriptor: &str) -> T {
    let missing = || crate::exit_with(format_args!("this JDK is not supported: {class} has no {name}{descriptor}"));
    T::find(class, name, descriptor).unwrap_or_else(missing)
}

/// Loads a class of the boot loader.
pub fn boot_class(thread: &mut Thread, name: &str) -> Result<&'static Class> {
    vm().boot_loader.load(thread, Name::new(name))
}

/// Declares structs of a library class's fields and methods. `get` finds them by name, once.
#[macro_export]
macro_rules! members {
    ($($(#[$about:meta])* $name:ident = $class:tt {
        $($(#[$doc:meta])* $member:ident: $type:ty = $java:literal $($descriptor:literal)?,)*
    })*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy)]
        pub struct $name {
            #[allow(dead_code)]
            pub class: &'static $crate::Class,
            $($(#[$doc])* pub $member: $type,)*
        }

        #[allow(unused_parens)]
        impl $name {
            /// Loads the class, but does not initialise it.
            #[inline]
            pub fn get(thread: &mut $crate::Thread) -> $crate::Result<&'static $name> {
                static FOUND: std::sync::OnceLock<$name> = std::sync::OnceLock::new();
                if let Some(found) = FOUND.get() {
                    return Ok(found);
                }
                let class = $crate::known::boot_class(thread, $class)?;
                Ok(FOUND.get_or_init(|| $name {
                    class,
                    $($member: $crate::known::member(class, $java, concat!($($descriptor)?)),)*
                }))
            }
        }
    )*};
}

members! {
    Mirror = "java/lang/Class" {
        vm_class: Metadata<Class> = ";class",
        loader: Reference = "classLoader",
        module: Reference = "module",
        component: Reference = "componentType",
        class_data: Reference = "classData",
        name: Reference = "name",
        protection_domain: Reference = "protectionDomain|;protectionDomain",
        signers: Reference = "signers|;signers",
        modifiers: Option<Offset<u16>> = "modifiers",
        is_primitive: Option<Offset<bool>> = "primitive",
    }
    JavaString = "java/lang/String" {
        value: Reference = "value",
        coder: Offset<i8> = "coder",
    }
    ClassLoader = "java/lang/ClassLoader" {
        vm_loader: Metadata<Loader> = ";loader",
        parent: Reference = "parent",
        name: Reference = "name",
        name_and_id: Reference = "nameAndId",
        unnamed_module: Reference = "unnamedModule",
        parallel_lock_map: Reference = "parallelLockMap",
        load_class: &'static Method = "loadClass" "(Ljava/lang/String;)Ljava/lang/Class;",
        add_class: &'static Method = "addClass" "(Ljava/lang/Class;)V",
    }
    JavaModule = "java/lang/Module" {
        vm_module: Metadata<Module> = ";module",
        name: Reference = "name",
        loader: Reference = "loader",
    }
    Throwable = "java/lang/Throwable" {
        message: Reference = "detailMessage",
        cause: Reference = "cause",
        backtrace: Reference = "backtrace",
        depth: Offset<i32> = "depth",
        stack_trace: Reference = "stackTrace",
        constructor: &'static Method = "<init>" "(Ljava/lang/String;)V",
    }
    JavaReference = "java/lang/ref/Reference" {
        /// Read it with [`tenure_heap::Mutator::load_referent`].
        referent: Reference = "referent",
    }
    SoftReference = "java/lang/ref/SoftReference" {
        /// Static.
        clock: Offset<i64> = "clock",
    }
    Finalizer = "java/lang/ref/Finalizer" {
        register: &'static Method = "register" "(Ljava/lang/Object;)V",
    }
    MethodHandle = "java/lang/invoke/MethodHandle" {
        form: Reference = "form",
    }
    LambdaForm = "java/lang/invoke/LambdaForm" {
        /// A `MemberName`.
        vmentry: Reference = "vmentry",
    }
    MemberName = "java/lang/invoke/MemberName" {
        /// The method, once the name is resolved. `holder` keeps it loaded.
        vmtarget: Metadata<Method> = ";target",
        /// A resolved field's offset.
        vmindex: Offset<i64> = ";index",
        holder: Reference = "clazz",
        name: Reference = "name",
        of_type: Reference = "type",
        flags: Offset<i32> = "flags",
    }
}

pub struct Table {
    pub object: &'static Class,
    pub object_array: &'static Class,
    pub cloneable: &'static Class,
    pub out_of_memory_error: &'static Class,
    pub stack_overflow_error: &'static Class,
    pub string: JavaString,
    pub loader: ClassLoader,
    pub module: JavaModule,
    pub throwable: Throwable,
    pub reference: JavaReference,
    pub soft_reference: SoftReference,
    pub finalizer: Finalizer,
    pub method_handle: MethodHandle,
    pub lambda_form: LambdaForm,
    pub member_name: MemberName,
    /// Indexed by [`Kind`].
    primitives: [&'static Class; 10],
    arrays: [&'static Class; 10],
}

impl Table {
    /// `int.class` for [`Kind::Int`]; `Object` for a reference.
    #[inline]
    pub fn primitive(&self, kind: Kind) -> &'static Class {
        self.primitives[kind as usize]
    }

    /// `int[].class` for [`Kind::Int`]; `Object[]` for a reference.
    #[inline]
    pub fn array_of(&self, kind: Kind) -> &'static Class {
        self.arrays[kind as usize]
    }
}

static MIRROR: OnceLock<Mirror> = OnceLock::new();
static TABLE: OnceLock<Table> = OnceLock::new();

/// Available once the VM is created.
#[inline]
pub fn known() -> &'static Table {
    try_known().expect("the VM is created")
}

#[inline]
pub(crate) fn try_known() -> Option<&'static Table> {
    TABLE.get()
}

/// The fields of `java.lang.Class`, which every other class needs to be complete.
#[inline]
pub fn mirror() -> &'static Mirror {
    try_mirror().expect("the VM is created")
}

#[inline]
pub(crate) fn try_mirror() -> Option<&'static Mirror> {
    MIRROR.get()
}

pub(crate) fn load(thread: &mut Thread) -> Result<()> {
    let mirror = *Mirror::get(thread)?;
    MIRROR.get_or_init(|| mirror);
    crate::class::complete_early_mirrors(thread)?;

    let object = boot_class(thread, "java/lang/Object")?;
    let object_array = object.array_class(thread)?;
    let (mut primitives, mut arrays) = ([object; 10], [object_array; 10]);
    primitives[Kind::Void as usize] = Class::define_primitive(thread, Kind::Void)?;
    for kind in Kind::PRIMITIVES {
        primitives[kind as usize] = Class::define_primitive(thread, kind)?;
        arrays[kind as usize] = primitives[kind as usize].array_class(thread)?;
    }
    let table = Table {
        object,
        object_array,
        cloneable: boot_class(thread, "java/lang/Cloneable")?,
        out_of_memory_error: boot_class(thread, "java/lang/OutOfMemoryError")?,
        stack_overflow_error: boot_class(thread, "java/lang/StackOverflowError")?,
        string: *JavaString::get(thread)?,
        loader: *ClassLoader::get(thread)?,
        module: *JavaModule::get(thread)?,
        throwable: *Throwable::get(thread)?,
        reference: *JavaReference::get(thread)?,
        soft_reference: *SoftReference::get(thread)?,
        finalizer: *Finalizer::get(thread)?,
        method_handle: *MethodHandle::get(thread)?,
        lambda_form: *LambdaForm::get(thread)?,
        member_name: *MemberName::get(thread)?,
        primitives,
        arrays,
    };
    TABLE.get_or_init(|| table);
    Ok(())
}
