//! The views of a running VM, and the guide that shows them.
//!
//! Each `console` block of the guide is run. The lines under its command must appear in the output, in order; `…` in
//! one stands for any text.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::{COLLECTORS, Outcome, TENURE, build, data, launcher, run, trial};

fn blocks(page: &str) -> Vec<String> {
    let text = fs::read_to_string(data("../docs").join(page)).unwrap();
    text.split("```console\n").skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect()
}

/// Runs a shell command as a reader of the guide would.
fn shell(folder: &Path, command: &str) -> Outcome {
    let path = format!("{}:/usr/bin:/bin", Path::new(TENURE).parent().unwrap().display());
    let mut shell = launcher("/bin/sh");
    run(shell
        .current_dir(folder)
        .env("PATH", path)
        .env("CLASSPATH", build("../examples", &[]))
        .args(["-c", &format!("exec 2>&1; {command}")]))
}

fn matches(pattern: &str, line: &str) -> bool {
    let pieces: Vec<_> = pattern.trim_end().split('…').map(fancy_regex::escape).collect();
    fancy_regex::Regex::new(&format!("^{}$", pieces.join(".*"))).unwrap().is_match(line.trim_end()).unwrap()
}

fn check(block: &str) {
    let (command, shown) = block.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
    let outcome = shell(tempfile::tempdir().unwrap().path(), command);
    let mut lines = outcome.out.lines();
    for pattern in shown.lines().filter(|line| !["…", ""].contains(&line.trim())) {
        outcome.check(lines.any(|line| matches(pattern, line)), &format!("the line\n{pattern}"));
    }
}

/// The pools also count the unused ends of buffers. Once the old generation has been marked, they count its holes too,
/// until those are swept or evacuated, so only the collections before that are compared.
fn maps_agree_with_the_pools(flag: &str) {
    let folder = tempfile::tempdir().unwrap();
    shell(folder.path(), &format!("tenure {flag} -Xms32m -Xmx32m -XX:GCHeapMaps=1000 -XX:GCRecord=record Holes"))
        .succeeds();
    let record = fs::read_to_string(folder.path().join("record")).unwrap();
    let entries: Vec<Value> = record.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of_type = |wanted: &'static str| entries.iter().filter(move |entry| entry["type"] == wanted);
    let mut compared = 0;
    for map in of_type("map").take_while(|map| map["kind"] == "Young") {
        let collection = of_type("collection").find(|it| it["id"] == map["id"]).unwrap();
        let pools = &collection[map["moment"].as_str().unwrap()];
        let reported: u64 = ["eden", "survivor", "old"].iter().map(|pool| pools[pool].as_u64().unwrap()).sum();
        let drawn: u64 = map["areas"].as_array().unwrap().iter().map(|area| area["used"].as_u64().unwrap()).sum();
        assert!(drawn <= reported && drawn >= reported / 10 * 9, "the map has {drawn} bytes, and the pools {reported}");
        compared += 1;
    }
    assert!(compared >= 4);
    shell(folder.path(), "tenure-gc report record -o page.html && grep -c cell_bytes page.html").succeeds();
}

fn tracing_changes_no_result() {
    let classes = crate::programs::classes();
    for (program, method) in
        [("language/Exceptions", "main"), ("language/Threads", "main"), ("library/Reflection", "main")]
    {
        let pattern = format!("{}.{method}", program.replace('/', "."));
        let flags = format!(
            "-XX:TraceMethod={pattern} -XX:TraceLimit=3000 -XX:+ScavengeALot -XX:+VerifyAfterGC -XX:ScavengeALotInterval=5003"
        );
        let outcome = shell(Path::new("."), &format!("tenure -Xmx128m {flags} -cp '{}' {program}", classes.display()));
        let (trace, own): (Vec<_>, Vec<_>) =
            outcome.out.lines().partition(|line| line.starts_with("[main] ") || line.starts_with("The trace stops"));
        let expected = fs::read_to_string(data("java").join(program).with_extension("out")).unwrap();
        outcome
            .succeeds()
            .check(trace.len() > 100 && own == expected.lines().collect::<Vec<_>>(), "a trace, and the usual output");
    }
}

fn a_pattern_that_matches_nothing_is_reported() {
    let outcome = shell(Path::new("."), "tenure -XX:TraceMethod=Multiply.multiplz -XX:TraceObjects=Multipli Multiply");
    outcome.succeeds().mentions("matched nothing. Did you mean Multiply.multiply?").mentions("Did you mean Multiply?");
    shell(Path::new("."), "tenure -XX:TraceMethod=Multiply.multiply -XX:TraceLimit=2 Multiply")
        .mentions("The trace stops here, after 2");
}

pub fn trials() -> Vec<Trial> {
    let shown = blocks("guide.md").into_iter().zip(1..);
    let mut trials: Vec<_> =
        shown.map(|(block, number)| trial(format!("guide::block_{number:02}"), move || check(&block))).collect();
    trials.extend(
        COLLECTORS.map(|(name, flag)| trial(format!("guide::maps::{name}"), move || maps_agree_with_the_pools(flag))),
    );
    trials.extend([
        trial("guide::both_languages_show_the_same".into(), || assert_eq!(blocks("guide.md"), blocks("guide.zh.md"))),
        trial("guide::tracing_changes_no_result".into(), tracing_changes_no_result),
        trial("guide::a_pattern_that_matches_nothing_is_reported".into(), a_pattern_that_matches_nothing_is_reported),
    ]);
    trials
}
