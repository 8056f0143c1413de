//! Evacuation: copying what is live out of the zones flagged [`zones::COLLECTED`].
//!
//! 1. The dirty cards of the old generation are taken and cleaned, and cut into jobs beside those of the roots.
//! 2. Workers trace from them. A task is a slot that refers to a collected zone; doing it copies the object if nobody
//!    has yet, and dirties the slot's card again if the copy is young.
//! 3. Reference objects and weak roots are settled.
//!
//! An object that finds no room is forwarded to itself. Every slot is still right afterwards, so a plan may keep
//! such objects where they are or compact the heap.

mod buffer;
mod cards;
mod worker;

pub use buffer::{Destinations, Generation};

use std::sync::atomic::AtomicUsize;

use self::cards::DirtyCards;
use self::worker::Evacuator;
use crate::heap::Core;
use crate::pause::{Record, Roots};
use crate::references::{self, SoftPolicy};
use crate::tables::remsets::Remsets;
use crate::tables::zones;
use crate::work::trace::{Crew, Task, Tracer};
use crate::{Address, ObjRef, Span, World, header};

/// One evacuation, as a plan orders it.
pub struct Evacuation<'a> {
    /// The parts of the old generation that are not collected.
    pub old: &'a [Span],
    /// Whether promoted objects may land among those, which must then be scanned before anything is copied.
    pub promotes_into_holes: bool,
    /// Where the markable objects that are unmarked are known to be dead. Their slots are not scanned, since what
    /// they refer to may have been freed, and they themselves may be before the pause is over.
    pub unreclaimed: Span,
    /// Whether old zones are collected too, so that no root slot can be skipped.
    pub collects_old: bool,
    /// Objects of this age are promoted.
    pub threshold: u8,
    pub geography: Geography,
}

/// How references into the collected zones are told from others.
#[derive(Clone, Copy)]
pub enum Geography {
    /// All that is young is collected, and lies from this address up.
    Contiguous { young: Address },
    /// By the flags of their zones. None below `lowest` is collected or watched. There are remembered sets to add to
    /// while any is tracked.
    Regions { lowest: Address, remsets: Option<Remsets> },
}

/// What an evacuation did.
#[derive(Default)]
pub struct Outcome {
    /// The bytes copied to the survivor space, by their new age.
    pub bytes_by_age: [usize; 16],
    /// The bytes copied to the old generation.
    pub promoted: usize,
    /// Of those, the bytes that had never been in a survivor space.
    pub promoted_at_once: usize,
    /// Whether the survivor space ran out.
    pub overflowed: bool,
    /// The objects that found no room, in order of address.
    pub stayed: Vec<ObjRef>,
    /// The target of each old slot that refers to a watched zone.
    pub sightings: Vec<u32>,
    /// The bytes under dirty cards.
    pub scanned: usize,
}

impl Outcome {
    pub fn survived(&self) -> usize {
        self.bytes_by_age.iter().sum()
    }

    /// The bytes copied from eden.
    pub fn survived_eden(&self) -> usize {
        self.bytes_by_age[1] + self.promoted_at_once
    }

    /// The bytes copied from anywhere else.
    pub fn survived_again(&self) -> usize {
        self.survived() + self.promoted - self.survived_eden()
    }

    fn add(&mut self, mut other: Self) {
        self.bytes_by_age.iter_mut().zip(other.bytes_by_age).for_each(|(sum, bytes)| *sum += bytes);
        self.promoted += other.promoted;
        self.promoted_at_once += other.promoted_at_once;
        self.overflowed |= other.overflowed;
        self.stayed.append(&mut other.stayed);
        self.sightings.append(&mut other.sightings);
    }
}

/// What the workers of one evacuation share.
struct Shared<'a> {
    core: &'a Core,
    order: &'a Evacuation<'a>,
    roots: Roots<'a>,
    cards: DirtyCards,
    soft: SoftPolicy,
    is_alone: bool,
    /// Counted only to inject failures.
    promotions: AtomicUsize,
}

impl Evacuation<'_> {
    /// Runs it with one worker for each of `destinations`.
    pub fn run(&self, world: &World<'_>, destinations: &mut [impl Destinations], record: &mut Record) -> Outcome {
        let destinations = destinations.iter_mut().map(|it| it as &mut dyn Destinations).collect();
        match self.geography {
            Geography::Contiguous { .. } => self.run_with::<false>(world, destinations, record),
            Geography::Regions { .. } => self.run_with::<true>(world, destinations, record),
        }
    }

    fn run_with<const REGIONS: bool>(
        &self,
        world: &World<'_>,
        destinations: Vec<&mut dyn Destinations>,
        record: &mut Record,
    ) -> Outcome {
        let core = world.core;
        record.collection.workers = destinations.len();
        let shared = Shared {
            core,
            order: self,
            roots: if self.collects_old { world.roots() } else { world.roots_at_risk() },
            cards: DirtyCards::take(core, self.old, destinations.len()),
            is_alone: destinations.len() == 1,
            soft: core.soft_clock.lock().policy(),
            promotions: AtomicUsize::new(0),
        };
        record.step(core, "Find Dirty Cards");

        let mut workers: Vec<_> = destinations.into_iter().map(|it| Evacuator::<REGIONS>::new(&shared, it)).collect();
        let mut jobs = shared.roots.jobs().end;
        if self.promotes_into_holes {
            core.gang.for_each(&mut workers, shared.cards.batches(), Evacuator::scan_cards);
            record.step(core, "Scan Cards");
        } else {
            jobs += shared.cards.batches();
        }
        (0..jobs).rev().for_each(|job| workers[0].stack().push(Task::job(job)));
        Crew::in_pause(&core.gang).trace(&mut workers);
        record.step(core, "Evacuate");

        record.collection.references = references::process(core, &mut workers);
        record.step(core, "Reference Processing");
        core.gang.for_each(&mut workers, shared.roots.blocks.len(), |worker, index| {
            let block = shared.roots.blocks[index];
            references::settle_weak_roots(core.tables, worker, block);
            let is_at_risk = |object: ObjRef| core.tables.zones.flags_at(object.address()) & zones::AT_RISK != 0;
            block.set_dirty(block.occupied().any(|(_, _, object)| is_at_risk(object)));
        });
        record.step(core, "Weak Roots");

        let mut outcome = Outcome { scanned: shared.cards.bytes(), ..Outcome::default() };
        workers.into_iter().for_each(|worker| outcome.add(worker.finish()));
        outcome.stayed.sort_unstable();
        outcome.stayed.iter().for_each(|object| object.set_header(object.header() & !header::SELF_FORWARDED));
        record.collection.promoted = outcome.promoted;
        record.collection.promotion_failed = !outcome.stayed.is_empty();
        outcome
    }
}

/// Overwrites an evacuated span, if the stress mode asks, with bytes that are no valid header or reference.
pub fn poison(core: &Core, span: Span) {
    if core.config.stress.poison {
        // SAFETY: nothing live is left in the span.
        unsafe { span.start.as_ptr::<u8>().write_bytes(0xba, span.bytes()) }
    }
}
