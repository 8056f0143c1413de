//! Access flags. Some bits mean one thing on a class, another on a field and a third on a method.

/// The `access_flags` of a class, field, method or parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access(pub u16);

macro_rules! bits {
    ($($constant:ident $test:ident = $bit:literal,)*) => {
        impl Access {
            $(
                pub const $constant: u16 = $bit;

                #[inline]
                pub const fn $test(self) -> bool {
                    self.0 & $bit != 0
                }
            )*
        }
    };
}

bits! {
    PUBLIC is_public = 0x0001,
    PRIVATE is_private = 0x0002,
    PROTECTED is_protected = 0x0004,
    STATIC is_static = 0x0008,
    FINAL is_final = 0x0010,
    SUPER is_super = 0x0020,
    SYNCHRONIZED is_synchronized = 0x0020,
    VOLATILE is_volatile = 0x0040,
    BRIDGE is_bridge = 0x0040,
    TRANSIENT is_transient = 0x0080,
    VARARGS is_varargs = 0x0080,
    NATIVE is_native = 0x0100,
    INTERFACE is_interface = 0x0200,
    ABSTRACT is_abstract = 0x0400,
    STRICT is_strict = 0x0800,
    SYNTHETIC is_synthetic = 0x1000,
    ANNOTATION is_annotation = 0x2000,
    ENUM is_enum = 0x4000,
    MODULE is_module = 0x8000,
}

impl Access {
    /// The bits that JVMS 4.1 assigns. The parser drops the others, here and for the three masks below.
    pub(crate) const OF_CLASS: u16 = 0x7631;
    pub(crate) const OF_INNER_CLASS: u16 = 0x763f;
    pub(crate) const OF_FIELD: u16 = 0x50df;
    pub(crate) const OF_METHOD: u16 = 0x1dff;
    pub(crate) const VISIBILITY: u16 = Access::PUBLIC | Access::PRIVATE | Access::PROTECTED;

    /// Whether any of `bits` is set.
    pub const fn any(self, bits: u16) -> bool {
        self.0 & bits != 0
    }

    /// A class's flags, masked. Compilers before Java 6 sometimes left `ABSTRACT` off an interface.
    pub(crate) fn of_class(bits: u16, major: u16) -> Access {
        let implied = if major < 50 && Access(bits).is_interface() { Access::ABSTRACT } else { 0 };
        Access(bits | implied)
    }
}
