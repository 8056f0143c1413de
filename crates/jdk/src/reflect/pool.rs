//! `jdk.internal.reflect.ConstantPool`, through which the library parses annotations.

use tenure_classfile::{Constant, MemberKind, MemberRef, Name};
use tenure_runtime::known::Reference;
use tenure_runtime::{Class, Handle, Result, Thread, known, members, resolve, throw};

use super::{reflect_field, reflect_method};
use crate::export::Unused;

members! {
    JavaPool = "jdk/internal/reflect/ConstantPool" {
        /// The mirror, which the library passes back to each function here.
        owner: Reference = "constantPoolOop",
    }
}

/// What `read` makes of the entry at `index`; it gives `None` for an entry of another kind.
fn entry<T>(thread: &mut Thread, class: &Class, index: i32, read: impl FnOnce(u16) -> Option<T>) -> Result<T> {
    match u16::try_from(index).ok().filter(|&index| index > 0 && usize::from(index) < class.pool().len()).map(read) {
        Some(Some(value)) => Ok(value),
        Some(None) => throw!(thread, IllegalArgument, "Wrong type at constant pool index"),
        None => throw!(thread, IllegalArgument, "Constant pool index out of bounds"),
    }
}

/// The part of the entry that a pattern binds.
macro_rules! part {
    ($thread:ident, $class:ident, $index:ident, $pattern:pat => $value:expr) => {
        entry($thread, $class, $index, |index| match $class.pool().get(index) {
            Some($pattern) => Some($value),
            _ => None,
        })
    };
}

pub(super) fn utf8(thread: &mut Thread, class: &Class, index: i32) -> Result<Handle> {
    part!(thread, class, index, Constant::Utf8(text) => text).and_then(|text| thread.new_name(text))
}

fn strings(thread: &mut Thread, names: &[Name<'_>]) -> Result<Handle> {
    thread.new_object_array(known().string.class, names, |thread, &name| thread.new_name(name))
}

fn named_class(
    thread: &mut Thread,
    class: &'static Class,
    index: i32,
    should_load: bool,
) -> Result<Option<&'static Class>> {
    let name = entry(thread, class, index, |index| class.pool().try_class_name(index))?;
    if should_load {
        resolve::class(thread, class, index as u16).map(Some)
    } else {
        Ok(resolve::peek_class(class, index as u16).or_else(|| class.loader.find(name)))
    }
}

fn reflect_member(
    thread: &mut Thread,
    class: &'static Class,
    index: i32,
    is_field: bool,
    should_load: bool,
) -> Result<Option<Handle>> {
    let is_wanted = |member: &MemberRef<'_>| (member.kind == MemberKind::Field) == is_field;
    let member = entry(thread, class, index, |index| class.pool().try_member(index).filter(is_wanted))?;
    let Some(named) = named_class(thread, class, member.class.into(), should_load)? else { return Ok(None) };
    if is_field {
        resolve::field_in(thread, None, named, member.name, member.descriptor)
            .and_then(|field| reflect_field(thread, field))
            .map(Some)
    } else {
        resolve::method_in(thread, None, named, member.name, member.descriptor)
            .and_then(|it| reflect_method(thread, it))
            .map(Some)
    }
}

type Owner = &'static Class;

jvm! {
    fn JVM_GetClassConstantPool(thread, class: Owner) -> Option<Handle> {
        let Some(_) = class.file() else { return Ok(None) };
        let fields = JavaPool::get(thread)?;
        let pool = thread.instantiate(fields.class)?;
        thread.store(pool, fields.owner, Some(class.mirror()));
        Ok(Some(pool))
    }

    fn JVM_ConstantPoolGetSize(_, _pool: Unused, class: Owner) -> i32 {
        Ok(class.pool().len() as i32)
    }

    fn JVM_ConstantPoolGetTagAt(thread, _pool: Unused, class: Owner, index: i32) -> u8 {
        entry(thread, class, index, |index| Some(class.pool().tag(index)))
    }

    fn JVM_ConstantPoolGetClassAt(thread, _pool: Unused, class: Owner, index: i32) -> Option<Owner> {
        named_class(thread, class, index, true)
    }

    fn JVM_ConstantPoolGetClassAtIfLoaded(thread, _pool: Unused, class: Owner, index: i32) -> Option<Owner> {
        named_class(thread, class, index, false)
    }

    fn JVM_ConstantPoolGetMethodAt(thread, _pool: Unused, class: Owner, index: i32) -> Option<Handle> {
        reflect_member(thread, class, index, false, true)
    }

    fn JVM_ConstantPoolGetMethodAtIfLoaded(thread, _pool: Unused, class: Owner, index: i32) -> Option<Handle> {
        reflect_member(thread, class, index, false, false)
    }

    fn JVM_ConstantPoolGetFieldAt(thread, _pool: Unused, class: Owner, index: i32) -> Option<Handle> {
        reflect_member(thread, class, index, true, true)
    }

    fn JVM_ConstantPoolGetFieldAtIfLoaded(thread, _pool: Unused, class: Owner, index: i32) -> Option<Handle> {
        reflect_member(thread, class, index, true, false)
    }

    fn JVM_ConstantPoolGetMemberRefInfoAt(thread, _pool: Unused, class: Owner, index: i32) -> Handle {
        let member = entry(thread, class, index, |index| class.pool().try_member(index))?;
        strings(thread, &[class.pool().class_name(member.class), member.name, member.descriptor])
    }

    fn JVM_ConstantPoolGetNameAndTypeRefInfoAt(thread, _pool: Unused, class: Owner, index: i32) -> Handle {
        let (name, descriptor) = entry(thread, class, index, |index| class.pool().try_name_and_type(index))?;
        strings(thread, &[name, descriptor])
    }

    fn JVM_ConstantPoolGetClassRefIndexAt(thread, _pool: Unused, class: Owner, index: i32) -> i32 {
        part!(thread, class, index, Constant::Member { class, .. } => class.into())
    }

    fn JVM_ConstantPoolGetNameAndTypeRefIndexAt(thread, _pool: Unused, class: Owner, index: i32) -> i32 {
        part!(thread, class, index, Constant::Member { name_and_type, .. } | Constant::InvokeDynamic { name_and_type, .. } => name_and_type.into())
    }

    fn JVM_ConstantPoolGetIntAt(thread, _pool: Unused, class: Owner, index: i32) -> i32 {
        part!(thread, class, index, Constant::Integer(value) => value)
    }

    fn JVM_ConstantPoolGetLongAt(thread, _pool: Unused, class: Owner, index: i32) -> i64 {
        part!(thread, class, index, Constant::Long(value) => value)
    }

    fn JVM_ConstantPoolGetFloatAt(thread, _pool: Unused, class: Owner, index: i32) -> f32 {
        part!(thread, class, index, Constant::Float(value) => value)
    }

    fn JVM_ConstantPoolGetDoubleAt(thread, _pool: Unused, class: Owner, index: i32) -> f64 {
        part!(thread, class, index, Constant::Double(value) => value)
    }

    fn JVM_ConstantPoolGetStringAt(thread, _pool: Unused, class: Owner, index: i32) -> Handle {
        part!(thread, class, index, Constant::String(text) => text).and_then(|text| thread.intern_name(class.pool().utf8(text)))
    }

    fn JVM_ConstantPoolGetUTF8At(thread, _pool: Unused, class: Owner, index: i32) -> Handle {
        utf8(thread, class, index)
    }
}
