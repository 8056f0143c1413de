//! What the two formats say alike about the heap.

use tenure_heap::event::{Layout, Snapshot, Tenuring};
use tenure_heap::{Collectors, KB, Span, Usage};

/// What collections call the young and the old generation.
pub fn generation_names(collectors: Collectors) -> [&'static str; 2] {
    match collectors {
        Collectors::Serial => ["DefNew", "Tenured"],
        Collectors::ParNew => ["ParNew", "Tenured"],
        Collectors::Parallel => ["PSYoungGen", "ParOldGen"],
        Collectors::ParallelSerialOld => ["PSYoungGen", "PSOldGen"],
        Collectors::Cms => ["ParNew", "CMS"],
        Collectors::SerialCms => ["DefNew", "CMS"],
        Collectors::G1 => ["Young", "Old"],
    }
}

/// Eden and the occupied survivor space together.
pub fn young(heap: &Snapshot) -> Usage {
    let [eden, survivor, _] = heap.pools;
    Usage { used: eden.used + survivor.used, committed: eden.committed + survivor.committed, max: None }
}

pub fn old(heap: &Snapshot) -> Usage {
    heap.pools[Snapshot::OLD]
}

pub fn whole(heap: &Snapshot) -> Usage {
    Usage { used: heap.used(), committed: heap.committed(), max: None }
}

pub fn metaspace(heap: &Snapshot) -> Usage {
    Usage { used: heap.metadata.0, committed: heap.metadata.1, max: None }
}

/// `272K(38912K)`.
pub fn occupancy(usage: Usage) -> String {
    format!("{}K({}K)", usage.used / KB, usage.committed / KB)
}

/// A line for each age that has survivors.
pub fn ages(tenuring: &Tenuring) -> impl Iterator<Item = String> {
    let mut total = 0;
    tenuring.bytes_by_age.iter().enumerate().filter(|&(_, &bytes)| bytes > 0).map(move |(age, bytes)| {
        total += bytes;
        format!("- age {age:3}: {bytes:10} bytes, {total:10} total")
    })
}

/// `[bottom, top, end)`.
fn bounds(span: Span, used: usize) -> String {
    format!("[{:#018x}, {:#018x}, {:#018x})", span.start.0, span.start.0 + used, span.end.0)
}

fn generation(name: &str, usage: Usage, span: Span) -> String {
    format!(" {name} total {}K, used {}K {}", usage.committed / KB, usage.used / KB, bounds(span, span.bytes()))
}

fn space(name: &str, span: Span, used: usize) -> String {
    format!(
        "  {name} space {}K, {:3}% used {}",
        span.bytes() / KB,
        used * 100 / span.bytes().max(1),
        bounds(span, used)
    )
}

/// The lines that say where each space lies and how full it is.
pub fn describe(heap: &Snapshot, collectors: Collectors) -> Vec<String> {
    let mut lines = match heap.layout {
        Layout::Spaces { eden, from, to, old: tenured } => {
            let [young_name, old_name] = generation_names(collectors).map(|name| match name {
                "DefNew" => "def new generation  ".into(),
                "ParNew" => "par new generation  ".into(),
                "Tenured" => "tenured generation  ".into(),
                "CMS" => "concurrent mark-sweep generation".into(),
                _ => format!("{name:15}"),
            });
            let old_space = if collectors.is_parallel_scavenge() { "object" } else { " the" };
            let mut lines = vec![
                generation(&young_name, young(heap), Span { start: eden.start, end: from.end.max(to.end) }),
                space("eden", eden, heap.pools[Snapshot::EDEN].used),
                space("from", from, heap.pools[Snapshot::SURVIVOR].used),
                space("to  ", to, 0),
                generation(&old_name, old(heap), tenured),
            ];
            lines.extend((!collectors.is_cms()).then(|| space(old_space, tenured, old(heap).used)));
            lines
        }
        Layout::Regions { reserved, size, eden, survivor, .. } => {
            let (size, young) = (size / KB, eden + survivor);
            vec![
                generation("garbage-first heap  ", whole(heap), reserved),
                format!(
                    "  region size {size}K, {young} young ({}K), {survivor} survivors ({}K)",
                    young * size,
                    survivor * size
                ),
            ]
        }
    };
    let (used, committed) = (heap.metadata.0 / KB, heap.metadata.1 / KB);
    lines.push(format!(" Metaspace       used {used}K, committed {committed}K, reserved {committed}K"));
    lines
}
