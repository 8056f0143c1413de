//! G1's full collection: every region but the humongous and the nearly full is compacted into the lowest ones.
//! The last before memory runs out moves those too, so that all the free regions are adjacent.

use super::Regional;
use super::marking::Rebuild;
use super::regions::Role;
use crate::compact::Compaction;
use crate::event::Kind;
use crate::pause::Record;
use crate::plan::Plan;
use crate::policy::{Reason, share};
use crate::{Cause, Span, World, evacuate, mark};

impl Regional {
    pub(super) fn full(&self, world: &mut World<'_>, cause: Cause, reason: Option<Reason>) {
        let core = world.core;
        let is_last_resort = reason == Some(Reason::LastResort);
        let mut record = world.begin(Kind::Full, cause, reason);
        let mut state = self.state.lock();
        self.drop_candidates(&mut state);
        state.rebuild = Rebuild::default();
        [Role::Eden, Role::Survivor, Role::Old].into_iter().for_each(|role| self.regions.close_frontier(role));

        if cause == Cause::Explicit && !core.config.pretouch {
            self.regions.release_free(&core.memory);
        }
        let spans = self.used_spans();
        mark::whole_heap(world, &spans, core.gang.size(), is_last_resort, &mut record);
        let dead_percent = if is_last_resort || cause == Cause::Diagnostic { 0 } else { core.config.dead_percent };
        self.compact(world, share(self.regions.size, dead_percent), is_last_resort, &mut record);
        mark::reset(core, &spans);

        self.resize_by_free_ratio(core, &mut record);
        record.collection.decisions.push(self.size_young(&state, &core.config));
        state.predictor.add_pause(record.collection.start, core.now(), &core.config);
        record.step(core, "Reset");
        drop(state);
        world.end(record);
    }

    /// Leaves in place the regions that would gain less than `allowance` bytes. Unless `is_thorough`, it moves no
    /// humongous object, and nothing to regions that have no pages yet.
    fn compact(&self, world: &World<'_>, allowance: usize, is_thorough: bool, record: &mut Record) {
        let (core, tables, size) = (world.core, world.core.tables, self.regions.size);
        let is_live = |object: Span| tables.bitmap.is_marked(tables.encoding.granule(object.start));
        let is_kept = |role: Role, span: Span| match role {
            Role::Humongous => is_live(span) && !is_thorough,
            _ => size - tables.bitmap.marked_bytes(span) < allowance,
        };
        let sources: Vec<_> =
            self.regions.spans(|_| true).into_iter().map(|(role, span)| (role, span, is_kept(role, span))).collect();
        let is_bare = |index| !is_thorough && self.regions.space(index).touched().is_empty();
        let mut is_taken: Vec<_> = (0..self.regions.heap.bytes() / size).map(is_bare).collect();
        for &(_, span, _) in sources.iter().filter(|&&(.., is_kept)| is_kept) {
            is_taken[self.regions.index_at(span.start)..=self.regions.index_at(span.end - 1)].fill(true);
        }
        let mut rooms =
            self.regions.heap.pieces(size).zip(is_taken).filter_map(|(room, is_taken)| (!is_taken).then_some(room));

        let mut compaction = Compaction::new(tables);
        let mut filled: Vec<Span> = Vec::new();
        let mut room = Span::default();
        let mut moved_humongous = Vec::new();
        for &(role, mut source, is_kept) in &sources {
            if is_kept {
                compaction.keep(source);
                continue;
            }
            if role == Role::Humongous && is_live(source) {
                // A thorough compaction passes over no region, so its rooms are adjacent.
                let own = rooms.by_ref().take(source.bytes().div_ceil(size)).reduce(|first, _| first);
                let mut target = Span::at(own.expect("an object has room in its own regions").start, source.bytes());
                moved_humongous.push(target);
                compaction.slide(&mut source, &mut target);
            }
            while compaction.slide(&mut source, &mut room) {
                filled.push(room);
                room = rooms.next().expect("a region has room for its own objects");
            }
        }
        filled.push(room);
        compaction.run(world, core.gang.size(), record);

        for (role, span, is_kept) in sources {
            if !is_kept {
                self.regions.reassign(span, Role::Free);
            } else if role == Role::Humongous {
                tables.cards.clean_span(span);
                tables.zones.set(span, 0);
            } else {
                self.regions.reassign(span, Role::Old);
            }
        }
        let mut ledger = self.regions.ledger();
        moved_humongous.into_iter().for_each(|object| _ = self.regions.place_humongous(&mut ledger, object));
        ledger.newborn.clear();
        drop(ledger);
        for rest in filled.into_iter().filter(|rest| *rest != Span::default()) {
            let space = self.regions.space(self.regions.index_at(rest.end - 1));
            self.regions.reassign(space.reserved(), Role::Old);
            space.set_top(rest.start);
            evacuate::poison(core, rest.within(space.touched()));
        }
    }
}
