//! Building test inputs, and running a VM on them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tenure_options::{Host, Jdk};

pub const TENURE: &str = env!("CARGO_BIN_EXE_tenure");

/// Each collector's name in test names, and the flag that selects it.
pub const COLLECTORS: [(&str, &str); 5] = [
    ("serial", "-XX:+UseSerialGC"),
    ("parnew", "-XX:+UseParNewGC"),
    ("parallel", "-XX:+UseParallelGC"),
    ("cms", "-XX:+UseConcMarkSweepGC"),
    ("g1", "-XX:+UseG1GC"),
];

const TIME_LIMIT: Duration = Duration::from_secs(180);

pub static JDK: LazyLock<PathBuf> =
    LazyLock::new(|| Jdk::find(None, &Host::current()).expect("the tests need a JDK").home);

/// The later releases whose homes `scripts/test` has put in `JAVA21_HOME` and `JAVA25_HOME`.
pub fn later_jdks() -> impl Iterator<Item = (u32, PathBuf)> {
    [21, 25].into_iter().filter_map(|release| Some((release, std::env::var_os(format!("JAVA{release}_HOME"))?.into())))
}

/// The homes of all the JDKs, each with a suffix for the names of tests.
pub fn all_jdks() -> impl Iterator<Item = (String, PathBuf)> {
    std::iter::once((String::new(), JDK.clone()))
        .chain(later_jdks().map(|(release, home)| (format!("::jdk{release}"), home)))
}

/// A folder under `tests/`.
pub fn data(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests").join(folder)
}

/// The files in and below `folder` that have this extension, in order.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| if path.is_dir() { files(&path, extension) } else { vec![path] });
    let mut found: Vec<_> = found.filter(|path| path.extension() == Some(OsStr::new(extension))).collect();
    found.sort();
    found
}

/// Compiles the Java and C files of a folder under `tests/`, unless that has been done since they last changed.
pub fn build(folder: &str, javac_options: &[&str]) -> PathBuf {
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder.trim_start_matches("../"));
    fs::create_dir_all(&built).unwrap();
    // Test runners may use a process for each test.
    let lock = File::create(built.join("lock")).unwrap();
    lock.lock().unwrap();
    let (java, c) = (files(&data(folder), "java"), files(&data(folder), "c"));
    let sources: Vec<u8> = java.iter().chain(&c).flat_map(|source| fs::read(source).unwrap()).collect();
    if fs::read(built.join("sources")).ok().as_ref() != Some(&sources) {
        let mut javac = jdk_tool("javac");
        run(javac.args(["-nowarn", "-g", "-encoding", "UTF-8", "-d"]).arg(&built).args(javac_options).args(java))
            .succeeds();
        for source in c {
            let library = built.join(format!("lib{}.so", source.file_stem().unwrap().display()));
            run(c_compiler().args(["-shared", "-fPIC", "-o"]).args([library, source])).succeeds();
        }
        fs::write(built.join("sources"), sources).unwrap();
    }
    built
}

pub fn jdk_tool(name: &str) -> Command {
    Command::new(JDK.join("bin").join(name))
}

pub fn c_compiler() -> Command {
    let mut compiler = Command::new("cc");
    compiler.args(["-Wall", "-Werror", "-pthread"]);
    compiler.args(["include", "include/linux"].map(|folder| format!("-I{}", JDK.join(folder).display())));
    compiler
}

/// A command for `executable`, in an environment that adds no options and leaves the user's cache alone.
pub fn launcher(executable: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(executable);
    command.env("JAVA_HOME", &*JDK).env("LC_ALL", "C.UTF-8");
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    for variable in ["CLASSPATH", "JDK_JAVA_OPTIONS", "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"] {
        command.env_remove(variable);
    }
    command
}

pub fn tenure() -> Command {
    launcher(TENURE)
}

/// How a command ended.
pub struct Outcome {
    command: String,
    pub status: ExitStatus,
    pub out: String,
    pub err: String,
}

/// Runs `command` with a standard input that stays open and silent. It is killed if it takes too long.
pub fn run(command: &mut Command) -> Outcome {
    let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command.stdin(Stdio::piped()).stdout(streams[0].try_clone().unwrap()).stderr(streams[1].try_clone().unwrap());
    let (mut child, start) = (command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")), Instant::now());
    while child.try_wait().unwrap().is_none() && start.elapsed() < TIME_LIMIT {
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    let status = child.wait().unwrap();
    let [out, err] = streams.map(|mut file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    });
    Outcome { command: format!("{command:?}"), status, out, err }
}

impl Outcome {
    #[track_caller]
    pub fn check(&self, holds: bool, expectation: &str) -> &Self {
        let Outcome { command, status, out, err } = self;
        assert!(holds, "expected {expectation}\n{command}\n{status}\n--- out\n{out}--- err\n{err}");
        self
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        self.check(self.status.code() == Some(code), &format!("exit status {code}"))
    }

    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn prints(&self, expected: &str) -> &Self {
        let difference = expected.lines().zip(self.out.lines()).find(|(expected, actual)| expected != actual);
        let hint = difference
            .map(|(expected, actual)| format!(", not\n{actual}\nin place of\n{expected}"))
            .unwrap_or_default();
        self.check(self.out == expected, &format!("the output\n{expected}{hint}"))
    }

    /// On either stream.
    #[track_caller]
    pub fn mentions(&self, text: &str) -> &Self {
        self.check(self.out.contains(text) || self.err.contains(text), &format!("a mention of `{text}`"))
    }
}

/// A test that fails by panicking.
pub fn trial(name: String, test: impl FnOnce() + Send + 'static) -> libtest_mimic::Trial {
    libtest_mimic::Trial::test(name, || {
        test();
        Ok(())
    })
}
