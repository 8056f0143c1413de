//! `tests/random`: generated programs must print the same however they are run. `tests/random/run` tries more of them.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::support::{Outcome, build, data, jdk_tool, run, tenure, trial};

const BATCH: usize = 150;
const COUNT: usize = 300;

/// Far more than the largest method takes, even on a busy machine.
const LONGEST_COMPILATION_MICROS: u64 = 10_000_000;

pub fn trials() -> Vec<Trial> {
    let batches =
        (0..COUNT).step_by(BATCH).map(|first| trial(format!("random::from_{first}"), move || all_modes_agree(first)));
    let others = [
        trial("random::a_compiler_panic_costs_one_compilation".into(), a_compiler_panic_costs_one_compilation),
        trial("random::the_largest_methods_compile_or_are_skipped".into(), the_largest_methods_compile_or_are_skipped),
    ];
    batches.chain(others).collect()
}

/// A folder with the classes that `generator` has written, and a class path that includes it.
pub fn generate(generator: &str, arguments: &[String]) -> (TempDir, String) {
    let (built, folder) = (build("random", &[]), tempfile::tempdir().unwrap());
    let mut java = jdk_tool("java");
    java.args(["-XX:TieredStopAtLevel=1", "-Xss256m", "-cp"]).arg(&built);
    run(java.arg(generator).arg(folder.path()).args(arguments)).succeeds();
    let path = [&built, folder.path()].map(Path::to_string_lossy).join(":");
    (folder, path)
}

pub fn execute(flags: &str, path: &str, main: &str, arguments: &[String]) -> Outcome {
    run(tenure().arg("-Xshare:off").args(flags.split_whitespace()).args(["-cp", path, main]).args(arguments))
}

fn all_modes_agree(first: usize) {
    let seeds = [first, BATCH].map(|number| number.to_string());
    let (_folder, path) = generate("Generate", &seeds);
    let interpreted = execute("-Xint", &path, "Model", &seeds);
    interpreted.succeeds().check(interpreted.out.lines().count() == BATCH, "a line for each program");
    for flags in fs::read_to_string(data("random").join("modes")).unwrap().lines() {
        execute(&format!("-XX:+VerifyGraphEdges {flags}"), &path, "Model", &seeds).succeeds().prints(&interpreted.out);
    }
}

fn a_compiler_panic_costs_one_compilation() {
    let seeds = [0, 3].map(|number| number.to_string());
    let (_folder, path) = generate("Generate", &seeds);
    let interpreted = execute("-Xint", &path, "Model", &seeds);
    for flags in ["-Xbatch -XX:CICrashAt=20", "-XX:CICrashAt=1"] {
        let flags = format!("{flags} -XX:CompileThresholdScaling=0.01");
        execute(&flags, &path, "Model", &seeds).succeeds().prints(&interpreted.out);
        let logged = execute(&format!("{flags} -XX:+PrintCompilation"), &path, "Model", &seeds);
        logged.succeeds().mentions("COMPILE SKIPPED: CICrashAt has been reached").mentions("#21 tier");
    }
}

fn the_largest_methods_compile_or_are_skipped() {
    let (_folder, path) = generate("Giants", &[]);
    let interpreted = execute("-Xint", &path, "Giant", &[]);
    let compiled = execute("-Xbatch -XX:CompileThresholdScaling=0.005 -XX:+PrintCompilation", &path, "Giant", &[]);
    interpreted.succeeds();
    compiled.succeeds().mentions(&interpreted.out);
    for line in compiled.out.lines().filter(|line| line.contains(" Giant::")) {
        let micros = line.strip_suffix(" us").and_then(|rest| rest.rsplit(' ').next()?.parse().ok()).unwrap_or(0u64);
        compiled.check(micros < LONGEST_COMPILATION_MICROS, &format!("a shorter compilation than `{line}`"));
        compiled.check(!line.contains("SKIPPED") || line.ends_with("too large"), &format!("no fault, as in `{line}`"));
    }
}
