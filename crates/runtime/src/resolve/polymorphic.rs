//! Signature-polymorphic methods (JVMS 2.9.3), and the methods that stand for the primitives among them.

use std::ptr::NonNull;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tenure_classfile::descriptor::{self, Kind};
use tenure_classfile::{Access, Attributes, MethodInfo, Name};

use crate::native::Binding;
use crate::{Class, Intrinsic, Method, Traits};

impl Class {
    pub(crate) fn has_polymorphic_methods(&self) -> bool {
        (self.name == "java/lang/invoke/MethodHandle" || self.name == "java/lang/invoke/VarHandle")
            && self.loader.is_boot()
    }

    pub(super) fn polymorphic_method(&self, name: Name<'_>) -> Option<&'static Method> {
        let methods = self.has_polymorphic_methods().then(|| self.methods.all())?;
        methods.iter().find(|method| method.name == name && method.is_signature_polymorphic())
    }
}

/// A primitive, or none for `linkToNative`, and an erased descriptor.
type Form = (Option<Intrinsic>, Vec<u8>);

/// One method for each primitive and each erased descriptor.
#[derive(Default)]
pub(crate) struct Intrinsics(Mutex<FxHashMap<Form, &'static Method>>);

impl Intrinsics {
    /// If `declared` is one of the primitives, the form of it that takes `descriptor`.
    pub(super) fn specialize(&self, declared: &'static Method, descriptor: Name<'_>) -> Option<&'static Method> {
        let intrinsic = match declared.is_signature_polymorphic().then_some(declared.name.0)? {
            b"invokeBasic" => Some(Intrinsic::InvokeBasic),
            b"linkToStatic" => Some(Intrinsic::LinkToStatic),
            b"linkToSpecial" => Some(Intrinsic::LinkToSpecial),
            b"linkToVirtual" => Some(Intrinsic::LinkToVirtual),
            b"linkToInterface" => Some(Intrinsic::LinkToInterface),
            // An ordinary native method, which the library implements.
            b"linkToNative" => None,
            _ => return None,
        };
        let class = declared.class();
        let mut methods = self.0.lock();
        Some(methods.entry((intrinsic, erase(descriptor))).or_insert_with_key(|(_, erased)| {
            let info = MethodInfo {
                access: Access(declared.access.0 & !Access::VARARGS | Access::SYNTHETIC),
                name: declared.name,
                descriptor: class.arena.name(Name(erased)),
                code: None,
                attributes: Attributes::default(),
            };
            let binding = Some(&*class.arena.alloc(Binding::default()));
            class.arena.alloc(Method::new(NonNull::from(class), (&info, &[]), binding, Traits::HIDDEN, intrinsic))
        }))
    }
}

fn erase(method: Name<'_>) -> Vec<u8> {
    let push = |mut erased: Vec<u8>, field: Name<'_>| {
        match Kind::of(field).widened() {
            Kind::Reference => erased.extend(b"Ljava/lang/Object;"),
            other => erased.push(other.letter()),
        }
        erased
    };
    let mut erased = descriptor::parameters(method).fold(b"(".to_vec(), push);
    erased.push(b')');
    push(erased, descriptor::result(method))
}
