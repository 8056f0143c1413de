//! `-XX:+PrintGC` and `-XX:+PrintGCDetails`, up to JDK 8. A collection is one pair of brackets, which may span lines.

use super::{LogReader, number, pattern, sizes};
use crate::record::{Collector, Entry, Kind};

/// An entry that is still open after so many bytes was cut off.
const LONGEST_ENTRY: usize = 1 << 16;

impl LogReader {
    pub(super) fn legacy_line(&mut self, line: &str, take: &mut dyn FnMut(Entry)) {
        if let Some(start) =
            pattern!(r"(?:¤: )?(?:#[0-9]+: )?\[(?:Full GC|GC(?: pause| remark| cleanup)?)(?: \(|--|  ?[0-9\[]| *$)")
                .find(line.trim_end())
        {
            self.open = line[start.start()..].trim_end().to_owned();
        } else if !self.open.is_empty() && self.open.len() < LONGEST_ENTRY {
            self.open.push_str(line.trim_end());
        } else if let Some(found) = pattern!(r"-XX:MaxHeapSize=([0-9]+)").captures(line) {
            self.settings.max_heap = found[1].parse().unwrap_or_default();
        }
        // G1 gives its sizes on a line of their own, after the brackets have closed.
        let awaits_sizes = self.open.contains("[GC pause") && !self.open.contains("->");
        if !self.open.is_empty() && !awaits_sizes && self.open.matches('[').count() <= self.open.matches(']').count() {
            let entry = std::mem::take(&mut self.open);
            self.legacy_entry(&entry, take);
        }
    }

    fn legacy_entry(&mut self, entry: &str, take: &mut dyn FnMut(Entry)) -> Option<()> {
        let head =
            pattern!(r"^(?:¤: )?(?:#[0-9]+: )?\[(Full GC|GC(?: pause| remark| cleanup)?)(?: \(((?:[^()]|\(\))*)\))?")
                .captures(entry)?;
        let cause = head.get(3).map_or("", |cause| cause.as_str());
        // The phases of a concurrent cycle print into the middle of whatever else is being printed.
        let entry =
            pattern!(r"(?:[0-9T:.,+-]+: )*\[(?:CMS-|GC )concurrent[^\]]*\]| ?\[Times:[^\]]*\]").replace_all(entry, "");
        let details = &mut self.details;
        for found in
            pattern!(r"\[(DefNew|ParNew|PSYoungGen|Tenured|CMS|ParOldGen|PSOldGen|Metaspace)[^:\]]*: §->§\(§\)")
                .captures_iter(&entry)
        {
            let change = sizes(&found, 2);
            match &found[1] {
                "Metaspace" => details.metaspace = [change[0], change[1]],
                "DefNew" | "ParNew" | "PSYoungGen" => details.young = Some(change),
                _ => details.old = Some(change),
            }
        }
        details.promotion_failed =
            ["promotion failed", "to-space exhausted", "--"].iter().any(|sign| entry.contains(sign));
        details.interrupted_cycle = entry.contains("concurrent mode failure");
        let signs = [
            ("CMS", Collector::Cms),
            ("PSYoungGen", Collector::Parallel),
            ("[GC pause", Collector::G1),
            ("ParNew", Collector::ParNew),
        ];
        if let Some((_, collector)) = signs
            .into_iter()
            .find(|(sign, _)| entry.contains(sign))
            .filter(|_| self.settings.collector != Collector::Cms)
        {
            self.settings.collector = collector;
        }
        let kind = match &head[2] {
            "Full GC" => Kind::Full,
            "GC cleanup" => Kind::Cleanup,
            _ if &head[2] == "GC remark" || cause == "CMS Final Remark" => Kind::Remark,
            _ if cause == "CMS Initial Mark" => Kind::InitialMark,
            _ if details.old.is_some() => Kind::Full,
            _ if entry.contains("(mixed)") => Kind::Mixed,
            _ => Kind::Young,
        };
        if kind == Kind::Full && &head[2] == "GC" {
            // These figures are from before the full collection that followed.
            details.young = None;
        }
        let last =
            self.last.as_ref().map_or([0; 3], |last| [last.after.heap(), last.after.heap(), last.capacity.heap()]);
        let heap = if let Some(found) =
            pattern!(r"Eden: §\(§\)->§\(§\) Survivors: §->§ Heap: §\(§\)->§\(§\)").captures(&entry)
        {
            let [eden, _, eden_after, capacity, survivor, survivor_after, before, _, after, total] = sizes(&found, 1);
            (details.young, details.survivor) =
                (Some([eden + survivor, eden_after + survivor_after, capacity]), Some([survivor, survivor_after, 0]));
            [before, after, total]
        } else if let Some(found) = pattern!(r"[^:] §->§\(§\)").captures_iter(&entry).last() {
            sizes(&found, 1)
        } else {
            pattern!(r"\] §\(§\), ")
                .captures(&entry)
                .map_or(last, |found| [sizes::<1>(&found, 1)[0], sizes::<1>(&found, 1)[0], sizes::<1>(&found, 2)[0]])
        };
        let took = number(&pattern!(r", ¤ secs\]").captures_iter(&entry).last()?[1]);
        self.emit(kind, cause, heap, (head.get(1).map(|at| number(at.as_str())), took), take);
        Some(())
    }
}
