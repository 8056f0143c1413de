//! Full collections: Serial Old, Parallel Old, and CMS's fall-back.

use std::sync::atomic::Ordering::Relaxed;

use super::{Generational, History, is_adaptive};
use crate::compact::{self, Compaction};
use crate::event::Kind;
use crate::heap::Core;
use crate::pause::Record;
use crate::plan::Plan;
use crate::policy::generations::{self, GRAIN};
use crate::policy::{Reason, cms, parallel, share};
use crate::{Cause, Collectors, Span, World, evacuate, mark, sweep};

impl Generational {
    /// Collects the whole heap, hoping to find room for `request` bytes.
    pub(super) fn full(&self, world: &mut World<'_>, cause: Cause, reason: Option<Reason>, request: usize) {
        let core = world.core;
        let is_last_resort = reason == Some(Reason::LastResort);
        let is_pressing =
            cause != Cause::Allocation || !matches!(reason, Some(Reason::NoRoom { .. } | Reason::LastResort));
        let is_stuck = reason == Some(Reason::SurvivorsOccupied);
        let earlier = self.history.lock().sweeps;
        let compacts = !self.collectors.is_cms()
            || cms::compacts(cms::FullCollection { is_pressing, is_last_resort, is_stuck, earlier }, &core.config.cms);
        let workers = if self.collectors == Collectors::Parallel { core.gang.size() } else { 1 };

        let mut record = world.begin(if compacts { Kind::Full } else { Kind::FullSweep }, cause, reason);
        if !core.config.pretouch {
            // The marking tables and the idle young pages take turns, so that the two never add to the peak.
            self.young_spaces().iter().for_each(|space| space.release_unused(&core.memory));
            self.holds_marks.store(!self.collectors.is_cms(), Relaxed);
        }
        let spans = self.used_spans();
        mark::whole_heap(world, &spans, workers, is_last_resort, &mut record);
        if let Some(mut lists) = self.old.lists() {
            lists.newborn.clear();
        }
        if compacts {
            self.compact(world, workers, request, &mut record);
        } else {
            self.sweep(core, &mut record);
        }
        mark::reset(core, &spans);
        record.step(core, "Reset");

        if self.expected_promotion(core) > self.old.available() {
            // The next collection will be a full one too, which copies nothing and needs the marking tables again.
            self.forecast.iter().for_each(|bytes| bytes.store(0, Relaxed));
        }
        let mut history = self.history.lock();
        history.sweeps = if compacts { 0 } else { earlier + 1 };
        let free_percent =
            self.max_capacity().saturating_sub(self.old.used() + self.young_used()) * 100 / self.max_capacity();
        let is_needed = matches!(cause, Cause::Allocation | Cause::Ergonomics);
        history.costs.add_full(core.now(), record.elapsed(core), is_needed.then_some(free_percent), &core.config);
        drop(history);
        world.end(record);

        // Sweeping has left eden as full as it was.
        let may_retry = !compacts && is_needed && reason != Some(Reason::PromotionFailed);
        if may_retry
            && let Ok(allowed) = self.guarantee(core)
            && !self.young(world, cause, allowed)
        {
            self.full(world, cause, Some(Reason::PromotionFailed), request);
        }
    }

    fn sweep(&self, core: &Core, record: &mut Record) {
        self.young_spaces().iter().for_each(|space| sweep::fill_gaps(core.tables, space.used()));
        if let Some(mut lists) = self.old.lists() {
            lists.free.start_sweep(self.old.walkable());
            while lists.free.sweep_step() {}
        }
        self.old.resize_swept(self.old_capacity(core, self.old.used(), record));
        self.learn_from_full(self.young_live(core), record);
        record.step(core, "Sweep");
    }

    /// Slides the old generation down, and the young one after it as far as it fits.
    fn compact(&self, world: &World<'_>, workers: usize, request: usize, record: &mut Record) {
        let (core, tables) = (world.core, world.core.tables);
        let (old, young) = (self.old.walkable(), self.young_spaces());
        let young_live = self.young_live(core);
        let spare = self.old.reserved().bytes().saturating_sub(tables.bitmap.marked_bytes(old) + young_live + request);
        let is_thorough =
            record.collection.reason == Some(Reason::LastResort) || record.collection.cause == Cause::Diagnostic;
        let allowance =
            if is_thorough { 0 } else { share(self.old.committed().bytes(), core.config.dead_percent).min(spare / 8) };
        let dense = Span { start: old.start, end: compact::dense_prefix(tables, old, allowance) };

        if spare == 0 {
            self.make_most_of_young(core);
        }
        let mut compaction = Compaction::new(tables);
        compaction.keep(dense);
        let old_room = Span { start: dense.end, end: self.old.reserved().end };
        let mut rooms = [old_room, young[0].committed(), young[1].committed(), young[2].committed()];
        compaction.slide(&mut Span { start: dense.end, end: old.end }, &mut rooms[0]);
        let (old_live_end, mut room) = (rooms[0].start, 0);
        for mut source in young.map(|space| space.used()) {
            // A space's own room holds whatever is left of it.
            while compaction.slide(&mut source, &mut rooms[room]) {
                room += 1;
            }
        }
        compaction.run(world, workers, record);

        for (space, room) in young.iter().zip(&rooms[1..]) {
            evacuate::poison(core, Span { start: room.start, end: space.used().end.max(room.start) });
            space.set_top(room.start);
        }
        if !self.to().used().is_empty() {
            self.from.fetch_xor(1, Relaxed);
        }
        self.is_crowded.store(!self.eden.used().is_empty(), Relaxed);
        let top = rooms[0].start;
        tables.cards.clean_span(self.old.committed());
        if self.young_used() > 0 {
            tables.cards.dirty_span(Span { start: old.start, end: top });
        }
        self.old.resize_compacted(core, top, self.old_capacity(core, top - old.start, record));
        record.collection.promoted = top - old_live_end;
        self.learn_from_full(young_live, record);
        self.follow_old(core);
    }

    /// Notes what a young collection would have promoted, if the guarantee forbade it. Without this sample, a promotion
    /// long past could forbid young collections for ever.
    fn learn_from_full(&self, young_live: usize, record: &Record) {
        if matches!(record.collection.reason, Some(Reason::NoGuarantee { .. })) {
            self.history.lock().promoted.add(young_live.saturating_sub(self.to().capacity()) as f64);
        }
    }

    /// The marked bytes of the young generation.
    fn young_live(&self, core: &Core) -> usize {
        self.young_spaces().iter().map(|space| core.tables.bitmap.marked_bytes(space.used())).sum()
    }

    /// The capacity for an old generation that a collection has left with `used` bytes.
    pub(super) fn old_capacity(&self, core: &Core, used: usize, record: &mut Record) -> usize {
        let from = self.old.committed().bytes();
        let bounded = |bytes: usize| bytes.min(self.bounds.max_old).next_multiple_of(GRAIN).max(self.bounds.min_old);
        let is_needed = matches!(record.collection.cause, Cause::Allocation | Cause::Ergonomics | Cause::Concurrent);
        // Room for the next promotions, lest they bring the next full collection at once.
        let least = used + if is_needed { 2 * self.expected_promotion(core) } else { 0 };
        let (to, reason) = if is_adaptive(&core.config) && is_needed {
            let (to, reason) = self.history.lock().costs.old_capacity(used, from, &core.config);
            (bounded(to.max(least)), reason)
        } else {
            let to = bounded(generations::capacity_for(used, from, &core.config).max(least));
            (to, Reason::FreeRatio { used, from, to })
        };
        record.collection.decisions.extend((to != from).then_some(reason));
        to
    }

    /// Gives eden all the room that it may have, since the old generation cannot hold all that is live.
    fn make_most_of_young(&self, core: &Core) {
        let sizes = &mut self.history.lock().sizes;
        sizes.total = self.bounds.max_young;
        sizes.survivor =
            if is_adaptive(&core.config) { parallel::least_survivor(sizes.total) } else { self.max_survivor };
        self.eden.grow_to(sizes.total - 2 * sizes.survivor);
    }

    /// Keeps an empty young generation in proportion to the old one, unless it has a policy of its own.
    fn follow_old(&self, core: &Core) {
        let History { sizes, thrift, .. } = &mut *self.history.lock();
        if self.young_used() == 0 && !self.collectors.is_parallel_scavenge() {
            self.size_by_ratios(&core.config, thrift, sizes);
        }
        self.resize_young(core, *sizes);
    }

    /// Whether the allocation in hand should fail because collection has long been in vain, soft references and all.
    pub(super) fn is_over_limit(&self, world: &mut World<'_>) -> bool {
        let is_over = || self.history.lock().costs.is_over_limit();
        if !self.collectors.is_parallel_scavenge() || !world.core.config.parallel.overhead_limit || !is_over() {
            return false;
        }
        if world.last().is_none_or(|last| last.reason != Some(Reason::LastResort)) {
            self.full(world, Cause::Allocation, Some(Reason::LastResort), 0);
        }
        let is_still_over = is_over();
        self.history.lock().costs.forgive();
        is_still_over
    }
}
