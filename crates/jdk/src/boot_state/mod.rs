//! The saved boot state: the module graph, which takes half of a boot to build and is the same every time.
//!
//! The library offers the graph in two static fields, and takes it from there if it finds it set. A process of its
//! own, with an empty environment, boots as far as the graph and saves it. Later runs copy it into their heaps.

mod modules;
mod objects;

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use tenure_cache::{Key, Store};
use tenure_options::{Options, Sharing};
use tenure_runtime::known::{Reference, boot_class};
use tenure_runtime::{Handle, Result, Thread, args, known, members, vm};

use self::modules::SavedModule;
use self::objects::{Graph, Saver};

members! {
    ArchivedLoaders = "jdk/internal/loader/ArchivedClassLoaders" {
        /// Static.
        saved: Reference = "archivedClassLoaders",
        boot: Reference = "bootLoader",
        platform: Reference = "platformLoader",
        application: Reference = "appLoader",
    }
    LoaderValues = "java/lang/ClassLoader" {
        values: Reference = "classLoaderValueMap",
    }
    ArchivedLayer = "jdk/internal/module/ArchivedBootLayer" {
        /// Static.
        saved: Reference = "archivedBootLayer",
        layer: Reference = "bootLayer",
    }
}

/// The properties of options that only add to the finished graph, and the methods of `ModuleBootstrap` that apply them.
const ADDITIONS: [&str; 3] = ["jdk.module.addreads.", "jdk.module.addexports.", "jdk.module.addopens."];
const ADDERS: [&str; 2] = ["addExtraReads", "addExtraExportsAndOpens"];
const BOOTSTRAP: &str = "jdk/internal/module/ModuleBootstrap";

/// There was no entry when this run looked.
static IS_MISSING: AtomicBool = AtomicBool::new(false);

#[derive(Serialize, Deserialize)]
struct State<'a> {
    #[serde(borrow)]
    graph: Graph<'a>,
    /// The numbers of the objects for the two fields.
    roots: [u32; 2],
    modules: Vec<SavedModule<'a>>,
}

fn key(store: &Store) -> Key {
    store.key("boot", &())
}

fn has_additions(options: &Options) -> bool {
    ADDITIONS.iter().any(|prefix| options.property(&format!("{prefix}0")).is_some())
}

/// Whether the options ask for the graph that is built by default, but for additions.
fn wants_default_graph(options: &Options) -> bool {
    let shapes_graph = |key: &[u8]| {
        let is_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix.as_bytes()));
        is_any(&["jdk.module.", "jdk.system.module.", "java.system.class.loader"]) && !is_any(&ADDITIONS)
    };
    // The library asserts that there are no additions when it takes a saved graph.
    let would_object = has_additions(options) && options.assertions.enabled(BOOTSTRAP, true);
    let is_shaped = options.properties.iter().any(|(key, _)| shapes_graph(key.as_encoded_bytes()));
    options.boot_append.is_empty() && !is_shaped && !would_object
}

/// Sets the library's fields, ahead of `System.initPhase2`. False if the library is to build the graph itself.
pub(crate) fn restore(thread: &mut Thread) -> Result<bool> {
    let options = &vm().options;
    let is_wanted = options.sharing == Sharing::Auto && wants_default_graph(options);
    let Some(store) = vm().cache.as_ref().filter(|_| is_wanted) else { return Ok(false) };
    let Some((_, bytes)) = store.read(key(store)) else {
        IS_MISSING.store(true, Ordering::Relaxed);
        return Ok(false);
    };
    let Some(Some(state)) = tenure_cache::decode::<Option<State<'_>>>(&bytes) else { return Ok(false) };
    thread.scope(|thread| {
        let (loaders, layer) = (ArchivedLoaders::get(thread)?, ArchivedLayer::get(thread)?);
        let Some(borrowed) = state.graph.find_borrowed(thread)?.filter(|_| !loaders.class.is_initialized()) else {
            return Ok(false);
        };
        let objects = state.graph.restore(thread, borrowed)?;
        for ((class, field), root) in
            [(loaders.class, loaders.saved), (layer.class, layer.saved)].iter().zip(state.roots)
        {
            class.initialize(thread)?;
            thread.store(class.mirror(), *field, Some(objects[root as usize]));
        }
        modules::define(thread, &state.modules, &objects);
        state.graph.initialize_classes(thread).map(|()| true)
    })
}

/// Applies `--add-opens` and its kin, which the library leaves out when it takes a saved graph.
pub(crate) fn apply_additions(thread: &mut Thread) -> Result<()> {
    if !has_additions(&vm().options) {
        return Ok(());
    }
    let (bootstrap, fields) = (boot_class(thread, BOOTSTRAP)?, ArchivedLayer::get(thread)?);
    let layer = thread.load(fields.class.mirror(), fields.saved).and_then(|saved| thread.load(saved, fields.layer));
    ADDERS.iter().try_for_each(|name| thread.call(known::member(bootstrap, name, ""), args![layer]).map(drop))
}

/// Saves the graph that `System.initPhase2` has just built, and leaves the loaders unfit for use. The error is a message.
pub(crate) fn save(thread: &mut Thread) -> Result<std::result::Result<(), &'static str>> {
    let options = &vm().options;
    if !wants_default_graph(options) || has_additions(options) {
        return Ok(Err("only the default module graph is saved; give no module options"));
    }
    let Some(store) = &vm().cache else { return Ok(Err("neither XDG_CACHE_HOME nor HOME names a folder")) };
    // A JDK whose graph cannot be saved gets an entry too, or each run would try again.
    let state = tenure_cache::encode(&capture(thread)?);
    Ok(store.draft(key(store)).commit(&state).ok_or("the cache is full, read-only, or writable by other users"))
}

fn capture(thread: &mut Thread) -> Result<Option<State<'static>>> {
    let (loaders, layer) = (ArchivedLoaders::get(thread)?, ArchivedLayer::get(thread)?);
    let roots = [thread.load(loaders.class.mirror(), loaders.saved), thread.load(layer.class.mirror(), layer.saved)];
    let [Some(saved_loaders), Some(saved_layer)] = roots else { return Ok(None) };
    for loader in [loaders.boot, loaders.platform, loaders.application].map(|it| thread.load(saved_loaders, it)) {
        loader.map_or(Ok(()), |loader| forget_this_run(thread, loader))?;
    }
    let mut saver = Saver::new(thread, &[saved_loaders, saved_layer]);
    let roots = [saved_loaders, saved_layer].map(|root| saver.number(root));
    let modules = modules::describe(thread, |module| saver.number(module));
    Ok(saver.finish().map(|graph| State { graph, roots, modules }))
}

/// Each class of a built-in loader has a private method that drops the class path, and whatever else is not for saving.
/// They expect a loader that is parallel capable, which the boot loader's stand-in is not.
fn forget_this_run(thread: &mut Thread, loader: Handle) -> Result<()> {
    if thread.load(loader, known().loader.parallel_lock_map).is_none() {
        return LoaderValues::get(thread).map(|fields| thread.store(loader, fields.values, None));
    }
    let mut resets = thread.class_of(loader).ancestry().filter_map(|it| it.methods.named("resetArchivedStates", "()V"));
    resets.try_for_each(|reset| thread.call(reset, args![loader]).map(drop))
}

/// If this run found no state, starts a process that will save one after this one has gone.
pub(crate) fn order_if_missing() {
    let Some(store) = vm().cache.as_ref().filter(|it| IS_MISSING.load(Ordering::Relaxed) && it.prepare().is_some())
    else {
        return;
    };
    // The program's ports, pipes and locks must end with it.
    // SAFETY: it only sets a flag, which means nothing to a process that is exiting.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    let mut jdk = std::ffi::OsString::from("--jdk=");
    jdk.push(&vm().options.jdk.home);
    // By its real path the executable may have been replaced, and by its own name it may stand for one of the JDK's tools.
    let mut command = Command::new("/proc/self/exe");
    std::os::unix::process::CommandExt::arg0(&mut command, "tenure");
    command.arg(jdk).args(["-Xshare:dump", "-Xint", "-Xmx32m", "-XX:+UseSerialGC", "-XX:-UsePerfData"]);
    command.env_clear().env("XDG_CACHE_HOME", store.cache_home()).current_dir("/");
    let _only_a_speed_up = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
