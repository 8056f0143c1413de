//! When code from an earlier run is tried.
//!
//! A method that has such code tries it at its first call. If what it needs is not there yet, it tries again at longer
//! and longer intervals, and is compiled as usual if it gets hot first. Each piece of code is used once at most, so what
//! replaces it is compiled here.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tenure_engine::form::Body;
use tenure_options::{Mode, Options};
use tenure_runtime::{Method, Thread, vm};

use super::{HOT_CALLS, Record, Request, Tier, Tiers, WARM_CALLS};
use crate::saved::{self, Recalled};
use crate::world::World;

const FIRST_WAIT: i32 = 2;
const WAIT_GROWTH: i32 = 3;

/// A method's dealings with its saved code.
#[derive(Default)]
pub(super) struct Recall {
    /// By tier: there is no code, or it has been used.
    is_spent: [bool; 2],
    /// The calls that may still be spent waiting, before it is as hot as if it had no saved code.
    patience: Option<i32>,
    wait: i32,
    loop_periods: u32,
    spent_loops: Vec<u32>,
}

/// Not if the options ask to see the compiler at work.
pub(super) fn is_wanted(options: &Options) -> bool {
    let flags = &options.flags;
    let is_watched = flags.verify_graph_edges
        || !flags.print_graph_of.is_empty()
        || flags.is_given("CIStop")
        || flags.is_given("CICrashAt");
    options.mode == Mode::Mixed && flags.background_compilation && flags.compile_threshold_scaling == 1.0 && !is_watched
}

impl Tiers {
    pub(super) fn has_saved_code(&self, method: &Method) -> bool {
        let Some((history, index)) = vm().history.as_ref().filter(|_| self.saves).zip(method.declared_index()) else {
            return false;
        };
        let has = |is_optimized| history.has_note(method.class(), saved::topic(index, None, is_optimized));
        has(false) || has(true)
    }

    /// Installs the saved code, or has private code compiled. `None` if it is too early.
    fn try_saved(&'static self, thread: &mut Thread, request: Request) -> Option<bool> {
        let (started, job) = (Instant::now(), self.job(request));
        thread.scope(|thread| {
            let mut world = World::new(thread, &self.shared);
            match saved::recall(&job, &*self.backend, &mut world) {
                Recalled::Code(bytes, layout) => {
                    let code = self.install(request, job.profiles, (bytes, *layout), world).ok();
                    Some(code.inspect(|code| self.announce(None, &job, code, started)).is_some())
                }
                Recalled::Ripe => {
                    let claimed = self.claim(&mut Record::of(request.body).progress.lock(), request);
                    claimed.into_iter().for_each(|request| self.enqueue(request, false));
                    Some(false)
                }
                Recalled::Waiting => None,
                Recalled::Nothing => Some(false),
            }
        })
    }

    /// For a method whose countdown has run out. True if that is dealt with, and the countdown is set.
    pub(super) fn recall_method(&'static self, thread: &mut Thread, body: &'static Body) -> bool {
        let progress = &Record::of(body).progress;
        let (is_first, has_lost_code) = {
            let progress = progress.lock();
            (progress.recall.patience.is_none(), progress.tier.is_some() && progress.code.is_none())
        };
        if has_lost_code || (is_first && !self.has_saved_code(body.method)) {
            return false;
        }
        let mut patience = *progress.lock().recall.patience.get_or_insert(self.scaled(WARM_CALLS));
        for tier in
            [Tier::Optimized, Tier::Quick].into_iter().filter(|tier| (self.lowest..=self.highest).contains(tier))
        {
            // Whoever marks it spent is the one thread that tries it.
            let is_ours = {
                let mut progress = progress.lock();
                progress.tier < Some(tier) && !std::mem::replace(&mut progress.recall.is_spent[tier as usize], true)
            };
            match is_ours.then(|| self.try_saved(thread, Request { body, entry: None, tier })) {
                Some(None) => progress.lock().recall.is_spent[tier as usize] = false,
                Some(Some(true)) if tier == self.highest => return true,
                Some(Some(true)) => patience = self.scaled(HOT_CALLS),
                Some(Some(false)) | None => {}
            }
        }
        let mut progress = progress.lock();
        let has_code = progress.tier.is_some();
        let recall = &mut progress.recall;
        let is_waiting =
            !recall.is_spent[self.highest as usize] || (!has_code && !recall.is_spent[self.lowest as usize]);
        recall.wait = recall.wait.saturating_mul(WAIT_GROWTH).max(FIRST_WAIT);
        let calls = if is_waiting { recall.wait.min(patience) } else { patience };
        recall.patience = Some(patience - calls);
        if calls > 0 {
            body.countdown.store(calls, Relaxed);
        }
        calls > 0
    }

    /// For a loop that has no code, each time that it has gone round for a period.
    pub(super) fn recall_loop(&'static self, thread: &mut Thread, body: &'static Body, index: u32) {
        let progress = &Record::of(body).progress;
        {
            let recall = &mut progress.lock().recall;
            if !self.saves || vm().history.is_none() || recall.spent_loops.contains(&index) {
                return;
            }
            recall.loop_periods = recall.loop_periods.wrapping_add(1);
            if !recall.loop_periods.is_power_of_two() {
                return;
            }
            recall.spent_loops.push(index);
        }
        let is_settled = self.try_saved(thread, Request { body, entry: Some(index), tier: self.highest }).is_some();
        let recall = &mut progress.lock().recall;
        if is_settled { recall.loop_periods = 0 } else { recall.spent_loops.retain(|&other| other != index) }
    }
}
