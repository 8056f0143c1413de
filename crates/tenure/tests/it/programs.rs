//! `tests/java` and `tests/releases`: each program with a `.out` file beside it must print that, however it is run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{COLLECTORS, JDK, build, data, files, later_jdks, run, tenure, trial};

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

#[derive(Clone)]
struct Program {
    class: String,
    expected: PathBuf,
}

impl Program {
    fn all(folder: &str) -> impl Iterator<Item = Program> {
        files(&data(folder), "out").into_iter().map(move |expected| {
            let class = expected.strip_prefix(data(folder)).unwrap().with_extension("");
            Program { class: class.to_str().unwrap().replace('/', "."), expected }
        })
    }

    /// What a line `// name: value` in its source says.
    fn setting(&self, name: &str) -> Option<String> {
        let source = fs::read_to_string(self.expected.with_extension("java")).unwrap();
        source.lines().find_map(|line| line.strip_prefix(&format!("// {name}: ")).map(str::to_owned))
    }

    fn suits(&self, release: u32) -> bool {
        let bound = |name| self.setting(name).map_or(release, |bound| bound.parse().unwrap());
        (bound("since")..=bound("until")).contains(&release)
    }

    fn check(&self, jdk: &Path, built: &Path, mode_flags: &str) {
        let (mut command, folder) = (tenure(), tempfile::tempdir().unwrap());
        command
            .current_dir(&folder)
            .env("JAVA_HOME", jdk)
            .args(["-ea", "-Xmx128m"])
            .args(mode_flags.split_whitespace());
        command.args(self.setting("flags").unwrap_or_default().split_whitespace());
        command.arg(format!("-Djava.library.path={}", built.display())).arg("-cp").arg(built).arg(&self.class);
        let status = self.setting("status").map_or(0, |status| status.parse().unwrap());
        run(&mut command).exits(status).prints(&fs::read_to_string(&self.expected).unwrap());
    }

    /// For a program in a later version of the language.
    fn compile_and_check(&self, jdk: &Path, mode_flags: &str) {
        let (built, source) = (tempfile::tempdir().unwrap(), self.expected.with_extension("java"));
        run(Command::new(jdk.join("bin/javac")).arg("-d").arg(built.path()).arg(source)).succeeds();
        self.check(jdk, built.path(), mode_flags);
    }
}

pub fn classes() -> PathBuf {
    build("java", &JAVAC_OPTIONS)
}

fn modes() -> impl Iterator<Item = (&'static str, String)> {
    let execution = EXECUTION_MODES.into_iter().map(|(mode, flags)| (mode, flags.to_owned()));
    execution.chain(COLLECTORS.map(|(mode, flag)| (mode, format!("{flag} {GC_STRESS}"))))
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for program in Program::all("java") {
        let on_17 = modes().map(|(mode, flags)| (mode.to_owned(), JDK.clone(), flags));
        let later = later_jdks().filter(|&(release, _)| program.suits(release));
        for (mode, jdk, flags) in
            on_17.chain(later.map(|(release, home)| (format!("jdk{release}"), home, String::new())))
        {
            let (name, program) = (format!("java::{}::{mode}", program.class), program.clone());
            // Where the compiler is left to itself, a second run has the first one's code.
            let runs = if flags.is_empty() { 2 } else { 1 };
            trials.push(trial(name, move || (0..runs).for_each(|_| program.check(&jdk, &classes(), &flags))));
        }
    }
    for (release, jdk) in later_jdks() {
        for program in Program::all("releases").filter(|program| program.suits(release)) {
            for (mode, flags) in modes() {
                let (name, program, jdk) =
                    (format!("releases::{}::{mode}::jdk{release}", program.class), program.clone(), jdk.clone());
                trials.push(trial(name, move || program.compile_and_check(&jdk, &flags)));
            }
        }
    }
    trials
}
