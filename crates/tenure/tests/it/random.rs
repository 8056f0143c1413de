//! `tests/random`: generated programs must print the same however they are run.
//!
//! `TENURE_RANDOM_PROGRAMS` sets how many there are.

use std::fs;

use libtest_mimic::Trial;

use crate::support::{build, data, files, jdk_tool, run, tenure, trial};

const BATCH: usize = 100;
const USUAL_COUNT: usize = 200;

const MODES: [&str; 7] = [
    "",
    "-Xbatch -XX:TieredStopAtLevel=1 -XX:CompileThresholdScaling=0.1 -XX:UseAVX=0",
    "-Xbatch -XX:CompileThresholdScaling=0.02",
    "-Xbatch -XX:CompileThresholdScaling=0.02 -XX:-TieredCompilation -XX:+UseG1GC",
    "-Xbatch -XX:CompileThresholdScaling=0.002 -XX:+MoveStacksALot",
    "-Xbatch -XX:CompileThresholdScaling=0.02 -XX:+DeoptimizeALot",
    "-Xbatch -XX:CompileThresholdScaling=0.02 -XX:+ScavengeALot -XX:ScavengeALotInterval=499 -XX:+ZapUnusedHeapArea -Xmx32m",
];

pub fn trials() -> Vec<Trial> {
    let count = std::env::var("TENURE_RANDOM_PROGRAMS").map_or(USUAL_COUNT, |count| count.parse().unwrap());
    (0..count).step_by(BATCH).map(|first| trial(format!("random::from_{first}"), move || check(first))).collect()
}

fn check(first: usize) {
    let (built, folder) = (build("random", &[]), tempfile::tempdir().unwrap());
    let seeds = [first, BATCH].map(|number| number.to_string());
    run(jdk_tool("java").arg("-cp").arg(built).arg("Generate").arg(folder.path()).args(&seeds)).succeeds();
    fs::copy(data("random").join("Model.java"), folder.path().join("Model.java")).unwrap();
    run(jdk_tool("javac").args(["-J-XX:TieredStopAtLevel=1", "-nowarn"]).args(files(folder.path(), "java"))).succeeds();
    let execute = |flags: &str| {
        let mut command = tenure();
        command.arg("-XX:+VerifyGraphEdges").args(flags.split_whitespace());
        run(command.arg("-cp").arg(folder.path()).arg("Model").args(&seeds))
    };
    let interpreted = execute("-Xint");
    interpreted.succeeds().check(interpreted.out.lines().count() == BATCH, "a line for each program");
    for flags in MODES {
        execute(flags).succeeds().prints(&interpreted.out);
    }
}
