//! `tests/mutants`: the parser and the verifier, against the JDK's own VM.

use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{Outcome, build, jdk_tool, run, tenure, trial};

const COUNT: usize = 10_000;

fn verdicts(mut vm: Command) -> Outcome {
    let (program, originals) = (build("mutants", &[]), build("rules", &["--release", "8"]));
    run(vm.arg("-cp").arg(program).arg("Mutants").arg(originals).args(["0", &COUNT.to_string()]))
}

pub fn trials() -> Vec<Trial> {
    vec![trial("mutants::get_the_verdicts_of_hotspot".into(), || {
        let (ours, theirs) = (verdicts(tenure()), verdicts(jdk_tool("java")));
        let pairs = ours.succeeds().out.lines().zip(theirs.succeeds().out.lines());
        assert_eq!(pairs.clone().count(), COUNT);
        // A mutant that breaks two rules may be refused for either.
        let is_accepted = |line: &str| line.ends_with("accepted");
        assert_eq!(pairs.filter(|(ours, theirs)| is_accepted(ours) != is_accepted(theirs)).collect::<Vec<_>>(), []);
    })]
}
