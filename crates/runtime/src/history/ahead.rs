//! A second processor is idle while a program starts. This has it do what the main thread is about to need: build the
//! metadata of the classes of `java.base` that the last run loaded, and decode the methods of theirs that it ran.
//!
//! Nothing is loaded here. A class that has been built has no mirror and is in no table until it is asked for.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tenure_cache::Digest;
use tenure_classfile::Name;

use crate::class::build_ahead;
use crate::{Class, Method, Thread, vm};

/// What is built stays in memory even if this run has no use for it.
const MOST_CLASSES: usize = 1500;

/// With this many classes waiting to be asked for, there is time to decode.
const LEAD: usize = 24;

/// A class, as an earlier run used it.
#[derive(Serialize, Deserialize)]
pub(super) struct Expected<'a> {
    name: &'a [u8],
    id: u32,
    methods: Vec<u16>,
}

/// What to expect of a run like the one that has loaded `classes`, each after its supertypes.
pub(super) fn plan(classes: impl Iterator<Item = &'static Class>) -> Vec<Expected<'static>> {
    let is_base =
        |it: &&'static Class| it.file().is_some() && !it.is_hidden && std::ptr::eq(it.module(), vm().java_base);
    let expected = classes.filter(is_base).map(|class| {
        // An initialiser's body is freed when it ends, so only its own thread may make it.
        let has_run = |it: &&Method| it.has_engine_data() && it.name != "<clinit>";
        let methods = class.methods.iter().filter(has_run).map(|method| method.index() as u16).collect();
        Expected { name: class.name.0, id: class.id.get(), methods }
    });
    expected.take(MOST_CLASSES).collect()
}

/// Whoever comes to a class first builds it.
enum Slot {
    Building,
    Built(&'static Class),
    /// The rest is up to the loader.
    Closed,
}

#[derive(Default)]
pub(super) struct Ahead {
    /// By a digest of the name.
    slots: Mutex<FxHashMap<Digest, Slot>>,
    waiting: AtomicUsize,
}

impl Ahead {
    /// The class, if it has been built. It will not be from now on.
    pub fn take(&self, thread: &mut Thread, name: Name<'_>) -> Option<&'static Class> {
        let key = Digest::of(&name);
        let found = loop {
            let mut slots = self.slots.lock();
            if !matches!(slots.get(&key), Some(Slot::Building)) {
                break slots.insert(key, Slot::Closed)?;
            }
            // It takes microseconds, which is less than sleeping would; but a builder that has lost its processor must
            // not hold up a pause.
            drop(slots);
            thread.blocking(std::thread::yield_now);
        };
        let Slot::Built(class) = found else { return None };
        self.waiting.fetch_sub(1, Relaxed);
        Some(class)
    }

    pub fn run(&self, plan: &[Expected<'_>]) {
        let mut built = FxHashMap::default();
        let (mut building, mut decoding) = (0, 0);
        while decoding < plan.len() {
            let find = |name: Name<'_>| built.get(name.0).copied().or_else(|| vm().boot_loader.find(name));
            if building < plan.len() && (decoding == building || self.waiting.load(Relaxed) < LEAD) {
                let class = self.build(Name(plan[building].name), find);
                built.extend(class.map(|class| (class.name.0, class)));
                building += 1;
                continue;
            }
            let Expected { name, id, methods } = &plan[decoding];
            // Only the same class has the same id.
            let is_expected = |it: &&Class| it.id.get() == *id && it.identity.is_some_and(|it| it.is_at_home);
            if let Some(class) = find(Name(name)).filter(is_expected) {
                methods.iter().for_each(|&index| vm().engine.prepare(&class.methods.all()[usize::from(index)]));
            }
            decoding += 1;
        }
    }

    fn build(&self, name: Name<'_>, find: impl Fn(Name<'_>) -> Option<&'static Class>) -> Option<&'static Class> {
        let key = Digest::of(&name);
        match self.slots.lock().entry(key) {
            Entry::Vacant(slot) => slot.insert(Slot::Building),
            Entry::Occupied(_) => return None,
        };
        let class = match vm().library.find_boot_class(name, vm().java_base.name()) {
            Some((Cow::Borrowed(bytes), _)) => build_ahead(name, bytes, find),
            _ => None,
        };
        self.waiting.fetch_add(class.is_some().into(), Relaxed);
        self.slots.lock().insert(key, class.map_or(Slot::Closed, Slot::Built));
        class
    }
}
