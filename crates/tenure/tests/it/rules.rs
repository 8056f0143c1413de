//! `tests/rules`: the scenarios that hold the heap to its specification.

use fancy_regex::Regex;
use libtest_mimic::Trial;

use crate::support::{COLLECTORS, build, data, run, tenure, trial};

const HOLDS: &str = "RULE HOLDS";

pub fn trials() -> Vec<Trial> {
    let table = std::fs::read_to_string(data("rules/cases.txt")).unwrap().leak();
    let mut trials = Vec::new();
    for line in table.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let cells: &[&str] = line.split(" | ").map(str::trim).collect::<Vec<_>>().leak();
        let &[name, _rules, tags, _peers, flags, program, _breaking, ref patterns @ ..] = cells else {
            panic!("too few cells in cases.txt: {line}")
        };
        let has_tag = |wanted| tags.split(',').any(|tag| tag == wanted);
        let (is_refused, collectors) = (has_tag("refused"), if has_tag("any") { &COLLECTORS[..] } else { &[("", "")] });
        for &(collector, flag) in collectors {
            let name = format!("rules::{name}.{collector}").trim_end_matches('.').to_owned();
            trials.push(trial(name, move || check(&format!("{flag} {flags}"), program, is_refused, patterns)));
        }
    }
    trials
}

fn check(flags: &str, program: &str, is_refused: bool, patterns: &[&str]) {
    let mut command = tenure();
    command
        .args(shlex::split(flags).unwrap().into_iter().filter(|flag| flag != "-"))
        .arg("-cp")
        .arg(build("rules", &["--release", "8"]));
    let outcome = run(command.args(shlex::split(program).unwrap()));
    let output = format!("{}{}", outcome.err, outcome.out);
    outcome
        .exits(is_refused.into())
        .check(output.contains(HOLDS) != is_refused && !output.contains("RULE BROKEN"), "a verdict");
    for pattern in patterns {
        outcome.check(Regex::new(pattern).unwrap().is_match(&output).unwrap(), &format!("a match for {pattern}"));
    }
}
