//! All compiled code, what each piece depends on, and its end.
//!
//! Code is *withdrawn* when nothing will enter it again, and *invalid* when its running frames must leave it too. It is
//! freed once a pause finds it withdrawn and without frames.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};
use tenure_engine::compiled::{self, Code, cache, links};
use tenure_heap::ShapeId;
use tenure_runtime::{Class, Thread};

use super::{Progress, Record, Tiers};
use crate::world::Assumption;

/// Calls that an invalidated method is interpreted for: classes tend to be loaded in bursts.
const CALLS_AFTER_INVALIDATION: i32 = 40;

#[derive(Default)]
pub(super) struct Registry {
    /// By start address.
    entries: FxHashMap<usize, &'static Code>,
    /// For each class, the code that assumes something of its subtypes.
    dependents: FxHashMap<&'static Class, Vec<(Assumption, usize)>>,
    /// The bytes of code that has been replaced since the last sweep.
    pub stale_bytes: usize,
}

impl Progress {
    fn is_using(&self, code: &Code) -> bool {
        self.code.iter().chain(self.loops.iter().map(|it| &it.1)).any(|&it| std::ptr::eq(it, code))
    }

    pub(super) fn withdraw(&mut self, code: &Code, countdown: i32) {
        self.loops.retain(|it| !std::ptr::eq(it.1, code));
        if self.code.take_if(|current| std::ptr::eq(*current, code)).is_some() {
            links::set_entry(code.body.method, tenure_engine::interpreter_entry());
            code.body.countdown.store(countdown, Relaxed);
        }
    }
}

impl Registry {
    pub fn add(&mut self, code: &'static Code, assumptions: Vec<Assumption>) {
        assumptions.into_iter().for_each(|it| self.dependents.entry(it.class).or_default().push((it, code.start)));
        self.entries.insert(code.start, code);
    }

    fn broken_by(&self, newcomer: &'static Class) -> Vec<&'static Code> {
        let supertypes = newcomer.ancestry().chain(newcomer.all_interfaces.iter().copied());
        let broken =
            supertypes.filter_map(|it| self.dependents.get(it)).flatten().filter(|it| it.0.is_broken_by(newcomer));
        broken.map(|(_, start)| self.entries[start]).filter(|code| !code.is_invalid()).collect()
    }

    /// The world is stopped, and the code that `is_dead` picks has no frames.
    fn free(&mut self, is_dead: impl Fn(&'static Code) -> bool) {
        let mut freed = FxHashSet::default();
        for (start, code) in self.entries.extract_if(|_, code| is_dead(code)) {
            Record::of(code.body).progress.lock().withdraw(code, CALLS_AFTER_INVALIDATION);
            freed.insert(start);
            // SAFETY: it has no frames, it has just been withdrawn, and this was the last reference.
            unsafe { cache::free(code) };
        }
        self.drop_assumptions(&freed);
    }

    fn drop_assumptions(&mut self, starts: &FxHashSet<usize>) {
        if !starts.is_empty() {
            self.dependents.retain(|_, dependents| {
                dependents.retain(|(_, start)| !starts.contains(start));
                !dependents.is_empty()
            });
        }
    }

    /// The world is stopped. Code that names a dead class may be running, since a concurrent marking does not see the
    /// frames that begin after it; but none of them is in a part that uses the class.
    pub fn forget(&mut self, dead: &FxHashSet<ShapeId>) {
        self.free(|code| dead.contains(&code.body.method.class().id));
        let mut doomed = FxHashSet::default();
        for code in self.entries.values().filter(|code| code.disown(|id| dead.contains(&id))) {
            Record::of(code.body).progress.lock().withdraw(code, CALLS_AFTER_INVALIDATION);
            // SAFETY: the world is stopped, and the code is withdrawn.
            unsafe { code.invalidate() };
            doomed.insert(code.start);
            self.stale_bytes += code.size;
        }
        self.drop_assumptions(&doomed);
    }
}

impl Tiers {
    pub(super) fn invalidate_for(&self, thread: &mut Thread, newcomer: &'static Class) {
        if self.registry.lock().broken_by(newcomer).is_empty() {
            return;
        }
        thread.mutator.stop_the_world("Deoptimize", |_| {
            let mut registry = self.registry.lock();
            for code in registry.broken_by(newcomer) {
                Record::of(code.body).progress.lock().withdraw(code, CALLS_AFTER_INVALIDATION);
                // SAFETY: the world is stopped, and the code is withdrawn.
                unsafe { code.invalidate() };
                registry.stale_bytes += code.size;
                self.report(code.body, format_args!("made not entrant: {newcomer} was loaded"));
            }
        });
    }

    /// Frees the code that is withdrawn and not running; or, if `is_full`, all that is not running, so that what is
    /// still hot is compiled again.
    pub(super) fn sweep(&self, thread: &mut Thread, is_full: bool) {
        thread.inspect_all("CodeCacheSweep", |_, threads| {
            let mut running = FxHashSet::default();
            threads.iter().for_each(|thread| compiled::for_each_running(thread, |code| _ = running.insert(code.start)));
            let mut registry = self.registry.lock();
            let is_wanted = |code: &'static Code| !is_full && Record::of(code.body).progress.lock().is_using(code);
            registry.free(|code| !running.contains(&code.start) && !code.was_frozen() && !is_wanted(code));
            registry.stale_bytes = 0;
        });
    }
}
