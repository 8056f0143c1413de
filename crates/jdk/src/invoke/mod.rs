//! `java.lang.invoke`. The library compiles method handles to bytecode of its own; the VM only asks it to link call
//! sites, and resolves the members that it names.

mod member;

use tenure_classfile::ReferenceKind;
use tenure_runtime::known::Reference;
use tenure_runtime::native::Builtin;
use tenure_runtime::{
    Adapter, Bootstrap, Class, Handle, Method, Result, Thread, Value, args, builtin, known, members, throw,
};

pub(crate) use self::member::{fill_missing_names, method_flags, name_method, signature_of};

members! {
    Natives = "java/lang/invoke/MethodHandleNatives" {
        find_method_type: &'static Method = "findMethodHandleType" "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;",
        link_method_handle: &'static Method = "linkMethodHandleConstant"
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;",
        link_method: &'static Method = "linkMethod"
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;",
        link_call_site: &'static Method = "linkCallSite",
        link_constant: &'static Method = "linkDynamicConstant",
    }
    CallSite = "java/lang/invoke/CallSite" {
        target: Reference = "target",
    }
}

pub(crate) fn builtin(name: &str) -> Option<Builtin> {
    Some(match name {
        "init" => builtin!(member::init),
        "expand" => builtin!(member::expand),
        "resolve" => builtin!(member::resolve),
        "getMemberVMInfo" => builtin!(member::vm_info),
        "objectFieldOffset" | "staticFieldOffset" => {
            builtin!(|thread: &mut Thread, member: Handle| Ok(thread.load(member, known().member_name.vmindex)))
        }
        "staticFieldBase" => {
            builtin!(|thread: &mut Thread, member: Handle| Ok(thread.load(member, known().member_name.holder)))
        }
        "setCallSiteTargetNormal" | "setCallSiteTargetVolatile" => {
            builtin!(|thread: &mut Thread, site: Handle, target: Handle| {
                CallSite::get(thread).map(|fields| thread.store_volatile(site, fields.target, Some(target)))
            })
        }
        // Compiled code reads a mutable call site's target each time, so no site has dependants to clear.
        "clearCallSiteContext" => builtin!(|_: &mut Thread| Ok(())),
        // An empty list of constants for the library to compare with its own.
        "getNamedCon" => builtin!(|_: &mut Thread| Ok(0)),
        _ => return None,
    })
}

fn call_for_object(thread: &mut Thread, method: &'static Method, arguments: &[Value]) -> Result<Handle> {
    thread.call(method, arguments)?.reference().map_or_else(|| throw!(thread, Linkage, "{method:#} gave null"), Ok)
}

pub(crate) fn method_type(
    thread: &mut Thread,
    result: &'static Class,
    parameters: &[&'static Class],
) -> Result<Handle> {
    let (natives, parameters) = (Natives::get(thread)?, thread.new_class_array(parameters)?);
    call_for_object(thread, natives.find_method_type, args![result.mirror(), parameters])
}

pub(crate) fn method_handle(
    thread: &mut Thread,
    caller: &'static Class,
    kind: u8,
    member: (&'static Class, Handle, Handle),
) -> Result<Handle> {
    let (natives, (named, name, of_type)) = (Natives::get(thread)?, member);
    call_for_object(
        thread,
        natives.link_method_handle,
        args![caller.mirror(), i32::from(kind), named.mirror(), name, of_type],
    )
}

/// Calls a linker of the library's, which takes a box for the appendix after `arguments`.
fn adapter(thread: &mut Thread, linker: &'static Method, arguments: &[Value]) -> Result<Adapter> {
    let appendix = thread.new_array(known().object_array, 1)?;
    let invoker = call_for_object(thread, linker, &[arguments, args![appendix]].concat())?;
    match thread.load(invoker, known().member_name.vmtarget) {
        Some(method) => Ok(Adapter { method, appendix: thread.element(appendix, 0) }),
        None => throw!(thread, Linkage, "{linker:#} gave an unresolved member"),
    }
}

pub(crate) fn link_polymorphic(
    thread: &mut Thread,
    caller: &'static Class,
    method: &'static Method,
    of_type: Handle,
) -> Result<Adapter> {
    let (natives, name) = (Natives::get(thread)?, thread.intern_name(method.name)?);
    let kind = ReferenceKind::InvokeVirtual as i32;
    adapter(thread, natives.link_method, args![caller.mirror(), kind, method.class().mirror(), name, of_type])
}

fn bootstrap_arguments(thread: &mut Thread, bootstrap: &Bootstrap<'_>) -> Result<Vec<Value>> {
    // The library has quicker paths for none and for one, which it tells from a list by its not being an array.
    let static_arguments = match *bootstrap.arguments {
        [] => None,
        [Some(only)] if !thread.class_of(only).is_array() => Some(only),
        _ => Some(thread.new_object_array(known().object, bootstrap.arguments, |_, &argument| Ok(argument))?),
    };
    let Bootstrap { caller, pool_index, method, name, of_type, .. } = *bootstrap;
    let mut arguments = args![caller.mirror(), method, name, of_type, static_arguments].to_vec();
    // Only the oldest release's linkers take the index.
    if usize::from(Natives::get(thread)?.link_constant.argument_count) > arguments.len() {
        arguments.insert(1, i32::from(pool_index).into());
    }
    Ok(arguments)
}

pub(crate) fn link_call_site(thread: &mut Thread, bootstrap: &Bootstrap<'_>) -> Result<Adapter> {
    let (natives, arguments) = (Natives::get(thread)?, bootstrap_arguments(thread, bootstrap)?);
    adapter(thread, natives.link_call_site, &arguments)
}

pub(crate) fn link_constant(thread: &mut Thread, bootstrap: &Bootstrap<'_>) -> Result<Value> {
    let (natives, arguments) = (Natives::get(thread)?, bootstrap_arguments(thread, bootstrap)?);
    thread.call(natives.link_constant, &arguments)
}
