//! `tests/torture`: threads mutate a graph of checksummed nodes while the heap is pushed to its limits.

use libtest_mimic::Trial;

use crate::support::{COLLECTORS, Outcome, build, run, tenure, trial};

/// Keeps the concurrent markers busy.
fn eagerness(collector: &str) -> &'static str {
    match collector {
        "cms" => "-XX:CMSInitiatingOccupancyFraction=20 -XX:+UseCMSInitiatingOccupancyOnly",
        "g1" => "-XX:InitiatingHeapOccupancyPercent=10",
        _ => "",
    }
}

/// `arguments` are the seconds, the threads, the seed, the length of the deep list, and what to damage, if anything.
fn torture(flags: &str, arguments: &str) -> Outcome {
    let classes = build("torture", &["--release", "8"]);
    run(tenure().args(flags.split_whitespace()).arg("-cp").arg(classes).arg("Torture").args(arguments.split(' ')))
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (collector, flag) in COLLECTORS {
        for (shape, heap, arguments) in [("tight", 64, "3 4 1 300000"), ("deep", 448, "3 4 2 10000000")] {
            let flags = format!("{flag} {} -Xms{heap}m -Xmx{heap}m", eagerness(collector));
            trials.push(trial(format!("torture::{collector}::{shape}"), move || {
                torture(&flags, arguments).succeeds().mentions("OK ");
            }));
        }
    }
    trials.push(trial("torture::notices_damage".into(), || {
        let outcome = torture("-Xmx64m", "3 2 1 1000 child");
        outcome.check(!outcome.status.success() && !outcome.out.contains("OK "), "a failure");
    }));
    trials
}
