//! Plans. The only one so far allocates and does not collect.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::event::Snapshot;
use crate::heap::Core;
use crate::os::Mapping;
use crate::tables::Tables;
use crate::{Address, Cause, Config, KB, OutOfMemory, Span, Usage, World};

pub struct Block {
    pub span: Span,
    pub zeroed: bool,
}

pub trait Plan: Send + Sync {
    fn buffer(&self, core: &Core, least: usize, wanted: usize) -> Option<Block>;
    fn allocate(&self, core: &Core, bytes: usize) -> Option<Block> {
        self.buffer(core, bytes, bytes)
    }
    fn collect(&self, _: &mut World<'_>, _: Cause) {}
    fn collect_and_allocate(&self, _: &mut World<'_>, _: usize) -> Result<Block, OutOfMemory> {
        Err(OutOfMemory::HeapSpace)
    }
    fn start_cycle(&self, _: &mut World<'_>, _: Cause) {}
    fn operation(&self, _: Cause) -> &'static str {
        "GenCollectForAllocation"
    }
    fn snapshot(&self) -> Snapshot;
    fn used_spans(&self) -> Vec<Span>;
    fn max_capacity(&self) -> usize;
    fn eden_capacity(&self) -> usize {
        self.max_capacity()
    }
}

struct Bump(Span, AtomicUsize);

impl Plan for Bump {
    fn buffer(&self, _: &Core, _: usize, wanted: usize) -> Option<Block> {
        let fits = |top: usize| Some(top + wanted).filter(|&end| end <= self.0.end.0);
        let start = self.1.fetch_update(Relaxed, Relaxed, fits).ok()?;
        Some(Block { span: Span::at(Address(start), wanted), zeroed: true })
    }
    fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        snapshot.pools[0] = Usage { used: self.used_spans()[0].bytes(), committed: self.0.bytes(), max: None };
        snapshot
    }
    fn used_spans(&self) -> Vec<Span> {
        vec![Span { start: self.0.start, end: Address(self.1.load(Relaxed)) }]
    }
    fn max_capacity(&self) -> usize {
        self.0.bytes()
    }
}

pub fn reservation(config: &Config) -> (usize, usize) {
    (config.max_heap.next_multiple_of(64 * KB), 64 * KB)
}

pub fn new(_: &Config, memory: &Mapping, _: Tables) -> Box<dyn Plan> {
    Box::new(Bump(memory.span(), AtomicUsize::new(memory.span().start.0)))
}
