//! CMS's part in a concurrent cycle: it marks the whole old generation, and sweeps it into free lists.

use super::Generational;
use crate::event::Kind;
use crate::heap::Core;
use crate::pause::Record;
use crate::plan::Concurrent;
use crate::policy::{Reason, cms::Occupancy};
use crate::space::Space;
use crate::{Cause, Span, World};

impl Generational {
    fn reason_to_start(&self, core: &Core) -> Option<Reason> {
        let old = Occupancy {
            used: self.old.used(),
            capacity: self.old.committed().bytes(),
            expected: self.expected_promotion(core),
            is_guaranteed: self.guarantee(core).is_ok(),
            has_expanded: self.old.has_expanded(),
        };
        self.history.lock().pace.reason_to_start(old, &core.config.cms)
    }

    /// Straight after a young collection is the cheapest time to start, since eden is empty.
    pub(super) fn start_cycle_if_due(&self, world: &mut World<'_>) {
        if world.core.cycle.current().is_none() && self.reason_to_start(world.core).is_some() {
            self.initial_mark(world);
        }
    }

    fn initial_mark(&self, world: &mut World<'_>) {
        let core = world.core;
        let record = world.begin(Kind::InitialMark, Cause::InitialMark, self.reason_to_start(core));
        let young = self.young_spaces().map(Space::used).into();
        core.cycle.start(world, record.collection.id, &[self.old.reserved()], young);
        world.end(record);
    }
}

impl Concurrent for Generational {
    fn is_cycle_due(&self, core: &Core) -> bool {
        self.reason_to_start(core).is_some()
    }

    fn start_cycle(&self, world: &mut World<'_>, cause: Cause) {
        // Dead objects in eden would keep alive what the caller wants collected.
        if cause != Cause::InitialMark {
            self.young_or_full(world, cause);
        }
        if world.core.cycle.current().is_none() {
            self.initial_mark(world);
        }
    }

    fn cycle_operation(&self, kind: Kind) -> &'static str {
        if kind == Kind::InitialMark { "CMS_Initial_Mark" } else { "CMS_Final_Remark" }
    }

    fn mark_newborn(&self, core: &Core) {
        if let Some(mut lists) = self.old.lists() {
            lists.newborn.drain(..).for_each(|span| core.tables.bitmap.mark_span(span));
        }
    }

    fn start_reclaiming(&self, _: &Core, _: &mut Record) {
        if let Some(mut lists) = self.old.lists() {
            lists.free.start_sweep(self.old.walkable());
        }
    }

    fn reclaim_step(&self, _: &Core) -> bool {
        self.old.lists().is_some_and(|mut lists| lists.free.sweep_step())
    }

    fn marked_extent(&self) -> Span {
        self.old.committed()
    }

    fn end_cycle(&self, core: &Core, record: &mut Record) {
        self.old.resize_swept(self.old_capacity(core, self.old.used(), record));
        let mut history = self.history.lock();
        history.pace.add_cycle(record.elapsed(core));
        history.sweeps = 0;
    }
}
