//! Reference objects and weak roots, for evacuation and marking alike.
//!
//! A trace *discovers* a reference object instead of following its referent. Once all that is strongly reachable
//! has been traced, soft and weak references to the rest are cleared, final ones revive their referents, and only
//! then are phantom references and weak roots cleared. Each joins the pending list, which the runtime drains.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::address::Slot;
use crate::cpu::prefetch;
use crate::heap::Core;
use crate::roots::Block;
use crate::tables::layouts::Layout;
use crate::tables::{Tables, zones};
use crate::work::trace::{Crew, Tracer};
use crate::{Config, Encoding, MB, ObjRef, ReferenceKind, Strength};

/// The references that a worker claims at a time.
const BATCH: usize = 2048;
/// How many references ahead the referent is prefetched. The reference itself is prefetched twice as far ahead.
const AHEAD: usize = 8;

/// The clock by which soft references age. It advances only at collections.
pub struct SoftClock {
    now: i64,
    allowance: i64,
}

impl SoftClock {
    pub fn new(config: &Config) -> Self {
        Self { now: 0, allowance: Self::allowance(config, config.max_heap) }
    }

    fn allowance(config: &Config, free: usize) -> i64 {
        config.soft_millis_per_mb.saturating_mul((free / MB) as u64).try_into().unwrap_or(i64::MAX)
    }

    pub fn advance(&mut self, core: &Core, used: usize) -> i64 {
        self.allowance = Self::allowance(&core.config, core.plan.max_capacity().saturating_sub(used));
        self.now = core.now().as_millis() as i64;
        self.now
    }

    pub fn policy(&self) -> SoftPolicy {
        SoftPolicy { kept_since: self.now - self.allowance }
    }
}

/// Which soft references a trace follows like strong ones.
#[derive(Clone, Copy)]
pub struct SoftPolicy {
    kept_since: i64,
}

impl SoftPolicy {
    pub const CLEAR_ALL: Self = Self { kept_since: i64::MAX };
}

/// The reference objects that one worker has discovered, by kind.
#[derive(Default)]
pub struct Discovered([Vec<u32>; 4]);

impl Discovered {
    /// Lists a reference object and says yes, unless its referent must be traced.
    #[inline]
    pub fn add(&mut self, object: ObjRef, layout: &Layout, soft: SoftPolicy, encoding: Encoding) -> bool {
        let fields = layout.reference_fields();
        let is_strong = match layout.kind {
            ReferenceKind::Soft => {
                // SAFETY: a soft reference has an aligned `i64` there.
                let used = unsafe { AtomicI64::from_ptr((object.address() + fields.timestamp.into()).as_ptr()) };
                used.load(Relaxed) >= soft.kept_since
            }
            ReferenceKind::Final => object.slot(fields.next.into()).load() != 0,
            ReferenceKind::Weak | ReferenceKind::Phantom => false,
        };
        if !is_strong {
            self.0[layout.kind as usize].push(encoding.encode(Some(object)));
        }
        !is_strong
    }

    pub fn append(&mut self, other: &mut Self) {
        self.0.iter_mut().zip(&mut other.0).for_each(|(mine, theirs)| mine.append(theirs));
    }
}

/// What reference processing asks of a trace.
pub trait Reach: Tracer {
    fn discovered(&mut self) -> &mut Discovered;
    /// Where the object now is, if the trace has reached it or does not cover it. Null counts as reached.
    fn reached(&self, narrow: u32) -> Option<u32>;
    /// Queues a slot as a strong one.
    fn follow(&mut self, slot: Slot);
}

/// Reference objects linked through their `discovered` fields.
#[derive(Default)]
struct Chain {
    first: Option<ObjRef>,
    last: Option<ObjRef>,
}

impl Chain {
    fn link(tables: Tables, from: ObjRef, to: Option<ObjRef>) {
        let slot = from.slot(tables.layouts.of(from.header()).reference_fields().discovered.into());
        slot.store(tables.encoding.encode(to));
        tables.cards.dirty(slot);
    }

    fn push(&mut self, tables: Tables, object: ObjRef) {
        Self::link(tables, object, self.first.replace(object));
        self.last.get_or_insert(object);
    }

    fn make_pending(self, core: &Core) {
        if let Some(last) = self.last {
            Self::link(core.tables, last, core.pending.peek());
            core.pending.update(self.first);
            core.pending.dirty();
        }
    }
}

/// Decides the fate of every discovered reference, after a trace. Returns how many there were of each kind.
pub fn process<T: Reach>(core: &Core, workers: &mut [T]) -> [usize; 4] {
    use ReferenceKind::{Final, Phantom, Soft, Weak};
    let before = core.pending.peek();
    let mut counts = [0; 4];
    loop {
        let found = [Soft, Weak, Final].map(|kind| settle_all(core, workers, kind));
        counts.iter_mut().zip(found).for_each(|(count, found)| *count += found);
        if found[Final as usize] == 0 {
            break;
        }
        Crew::in_pause(&core.gang).trace(workers);
    }
    counts[Phantom as usize] = settle_all(core, workers, Phantom);
    if core.pending.peek() != before {
        core.runtime.references_pending();
    }
    counts
}

fn settle_all<T: Reach>(core: &Core, workers: &mut [T], kind: ReferenceKind) -> usize {
    let lists: Vec<_> = workers.iter_mut().map(|it| std::mem::take(&mut it.discovered().0[kind as usize])).collect();
    let batches: Vec<_> = lists.iter().flat_map(|list| list.chunks(BATCH)).collect();
    let mut states: Vec<_> = workers.iter_mut().map(|worker| (worker, Chain::default())).collect();
    core.gang.for_each(&mut states, batches.len(), |(worker, chain), batch| {
        settle(core.tables, *worker, batches[batch], chain);
    });
    states.into_iter().for_each(|(_, chain)| chain.make_pending(core));
    lists.iter().map(Vec::len).sum()
}

fn settle(tables: Tables, worker: &mut impl Reach, batch: &[u32], pending: &mut Chain) {
    for (index, object) in batch.iter().map(|&narrow| tables.encoding.object(narrow)).enumerate() {
        if let Some(&far) = batch.get(index + 2 * AHEAD) {
            prefetch(tables.encoding.address(far as usize));
            let near = tables.encoding.object(batch[index + AHEAD]);
            prefetch(tables.encoding.address(tables.layouts.of(near.header()).referent(near).load() as usize));
        }
        let layout = tables.layouts.of(object.header());
        let referent = layout.referent(object);
        if let Some(narrow) = worker.reached(referent.load()) {
            referent.store(narrow);
            if tables.zones.flags(narrow) & zones::YOUNG != 0 {
                tables.cards.dirty(referent);
            }
            continue;
        }
        if layout.kind == ReferenceKind::Final {
            object.slot(layout.reference_fields().next.into()).store(tables.encoding.encode(Some(object)));
            worker.follow(referent);
        } else {
            referent.store(0);
        }
        pending.push(tables, object);
    }
}

/// Updates or clears the weak slots of a block.
pub fn settle_weak_roots(tables: Tables, worker: &impl Reach, block: &Block) {
    for (slot, _, object) in block.occupied().filter(|&(_, strength, _)| strength == Strength::Weak) {
        let now = worker.reached(tables.encoding.encode(Some(object))).and_then(|it| tables.encoding.decode(it));
        if now != Some(object) {
            slot.update(now);
        }
    }
}
