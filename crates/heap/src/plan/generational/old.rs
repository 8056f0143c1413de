//! The old generation: one space, filled from its top or, under CMS, from free lists.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};

use crate::heap::Core;
use crate::policy::generations::GRAIN;
use crate::space::{Block, Space};
use crate::sweep::FreeLists;
use crate::tables::Tables;
use crate::work::pager::Pager;
use crate::{Address, KB, Span};

/// A larger object is placed from the shared lists, which can choose the tightest chunk. Copying it dwarfs the lock.
const LARGEST_BORROWER: usize = 16 * KB;

pub struct Old {
    /// Under CMS it is always full, of objects and free chunks.
    space: Space,
    lists: Option<Mutex<Lists>>,
    /// Whether it has grown on demand since it was last sized.
    has_expanded: AtomicBool,
    /// The bytes that mutators have allocated here since they were last counted.
    born: AtomicUsize,
    /// The end of the highest block that has been promoted into.
    high_water: AtomicUsize,
    tables: Tables,
}

pub struct Lists {
    pub free: FreeLists,
    /// What mutators have allocated during marking. The marker does not share the bitmap, so they are marked later.
    pub newborn: Vec<Span>,
}

/// The free chunks that one worker has to itself during a pause.
pub struct Loan {
    free: FreeLists,
    /// The bytes that the worker has promoted into so far.
    used: usize,
    workers: usize,
}

impl Old {
    pub fn new(reserved: Span, capacity: usize, has_lists: bool, tables: Tables) -> Self {
        let lists = has_lists.then(|| Mutex::new(Lists { free: FreeLists::new(tables), newborn: Vec::new() }));
        let this = Self {
            space: Space::new(reserved, capacity),
            lists,
            has_expanded: false.into(),
            born: 0.into(),
            high_water: 0.into(),
            tables,
        };
        this.list_top();
        this
    }

    pub fn lists(&self) -> Option<MutexGuard<'_, Lists>> {
        self.lists.as_ref().map(Mutex::lock)
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn reserved(&self) -> Span {
        self.space.reserved()
    }

    pub fn committed(&self) -> Span {
        self.space.committed()
    }

    /// The part that holds objects and fillers.
    pub fn walkable(&self) -> Span {
        self.space.used()
    }

    pub fn used(&self) -> usize {
        let free = self.lists().map_or(0, |lists| lists.free.bytes());
        self.walkable().bytes().saturating_sub(free)
    }

    /// What [`Old::used`] counts, in address order.
    pub fn counted_spans(&self) -> Vec<Span> {
        let (whole, free) = (self.walkable(), self.lists().map(|lists| lists.free.spans()).unwrap_or_default());
        let starts = std::iter::once(whole.start).chain(free.iter().map(|span| span.end));
        let ends = free.iter().map(|span| span.start).chain([whole.end]);
        starts.zip(ends).map(|(start, end)| Span { start, end }).collect()
    }

    /// The free bytes, counting those that it could grow by.
    pub fn available(&self) -> usize {
        self.reserved().bytes() - self.used()
    }

    pub fn has_expanded(&self) -> bool {
        self.has_expanded.load(Relaxed)
    }

    pub fn take_born(&self) -> usize {
        self.born.swap(0, Relaxed)
    }

    /// Has pages made ready for `bytes` more.
    pub fn prefault(&self, bytes: usize, pager: &Pager) {
        // Under CMS too, since free lists fill their gaps first.
        self.space.prefault(Span::at(self.reserved().start + self.used(), bytes), pager);
    }

    fn take_present(&self, least: usize, wanted: usize) -> Option<Block> {
        match self.lists() {
            Some(mut lists) => lists.free.take(least, wanted).map(|span| Block { span, zeroed: false }),
            None => self.space.take(least, wanted),
        }
    }

    fn take(&self, least: usize, wanted: usize, may_expand: bool) -> Option<Block> {
        loop {
            let capacity = self.space.capacity();
            let block = self.take_present(least, wanted);
            if block.is_some() || !may_expand || least > self.available() || capacity == self.reserved().bytes() {
                return block;
            }
            let shortfall = least.saturating_sub(capacity.saturating_sub(self.walkable().bytes()));
            self.grow_to(capacity + shortfall.max(capacity / 16));
            self.has_expanded.store(true, Relaxed);
        }
    }

    /// An empty loan for one of so many workers, if they would otherwise contend for the free lists.
    pub fn open_loan(&self, workers: usize) -> Option<Loan> {
        (self.lists.is_some() && workers > 1).then(|| Loan { free: FreeLists::new(self.tables), used: 0, workers })
    }

    pub fn close_loan(&self, loan: Loan) {
        if let Some(mut lists) = self.lists() {
            lists.free.merge(loan.free);
        }
    }

    /// Room from a loan. When that runs out it is renewed with as much as it has given, so the turns at the lock grow
    /// only as the logarithm of what is promoted.
    fn take_borrowed(&self, loan: &mut Loan, least: usize, wanted: usize) -> Option<Block> {
        let span = loan.free.take(least, wanted).or_else(|| {
            let mut lists = self.lists()?;
            // Loans must not starve the other workers, or cut up the last large chunks.
            let most = lists.free.bytes() / (8 * loan.workers);
            lists.free.lend(
                &mut loan.free,
                Some(loan.used.min(most)).filter(|&bytes| bytes >= wanted)?.next_power_of_two() / 2,
            );
            loan.free.take(least, wanted)
        });
        let block = span.map(|span| Block { span, zeroed: false }).or_else(|| self.take(least, wanted, true))?;
        loan.used += block.span.bytes();
        Some(block)
    }

    /// Room for a pause to promote into. During a cycle it counts as live.
    pub fn take_for_promotion(&self, loan: Option<&mut Loan>, least: usize, wanted: usize) -> Option<Block> {
        let block = match loan.filter(|_| least <= LARGEST_BORROWER) {
            Some(loan) => self.take_borrowed(loan, least, wanted),
            None => self.take(least, wanted, true),
        }?;
        self.tables.bitmap.mark_span(self.markable_part(block.span));
        Some(block)
    }

    /// Whether a block for promotion is likely to have no pages yet. The free lists do not know.
    pub fn is_fresh(&self, block: &Block) -> bool {
        let end = block.span.end.0;
        let is_highest = || end > self.high_water.load(Relaxed) && end > self.high_water.fetch_max(end, Relaxed);
        if self.lists.is_some() { is_highest() } else { block.zeroed }
    }

    pub fn give_back(&self, loan: Option<&mut Loan>, unused: Span) {
        self.tables.bitmap.unmark_span(self.markable_part(unused));
        if let Some(loan) = loan {
            loan.free.add(unused);
        } else if let Some(mut lists) = self.lists() {
            lists.free.add(unused);
        } else if !self.space.give_back(unused) {
            self.tables.fill_old(unused);
        }
    }

    /// All of `span` during a cycle, and otherwise none.
    fn markable_part(&self, span: Span) -> Span {
        self.tables.zones.markable_part(span)
    }

    /// Room for an object that is born old.
    pub fn allocate(&self, core: &Core, bytes: usize, may_expand: bool) -> Option<Block> {
        let block = self.take(bytes, bytes, may_expand)?;
        self.tables.starts.record(block.span);
        self.born.fetch_add(bytes, Relaxed);
        if let Some(mut lists) = self.lists().filter(|_| core.cycle.is_marking()) {
            lists.newborn.push(block.span);
        }
        Some(block)
    }

    fn grow_to(&self, capacity: usize) {
        self.space.grow_to(capacity.next_multiple_of(GRAIN));
        self.list_top();
    }

    /// Under CMS, makes the room above the top a free chunk.
    fn list_top(&self) {
        if let Some(mut lists) = self.lists()
            && let Some(block) = self.space.take(1, self.reserved().bytes())
        {
            lists.free.add(block.span);
        }
    }

    /// Takes a new capacity after a collection that moved nothing, and so cannot shrink it.
    pub fn resize_swept(&self, capacity: usize) {
        self.grow_to(capacity);
        self.has_expanded.store(false, Relaxed);
    }

    /// Takes a new top and capacity after a compaction.
    pub fn resize_compacted(&self, core: &Core, top: Address, capacity: usize) {
        if let Some(mut lists) = self.lists() {
            lists.free.clear();
        }
        self.space.set_top(top);
        self.space.resize(capacity, &core.memory);
        self.resize_swept(capacity);
    }
}
