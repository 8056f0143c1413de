//! Times `tenure-heap` beside MMTk's generational plans, on the same graphs in heaps of the same size.
//!
//! Usage: `benchmarks/embedding/run [GRAPH...]`. `RUNS` overrides the number of runs.
//! MMTk allows a process one heap, so each run is a process: this program again, as `--one HEAP GRAPH`.

mod graphs;
mod on_mmtk;
mod on_tenure;
mod on_tenure_raw;

use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use tenure_heap::Collectors;

const HEAP_BYTES: usize = 256 << 20;
/// Each is a library or an interface, and a collector.
const HEAPS: [&str; 9] = [
    "mmtk:GenImmix",
    "mmtk:StickyImmix",
    "mmtk:GenCopy",
    "raw:Parallel",
    "raw:G1",
    "safe:Serial",
    "safe:Parallel",
    "safe:Cms",
    "safe:G1",
];

static PAUSED_MICROS: AtomicU64 = AtomicU64::new(0);

/// Prints the checksum, and the microseconds in all and in pauses.
fn run_one(heap: &str, graph: &str) {
    let (interface, name) = heap.split_once(':').expect("the heap is named as in `HEAPS`");
    let collectors = || Collectors::ALL.into_iter().find(|it| format!("{it:?}") == name).expect("it is a pairing");
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    let start = Instant::now();
    let checksum = match interface {
        "mmtk" => graphs::run(graph, &mut on_mmtk::OnMmtk::new(name, workers)),
        "raw" => graphs::run(graph, &mut *on_tenure_raw::OnTenureRaw::new(collectors(), workers)),
        _ => graphs::run(graph, &mut on_tenure::OnTenure::new(collectors(), workers)),
    };
    println!("{checksum} {} {}", start.elapsed().as_micros(), PAUSED_MICROS.load(Relaxed));
}

fn spawn_one(heap: &str, graph: &str) -> Result<[u64; 3], String> {
    let output = std::env::current_exe().and_then(|this| Command::new(this).args(["--one", heap, graph]).output());
    let output = output.map_err(|error| error.to_string())?;
    let numbers: Vec<_> = String::from_utf8_lossy(&output.stdout).split_whitespace().flat_map(str::parse).collect();
    numbers.try_into().map_err(|_| format!("{heap} failed on {graph}: {}", String::from_utf8_lossy(&output.stderr)))
}

/// For each heap, the median milliseconds in all and in pauses. The heaps take turns.
fn measure(graph: &str, runs: usize) -> Result<Vec<[f64; 2]>, String> {
    let mut results = vec![Vec::new(); HEAPS.len()];
    for _ in 0..runs {
        for (heap, results) in HEAPS.iter().zip(&mut results) {
            results.push(spawn_one(heap, graph)?);
        }
    }
    if results.iter().flatten().any(|result| result[0] != results[0][0][0]) {
        return Err(format!("the heaps disagree on the checksum of {graph}"));
    }
    let median = |results: &mut Vec<[u64; 3]>, column: usize| {
        results.select_nth_unstable_by_key(runs / 2, |result| result[column]).1[column] as f64 / 1000.0
    };
    Ok(results.iter_mut().map(|results| [1, 2].map(|column| median(results, column))).collect())
}

fn compare(graphs: &[&str]) -> Result<(), String> {
    let runs = std::env::var("RUNS").map_or(Ok(5), |runs| runs.parse::<std::num::NonZeroUsize>().map(usize::from));
    let runs = runs.map_err(|error| format!("RUNS: {error}"))?;
    let columns = graphs.iter().map(|graph| measure(graph, runs)).collect::<Result<Vec<_>, _>>()?;
    let plans = HEAPS.iter().filter(|heap| heap.starts_with("mmtk:")).count();
    println!("Milliseconds in all (and in pauses), median of {runs}. The ratios are geometric means, over the least");
    println!("figure that any of MMTk's plans has for each graph.\n");
    println!("| Heap | {} | Ratio |\n|---|{}---|", graphs.join(" | "), "---|".repeat(graphs.len()));
    for (row, heap) in HEAPS.iter().enumerate() {
        let cells: Vec<_> = columns.iter().map(|it| format!("{:.0} ({:.1})", it[row][0], it[row][1])).collect();
        let [all, paused] = [0, 1].map(|figure| {
            let best = |column: &[[f64; 2]]| column[..plans].iter().map(|it| it[figure]).fold(f64::MAX, f64::min);
            let product: f64 = columns.iter().map(|column| column[row][figure] / best(column)).product();
            product.powf(1.0 / columns.len() as f64)
        });
        println!("| {heap} | {} | {all:.2} ({paused:.2}) |", cells.join(" | "));
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--one", heap, graph] => {
            run_one(heap, graph);
            Ok(())
        }
        [] => compare(&graphs::NAMES),
        ref graphs => compare(graphs),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
