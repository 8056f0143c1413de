//! The running totals that the management beans report.

use std::sync::Arc;
use std::time::Duration;

use crate::event::{Collection, Kind, Snapshot};
use crate::{Collectors, Usage};

/// One of the heap's three memory pools.
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    /// HotSpot's name for it.
    pub name: &'static str,
    /// Its capacity at the start.
    pub initial: usize,
    /// Its present state.
    pub usage: Usage,
    /// The most that has been used and committed.
    pub peak: Usage,
    /// Its state after the last collection that covered it.
    pub after_collection: Usage,
}

/// The young or the old collector.
#[derive(Clone, Debug)]
pub struct CollectorStats {
    /// HotSpot's name for it.
    pub name: &'static str,
    /// Its collections so far.
    pub count: u64,
    /// The length of its pauses so far.
    pub time: Duration,
    /// Its latest collection.
    pub last: Option<Arc<Collection>>,
}

pub(crate) struct Stats {
    pub pools: [Pool; 3],
    pub collectors: [CollectorStats; 2],
    pub last_full: Duration,
    next_id: u64,
    kind: Collectors,
}

impl Stats {
    pub fn new(kind: Collectors, start: &Snapshot) -> Self {
        let pools = std::array::from_fn(|index| {
            let (name, usage) = (kind.pool_names()[index], start.pools[index]);
            Pool {
                name,
                initial: usage.committed,
                usage,
                peak: usage,
                after_collection: Usage { committed: 0, ..usage },
            }
        });
        let collectors = kind.names().map(|name| CollectorStats { name, count: 0, time: Duration::ZERO, last: None });
        Self { pools, collectors, last_full: Duration::ZERO, next_id: 0, kind }
    }

    pub fn next_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn observe(&mut self, snapshot: &Snapshot) {
        for (pool, usage) in self.pools.iter_mut().zip(snapshot.pools) {
            pool.usage = usage;
            let (used, committed) = (pool.peak.used.max(usage.used), pool.peak.committed.max(usage.committed));
            pool.peak = Usage { used, committed, max: usage.max };
        }
    }

    /// Adds a collection to the totals. Every pause adds its time, though not every pause counts as a collection.
    pub fn count(&mut self, collection: &mut Collection) {
        self.observe(&collection.before);
        self.observe(&collection.after);
        let kind = collection.kind;
        let index = usize::from(kind.is_full() || !kind.is_young() && self.kind.is_cms());
        let collector = &mut self.collectors[index];
        if kind != Kind::Cycle {
            collector.time += collection.took.real;
        }
        if kind.is_young() || kind.is_full() || kind == Kind::Cycle {
            collector.count += 1;
            collection.counted = Some((index, collector.count));
            collector.last = Some(Arc::new(collection.clone()));
            let covered = match kind {
                Kind::Cycle => Snapshot::OLD..3,
                Kind::Young | Kind::ConcurrentStart => 0..Snapshot::OLD,
                _ => 0..3,
            };
            covered.for_each(|pool| self.pools[pool].after_collection = collection.after.pools[pool]);
        }
        if kind.is_full() || kind == Kind::Remark {
            self.last_full = collection.start + collection.took.real;
        }
    }
}
