//! `java.lang.reflect`: the objects that stand for members. Each has its member's place in its class as its `slot`.

mod array;
mod invoke;
mod pool;

use tenure_classfile::{Name, descriptor};
use tenure_runtime::known::Reference;
use tenure_runtime::{
    Class, Field, Handle, Method, Offset, Result, Thread, Value, args, known, members, resolve, throw,
};

pub(crate) use self::array::{array_length, new_array};

/// The modifiers that a class file can give a method, and a field.
pub(crate) const METHOD_MODIFIERS: u16 = 0x1dff;
pub(crate) const FIELD_MODIFIERS: u16 = 0x50df;

members! {
    JavaMethod = "java/lang/reflect/Method" {
        holder: Reference = "clazz",
        slot: Offset<i32> = "slot",
        parameter_types: Reference = "parameterTypes",
    }
    JavaConstructor = "java/lang/reflect/Constructor" {
        holder: Reference = "clazz",
        slot: Offset<i32> = "slot",
        parameter_types: Reference = "parameterTypes",
    }
    JavaField = "java/lang/reflect/Field" {
        holder: Reference = "clazz",
        slot: Offset<i32> = "slot",
    }
    RecordComponent = "java/lang/reflect/RecordComponent" {
        holder: Reference = "clazz",
        name: Reference = "name",
        of_type: Reference = "type",
        accessor: Reference = "accessor",
        signature: Reference = "signature",
        annotations: Reference = "annotations",
        type_annotations: Reference = "typeAnnotations",
    }
}

pub(crate) fn optional_name(thread: &mut Thread, name: Option<Name<'_>>) -> Result<Option<Handle>> {
    name.map(|name| thread.intern_name(name)).transpose()
}

pub(crate) fn optional_bytes(thread: &mut Thread, bytes: Option<&[u8]>) -> Result<Option<Handle>> {
    bytes.map(|bytes| thread.new_primitive_array(bytes)).transpose()
}

/// The class that `holder` means by a field descriptor.
fn type_in(thread: &mut Thread, holder: &'static Class, descriptor: Name<'_>) -> Result<Handle> {
    let class = holder.loader.load_type(thread, descriptor)?;
    if !holder.loader.is_boot() {
        crate::classes::check_package_access(thread, holder, class)?;
    }
    Ok(class.mirror())
}

/// Makes an object with the one constructor that has this many parameters.
fn construct(thread: &mut Thread, class: &'static Class, arguments: &[Value]) -> Result<Handle> {
    let fits = |method: &&Method| method.is_constructor() && usize::from(method.argument_count) == arguments.len() + 1;
    match class.methods.all().iter().find(fits) {
        Some(constructor) => thread.construct(class, &constructor.descriptor.to_str(), arguments),
        None => throw!(thread, NoSuchMethod, "{class}.<init>"),
    }
}

/// A new `Method` or `Constructor`.
pub fn reflect_method(thread: &mut Thread, method: &'static Method) -> Result<Handle> {
    let (holder, attributes) = (method.class(), method.attributes());
    let (pool, class) = (holder.pool(), known::mirror().class);
    let parameters: Vec<_> = descriptor::parameters(method.descriptor).collect();
    let parameters =
        thread.new_object_array(class, parameters, |thread, parameter| type_in(thread, holder, parameter))?;
    let exceptions = attributes.exceptions(pool).iter();
    let exceptions = thread.new_object_array(class, exceptions, |thread, index| {
        holder.loader.load(thread, pool.class_name(index)).map(Class::mirror)
    })?;
    let common = args![
        exceptions,
        i32::from(method.access.0 & METHOD_MODIFIERS),
        method.index() as i32,
        optional_name(thread, attributes.signature(pool))?,
        optional_bytes(thread, attributes.annotations(pool))?,
        optional_bytes(thread, attributes.parameter_annotations(pool))?,
    ];
    if method.is_constructor() {
        let class = JavaConstructor::get(thread)?.class;
        return construct(thread, class, &[args![holder.mirror(), parameters].as_slice(), common].concat());
    }
    let (name, result) =
        (thread.intern_name(method.name)?, type_in(thread, holder, descriptor::result(method.descriptor))?);
    let (class, default) =
        (JavaMethod::get(thread)?.class, optional_bytes(thread, attributes.annotation_default(pool))?);
    construct(
        thread,
        class,
        &[args![holder.mirror(), name, parameters, result].as_slice(), common, args![default]].concat(),
    )
}

/// A new `Field`.
pub fn reflect_field(thread: &mut Thread, field: &'static Field) -> Result<Handle> {
    let (holder, class) = (field.class(), JavaField::get(thread)?.class);
    let arguments = args![
        holder.mirror(),
        thread.intern_name(field.name)?,
        type_in(thread, holder, field.descriptor)?,
        i32::from(field.access.0 & FIELD_MODIFIERS),
        field.is_trusted_final(),
        field.index() as i32,
        optional_name(thread, field.attributes.signature(holder.pool()))?,
        optional_bytes(thread, field.attributes.annotations(holder.pool()))?,
    ];
    construct(thread, class, arguments)
}

fn member<T>(
    thread: &mut Thread,
    object: Handle,
    place: (Reference, Offset<i32>),
    list: fn(&Class) -> &'static [T],
) -> Result<&'static T> {
    let members = thread.load(object, place.0).map(|holder| list(thread.class_in(holder))).unwrap_or_default();
    members
        .get(thread.load(object, place.1) as usize)
        .map_or_else(|| throw!(thread, Internal, "a reflected member has a bad slot"), Ok)
}

/// The method behind a `Method` or a `Constructor`.
pub fn method_of(thread: &mut Thread, executable: Handle) -> Result<&'static Method> {
    let method = JavaMethod::get(thread)?;
    let place = if thread.class_of(executable) == method.class {
        (method.holder, method.slot)
    } else {
        JavaConstructor::get(thread).map(|constructor| (constructor.holder, constructor.slot))?
    };
    member(thread, executable, place, |class| class.methods.all())
}

/// The field behind a `Field`.
pub fn field_of(thread: &mut Thread, field: Handle) -> Result<&'static Field> {
    let fields = JavaField::get(thread)?;
    member(thread, field, (fields.holder, fields.slot), |class| class.fields.all())
}

fn declared_methods(
    thread: &mut Thread,
    class: &'static Class,
    element: &'static Class,
    wanted: impl Fn(&Method) -> bool,
) -> Result<Handle> {
    class.link(thread)?;
    let methods: Vec<_> = class.methods.all().iter().filter(|method| wanted(method)).collect();
    thread.new_object_array(element, methods, reflect_method)
}

jvm! {
    fn JVM_GetClassDeclaredMethods(thread, class: &'static Class, only_public: bool) -> Handle {
        let element = JavaMethod::get(thread)?.class;
        declared_methods(thread, class, element, |method| !method.name.starts_with(b"<") && (method.access.is_public() || !only_public))
    }

    fn JVM_GetClassDeclaredConstructors(thread, class: &'static Class, only_public: bool) -> Handle {
        let element = JavaConstructor::get(thread)?.class;
        declared_methods(thread, class, element, |method| method.is_constructor() && (method.access.is_public() || !only_public))
    }

    fn JVM_GetClassDeclaredFields(thread, class: &'static Class, only_public: bool) -> Handle {
        class.link(thread)?;
        let fields = class.fields.all().iter().filter(|field| !field.is_injected() && (field.access.is_public() || !only_public));
        let element = JavaField::get(thread)?.class;
        thread.new_object_array(element, fields.collect::<Vec<_>>(), reflect_field)
    }

    fn JVM_GetRecordComponents(thread, class: &'static Class) -> Option<Handle> {
        let Some(components) = class.file().and_then(|file| file.attributes.record_components(file.pool)) else { return Ok(None) };
        let (fields, pool) = (RecordComponent::get(thread)?, class.pool());
        let array = thread.new_object_array(fields.class, components, |thread, component| {
            let accessor = resolve::find_method(class, component.name, Name(&[b"()", component.descriptor.0].concat()));
            let parts = [
                (fields.holder, Some(class.mirror())),
                (fields.name, Some(thread.intern_name(component.name)?)),
                (fields.of_type, Some(type_in(thread, class, component.descriptor)?)),
                (fields.accessor, accessor.map(|method| reflect_method(thread, method)).transpose()?),
                (fields.signature, optional_name(thread, component.attributes.signature(pool))?),
                (fields.annotations, optional_bytes(thread, component.attributes.annotations(pool))?),
                (fields.type_annotations, optional_bytes(thread, component.attributes.type_annotations(pool))?),
            ];
            let object = thread.instantiate(fields.class)?;
            parts.into_iter().for_each(|(field, value)| thread.store(object, field, value));
            Ok(object)
        });
        array.map(Some)
    }

    fn JVM_GetMethodParameters(thread, executable: Handle) -> Option<Handle> {
        let method = method_of(thread, executable)?;
        let pool = method.class().pool();
        let Some(parameters) = method.attributes().method_parameters(pool) else { return Ok(None) };
        let class = known::boot_class(thread, "java/lang/reflect/Parameter")?;
        let array = thread.new_object_array(class, parameters.enumerate(), |thread, (index, parameter)| {
            let name = match parameter.name {
                0 => None,
                name => Some(pool::utf8(thread, method.class(), name.into())?),
            };
            construct(thread, class, args![name, i32::from(parameter.access.0), executable, index as i32])
        });
        array.map(Some)
    }

    fn JVM_GetMethodTypeAnnotations(thread, executable: Handle) -> Option<Handle> {
        let method = method_of(thread, executable)?;
        optional_bytes(thread, method.attributes().type_annotations(method.class().pool()))
    }

    fn JVM_GetFieldTypeAnnotations(thread, field: Handle) -> Option<Handle> {
        let field = field_of(thread, field)?;
        optional_bytes(thread, field.attributes.type_annotations(field.class().pool()))
    }
}
