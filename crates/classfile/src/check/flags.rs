//! The legal combinations of access flags (JVMS 4.1, 4.5, 4.6), with the leniency that old compilers need.

use crate::error::{Result, require};
use crate::{Access, ClassFile, MethodInfo};

fn has_one_visibility(access: Access) -> bool {
    (access.0 & Access::VISIBILITY).count_ones() <= 1
}

pub(super) fn class(access: Access, major: u16) -> Result<()> {
    let modern = major >= 49;
    let legal = !(access.is_abstract() && access.is_final())
        && if access.is_interface() {
            access.is_abstract() && !(modern && access.any(Access::SUPER | Access::ENUM))
        } else {
            !(modern && access.is_annotation())
        };
    require!(legal, "Illegal class modifiers 0x{:X}", access.0);
    Ok(())
}

pub(super) fn field(access: Access, class: &ClassFile<'_>) -> Result<()> {
    let legal = if class.access.is_interface() {
        let ignored = Access::SYNTHETIC | if class.major < 49 { Access::ENUM } else { 0 };
        access.0 & !ignored == Access::PUBLIC | Access::STATIC | Access::FINAL
    } else {
        has_one_visibility(access) && !(access.is_final() && access.is_volatile())
    };
    require!(legal, "Illegal field modifiers 0x{:X}", access.0);
    Ok(())
}

pub(super) fn method(method: &MethodInfo<'_>, class: &ClassFile<'_>) -> Result<()> {
    let (access, major) = (method.access, class.major);
    let since_5 = |bits: u16| if major >= 49 { bits } else { 0 };
    // `strictfp` has no meaning from Java 17 on.
    let strict = if major < 61 { Access::STRICT } else { 0 };
    let with_a_body = Access::FINAL | Access::NATIVE | Access::STATIC | since_5(Access::SYNCHRONIZED | strict);
    let legal = if method.name == "<clinit>" {
        true
    } else if class.access.is_interface() && major >= 52 {
        access.is_public() != access.is_private()
            && !access.any(Access::NATIVE | Access::PROTECTED | Access::FINAL | Access::SYNCHRONIZED)
            && !(access.is_abstract() && access.any(with_a_body | Access::PRIVATE))
    } else if class.access.is_interface() {
        access.is_public()
            && access.is_abstract()
            && !access.any(with_a_body | since_5(Access::PRIVATE | Access::PROTECTED))
    } else if method.name == "<init>" {
        let never = Access::STATIC | Access::FINAL | Access::SYNCHRONIZED | Access::NATIVE | Access::ABSTRACT;
        has_one_visibility(access) && !access.any(never | since_5(Access::BRIDGE))
    } else {
        has_one_visibility(access) && !(access.is_abstract() && access.any(with_a_body | Access::PRIVATE))
    };
    require!(legal, "Method {} has illegal modifiers 0x{:X}", method.name, access.0);
    Ok(())
}
