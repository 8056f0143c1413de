//! Making out a record's entries from a GC log of HotSpot's, in the unified format or in that of JDK 8.
//!
//! Nothing here depends on how a line begins, so any decorators will do, and so will other output among the lines.

mod legacy;
mod unified;

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::record::{Census, Collection, Collector, Entry, Kind, Rule, Settings, Spaces, Start, Trigger};

/// Compiles a pattern once. `§` stands for a size with its unit, and `¤` for a decimal number; both are captured.
macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| super::compile($text));
        &*PATTERN
    }};
}
use pattern;

fn compile(text: &str) -> Regex {
    let text = text.replace('§', "([0-9]+(?:[.,][0-9]+)?[BKMG])").replace('¤', "([0-9]+[.,][0-9]+)");
    Regex::new(&text).expect("the patterns are well formed")
}

/// Some locales write a decimal comma.
fn number(text: &str) -> f64 {
    text.replace(',', ".").parse().unwrap_or_default()
}

fn size(text: &str) -> u64 {
    let (digits, unit) = text.split_at(text.len() - 1);
    (number(digits) * f64::from(1u32 << (10 * "BKMG".find(unit).unwrap_or(0)))) as u64
}

/// The sizes that a match has captured, from the group `first` on.
fn sizes<const N: usize>(found: &Captures<'_>, first: usize) -> [u64; N] {
    std::array::from_fn(|index| found.get(first + index).map_or(0, |text| size(text.as_str())))
}

/// The used bytes before and after, and the capacity.
type Change = [u64; 3];

/// What has been read of the collection in progress.
#[derive(Default)]
struct Details {
    young: Option<Change>,
    survivor: Option<Change>,
    old: Option<Change>,
    /// The bytes in humongous regions before and after.
    humongous: Option<[u64; 2]>,
    metaspace: [u64; 2],
    threshold: Option<u8>,
    ages: Vec<u64>,
    promotion_failed: bool,
    interrupted_cycle: bool,
}

#[derive(Default)]
pub(crate) struct LogReader {
    settings: Settings,
    /// The settings as last announced.
    announced: Option<Settings>,
    details: Details,
    /// The text of an entry in the old format whose brackets are still open.
    open: String,
    last: Option<Collection>,
    out_of_memory: Option<String>,
    is_log: bool,
    /// The collector that wrote the log, if it is none of Tenure's.
    pub stranger: Option<String>,
}

impl LogReader {
    pub fn line(&mut self, line: &str, take: &mut dyn FnMut(Entry)) {
        static THRESHOLD: LazyLock<Regex> = LazyLock::new(|| {
            compile(r"Desired survivor size ([0-9]+) bytes, new threshold ([0-9]+) \(max (?:threshold )?([0-9]+)")
        });
        static AGE: LazyLock<Regex> = LazyLock::new(|| compile(r"- age +([0-9]+): +([0-9]+) bytes"));
        if let Some(found) = THRESHOLD.captures(line) {
            self.details.threshold = found[2].parse().ok();
            self.settings.max_tenuring_threshold = found[3].parse().unwrap_or(15);
        } else if let Some(found) = AGE.captures(line) {
            self.details.ages.resize(found[1].parse::<usize>().unwrap_or(1).clamp(1, 16) - 1, 0);
            self.details.ages.push(found[2].parse().unwrap_or_default());
        } else if let Some((_, message)) = line.split_once("java.lang.OutOfMemoryError: ") {
            let known = ["Java heap space", "GC overhead limit exceeded", "Metaspace"]
                .into_iter()
                .find(|it| message.starts_with(it));
            self.out_of_memory = self.out_of_memory.take().or(known.map(str::to_owned));
        } else if !self.unified_line(line, take) {
            self.legacy_line(line, take);
        }
    }

    /// False if nothing was found that a GC log has.
    pub fn finish(self, take: &mut dyn FnMut(Entry)) -> bool {
        if self.is_log {
            let at = self.last.map_or(0.0, |last| last.at + last.took);
            take(Entry::Census(Census { at, out_of_memory: self.out_of_memory, ..Census::default() }));
        }
        self.is_log
    }

    /// Completes a collection from the details read so far.
    fn emit(
        &mut self,
        kind: Kind,
        cause: &str,
        heap: Change,
        (at, took): (Option<f64>, f64),
        take: &mut dyn FnMut(Entry),
    ) {
        let details = std::mem::take(&mut self.details);
        let last = self.last.take().unwrap_or_default();
        // A young collection that fails, or gives way to a full one, frees nothing and prints no details.
        let is_undone = kind != Kind::Full && heap[1] >= heap[0];
        let part = |moment: usize| {
            let young = match (details.young, details.old) {
                (Some(young), _) => young[moment],
                (None, Some(old)) => heap[moment].saturating_sub(old[moment]),
                // Without details, whatever came since the last collection is taken to be young.
                (None, None) if moment == 0 || is_undone && moment == 1 => heap[moment].saturating_sub(last.after.old),
                (None, None) => 0,
            };
            let survivor = details
                .survivor
                .map_or(if moment == 1 && kind != Kind::Full { young } else { 0 }, |it| it[moment])
                .min(young);
            let old = details.old.map_or(heap[moment].saturating_sub(young), |old| old[moment]);
            Spaces { eden: young - survivor, survivor, old, metaspace: details.metaspace[moment.min(1)] }
        };
        let (before, after, capacity) = (part(0), part(1), part(2));
        let trigger = match cause {
            "System.gc()" => Trigger::Explicit,
            "G1 Humongous Allocation" => Trigger::Humongous,
            _ if cause.starts_with("Metadata") || cause.starts_with("Last ditch") => Trigger::Metaspace,
            _ if ["Allocation", "Ergonomics", "G1 ", "GCLocker"].iter().any(|it| cause.starts_with(it))
                || cause.is_empty() =>
            {
                Trigger::Allocation
            }
            _ => Trigger::Other,
        };
        let rule = (kind == Kind::Full && trigger == Trigger::Allocation).then_some(
            match details.promotion_failed || last.promotion_failed {
                true => Rule::PromotionFailed,
                false if self.settings.collector == Collector::G1 => Rule::NoRoom,
                false => Rule::NoGuarantee,
            },
        );
        self.settings.max_heap = self.settings.max_heap.max(heap[2]);
        self.settings.max_young = self.settings.max_young.max(details.young.map_or(0, |young| young[2]));
        if self.announced.as_ref() != Some(&self.settings) {
            self.announced = Some(self.settings.clone());
            take(Entry::Start(Start { settings: self.settings.clone(), ..Start::default() }));
        }
        let collection = Collection {
            id: last.id + u64::from(last.took > 0.0),
            kind,
            trigger,
            cause: cause.to_owned(),
            rule,
            at: at.unwrap_or(last.at + last.took),
            took,
            promoted: if kind == Kind::Young { after.old.saturating_sub(before.old) } else { 0 },
            allocated: last.allocated.saturating_add(before.heap().saturating_sub(last.after.heap())),
            before,
            after,
            capacity,
            humongous: details.humongous.map_or(0, |bytes| bytes[0]),
            promotion_failed: details.promotion_failed && kind != Kind::Full,
            interrupted_cycle: details.interrupted_cycle,
            threshold: details.threshold,
            ages: details.ages,
            ..Collection::default()
        };
        self.is_log = true;
        take(Entry::Collection(Box::new(self.last.insert(collection).clone())));
    }
}
