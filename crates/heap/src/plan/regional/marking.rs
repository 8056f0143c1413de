//! G1's part in a concurrent cycle: freeing dead regions, choosing candidates, and building their remembered sets.

use std::time::Duration;

use super::regions::Role;
use super::{Regional, State};
use crate::event::Kind;
use crate::heap::Core;
use crate::pause::Record;
use crate::plan::Concurrent;
use crate::policy::Reason;
use crate::policy::g1::{self, Census, Predictor, Yield};
use crate::tables::cards;
use crate::tables::layouts::{self, Form, Layout};
use crate::{Cause, Config, KB, ObjRef, Span, World, evacuate};

/// How much one step of rebuilding covers.
const STEP: usize = 64 * KB;

/// Old regions that share a remembered set, and are evacuated together.
pub struct Group {
    pub id: usize,
    pub regions: Vec<Span>,
    pub worth: Yield,
}

/// The old regions that mixed collections will evacuate, best first.
#[derive(Default)]
pub struct Candidates {
    groups: Vec<Group>,
    /// The groups that each mixed collection must take. Zero until the remembered sets are complete.
    least: usize,
}

impl Candidates {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn are_ready(&self) -> bool {
        self.least > 0
    }

    pub fn reason(&self) -> Reason {
        let all = self.first(usize::MAX);
        Reason::Reclaimable { regions: all.regions, bytes: all.garbage }
    }

    /// What the next pause will evacuate at least.
    pub fn least_for_one_pause(&self) -> Yield {
        self.first(self.least)
    }

    fn first(&self, groups: usize) -> Yield {
        self.groups.iter().take(groups).fold(Yield::default(), |sum, group| sum.and(group.worth))
    }

    /// The groups for a pause whose young part takes `young`, and that has `spare` bytes for old objects.
    pub fn take(
        &mut self,
        predictor: &Predictor,
        young: Duration,
        spare: usize,
        census: Census,
        config: &Config,
    ) -> Vec<Group> {
        let ready: Vec<_> = self.groups.iter().filter(|_| self.are_ready()).map(|group| group.worth).collect();
        self.groups.drain(..predictor.groups_to_take(&ready, self.least, young, spare, census, config)).collect()
    }
}

/// What the background thread has yet to scrub of dead objects, and to scan for references to candidates.
#[derive(Default)]
pub struct Rebuild {
    objects: Vec<Span>,
    elements: Vec<Span>,
    /// The groups whose remembered sets it must then measure.
    uncounted: std::ops::Range<usize>,
}

impl Regional {
    pub(super) fn start_marking(&self, world: &World<'_>, state: &mut State) {
        let core = world.core;
        let spans =
            |young| self.regions.spans(|role| role.is_young() == young).into_iter().map(|(_, span)| span).collect();
        let (old, id): (Vec<_>, _) = (spans(false), core.stats.lock().next_id());
        core.cycle.start(world, id, &old, spans(true));
        state.cycle_start = core.now();
    }

    pub(super) fn drop_candidates(&self, state: &mut State) {
        for group in std::mem::take(&mut state.candidates).groups {
            self.remsets.drain(group.id, self.regions.extent().end, |_| {});
            group.regions.iter().for_each(|&region| self.remsets.untrack(region, 0));
        }
    }

    /// Frees the old regions with nothing live, and returns the others with their live bytes.
    fn free_dead_regions(&self, core: &Core) -> Vec<(Role, Span, usize)> {
        let tables = core.tables;
        let mut survivors = Vec::new();
        for (role, span) in self.regions.spans(|role| !role.is_young()) {
            let (marked, index) = (tables.zones.markable_part(span), self.regions.index_at(span.start));
            let live = match role {
                Role::Old => tables.bitmap.marked_bytes(marked) + (span.end - marked.end),
                _ if tables.is_unmarked(tables.encoding.granule(span.start) as u32) => 0,
                _ => span.bytes(),
            };
            if live > 0 {
                survivors.push((role, span, live));
                continue;
            }
            if self.regions.is_frontier(Role::Old, index) {
                self.regions.close_frontier(Role::Old);
            }
            evacuate::poison(core, span);
            self.regions.reassign(span, Role::Free);
        }
        survivors
    }

    fn choose_candidates(&self, core: &Core, live: &[(Role, Span, usize)]) -> Candidates {
        let old = live
            .iter()
            .filter(|&&(role, ..)| role == Role::Old)
            .map(|&(_, span, live)| (self.regions.index_at(span.start), live));
        let mut chosen: Vec<_> = old.filter(|&(index, _)| !self.regions.is_frontier(Role::Old, index)).collect();
        g1::choose_candidates(&mut chosen, self.census(), &core.config);
        let groups =
            g1::equal_groups(&chosen, self.regions.size, self.remsets.groups).enumerate().map(|(id, members)| {
                let regions: Vec<_> = members.iter().map(|&(index, _)| self.regions.space(index).used()).collect();
                regions.iter().for_each(|&region| self.remsets.track(region, id));
                let live = members.iter().map(|&(_, live)| live).sum();
                let worth = Yield {
                    regions: members.len(),
                    live,
                    garbage: members.len() * self.regions.size - live,
                    remembered: 0,
                };
                Group { id, regions, worth }
            });
        Candidates { groups: groups.collect(), least: 0 }
    }

    #[inline(always)]
    fn remember(&self, object: ObjRef, layout: &Layout) {
        if layout.form == Form::ReferenceArray {
            return self.remsets.add_all(layouts::elements(object));
        }
        layout.slots(object, |slot| self.remsets.add(slot, slot.load()));
    }

    /// Scrubs the start of `span`, scans it too if `is_tracking`, and returns the rest.
    fn rebuild_objects(&self, core: &Core, mut span: Span, is_tracking: bool) -> Span {
        let tables = core.tables;
        let (marked_end, stop) = (tables.zones.markable_part(span).end, span.end.min(span.start + STEP));
        while span.start < stop {
            let mut run_end = span.end;
            if span.start < marked_end {
                let run_start = tables.bitmap.find(Span { start: span.start, end: marked_end }, true);
                tables.fill_old(Span { start: span.start, end: run_start });
                (span.start, run_end) =
                    (run_start, tables.bitmap.find(Span { start: run_start, end: marked_end }, false));
            }
            let run = Span { start: span.start, end: run_end.min(stop) };
            span.start = match is_tracking {
                true => tables.walk(run, |object, layout, _| self.remember(object, layout)),
                false => run_end,
            };
        }
        span
    }
}

impl Concurrent for Regional {
    fn start_cycle(&self, world: &mut World<'_>, cause: Cause) {
        self.young(world, cause, 0);
    }

    fn cycle_operation(&self, _: Kind) -> &'static str {
        "G1Concurrent"
    }

    fn delay_before_pause(&self, core: &Core) -> Duration {
        let (least, most) = g1::young_bounds(self.census(), &core.config);
        if least == most { Duration::ZERO } else { self.state.lock().predictor.delay(core.now(), &core.config) }
    }

    fn start_reclaiming(&self, core: &Core, record: &mut Record) {
        let mut state = self.state.lock();
        let live = self.free_dead_regions(core);
        state.candidates = self.choose_candidates(core, &live);
        state.rebuild.uncounted = 0..state.candidates.groups.len();
        for (role, span, _) in live {
            let object = ObjRef::at(span.start);
            match (role, core.tables.layouts.of(object.header()).form) {
                (Role::Humongous, form) if form == Form::PrimitiveArray || state.candidates.is_empty() => {}
                (Role::Humongous, Form::ReferenceArray) => {
                    state.rebuild.elements.extend(layouts::elements(object).pieces(STEP))
                }
                _ => state.rebuild.objects.push(span),
            }
        }
        state.predictor.add_pause(record.collection.start, core.now(), &core.config);
        record.step(core, "Reclaim Empty Regions");
    }

    fn reclaim_step(&self, core: &Core) -> bool {
        let mut state = self.state.lock();
        let is_tracking = !state.candidates.is_empty();
        if let Some(elements) = state.rebuild.elements.pop() {
            drop(state);
            self.remsets.add_all(elements);
        } else if let Some(span) = state.rebuild.objects.pop() {
            drop(state);
            let rest = self.rebuild_objects(core, span, is_tracking);
            self.state.lock().rebuild.objects.extend(Some(rest).filter(|rest| !rest.is_empty()));
        } else if let Some(index) = state.rebuild.uncounted.next() {
            let id = state.candidates.groups.get(index).map(|group| group.id);
            drop(state);
            let cards = id.map_or(0, |id| self.remsets.len(id, self.regions.extent().end));
            if let Some(group) = self.state.lock().candidates.groups.get_mut(index) {
                group.worth.remembered = cards * cards::BYTES;
            }
        } else {
            return false;
        }
        true
    }

    fn marked_extent(&self) -> Span {
        self.regions.extent()
    }

    fn end_cycle(&self, core: &Core, record: &mut Record) {
        let State { predictor, candidates, cycle_start, .. } = &mut *self.state.lock();
        let efficiency = |group: &Group| group.worth.garbage as f64 / predictor.old_pause(group.worth).as_secs_f64();
        candidates.groups.sort_by(|a, b| efficiency(b).total_cmp(&efficiency(a)));
        candidates.least = candidates.groups.len().div_ceil(core.config.g1.mixed_count_target.max(1));
        record.collection.decisions.push(candidates.reason());
        self.resize_by_free_ratio(core, record);
        predictor.add_cycle(core.now() - *cycle_start);
        predictor.add_pause(record.collection.start, core.now(), &core.config);
    }
}
