//! G1's evacuation pauses: young, mixed, and those that start marking.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::regions::Role;
use super::{Regional, State};
use crate::evacuate::{self, Destinations, Evacuation, Generation, Geography, Outcome};
use crate::event::{Kind, Snapshot};
use crate::heap::Core;
use crate::pause::Record;
use crate::policy::g1::Sample;
use crate::policy::generations;
use crate::tables::layouts::Form;
use crate::tables::{Tables, cards, zones};
use crate::{Cause, KB, ObjRef, Span, World};

/// A humongous array with more references from old objects is left to marking, so that their cards can be clean.
const MOST_SIGHTINGS: usize = 64;

#[derive(Clone)]
struct Targets<'a> {
    plan: &'a Regional,
    core: &'a Core,
    survivor_limit: usize,
}

impl Destinations for Targets<'_> {
    fn take(&mut self, generation: Generation, least: usize, wanted: usize) -> Option<Span> {
        let (role, limit) =
            if generation == Generation::Old { (Role::Old, usize::MAX) } else { (Role::Survivor, self.survivor_limit) };
        let block = self.plan.regions.take(role, least, wanted, limit, true)?;
        if block.zeroed {
            self.core.pager.expect_copies(block.span);
        }
        Some(block.span)
    }

    fn give_back(&mut self, _: Generation, unused: Span) {
        let regions = &self.plan.regions;
        if !regions.space(regions.index_at(unused.start)).give_back(unused) {
            self.core.tables.fill_old(unused);
        }
    }

    fn buffer_bytes(&self, _: Generation) -> usize {
        (self.plan.regions.size / 16).min(64 * KB)
    }
}

impl Regional {
    /// Runs an evacuation pause, after which `born_old` bytes will be allocated in the old generation.
    pub(super) fn young(&self, world: &mut World<'_>, cause: Cause, born_old: usize) {
        let core = world.core;
        let mut record = world.begin(Kind::Young, cause, None);
        core.cycle.finish_scanning_young(core);
        let mut state = self.state.lock();
        let starts_cycle = matches!(cause, Cause::Explicit | Cause::MetadataThreshold);
        if starts_cycle {
            self.drop_candidates(&mut state);
        }

        let young = self.regions.spans(Role::is_young);
        let survivors = young.iter().filter(|&&(role, _)| role == Role::Survivor).count();
        let mut collected: Vec<_> = young.into_iter().map(|(_, span)| span).collect();
        collected
            .iter()
            .for_each(|&span| core.tables.zones.set(Span::at(span.start, 1), zones::YOUNG | zones::COLLECTED));
        [Role::Eden, Role::Survivor].into_iter().for_each(|role| self.regions.close_frontier(role));
        let old_live = self.add_old_regions(core, &mut state, &mut collected, &mut record);
        let (old, watched) = self.survey_old(core);
        record.collection.maps.iter_mut().for_each(|map| map.mark_chosen(core));
        record.step(core, "Choose Collection Set");

        let survivor_limit = survivors * self.regions.size + self.survivor_limit.load(Relaxed);
        let lowest = collected.iter().chain(&watched).map(|span| span.start).min().unwrap_or(self.regions.heap.end);
        let evacuation = Evacuation {
            old: &old,
            promotes_into_holes: false,
            unreclaimed: if core.cycle.has_marked() { self.regions.heap } else { Span::default() },
            collects_old: record.collection.kind == Kind::Mixed,
            threshold: generations::threshold_for(cause, state.threshold),
            geography: Geography::Regions { lowest, remsets: (!state.candidates.is_empty()).then_some(self.remsets) },
        };
        let before_tracing = record.elapsed(core);
        let mut targets = vec![Targets { plan: self, core, survivor_limit }; core.gang.size()];
        let mut outcome = evacuation.run(world, &mut targets, &mut record);
        let tracing = record.elapsed(core) - before_tracing;

        self.free_collected(core, &collected, &outcome.stayed);
        self.free_unseen(core, &watched, &mut outcome.sightings);
        record.step(core, "Free Collection Set");

        let reason = self.reason_to_mark(core, &state, born_old).filter(|_| record.collection.kind == Kind::Young);
        let starts_cycle = starts_cycle || reason.is_some();
        if starts_cycle {
            (record.collection.kind, record.collection.reason) = (Kind::ConcurrentStart, reason);
            self.start_marking(world, &mut state);
            record.step(core, "Start Marking");
        }
        self.learn(core, &mut state, &outcome, (tracing, old_live), &mut record);
        drop(state);
        world.end(record);
    }

    /// Adds the best of the candidates to `collected`, with their remembered cards, and returns their live bytes.
    fn add_old_regions(&self, core: &Core, state: &mut State, collected: &mut Vec<Span>, record: &mut Record) -> usize {
        let [eden, survivors, _] = record.collection.before.pools.map(|pool| pool.used);
        let census = self.census();
        let free = self.max_regions() - census.old - collected.len();
        let spare =
            (free * census.region).saturating_sub(survivors + (eden as f64 * state.predictor.survival()) as usize);
        let young_pause = state.predictor.young_pause(eden, survivors);
        let reason = state.candidates.reason();
        let groups = state.candidates.take(&state.predictor, young_pause, spare, census, &core.config);
        for group in &groups {
            (record.collection.kind, record.collection.reason) = (Kind::Mixed, Some(reason));
            self.remsets
                .drain(group.id, self.regions.extent().end, |card| core.tables.cards.dirty_card(cards::index(card)));
            group.regions.iter().for_each(|&region| self.remsets.untrack(region, zones::COLLECTED));
            collected.extend(&group.regions);
        }
        groups.iter().map(|group| group.worth.live).sum()
    }

    fn max_regions(&self) -> usize {
        self.regions.heap.bytes() / self.regions.size
    }

    /// The old spans whose cards must be scanned, and the humongous arrays that this pause may free.
    fn survey_old(&self, core: &Core) -> (Vec<Span>, Vec<Span>) {
        let tables = core.tables;
        let is_primitive = |start| tables.layouts.of(ObjRef::at(start).header()).form == Form::PrimitiveArray;
        for index in std::mem::take(&mut self.regions.ledger().newborn) {
            // No card that refers to it has been cleaned yet.
            let first = self.regions.space(index).used();
            if core.config.g1.eager_reclaim && is_primitive(first.start) {
                tables.zones.set(first, zones::WATCHED);
            }
        }
        let (mut old, mut watched, is_marking) = (Vec::new(), Vec::new(), core.cycle.is_marking());
        for (_, span) in self.regions.spans(|role| !role.is_young()) {
            let flags = tables.zones.flags_at(span.start);
            if flags & (zones::COLLECTED | zones::WATCHED) == 0 {
                old.push(span);
            } else if flags & zones::WATCHED != 0 {
                // The marker may have a task for one that belongs to its snapshot.
                let is_safe = !is_marking || tables.zones.markable_part(span).is_empty();
                tables.zones.set(Span::at(span.start, 1), zones::WATCHED | if is_safe { zones::UNSEEN } else { 0 });
                watched.push(span);
            }
        }
        (old, watched)
    }

    /// Frees the evacuated regions. One in which objects had to stay becomes old.
    fn free_collected(&self, core: &Core, collected: &[Span], stayed: &[ObjRef]) {
        let tables = core.tables;
        for &span in collected {
            let [first, end] = [span.start, span.end].map(|at| stayed.partition_point(|object| object.address() < at));
            if first == end {
                evacuate::poison(core, span);
                self.regions.reassign(span, Role::Free);
                continue;
            }
            self.regions.reassign(span, Role::Old);
            // Whatever marking once said of the region, all that is left in it is live.
            tables.zones.clear_markable(span);
            let mut gap_start = span.start;
            for &object in &stayed[first..end] {
                let object = Span::at(object.address(), tables.measure(object).1);
                tables.fill_old(Span { start: gap_start, end: object.start });
                tables.starts.record(object);
                tables.cards.dirty_span(object);
                gap_start = object.end;
            }
            tables.fill_old(Span { start: gap_start, end: span.end });
        }
    }

    /// Frees the watched arrays to which no reference was found, and stops watching those with very many.
    fn free_unseen(&self, core: &Core, watched: &[Span], sightings: &mut [u32]) {
        let Tables { zones, encoding, .. } = core.tables;
        for &span in watched.iter().filter(|span| zones.flags_at(span.start) & zones::UNSEEN != 0) {
            evacuate::poison(core, span);
            self.regions.reassign(span, Role::Free);
        }
        sightings.sort_unstable();
        for popular in sightings.chunk_by(u32::eq).filter(|same| same.len() > MOST_SIGHTINGS) {
            zones.set(Span::at(encoding.address(popular[0] as usize), 1), 0);
        }
    }

    fn learn(
        &self,
        core: &Core,
        state: &mut State,
        outcome: &Outcome,
        (tracing, old_live): (Duration, usize),
        record: &mut Record,
    ) {
        let (config, collection) = (&core.config, &mut record.collection);
        let eden = collection.before.pools[Snapshot::EDEN].used;
        let (end, tenured) = (core.now(), outcome.promoted.saturating_sub(old_live));
        state.predictor.add(
            Sample {
                end,
                pause: end - collection.start,
                tracing,
                eden,
                eden_survived: if collection.promotion_failed { eden } else { outcome.survived_eden().min(eden) },
                survived: outcome.survived(),
                promoted: outcome.promoted,
                scanned: outcome.scanned,
                tenured: tenured + self.born.swap(0, Relaxed),
                is_mixed: collection.kind == Kind::Mixed,
            },
            config,
        );
        state.predictor.add_pause(collection.start, end, config);
        state.thrift.add_pause(end, end - collection.start, config);
        collection.promoted = tenured;
        if let Some((bytes, reason)) =
            state.predictor.grown_capacity(self.census().capacity * self.regions.size, config)
        {
            self.regions.set_capacity(bytes, &core.memory);
            collection.decisions.push(reason);
        }
        collection.decisions.push(self.size_young(state, config));
        let tenuring = generations::tenuring(outcome.bytes_by_age, self.survivor_limit.load(Relaxed), config);
        (state.threshold, collection.tenuring) = (tenuring.threshold, Some(tenuring));
    }
}
