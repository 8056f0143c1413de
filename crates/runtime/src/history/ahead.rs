//! A second processor is idle while a program starts. This has it do what the main thread is about to need: read the
//! JDK's classes that the last run loaded, and decode the methods of theirs that it ran. Neither loads a class.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tenure_cache::Digest;
use tenure_classfile::Name;

use crate::{Class, Found, vm};

/// What is read ahead stays in memory even if this run has no use for it.
const MOST_CLASSES: usize = 1500;

/// It looks for new classes this often, because waking it for each would cost the loading thread more than it gains.
const POLL: Duration = Duration::from_micros(50);

/// Start-up is taken to be over once no class has been loaded for this long.
const LULL: Duration = Duration::from_millis(20);

/// A class of the boot loader, as an earlier run used it.
#[derive(Serialize, Deserialize)]
pub(super) struct Expected<'a> {
    module: &'a [u8],
    name: &'a [u8],
    id: u32,
    methods: Vec<u16>,
}

/// What to expect of a run like the one that has loaded `classes`, in that order.
pub(super) fn plan(classes: impl Iterator<Item = &'static Class>) -> Vec<Expected<'static>> {
    let expected =
        classes.filter(|it| it.loader.is_boot() && it.file().is_some() && !it.is_hidden).filter_map(|class| {
            // An initialiser's body is freed when it ends, so only its own thread may make it.
            let has_run = |it: &&crate::Method| it.has_engine_data() && it.name != "<clinit>";
            let methods = class.methods.iter().filter(has_run).map(|method| method.index() as u16).collect();
            Some(Expected { module: class.module().name()?.0, name: class.name.0, id: class.id.get(), methods })
        });
    expected.take(MOST_CLASSES).collect()
}

#[derive(Default)]
pub(super) struct Ahead {
    /// By a digest of the module and the name.
    files: Mutex<FxHashMap<Digest, Found>>,
    /// The classes that have been loaded since it last looked; `None` unless it is at work.
    arrivals: Mutex<Option<Vec<&'static Class>>>,
}

impl Ahead {
    pub fn begin(&self) {
        *self.arrivals.lock() = Some(Vec::new());
    }

    pub fn take_file(&self, module: Name<'_>, name: Name<'_>) -> Option<Found> {
        self.files.lock().remove(&Digest::of(&(module, name)))
    }

    /// The class is at home, so it is the one that was expected under its id.
    pub fn arrived(&self, class: &'static Class) {
        if class.is_permanent
            && let Some(arrivals) = &mut *self.arrivals.lock()
        {
            arrivals.push(class);
        }
    }

    pub fn run(&self, plan: &[Expected<'_>]) {
        let mut methods: FxHashMap<u32, &[u16]> = plan.iter().map(|it| (it.id, &it.methods[..])).collect();
        let (mut unread, mut last_work) = (plan.iter(), Instant::now());
        while !methods.is_empty() && last_work.elapsed() < LULL {
            // The decoder needs the core classes.
            let arrivals =
                self.arrivals.lock().as_mut().filter(|_| vm().is_ready()).map(std::mem::take).unwrap_or_default();
            for class in &arrivals {
                let indices = methods.remove(&class.id.get()).unwrap_or_default();
                indices.iter().for_each(|&index| vm().engine.prepare(&class.methods.all()[usize::from(index)]));
            }
            let next = unread.next().inspect(|expected| self.read(expected));
            if next.is_some() || !arrivals.is_empty() { last_work = Instant::now() } else { std::thread::sleep(POLL) }
        }
        *self.arrivals.lock() = None;
    }

    fn read(&self, expected: &Expected<'_>) {
        let (module, name) = (Name(expected.module), Name(expected.name));
        if vm().boot_loader.find(name).is_none()
            && let Some(found) = vm().library.find_boot_class(name, Some(module))
        {
            self.files.lock().insert(Digest::of(&(module, name)), found);
        }
    }
}
