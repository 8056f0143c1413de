//! The guide to the views of a running VM.
//!
//! Each `console` block of the guide is run. The lines under its command must appear in the output, in order; `…` in
//! one stands for any text.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;

use crate::support::{Outcome, TENURE, build, data, launcher, run, trial};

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

pub fn trials() -> Vec<Trial> {
    let shown = blocks("guide.md").into_iter().zip(1..);
    let mut trials: Vec<_> =
        shown.map(|(block, number)| trial(format!("guide::block_{number:02}"), move || check(&block))).collect();
    trials.push(trial("guide::both_languages_show_the_same".into(), || {
        assert_eq!(blocks("guide.md"), blocks("guide.zh.md"))
    }));
    trials
}
