//! What earlier runs of the program found out about its classes, and what this run will leave for the next.
//!
//! Each class that has been seen has a *record*, found by its [fingerprint](identity), and notes on it by topic.
//! A record also keeps the class's id. A class that gets the same id again is *at home*, and then an id in a note, in a
//! profile or in machine code means the same class in every run.

mod ahead;
mod identity;

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use tenure_cache::{Digest, Draft, Entry, Key, Piece, Store};
use tenure_classfile::Name;
use tenure_heap::ShapeId;

use self::ahead::Ahead;
pub use self::identity::Identity;
pub(crate) use self::identity::{Likeness, content_digest};
use crate::{Class, Thread};

/// Classes beyond this many are not remembered.
const MOST_RECORDS: usize = 50_000;

/// How many copies of one class are told apart, by the order in which they are loaded.
const MOST_COPIES: u8 = 16;

/// A record goes when this many runs have saved the entry without loading its class.
const MOST_IDLE_RUNS: u8 = 8;

/// Saving copies the whole entry, so it is done only when the new notes are this part of the old.
const WORTHWHILE_PART: usize = 32;

const AHEAD_STACK_BYTES: usize = 256 << 10;

/// What a note is about. Methods and instructions are named by their indices.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Topic {
    Verification,
    Profile { method: u16 },
    Code { method: u16, is_optimized: bool },
    LoopCode { method: u16, entry: u32 },
}

#[derive(Serialize, Deserialize)]
struct Record {
    content: Digest,
    fingerprint: Digest,
    id: u32,
    idle_runs: u8,
    /// By topic.
    notes: Vec<(Topic, Piece)>,
    #[serde(skip)]
    new_notes: Vec<(Topic, Piece)>,
    #[serde(skip)]
    presence: Presence,
}

impl Record {
    fn resident(&self) -> Option<&'static Class> {
        match self.presence {
            Presence::Claimed(class) => class,
            Presence::Unseen | Presence::Unloaded => None,
        }
    }
}

/// The root of the entry.
#[derive(Default, Serialize, Deserialize)]
struct Root {
    records: Vec<Record>,
    /// What [`ahead::plan`] made.
    plan: Option<Piece>,
}

#[derive(Clone, Copy, Default)]
enum Presence {
    #[default]
    Unseen,
    /// A class has the fingerprint. It is given here once it is published, if it is at home.
    Claimed(Option<&'static Class>),
    Unloaded,
}

#[derive(Default)]
struct Records {
    all: Vec<Record>,
    by_fingerprint: FxHashMap<Digest, u32>,
    by_id: FxHashMap<u32, u32>,
}

impl Records {
    fn add(&mut self, record: Record) -> u32 {
        let number = self.all.len() as u32;
        self.by_fingerprint.insert(record.fingerprint, number);
        self.by_id.insert(record.id, number);
        self.all.push(record);
        number
    }

    fn of(&mut self, class: &Class) -> Option<&mut Record> {
        let identity = class.identity?;
        self.by_fingerprint.get(&identity.fingerprint).map(|&number| &mut self.all[number as usize])
    }
}

pub struct History {
    earlier: Option<Entry>,
    /// The bytes of the earlier entry's notes.
    earlier_size: usize,
    is_damaged: AtomicBool,
    plan: Option<Piece>,
    ahead: Ahead,
    /// Of the classes that earlier runs have defined.
    contents: FxHashSet<Digest>,
    records: Mutex<Records>,
    /// Taken at exit.
    draft: Mutex<Option<Draft>>,
}

impl History {
    /// Keeps the recorded ids free in `heap`, which has no shapes yet.
    pub(crate) fn open(store: &Store, key: Key, heap: &tenure_heap::Heap) -> History {
        let earlier = store.read(key).and_then(|(entry, root)| Some((entry, tenure_cache::decode(&root)?)));
        let (earlier, root): (_, Option<Root>) = earlier.unzip();
        let (Root { records: saved, plan }, mut records) = (root.unwrap_or_default(), Records::default());
        heap.reserve_shapes(saved.iter().filter_map(|record| ShapeId::new(record.id)));
        let contents = saved.iter().map(|record| record.content).collect();
        let earlier_size = saved.iter().flat_map(|record| &record.notes).map(|note| note.1.size()).sum();
        records.by_fingerprint.reserve(saved.len());
        records.by_id.reserve(saved.len());
        saved.into_iter().for_each(|record| _ = records.add(record));
        let (records, draft) = (Mutex::new(records), Mutex::new(Some(store.draft(key))));
        History {
            earlier,
            earlier_size,
            is_damaged: AtomicBool::new(false),
            plan,
            ahead: Ahead::default(),
            contents,
            records,
            draft,
        }
    }

    /// Starts a thread that works [`ahead`] of the program's own.
    pub(crate) fn run_ahead(&'static self) -> Option<()> {
        let (entry, piece) = self.earlier.as_ref().zip(self.plan)?;
        let work = move || {
            let bytes = entry.read(piece).unwrap_or_default();
            self.ahead.run(&tenure_cache::decode::<Vec<_>>(&bytes).unwrap_or_default());
        };
        Thread::spawn("Run-ahead", AHEAD_STACK_BYTES, work).ok().map(drop)
    }

    /// The class of `java.base` that has been built ahead under this name. Each is given out once.
    pub(crate) fn take_built(&self, thread: &mut Thread, name: Name<'_>) -> Option<&'static Class> {
        self.ahead.take(thread, name)
    }

    /// Whether a class with this content has been defined before, and so passed the format checks.
    pub(crate) fn has_seen(&self, content: Digest) -> bool {
        self.contents.contains(&content)
    }

    /// Gives a new class its id and its identity. `define` makes the shape, at the id that it is given if there is one.
    pub(crate) fn admit(
        &self,
        likeness: Likeness,
        define: impl FnOnce(Option<ShapeId>) -> Option<ShapeId>,
    ) -> Option<(ShapeId, Option<Identity>)> {
        let records = &mut *self.records.lock();
        let number_of = |fingerprint| records.by_fingerprint.get(&fingerprint).map(|&number| number as usize);
        let is_claimed = |number: usize| matches!(records.all[number].presence, Presence::Claimed(_));
        let mut copies = (0..MOST_COPIES).map(|copy| likeness.fingerprint(copy)).map(|it| (it, number_of(it)));
        let Some((fingerprint, number)) = copies.find(|(_, number)| !number.is_some_and(is_claimed)) else {
            return define(None).map(|id| (id, None));
        };
        // The id of an unloaded class is the heap's to give to any other.
        let home = number.map(|number| &records.all[number]).filter(|it| matches!(it.presence, Presence::Unseen));
        let id = define(home.and_then(|record| ShapeId::new(record.id)))?;
        let (content, presence) = (likeness.content, Presence::Claimed(None));
        let is_at_home = match number {
            Some(number) => {
                records.all[number].presence = presence;
                records.all[number].id == id.get()
            }
            None if records.all.len() >= MOST_RECORDS || records.by_id.contains_key(&id.get()) => {
                return Some((id, None));
            }
            None => {
                let (notes, new_notes) = Default::default();
                records.add(Record { content, fingerprint, id: id.get(), idle_runs: 0, notes, new_notes, presence });
                true
            }
        };
        Some((id, Some(Identity { fingerprint, is_at_home, is_public: likeness.is_public })))
    }

    pub(crate) fn published(&self, class: &'static Class) {
        if let Some(record) = self.records.lock().of(class).filter(|record| record.id == class.id.get()) {
            record.presence = Presence::Claimed(Some(class));
        }
    }

    pub(crate) fn unloaded(&self, class: &Class) {
        if let Some(record) = self.records.lock().of(class) {
            record.presence = Presence::Unloaded;
        }
    }

    /// The class that is at home in `id`, if it is loaded. It may be unloaded at the caller's next safepoint.
    pub fn resident(&self, id: u32) -> Option<&'static Class> {
        let records = self.records.lock();
        records.all[*records.by_id.get(&id)? as usize].resident()
    }

    fn find(&self, class: &Class, topic: Topic) -> Option<Piece> {
        self.earlier.as_ref()?;
        let mut records = self.records.lock();
        let notes = &records.of(class)?.notes;
        notes.binary_search_by_key(&topic, |note| note.0).ok().map(|place| notes[place].1)
    }

    pub fn has_note(&self, class: &Class, topic: Topic) -> bool {
        self.find(class, topic).is_some()
    }

    /// What an earlier run noted.
    pub fn note(&self, class: &Class, topic: Topic) -> Option<Vec<u8>> {
        let note = self.earlier.as_ref()?.read(self.find(class, topic)?);
        self.is_damaged.fetch_or(note.is_none(), Ordering::Relaxed);
        note
    }

    /// Whether a note would be kept.
    pub fn has_room(&self) -> bool {
        self.draft.lock().as_ref().is_some_and(Draft::has_room)
    }

    /// Leaves a note for later runs, in place of any other on the topic.
    pub fn write(&self, class: &Class, topic: Topic, note: &[u8]) -> Option<()> {
        let piece = self.draft.lock().as_mut()?.append(note)?;
        self.records.lock().of(class).map(|record| record.new_notes.push((topic, piece)))
    }

    /// Replaces the entry, if this run has learnt enough. Later notes are dropped.
    pub fn save(&self) -> Option<()> {
        let mut draft = self.draft.lock().take()?;
        (draft.size() > self.earlier_size / WORTHWHILE_PART || self.is_damaged.load(Ordering::Relaxed)).then_some(())?;
        let records = self.records.lock();
        let kept = records.all.iter().filter_map(|record| {
            let idle_runs = if matches!(record.presence, Presence::Unseen) { record.idle_runs + 1 } else { 0 };
            (idle_runs < MOST_IDLE_RUNS).then(|| {
                let notes = self.merge_notes(record, &mut draft);
                Record { idle_runs, notes, new_notes: Vec::new(), ..*record }
            })
        });
        let kept = kept.collect();
        let plan = draft.append(&tenure_cache::encode(&ahead::plan(records.all.iter().filter_map(Record::resident))));
        draft.commit(&tenure_cache::encode(&Root { records: kept, plan }))
    }

    /// The latest note on each topic. Earlier ones that still stand are copied into `draft`.
    fn merge_notes(&self, record: &Record, draft: &mut Draft) -> Vec<(Topic, Piece)> {
        let mut notes: std::collections::BTreeMap<_, _> = record.new_notes.iter().copied().collect();
        for &(topic, piece) in &record.notes {
            if !notes.contains_key(&topic) {
                let copy = self.earlier.as_ref().and_then(|entry| draft.append(&entry.read(piece)?));
                notes.extend(copy.map(|piece| (topic, piece)));
            }
        }
        notes.into_iter().collect()
    }
}
