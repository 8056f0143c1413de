//! `tests/java`: each program with a `.out` file beside it must print that, however it is run.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;

use crate::support::{COLLECTORS, build, data, files, run, tenure, trial};

const EXECUTION_MODES: [(&str, &str); 4] = [
    ("default", ""),
    ("interpreter", "-Xint"),
    ("jit", "-Xbatch -XX:CompileThresholdScaling=0.02"),
    ("deoptimization", "-Xbatch -XX:CompileThresholdScaling=0.1 -XX:+DeoptimizeALot"),
];

const GC_STRESS: &str = "-XX:+ScavengeALot -XX:ScavengeALotInterval=2003 -XX:+VerifyAfterGC -XX:+ZapUnusedHeapArea";

const JAVAC_OPTIONS: [&str; 2] = [
    "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED",
    "--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED",
];

pub fn trials() -> Vec<Trial> {
    let execution = EXECUTION_MODES.map(|(mode, flags)| (mode, flags.to_owned()));
    let stress = COLLECTORS.map(|(mode, flag)| (mode, format!("{flag} {GC_STRESS}")));
    let mut trials = Vec::new();
    for expected in files(&data("java"), "out") {
        let class = expected.strip_prefix(data("java")).unwrap().with_extension("").to_str().unwrap().replace('/', ".");
        for (mode, flags) in execution.iter().chain(&stress) {
            let (class, expected, flags) = (class.clone(), expected.clone(), flags.clone());
            trials.push(trial(format!("java::{class}::{mode}"), move || check(&class, &expected, &flags)));
        }
    }
    trials
}

fn check(class: &str, expected: &Path, mode_flags: &str) {
    let source = fs::read_to_string(expected.with_extension("java")).unwrap();
    let setting =
        |name: &str| source.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(name)?.strip_prefix(": "));
    let (built, folder) = (build("java", &JAVAC_OPTIONS), tempfile::tempdir().unwrap());
    let mut command = tenure();
    command.current_dir(&folder).args(["-ea", "-Xmx128m"]).args(mode_flags.split_whitespace());
    command.args(setting("flags").unwrap_or_default().split_whitespace());
    command.arg(format!("-Djava.library.path={}", built.display())).arg("-cp").arg(built).arg(class);
    let status = setting("status").map_or(0, |status| status.parse().unwrap());
    run(&mut command).exits(status).prints(&fs::read_to_string(expected).unwrap());
}
