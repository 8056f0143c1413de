//! Young collections: Serial, ParNew and Parallel Scavenge.

use std::sync::atomic::Ordering::Relaxed;

use super::old::Loan;
use super::{Generational, History, is_adaptive};
use crate::evacuate::{self, Destinations, Evacuation, Generation, Geography, Outcome};
use crate::event::{Kind, Snapshot, Tenuring};
use crate::heap::Core;
use crate::pause::Record;
use crate::policy::generations::{self, Bounds, GRAIN};
use crate::policy::parallel::{Scavenge, YoungSizes};
use crate::policy::thrift::Thrift;
use crate::policy::{Reason, paging};
use crate::space::Space;
use crate::tables::zones;
use crate::{Cause, Collectors, Config, KB, MB, Span, World};

/// How far ahead of a lone worker the pager takes the faults that no forecast has foreseen.
const PAGING_LEAD: usize = 6 * MB;

struct Targets<'a> {
    plan: &'a Generational,
    core: &'a Core,
    workers: usize,
    loan: Option<Loan>,
    /// The bytes given to this worker, by generation.
    taken: [usize; 2],
}

impl Destinations for Targets<'_> {
    fn take(&mut self, generation: Generation, least: usize, wanted: usize) -> Option<Span> {
        let (plan, pager) = (self.plan, &self.core.pager);
        let (block, space) = match generation {
            Generation::Young => (plan.to().take(least, wanted)?, plan.to()),
            Generation::Old => (plan.old.take_for_promotion(self.loan.as_mut(), least, wanted)?, plan.old.space()),
        };
        self.taken[generation as usize] += block.span.bytes();
        if self.workers == 1 && block.is_milestone() {
            let foreseen = plan.forecast[generation as usize].load(Relaxed);
            let lead = PAGING_LEAD.min(self.taken[generation as usize].saturating_sub(foreseen));
            space.prefault(Span::at(block.span.end, lead), pager);
        }
        let is_fresh = if generation == Generation::Old { plan.old.is_fresh(&block) } else { block.zeroed };
        if is_fresh {
            pager.expect_copies(block.span);
        }
        Some(block.span)
    }

    fn give_back(&mut self, generation: Generation, unused: Span) {
        if generation == Generation::Old {
            self.plan.old.give_back(self.loan.as_mut(), unused);
        } else if !self.plan.to().give_back(unused) {
            self.core.tables.fill(unused);
        }
    }

    fn buffer_bytes(&self, generation: Generation) -> usize {
        let space = if generation == Generation::Old { self.plan.old.committed() } else { self.plan.to().committed() };
        (space.bytes() / (16 * self.workers)).next_power_of_two().clamp(4 * KB, 64 * KB)
    }
}

impl Generational {
    pub(super) fn expected_promotion(&self, core: &Core) -> usize {
        self.history.lock().promoted.padded(core.config.promoted_padding.into()) as usize
    }

    /// Has pages made ready for the copies of the next young collection, as it draws near.
    pub(super) fn prepare_destinations(&self, core: &Core) {
        let [survivors, promoted] = self.forecast.each_ref().map(|bytes| bytes.load(Relaxed));
        let due = paging::due(survivors + promoted, self.eden.capacity() - self.eden.used().bytes());
        // No pause can start while a mutator is here.
        if due > 0 && self.holds_marks.swap(false, Relaxed) {
            core.tables.release_marks(core.memory.span());
        }
        self.to().prefault(Span::at(self.to().reserved().start, due.min(survivors)), &core.pager);
        self.old.prefault(due.saturating_sub(survivors), &core.pager);
    }

    /// Why a young collection may run, or why not.
    pub(super) fn guarantee(&self, core: &Core) -> Result<Reason, Reason> {
        if !self.to().used().is_empty() {
            return Err(Reason::SurvivorsOccupied);
        }
        let (expected, free) = (self.expected_promotion(core), self.old.available());
        generations::guarantee(self.young_used(), expected, free, core.config.handle_promotion_failure)
    }

    /// Runs a young collection, and a full one or a cycle in its place or after it if need be.
    pub(super) fn young_or_full(&self, world: &mut World<'_>, cause: Cause) {
        let reason = match self.guarantee(world.core) {
            Err(reason) => reason,
            Ok(allowed) if !self.young(world, cause, allowed) => Reason::PromotionFailed,
            Ok(_) if self.collectors.is_cms() => return self.start_cycle_if_due(world),
            Ok(_) if self.old.has_expanded() => Reason::OldExpanded,
            Ok(_) => return,
        };
        let is_ergonomic = self.collectors.is_parallel_scavenge() && cause == Cause::Allocation;
        self.full(world, if is_ergonomic { Cause::Ergonomics } else { cause }, Some(reason), 0);
    }

    /// Runs a young collection. If it says no, promotion has failed and a full collection must follow.
    pub(super) fn young(&self, world: &mut World<'_>, cause: Cause, reason: Reason) -> bool {
        let core = world.core;
        let mut record = world.begin(Kind::Young, cause, Some(reason));
        core.cycle.finish_scanning_young(core);
        let is_serial = matches!(self.collectors, Collectors::Serial | Collectors::SerialCms);
        let workers = if is_serial { 1 } else { core.gang.size() };
        let threshold = generations::threshold_for(cause, self.history.lock().sizes.threshold);
        let collected = [&self.eden, self.from()];

        collected.iter().for_each(|space| core.tables.zones.set(space.used(), zones::YOUNG | zones::COLLECTED));
        let unreclaimed = self.old.lists().map(|lists| lists.free.unswept()).unwrap_or_default();
        let evacuation = Evacuation {
            old: &[self.old.walkable()],
            promotes_into_holes: self.collectors.is_cms(),
            unreclaimed,
            collects_old: false,
            threshold,
            geography: Geography::Contiguous { young: self.eden.reserved().start },
        };
        let mut targets: Vec<_> = (0..workers)
            .map(|_| Targets { plan: self, core, workers, loan: self.old.open_loan(workers), taken: [0; 2] })
            .collect();
        let outcome = evacuation.run(world, &mut targets, &mut record);
        targets.into_iter().filter_map(|it| it.loan).for_each(|loan| self.old.close_loan(loan));
        collected.iter().for_each(|space| core.tables.zones.set(space.used(), zones::YOUNG));

        let succeeded = outcome.stayed.is_empty();
        if succeeded {
            for space in collected {
                evacuate::poison(core, space.used());
                space.clear();
            }
            self.from.fetch_xor(1, Relaxed);
            self.is_crowded.store(false, Relaxed);
            self.learn_from_young(core, &outcome, &mut record);
        }
        world.end(record);
        succeeded
    }

    fn learn_from_young(&self, core: &Core, outcome: &Outcome, record: &mut Record) {
        let config = &core.config;
        let History { sizes, promoted, costs, pace, thrift, .. } = &mut *self.history.lock();
        promoted.add(outcome.promoted as f64);
        pace.add_young(core.now(), outcome.promoted + self.old.take_born());
        let survivors = outcome.survived() + if outcome.overflowed { outcome.promoted } else { 0 };
        self.forecast[0].store(survivors.min(self.to().capacity()), Relaxed);
        // A full collection in place of the next young one would need no more pages than there are.
        let is_young_next = promoted.padded(config.promoted_padding.into()) as usize <= self.old.available();
        let to_old = outcome.promoted.min(promoted.mean() as usize);
        self.forecast[1].store(if is_young_next { to_old } else { 0 }, Relaxed);
        let held = record.collection.before.pools[Snapshot::SURVIVOR].used;
        let sample =
            Scavenge { survivors, overflowed: outcome.overflowed, held, survived_again: outcome.survived_again() };
        costs.add_young(core.now(), record.elapsed(core), sample);

        let growth = thrift.add_pause(core.now(), record.elapsed(core), config);

        let mut tenuring = generations::tenuring(outcome.bytes_by_age, sizes.survivor, config);
        if !self.collectors.is_parallel_scavenge() {
            sizes.threshold = tenuring.threshold;
            if let Some(reason) = growth.filter(|_| self.young_share(config, thrift) > sizes.total) {
                self.size_by_ratios(config, thrift, sizes);
                self.resize_young(core, *sizes);
                record.collection.decisions.push(reason);
            }
        } else {
            if is_adaptive(config) && record.collection.cause == Cause::Allocation {
                let max_young = self.bounds.max_young.min(thrift.limit()).max(self.bounds.min_young);
                let bounds = Bounds { max_young, ..self.bounds };
                (*sizes, record.collection.decisions) = costs.young_sizes(*sizes, bounds, config);
                self.resize_young(core, *sizes);
            }
            tenuring = Tenuring { desired_bytes: sizes.survivor, threshold: sizes.threshold, ..tenuring };
        }
        record.collection.tenuring = Some(tenuring);
    }

    /// The size of a young generation that is in proportion to the old one.
    fn young_share(&self, config: &Config, thrift: &Thrift) -> usize {
        let total = (self.old.committed().bytes() / config.new_ratio.max(1)).min(thrift.limit());
        generations::grains(total).clamp(self.bounds.min_young, self.bounds.max_young)
    }

    pub(super) fn size_by_ratios(&self, config: &Config, thrift: &Thrift, sizes: &mut YoungSizes) {
        sizes.total = self.young_share(config, thrift);
        sizes.survivor = generations::survivor_size(sizes.total, config.survivor_ratio);
    }

    /// Gives the young spaces these sizes, as far as the objects that they hold allow.
    pub(super) fn resize_young(&self, core: &Core, sizes: YoungSizes) {
        let resize = |space: &Space, bytes: usize| {
            space.resize(bytes.max(space.used().bytes()).max(1).next_multiple_of(GRAIN), &core.memory);
            space.capacity()
        };
        let survivors: usize = self.survivors.iter().map(|space| resize(space, sizes.survivor)).sum();
        resize(&self.eden, sizes.total.saturating_sub(survivors));
    }
}
