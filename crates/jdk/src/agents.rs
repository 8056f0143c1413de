//! Java agents, which transform classes as they load.
//!
//! The JDK's `libinstrument` needs JVM TI, so the natives of `InstrumentationImpl` are builtins here. Its
//! `nativeAgent` is the agent's index in [`AGENTS`].

use std::cell::Cell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::RwLock;
use tenure_runtime::class::Definition;
use tenure_runtime::known::boot_class;
use tenure_runtime::loader::{Loader, Package};
use tenure_runtime::native::Builtin;
use tenure_runtime::{Class, Fault, Global, Handle, Method, Result, Thread, Value, args, builtin, members, throw, vm};

use crate::{boot_path, platform_string};

members! {
    Instrumentation = "sun/instrument/InstrumentationImpl" {
        transform: &'static Method = "transform"
            "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;Ljava/security/ProtectionDomain;[BZ)[B",
        start: &'static Method = "loadClassAndStartAgent" "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;)V",
    }
}

struct Agent {
    instrumentation: Global,
    /// Its manifest lets it add transformers of the second kind. They see classes that load, but no retransformation.
    asks_to_retransform: bool,
    /// Whether it has plain transformers, and whether it has retransforming ones.
    has_transformers: [AtomicBool; 2],
}

static AGENTS: RwLock<Vec<Arc<Agent>>> = RwLock::new(Vec::new());

/// Runs the `premain` of each `-javaagent`, in order.
pub(crate) fn start_all(thread: &mut Thread) -> Result<()> {
    let agents = &vm().options.agents;
    // One agent may use another's classes.
    agents.iter().try_for_each(|agent| append_to_class_path(thread, &agent.jar))?;
    agents.iter().try_for_each(|agent| {
        let failure = format!("-javaagent:{} failed to start", agent.jar.display());
        let started = start(thread, &agent.jar, "Premain-Class", "premain", agent.options.as_deref());
        started.map_err(|_| thread.wrap_exception(Fault::Error, Some(&failure)))
    })
}

/// Starts an agent that a tool has sent to the running VM as `jar` or `jar=options`.
pub(crate) fn start_attached(thread: &mut Thread, agent: &str) -> Result<()> {
    let (jar, options) = agent.split_once('=').map_or((agent, None), |(jar, options)| (jar, Some(options.as_ref())));
    let module = thread.new_string("java.instrument")?;
    ask(thread, "jdk/internal/module/Modules", "loadModule", "(Ljava/lang/String;)Ljava/lang/Module;", args![module])?;
    append_to_class_path(thread, jar.as_ref())?;
    start(thread, jar.as_ref(), "Agent-Class", "agentmain", options)
}

fn start(thread: &mut Thread, jar: &Path, attribute: &str, method: &str, options: Option<&OsStr>) -> Result<()> {
    let manifest = Manifest::of(thread, jar)?;
    let Some(class_name) = manifest.value(thread, attribute)? else {
        return throw!(thread, IllegalArgument, "the manifest of {} has no {attribute}", jar.display());
    };
    let folder = jar.canonicalize().ok().and_then(|jar| jar.parent().map(Path::to_owned)).unwrap_or_default();
    for entry in manifest.value(thread, "Boot-Class-Path")?.unwrap_or_default().split_whitespace() {
        boot_path::get().append(folder.join(&*percent_encoding::percent_decode_str(entry).decode_utf8_lossy()));
    }
    let asks_to_retransform =
        manifest.value(thread, "Can-Retransform-Classes")?.is_some_and(|it| it.eq_ignore_ascii_case("true"));

    let members = Instrumentation::get(thread)?;
    let object = thread.instantiate(members.class)?;
    let agent = Agent {
        instrumentation: Global::new(thread, object),
        asks_to_retransform,
        has_transformers: Default::default(),
    };
    let index = {
        let mut agents = AGENTS.write();
        agents.push(Arc::new(agent));
        agents.len() as i64 - 1
    };
    // It can neither redefine nor prefix natives. Later releases also ask whether to warn of an attached agent.
    let arguments = args![object, index, false, false, false];
    match members.class.methods.named("<init>", "(JZZZ)V") {
        Some(constructor) => thread.call(constructor, arguments)?,
        None => thread.call_named(members.class, "<init>", "(JZZ)V", &arguments[..4])?,
    };
    let (class_name, method) = (thread.new_string(&class_name)?, thread.new_string(method)?);
    let options = options.map(|options| platform_string(thread, options)).transpose()?;
    thread.call(members.start, args![object, class_name, method, options]).map(drop)
}

/// Calls a method of the library, for the reference that it returns.
fn ask(thread: &mut Thread, class: &str, name: &str, descriptor: &str, arguments: &[Value]) -> Result<Option<Handle>> {
    let class = boot_class(thread, class)?;
    thread.call_named(class, name, descriptor, arguments).map(Value::reference)
}

/// The main attributes of a jar's manifest, if it has one.
struct Manifest(Option<Handle>);

impl Manifest {
    fn of(thread: &mut Thread, jar: &Path) -> Result<Manifest> {
        let (class, path) = (boot_class(thread, "java/util/jar/JarFile")?, platform_string(thread, jar.as_os_str())?);
        let jar = thread.construct(class, "(Ljava/lang/String;Z)V", args![path, false])?;
        let manifest = ask(thread, "java/util/jar/JarFile", "getManifest", "()Ljava/util/jar/Manifest;", args![jar])?;
        ask(thread, "java/util/zip/ZipFile", "close", "()V", args![jar])?;
        let Some(manifest) = manifest else { return Ok(Manifest(None)) };
        ask(thread, "java/util/jar/Manifest", "getMainAttributes", "()Ljava/util/jar/Attributes;", args![manifest])
            .map(Manifest)
    }

    fn value(&self, thread: &mut Thread, name: &str) -> Result<Option<String>> {
        let Some(attributes) = self.0 else { return Ok(None) };
        let (name, descriptor) = (thread.new_string(name)?, "(Ljava/lang/String;)Ljava/lang/String;");
        let value = ask(thread, "java/util/jar/Attributes", "getValue", descriptor, args![attributes, name])?;
        Ok(value.map(|value| thread.text(value).trim().to_owned()))
    }
}

fn append_to_class_path(thread: &mut Thread, jar: &Path) -> Result<()> {
    let loader = ask(thread, "java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?;
    let append =
        |class: &'static Class| class.methods.named("appendToClassPathForInstrumentation", "(Ljava/lang/String;)V");
    let Some(append) = loader.and_then(|loader| thread.class_of(loader).ancestry().find_map(append)) else {
        return throw!(
            thread,
            UnsupportedOperation,
            "the system class loader has no appendToClassPathForInstrumentation"
        );
    };
    let path = platform_string(thread, jar.as_os_str())?;
    thread.call(append, args![loader, path]).map(drop)
}

/// What the transformers make of a class file, if they change it. The classes that they load are left alone.
pub(crate) fn transform(thread: &mut Thread, definition: &Definition<'_>) -> Result<Option<Vec<u8>>> {
    thread_local!(static IS_TRANSFORMING: Cell<bool> = const { Cell::new(false) });
    let agents = AGENTS.read().clone();
    if agents.is_empty() || IS_TRANSFORMING.replace(true) {
        return Ok(None);
    }
    let result = thread.scope(|thread| run_transformers(thread, definition, &agents));
    IS_TRANSFORMING.set(false);
    result
}

fn run_transformers(
    thread: &mut Thread,
    definition: &Definition<'_>,
    agents: &[Arc<Agent>],
) -> Result<Option<Vec<u8>>> {
    let &Definition { loader, name, protection_domain, .. } = definition;
    let module = name.and_then(|name| loader.package(name.package())).map(Package::module);
    let module = module.filter(|module| module.name().is_some()).and_then(|module| module.object(thread));
    let (transform, name) =
        (Instrumentation::get(thread)?.transform, name.map(|name| thread.new_name(name)).transpose()?);
    let (loader, original) = (loader.object(thread), thread.new_primitive_array(&definition.bytes)?);
    let mut changed = None;
    for retransforms in [false, true] {
        for agent in agents.iter().filter(|agent| agent.has_transformers[usize::from(retransforms)].load(Relaxed)) {
            let (this, bytes) = (agent.instrumentation.handle(), changed.unwrap_or(original));
            let arguments = args![this, module, loader, name, Value::NULL, protection_domain, bytes, retransforms];
            changed = thread.call(transform, arguments)?.reference().or(changed);
        }
    }
    if changed.is_some() && module.is_some() {
        // The new code is likely to call the agent's.
        ask(thread, "jdk/internal/module/Modules", "transformedByAgent", "(Ljava/lang/Module;)V", args![module])?;
    }
    Ok(changed.map(|bytes| thread.elements(bytes)))
}

/// The receiver of a native, which its index stands for too.
type This = Option<Handle>;

fn agent(index: i64) -> Arc<Agent> {
    Arc::clone(&AGENTS.read()[index as usize])
}

pub(crate) fn builtin(name: &str) -> Option<Builtin> {
    Some(match name {
        "setHasTransformers" => builtin!(set_has_transformers::<0>),
        "setHasRetransformableTransformers" => builtin!(set_has_transformers::<1>),
        "isRetransformClassesSupported0" => {
            builtin!(|_: &mut Thread, _: This, index| Ok(agent(index).asks_to_retransform))
        }
        "isModifiableClass0" => builtin!(|_: &mut Thread| Ok(false)),
        "retransformClasses0" | "redefineClasses0" | "setNativeMethodPrefixes" => builtin!(refuse_change),
        "getAllLoadedClasses0" => builtin!(|thread: &mut Thread| class_array(thread, vm().classes.all())),
        "getInitiatedClasses0" => builtin!(|thread: &mut Thread, _: This, _: i64, loader| {
            class_array(thread, Loader::of(thread, loader).classes())
        }),
        "getObjectSize0" => {
            builtin!(|thread: &mut Thread, _: This, _: i64, object| Ok(vm().heap.size_of(thread.get(object)) as i64))
        }
        "appendToClassLoaderSearch0" => builtin!(append_to_search),
        "loadAgent0" => builtin!(start_launcher_agent),
        _ => return None,
    })
}

fn set_has_transformers<const KIND: usize>(_: &mut Thread, _: This, index: i64, has: bool) -> Result<()> {
    agent(index).has_transformers[KIND].store(has, Relaxed);
    Ok(())
}

fn refuse_change(thread: &mut Thread) -> Result<()> {
    throw!(
        thread,
        UnsupportedOperation,
        "Tenure transforms classes as they load, but cannot redefine or retransform them"
    )
}

fn class_array(thread: &mut Thread, mut classes: Vec<&'static Class>) -> Result<Handle> {
    classes.retain(|class| !class.is_primitive());
    // Allocating the array could unload them.
    classes.iter().for_each(|class| _ = thread.pin(class));
    thread.new_class_array(&classes)
}

fn path_in(thread: &Thread, path: Handle) -> PathBuf {
    thread.text(path).into()
}

fn append_to_search(thread: &mut Thread, _: This, _: i64, jar: Handle, is_boot: bool) -> Result<()> {
    let jar = path_in(thread, jar);
    if is_boot {
        boot_path::get().append(jar);
        return Ok(());
    }
    append_to_class_path(thread, &jar)
}

/// For the `Launcher-Agent-Class` of an executable jar.
fn start_launcher_agent(thread: &mut Thread, jar: Handle) -> Result<()> {
    start(thread, &path_in(thread, jar), "Launcher-Agent-Class", "agentmain", Some(OsStr::new("")))
}
