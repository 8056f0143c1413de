//! `-Xlog:gc`, from JDK 9 on. A collection's details come before the line that sums it up.

use super::{LogReader, number, pattern, size, sizes};
use crate::record::{Collector, Entry, Kind};

/// The uptime decorator, in whichever unit.
fn uptime(line: &str) -> Option<f64> {
    let found = pattern!(r"\[(?:¤s|([0-9]{1,11})ms) *\]").captures(line)?;
    found.get(1).map(|seconds| number(seconds.as_str())).or_else(|| Some(number(found.get(2)?.as_str()) / 1e3))
}

impl LogReader {
    /// False if the line is not of this format.
    pub(super) fn unified_line(&mut self, line: &str, take: &mut dyn FnMut(Entry)) -> bool {
        let Some(numbered) = pattern!(r"GC\([0-9]+\) ").find(line) else { return self.unified_heading(line) };
        let (text, details) = (line[numbered.end()..].trim(), &mut self.details);
        if text.starts_with("Pause ") {
            self.summary(text, uptime(line), take);
        } else if let Some(found) =
            pattern!(r"^(\w+): §(?:\([^)]*\))?->§\(§\)(?:.* From: §\([^)]*\)->§\(§\))?").captures(text)
        {
            let change = sizes(&found, 2);
            match &found[1] {
                "DefNew" | "ParNew" | "PSYoungGen" => {
                    (details.young, details.survivor) = (Some(change), found.get(5).map(|_| sizes(&found, 5)))
                }
                "Tenured" | "CMS" | "ParOldGen" | "PSOldGen" => details.old = Some(change),
                "Metaspace" => details.metaspace = [change[0], change[1]],
                _ => {}
            }
        } else if let Some(found) =
            pattern!(r"^(Eden|Survivor|Humongous) regions: ([0-9]+)->([0-9]+)(?:\(([0-9]+)\))?").captures(text)
        {
            let bytes = |group| {
                found
                    .get(group)
                    .and_then(|it| it.as_str().parse::<u32>().ok())
                    .map_or(0, |count| u64::from(count) * self.settings.region_size)
            };
            let change = [bytes(2), bytes(3), bytes(4)];
            match &found[1] {
                "Humongous" => details.humongous = Some([change[0], change[1]]),
                space => {
                    details.young =
                        Some(std::array::from_fn(|moment| change[moment] + details.young.map_or(0, |it| it[moment])));
                    details.survivor = (space == "Survivor").then_some(change);
                }
            }
        } else {
            details.promotion_failed |= text.starts_with("To-space exhausted") || text.starts_with("Promotion failed");
            details.interrupted_cycle |= text.starts_with("Concurrent mode failure");
        }
        true
    }

    fn unified_heading(&mut self, line: &str) -> bool {
        if let Some(found) =
            pattern!(r"(?:^|\] )Using (Serial|ParNew|Parallel|Concurrent Mark Sweep|G1)\s*$").captures(line)
        {
            self.is_log = true;
            self.settings.collector = match &found[1] {
                "Serial" => Collector::Serial,
                "ParNew" => Collector::ParNew,
                "Parallel" => Collector::Parallel,
                "G1" => Collector::G1,
                _ => Collector::Cms,
            };
        } else if let Some(found) =
            pattern!(r"Heap (Max Capacity|Initial Capacity|[Rr]egion [Ss]ize): §").captures(line)
        {
            *match &found[1] {
                "Max Capacity" => &mut self.settings.max_heap,
                "Initial Capacity" => &mut self.settings.initial_heap,
                _ => &mut self.settings.region_size,
            } = size(&found[2]);
        } else if let Some(found) =
            pattern!(r"(?:^|\] )Using (The Z Garbage Collector|Shenandoah|Epsilon)\s*$").captures(line)
        {
            self.stranger = Some(found[1].to_owned());
        } else {
            return false;
        }
        true
    }

    fn summary(&mut self, text: &str, end: Option<f64>, take: &mut dyn FnMut(Entry)) {
        let Some(found) = pattern!(r"^Pause (\w+)(.*?) §->§\(§\) ¤ms").captures(text) else { return };
        let notes = &found[2];
        let kind = match &found[1] {
            "Young" if notes.starts_with(" (Mixed") => Kind::Mixed,
            "Young" => Kind::Young,
            "Mixed" => Kind::Mixed,
            "Full" => Kind::Full,
            "Initial" => Kind::InitialMark,
            "Remark" => Kind::Remark,
            _ => Kind::Cleanup,
        };
        if notes.contains("(G1 ") {
            self.settings.collector = Collector::G1;
        }
        self.details.promotion_failed |= notes.contains("Evacuation Failure") || notes.contains("Promotion Failed");
        let is_qualifier = |note: &&str| {
            ["Normal", "Mixed", "Prepare", "Concurrent Start", "Evacuation Failure", "Promotion Failed"]
                .iter()
                .any(|it| note.starts_with(it))
        };
        let mut notes =
            notes.trim().strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or_default().split(") (");
        let took = number(&found[6]) / 1e3;
        let cause = notes.find(|note| !is_qualifier(note)).unwrap_or_default();
        self.emit(kind, cause, sizes(&found, 3), (end.map(|end| (end - took).max(0.0)), took), take);
    }
}
