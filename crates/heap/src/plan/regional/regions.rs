//! The regions, their roles, and allocation in them.
//!
//! Eden, the survivors and the old generation each fill one region at a time, their *frontier*, without a lock. The
//! ledger is locked only to change a region's role. The capacity is a number of regions, not a range of addresses.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::{Mutex, MutexGuard};

use crate::event::Snapshot;
use crate::os::Mapping;
use crate::policy::share;
use crate::space::{Block, Space};
use crate::tables::{Tables, zones};
use crate::work::pager::Pager;
use crate::{Address, Config, Span};

const NONE: usize = usize::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Eden,
    Survivor,
    Old,
    /// The first region of a humongous object.
    Humongous,
    /// Any other region of one.
    Continued,
    Free,
}

impl Role {
    pub fn is_young(self) -> bool {
        matches!(self, Self::Eden | Self::Survivor)
    }
}

pub struct Ledger {
    roles: Vec<Role>,
    counts: [usize; Role::Free as usize + 1],
    free: BTreeSet<usize>,
    /// The free regions that still have their pages. They are used first, so that the heap touches no more than it needs.
    warm: BTreeSet<usize>,
    /// The regions that may be in use.
    pub capacity: usize,
    /// No region from this one on has ever been used.
    extent: usize,
    /// The humongous objects that no evacuation has seen yet.
    pub newborn: Vec<usize>,
}

impl Ledger {
    pub fn count(&self, role: Role) -> usize {
        self.counts[role as usize]
    }

    pub fn humongous(&self) -> usize {
        self.count(Role::Humongous) + self.count(Role::Continued)
    }

    fn in_use(&self) -> usize {
        self.roles.len() - self.count(Role::Free)
    }

    /// Whether `more` regions may be taken.
    fn admits(&self, more: usize, may_expand: bool) -> bool {
        self.in_use() + more <= if may_expand { self.roles.len() } else { self.capacity }
    }

    /// The free region for a role to fill next. What is young keeps high, out of the way of the regions that stay, but
    /// below `usable`.
    fn next_free(&self, role: Role, usable: usize) -> Option<usize> {
        let warm = if role.is_young() { self.warm.last() } else { self.warm.first() };
        // Following a growing capacity would scatter the young regions.
        let ceiling = if self.extent == 0 { usable } else { self.extent.min(usable) };
        let high = || self.free.range(..ceiling).next_back().filter(|_| role.is_young());
        warm.or_else(high).or(self.free.first()).copied()
    }

    /// The first of the lowest `count` adjacent free regions.
    fn find_run(&self, count: usize) -> Option<usize> {
        let mut run = 0..0;
        self.free.iter().find_map(|&index| {
            run = if run.end == index { run.start } else { index }..index + 1;
            (run.len() == count).then_some(run.start)
        })
    }
}

pub struct Regions {
    pub heap: Span,
    pub size: usize,
    spaces: Box<[Space]>,
    /// By role.
    frontiers: [AtomicUsize; 3],
    ledger: Mutex<Ledger>,
    /// The highest regions are used last, so that the reserve takes no memory until it is needed.
    reserve_percent: usize,
    tables: Tables,
}

impl Regions {
    pub fn new(heap: Span, size: usize, config: &Config, tables: Tables) -> Self {
        let spaces: Box<[_]> = heap.pieces(size).map(|span| Space::new(span, size)).collect();
        let total = spaces.len();
        let (roles, mut counts, free) = (vec![Role::Free; total], [0; _], (0..total).collect());
        counts[Role::Free as usize] = total;
        let capacity = config.initial_heap.div_ceil(size).max(4).min(total);
        let ledger =
            Mutex::new(Ledger { roles, counts, free, warm: BTreeSet::new(), capacity, extent: 0, newborn: Vec::new() });
        Self {
            heap,
            size,
            spaces,
            frontiers: [NONE; 3].map(AtomicUsize::new),
            ledger,
            reserve_percent: config.g1.reserve_percent,
            tables,
        }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock()
    }

    pub fn index_at(&self, address: Address) -> usize {
        (address - self.heap.start) / self.size
    }

    pub fn space(&self, index: usize) -> &Space {
        &self.spaces[index]
    }

    /// The part of the heap that has ever been used.
    pub fn extent(&self) -> Span {
        Span::at(self.heap.start, self.ledger().extent * self.size)
    }

    /// The used part of each region whose role is `wanted`, in order. A humongous object is one span.
    pub fn spans(&self, wanted: impl Fn(Role) -> bool) -> Vec<(Role, Span)> {
        let ledger = self.ledger();
        let mut spans: Vec<(Role, Span)> = Vec::new();
        for (&role, space) in ledger.roles[..ledger.extent].iter().zip(&self.spaces) {
            match (role, spans.last_mut()) {
                (Role::Continued, Some((_, object))) if wanted(Role::Humongous) => object.end = space.used().end,
                (Role::Continued | Role::Free, _) => {}
                _ => spans.extend(wanted(role).then(|| (role, space.used()))),
            }
        }
        spans
    }

    /// The bytes that each pool uses. A humongous object counts as all its regions.
    pub fn used_by_pool(&self, ledger: &Ledger) -> [usize; 3] {
        let mut used = [0; 3];
        used[Snapshot::OLD] = ledger.humongous() * self.size;
        for (&role, space) in ledger.roles[..ledger.extent].iter().zip(&self.spaces) {
            if let Some(pool) = used.get_mut(role as usize) {
                *pool += space.used().bytes();
            }
        }
        used
    }

    fn assign(&self, ledger: &mut Ledger, index: usize, role: Role) {
        let (before, span) = (std::mem::replace(&mut ledger.roles[index], role), self.spaces[index].reserved());
        ledger.counts[before as usize] -= 1;
        ledger.counts[role as usize] += 1;
        self.spaces[index].limit_to(self.size);
        self.tables.zones.set(span, if role.is_young() { zones::YOUNG } else { 0 });
        if role == Role::Free {
            self.spaces[index].clear();
            self.tables.zones.clear_markable(span);
            ledger.free.insert(index);
            ledger.warm.insert(index);
            if before == Role::Humongous {
                ledger.newborn.retain(|&first| first != index);
            }
            return;
        }
        if !role.is_young() {
            self.tables.cards.clean_span(span);
        }
        ledger.free.remove(&index);
        ledger.warm.remove(&index);
        ledger.extent = ledger.extent.max(index + 1);
        ledger.capacity = ledger.capacity.max(ledger.in_use());
    }

    /// For a pause: gives every region of `span` a role, with clean cards. None of them is a frontier.
    pub fn reassign(&self, span: Span, role: Role) {
        let mut ledger = self.ledger();
        let last = self.index_at(span.end.max(span.start + 1) - 1);
        (self.index_at(span.start)..=last).for_each(|index| self.assign(&mut ledger, index, role));
    }

    /// Makes the next allocation for this role start a new region.
    pub fn close_frontier(&self, role: Role) {
        self.frontiers[role as usize].store(NONE, Relaxed);
    }

    pub fn is_frontier(&self, role: Role, index: usize) -> bool {
        self.frontiers[role as usize].load(Relaxed) == index
    }

    /// From `least` to `wanted` bytes for a role that may have `limit` bytes of regions. Its last may be cut short.
    pub fn take(&self, role: Role, least: usize, wanted: usize, limit: usize, may_expand: bool) -> Option<Block> {
        let frontier = &self.frontiers[role as usize];
        loop {
            let index = frontier.load(Acquire);
            if let Some(block) = self.spaces.get(index).and_then(|space| space.take(least, wanted)) {
                return Some(block);
            }
            let mut ledger = self.ledger();
            if frontier.load(Relaxed) == index {
                let left = limit.saturating_sub(ledger.count(role) * self.size);
                if left == 0 || !ledger.admits(1, may_expand) {
                    return None;
                }
                let next = ledger.next_free(role, ledger.capacity - share(ledger.capacity, self.reserve_percent))?;
                self.assign(&mut ledger, next, role);
                self.spaces[next].limit_to(left.max(least).min(self.size));
                frontier.store(next, Release);
            }
        }
    }

    pub fn take_humongous(&self, bytes: usize, may_expand: bool) -> Option<Block> {
        let (mut ledger, count) = (self.ledger(), bytes.div_ceil(self.size));
        let first = ledger.admits(count, may_expand).then(|| ledger.find_run(count))??;
        ledger.newborn.push(first);
        Some(self.place_humongous(&mut ledger, Span::at(self.spaces[first].reserved().start, bytes)))
    }

    /// Gives an object the free regions that it covers.
    pub fn place_humongous(&self, ledger: &mut Ledger, object: Span) -> Block {
        let mut zeroed = true;
        for piece in object.pieces(self.size) {
            let index = self.index_at(piece.start);
            self.assign(ledger, index, if piece.start == object.start { Role::Humongous } else { Role::Continued });
            zeroed &= self.spaces[index].take(piece.bytes(), piece.bytes()).is_some_and(|block| block.zeroed);
        }
        Block { span: object, zeroed }
    }

    /// Sets the capacity to about `bytes`, gives the kernel the pages of any regions too many, and returns it.
    pub fn set_capacity(&self, bytes: usize, memory: &Mapping) -> usize {
        let mut ledger = self.ledger();
        ledger.capacity = bytes.div_ceil(self.size).max(ledger.in_use()).max(4).min(self.spaces.len());
        let capacity = ledger.capacity;
        self.release_free_from(&mut ledger, capacity, memory);
        capacity * self.size
    }

    /// Gives the kernel the pages of every free region.
    pub fn release_free(&self, memory: &Mapping) {
        self.release_free_from(&mut self.ledger(), 0, memory);
    }

    fn release_free_from(&self, ledger: &mut Ledger, first: usize, memory: &Mapping) {
        ledger.warm.split_off(&first);
        ledger.free.range(first..).for_each(|&index| self.spaces[index].release_unused(memory));
    }

    /// Has pages made ready for the first `bytes` that an evacuation would promote, once eden has taken `eden_left`.
    pub fn prefault(&self, bytes: usize, eden_left: usize, pager: &Pager) {
        let ledger = self.ledger();
        let bytes = bytes.saturating_sub((ledger.warm.len() * self.size).saturating_sub(eden_left));
        for (done, &index) in (0..bytes).step_by(self.size).zip(ledger.free.difference(&ledger.warm)) {
            let space = &self.spaces[index];
            space.prefault(Span::at(space.reserved().start, self.size.min(bytes - done)), pager);
        }
    }
}
