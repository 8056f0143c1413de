//! Who is calling: for caller-sensitive methods, and for access control.

use tenure_runtime::known::{Reference, boot_class};
use tenure_runtime::{Class, Frame, Handle, Offset, Result, Thread, Traits, members, throw, vm};

use crate::classes::protection_domain;
use crate::export::Unused;
use crate::threads;

members! {
    Context = "java/security/AccessControlContext" {
        domains: Reference = "context",
        privileged_context: Reference = "privilegedContext",
        is_privileged: Offset<bool> = "isPrivileged",
        is_authorized: Offset<bool> = "isAuthorized",
    }
}

/// The local variables of `AccessController.executePrivileged`, which it keeps alive for this purpose.
const CONTEXT_SLOT: u16 = 1;
const CALLER_SLOT: u16 = 2;

/// Whether the frame only passes on a call that was made by reflection or through a method handle.
fn is_forwarding(frame: &Frame) -> bool {
    let class = frame.method.class();
    frame.method.traits.has(Traits::LAMBDA_FORM)
        || frame.method.intrinsic.is_some()
        || (frame.method.name == "invoke" && class.is_boot("java/lang/reflect/Method"))
        || class.ancestry().any(|it| it.is_boot("jdk/internal/reflect/MethodAccessorImpl"))
}

/// `Reflection.getCallerClass`: the first frame is its own, and the second that of the method that asks.
pub(crate) fn caller_class(thread: &mut Thread) -> Result<Option<&'static Class>> {
    let mut depths = 0..;
    let found = thread.find_frame(|frame| match depths.next() {
        Some(0) => None,
        Some(1) => (!frame.method.traits.has(Traits::CALLER_SENSITIVE)).then_some(Err(())),
        _ => (!is_forwarding(&frame)).then_some(Ok(frame.method.class())),
    });
    found.transpose().or_else(|()| throw!(thread, Internal, "CallerSensitive annotation expected at frame 1"))
}

/// The protection domains on the stack, down to the innermost `doPrivileged`. Null means only system code.
pub(crate) fn access_control_context(thread: &mut Thread) -> Result<Option<Handle>> {
    let mut domains: Vec<Handle> = Vec::new();
    let mut add = |class: &'static Class| {
        let domain =
            (!class.loader.is_boot() || !class.is_permanent).then(|| protection_domain(thread, class)).flatten();
        domains.extend(domain.filter(|&domain| domains.last().is_none_or(|&last| !thread.same(last, domain))));
    };
    let mut depths = 0..;
    let privileged = thread.find_frame(|frame| {
        let depth = depths.next()?;
        add(frame.method.class());
        (frame.method.name == "executePrivileged" && frame.method.class().is_boot("java/security/AccessController"))
            .then_some(depth)
    });
    // SAFETY: both variables are references, and no safepoint has come since the engine read them.
    let local = |slot: u16| unsafe { thread.handle_of_word(vm().engine.local(thread, privileged?, slot)?) };
    local(CALLER_SLOT).into_iter().for_each(|caller| add(thread.class_in(caller)));
    let privileged_context = local(CONTEXT_SLOT);
    if domains.is_empty() && privileged.is_some() && privileged_context.is_none() {
        return Ok(None);
    }
    let (fields, class) = (Context::get(thread)?, boot_class(thread, "java/security/ProtectionDomain")?);
    let domains =
        (!domains.is_empty()).then(|| thread.new_object_array(class, domains, |_, domain| Ok(domain))).transpose()?;
    let context = thread.instantiate(fields.class)?;
    thread.store(context, fields.domains, domains);
    thread.store(context, fields.privileged_context, privileged_context);
    thread.store(context, fields.is_privileged, privileged.is_some());
    thread.store(context, fields.is_authorized, true);
    Ok(Some(context))
}

/// The innermost bindings, for a thread that has lost track of them to a stack overflow. Each `runWith` has its own first.
pub(crate) fn scoped_value_bindings(thread: &mut Thread) -> Result<Option<Handle>> {
    let mut depths = 0..;
    let binds = |frame: Frame| frame.method.name == "runWith" && frame.method.class().loader.is_boot();
    let depth = thread.find_frame(|frame| depths.next().filter(|_| binds(frame)));
    // SAFETY: the variable is a reference, and no safepoint has come since the engine read it.
    Ok(depth.and_then(|depth| unsafe { thread.handle_of_word(vm().engine.local(thread, depth, 1)?) }))
}

jvm! {
    fn JVM_GetClassContext(thread) -> Handle {
        let frames = thread.frames().into_iter().filter(|frame| !is_forwarding(frame) && !frame.method.access.is_native());
        thread.new_class_array(&frames.map(|frame| frame.method.class()).collect::<Vec<_>>())
    }

    /// The loader of the innermost class that is not the JDK's, for deserialisation.
    fn JVM_LatestUserDefinedLoader(thread) -> Option<Handle> {
        let is_users = |class: &&Class| !class.loader.is_privileged && !class.is_reflection_accessor;
        Ok(thread.find_frame(|frame| Some(frame.method.class()).filter(is_users)).and_then(|class| class.loader.object(thread)))
    }

    fn JVM_GetInheritedAccessControlContext(thread, _class: Unused) -> Option<Handle> {
        Ok(thread.java_thread().and_then(|object| thread.load(object, threads::fields().inherited_context?)))
    }
}
