//! Verification types, and when one may stand for another (JVMS 4.10.1.2).

use std::collections::HashMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Error, Hierarchy, Result, Verifier};
use crate::Name;
use crate::descriptor::{self, Kind};

/// What an array holds in the end: a primitive [`Kind`] by its number, or a class by its place in [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Element(u32);

impl Element {
    const FIRST_CLASS: u32 = Kind::PRIMITIVES.len() as u32;

    fn class(self) -> Option<usize> {
        self.0.checked_sub(Element::FIRST_CLASS).map(|number| number as usize)
    }
}

/// What one slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Type {
    /// Nothing usable.
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The slot after a `Long` or a `Double`.
    High,
    Null,
    UninitializedThis,
    /// The result of the `new` at this offset.
    Uninitialized(u16),
    /// What the `jsr` at this offset pushed.
    ReturnAddress(u16),
    /// A class, or an array of so many dimensions.
    Reference(u8, Element),
}

/// The classes that the rules name, in the order of their constants.
const WELL_KNOWN: [&str; 8] = [
    "java/lang/Object",
    "java/lang/Throwable",
    "java/lang/String",
    "java/lang/Class",
    "java/lang/invoke/MethodType",
    "java/lang/invoke/MethodHandle",
    "java/lang/Cloneable",
    "java/io/Serializable",
];

impl Type {
    pub const OBJECT: Type = Type::class(0);
    pub const THROWABLE: Type = Type::class(1);
    pub const STRING: Type = Type::class(2);
    pub const CLASS: Type = Type::class(3);
    pub const METHOD_TYPE: Type = Type::class(4);
    pub const METHOD_HANDLE: Type = Type::class(5);
    const CLONEABLE: Type = Type::class(6);
    const SERIALIZABLE: Type = Type::class(7);

    const fn class(number: usize) -> Type {
        Type::Reference(0, Element(Element::FIRST_CLASS + number as u32))
    }

    /// `Top` for `void` and references.
    pub fn primitive(kind: Kind) -> Type {
        match kind.widened() {
            Kind::Int => Type::Int,
            Kind::Long => Type::Long,
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            _ => Type::Top,
        }
    }

    pub fn array_of(kind: Kind) -> Type {
        Type::Reference(1, Element(kind as u32))
    }

    /// `None` past 255 dimensions.
    pub fn in_array(self) -> Option<Type> {
        let Type::Reference(dimensions, element) = self else { return None };
        Some(Type::Reference(dimensions.checked_add(1)?, element))
    }

    pub fn dimensions(self) -> u8 {
        if let Type::Reference(dimensions, _) = self { dimensions } else { 0 }
    }

    /// The component of an array of references.
    pub fn component(self) -> Option<Type> {
        let Type::Reference(dimensions @ 1.., element) = self else { return None };
        (dimensions > 1 || element.class().is_some()).then_some(Type::Reference(dimensions - 1, element))
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Type::Long | Type::Double)
    }

    /// Whether it is a reference, initialised or not.
    pub fn is_reference(self) -> bool {
        matches!(self, Type::Null | Type::UninitializedThis | Type::Uninitialized(_) | Type::Reference(..))
    }

    /// The one or two slots that a value fills.
    pub fn slots(self) -> impl Iterator<Item = Type> {
        std::iter::once(self).chain(self.is_wide().then_some(Type::High))
    }
}

pub(super) struct Signature {
    pub parameters: Vec<Type>,
    pub result: Option<Type>,
}

/// Numbers the classes that the code names. Texts are remembered by address, because one may be long and named often.
pub(super) struct Types<'a, Class> {
    pub this: Type,
    classes: Vec<(Name<'a>, Option<Class>)>,
    by_name: HashMap<Name<'a>, Type>,
    by_address: FxHashMap<(usize, usize), Type>,
    signatures: FxHashMap<usize, Rc<Signature>>,
}

impl<'a, Class: Copy> Types<'a, Class> {
    pub fn new(name: Name<'a>, this: Class, is_hidden: bool) -> Self {
        let (by_name, by_address, signatures) = Default::default();
        let mut types = Types { this: Type::Top, classes: Vec::new(), by_name, by_address, signatures };
        WELL_KNOWN.into_iter().for_each(|name| _ = types.named(Name::new(name)));
        if is_hidden {
            types.this = Type::class(types.classes.len());
            types.classes.push((name, Some(this)));
        } else {
            types.this = types.loaded(name, this);
        }
        types
    }

    /// The class or array of this name, or the type of this array descriptor.
    pub fn named(&mut self, name: Name<'a>) -> Type {
        let address = (name.as_ptr().addr(), name.len());
        if let Some(&known) = self.by_address.get(&address) {
            return known;
        }
        let dimensions = descriptor::dimensions(name);
        let found = if dimensions == 0 {
            *self.by_name.entry(name).or_insert_with(|| {
                self.classes.push((name, None));
                Type::class(self.classes.len() - 1)
            })
        } else {
            let element = Name(&name.0[dimensions..]);
            match self.of_descriptor(element) {
                Type::Reference(_, class) => Type::Reference(dimensions as u8, class),
                _ => Type::Reference(dimensions as u8, Element(Kind::of(element) as u32)),
            }
        };
        self.by_address.insert(address, found);
        found
    }

    fn loaded(&mut self, name: Name<'a>, class: Class) -> Type {
        let found = self.named(name);
        if let Type::Reference(0, element) = found {
            self.entry(element).1.get_or_insert(class);
        }
        found
    }

    fn entry(&mut self, class: Element) -> &mut (Name<'a>, Option<Class>) {
        &mut self.classes[class.class().expect("a class")]
    }

    pub fn of_descriptor(&mut self, field: Name<'a>) -> Type {
        match Kind::of(field) {
            Kind::Reference => self.named(descriptor::class_name(field)),
            kind => Type::primitive(kind),
        }
    }

    pub fn signature(&mut self, method: Name<'a>) -> Rc<Signature> {
        if let Some(known) = self.signatures.get(&method.as_ptr().addr()) {
            return known.clone();
        }
        let parameters = descriptor::parameters(method).map(|parameter| self.of_descriptor(parameter)).collect();
        let result = Some(self.of_descriptor(descriptor::result(method))).filter(|&result| result != Type::Top);
        self.signatures.entry(method.as_ptr().addr()).or_insert(Rc::new(Signature { parameters, result })).clone()
    }

    pub fn describe(&self, described: Type) -> String {
        match described {
            Type::Reference(dimensions, element) => {
                let name = element.class().map(|class| self.classes[class].0.to_string());
                let name = name.unwrap_or_else(|| Kind::PRIMITIVES[element.0 as usize].name().to_owned());
                format!("'{name}{}'", "[]".repeat(dimensions.into()))
            }
            other => format!("{other:?}").to_lowercase(),
        }
    }
}

impl<'a, H: Hierarchy<'a>> Verifier<'a, '_, H> {
    /// The type that a `Class` entry names.
    pub(super) fn class_at(&mut self, index: u16) -> Type {
        if index == self.class.this_class { self.types.this } else { self.types.named(self.pool.class_name(index)) }
    }

    fn load(&mut self, class: Element) -> Result<H::Class, H::Error> {
        let (name, loaded) = self.types.entry(class);
        match *loaded {
            Some(class) => Ok(class),
            None => Ok(*loaded.insert(self.hierarchy.load(*name).map_err(Error::Load)?)),
        }
    }

    pub(super) fn ancestry(&self, class: H::Class) -> Result<Vec<H::Class>, H::Error> {
        let all: Vec<_> = std::iter::successors(Some(class), |&class| self.hierarchy.super_class(class)).collect();
        self.spend(all.len())?;
        Ok(all)
    }

    /// Loads no class that the answer does not depend on. Anything may stand for an interface: calls check that.
    #[inline]
    pub(super) fn is_assignable(&mut self, from: Type, to: Type) -> Result<bool, H::Error> {
        match (from, to) {
            _ if from == to || to == Type::Top => Ok(true),
            (Type::Null, Type::Reference(..)) | (Type::Reference(..), Type::OBJECT) => Ok(true),
            (Type::Reference(..), Type::Reference(..)) => self.is_subtype(from, to),
            _ => Ok(false),
        }
    }

    fn is_subtype(&mut self, from: Type, to: Type) -> Result<bool, H::Error> {
        self.spend(1)?;
        match (from, to) {
            (Type::Reference(0, from), Type::Reference(0, to)) => {
                let to = self.load(to)?;
                if self.hierarchy.is_interface(to) {
                    return Ok(true);
                }
                let from = self.load(from)?;
                Ok(self.ancestry(from)?.contains(&to))
            }
            (_, Type::Reference(0, class)) => {
                self.load(class)?;
                Ok(to == Type::CLONEABLE || to == Type::SERIALIZABLE)
            }
            _ => from.component().zip(to.component()).map_or(Ok(false), |(from, to)| self.is_assignable(from, to)),
        }
    }

    /// The nearest type that both may stand for.
    pub(super) fn join(&mut self, one: Type, other: Type) -> Result<Type, H::Error> {
        Ok(match (one, other) {
            _ if one == other => one,
            (Type::Null, reference @ Type::Reference(..)) | (reference @ Type::Reference(..), Type::Null) => reference,
            (Type::OBJECT, Type::Reference(..)) | (Type::Reference(..), Type::OBJECT) => Type::OBJECT,
            (Type::Reference(0, one), Type::Reference(0, other)) => {
                let (one, other) = (self.load(one)?, self.load(other)?);
                let (ones, others) = (self.ancestry(one)?, self.ancestry(other)?);
                let shared = ones.iter().rev().zip(others.iter().rev()).take_while(|(one, other)| one == other).last();
                shared.map_or(Type::OBJECT, |(&class, _)| self.types.loaded(self.hierarchy.name(class), class))
            }
            (Type::Reference(..), Type::Reference(..)) => match one.component().zip(other.component()) {
                Some((one, other)) => {
                    self.spend(1)?;
                    self.join(one, other)?.in_array().unwrap_or(Type::OBJECT)
                }
                None => Type::OBJECT,
            },
            _ => Type::Top,
        })
    }
}
