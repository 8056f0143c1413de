//! Plans: how a heap is laid out, and which mechanisms run when.
//!
//! `generational` has contiguous spaces and serves six of the seven pairings. `regional` is G1.

mod generational;
mod regional;

use std::io;
use std::time::Duration;

use crate::event::{Kind, Snapshot};
use crate::heap::Core;
use crate::os::{HUGE_PAGE, Mapping};
use crate::pause::Record;
use crate::space::Block;
use crate::tables::Tables;
use crate::tables::remsets::Remsets;
use crate::{Cause, Collectors, Config, OutOfMemory, Span, World};

pub trait Plan: Send + Sync {
    /// From `least` to `wanted` bytes of eden for a thread's buffer, if no collection is needed.
    fn buffer(&self, core: &Core, least: usize, wanted: usize) -> Option<Block>;
    /// Room for one object, if no collection is needed.
    fn allocate(&self, core: &Core, bytes: usize) -> Option<Block>;
    /// Collects as much as it takes to find room for one object.
    fn collect_and_allocate(&self, world: &mut World<'_>, bytes: usize) -> Result<Block, OutOfMemory>;
    /// Runs the collection that `cause` asks for.
    fn collect(&self, world: &mut World<'_>, cause: Cause);
    /// HotSpot's name for a pause with this cause.
    fn operation(&self, cause: Cause) -> &'static str;
    fn snapshot(&self) -> Snapshot;
    /// Every span that holds objects. In a pause, each can be walked from its start.
    fn used_spans(&self) -> Vec<Span>;
    /// The parts of those that the pools count as used, in address order within each space. Each can be walked.
    fn counted_spans(&self) -> Vec<Span> {
        self.used_spans()
    }
    /// The used part of each of G1's regions that is not free, in order, and what it is used for.
    fn regions_in_use(&self) -> Vec<(&'static str, Span)> {
        Vec::new()
    }
    fn max_capacity(&self) -> usize;
    fn eden_capacity(&self) -> usize;
    fn concurrent(&self) -> Option<&dyn Concurrent>;
    /// The remembered sets, while they are complete.
    fn remsets(&self) -> Option<Remsets> {
        None
    }
}

/// A plan's part in a concurrent cycle, in the order of the cycle's steps.
pub trait Concurrent {
    /// Asked now and then while no collection runs.
    fn is_cycle_due(&self, _core: &Core) -> bool {
        false
    }
    /// Runs the pause that starts a cycle. None is in progress.
    fn start_cycle(&self, world: &mut World<'_>, cause: Cause);
    /// HotSpot's name for one of the cycle's pauses.
    fn cycle_operation(&self, kind: Kind) -> &'static str;
    fn delay_before_pause(&self, _core: &Core) -> Duration {
        Duration::ZERO
    }
    /// In the remark pause: marks what mutators have allocated in markable space.
    fn mark_newborn(&self, _core: &Core) {}
    /// In the remark pause, once marking is complete.
    fn start_reclaiming(&self, core: &Core, record: &mut Record);
    /// Does a little, and says whether there was anything left. Afterwards no dead object has a shape.
    fn reclaim_step(&self, core: &Core) -> bool;
    /// Where marks may lie.
    fn marked_extent(&self) -> Span;
    fn end_cycle(&self, core: &Core, record: &mut Record);
}

/// The address space that a heap needs, and the size of its zones.
pub fn reservation(config: &Config) -> (usize, usize) {
    let (bytes, zone) = if config.collectors == Collectors::G1 {
        regional::reservation(config)
    } else {
        generational::reservation(config)
    };
    // The slack lets a copy read past the last object, and keeps the last huge page whole.
    ((bytes + 1).next_multiple_of(HUGE_PAGE), zone)
}

/// The plan for a heap in `memory`. The mappings of any tables of its own are added to `owner`.
pub fn new(config: &Config, memory: &Mapping, tables: Tables, owner: &mut Vec<Mapping>) -> io::Result<Box<dyn Plan>> {
    Ok(if config.collectors == Collectors::G1 {
        Box::new(regional::Regional::new(config, memory, tables, owner)?)
    } else {
        Box::new(generational::Generational::new(config, memory, tables))
    })
}
