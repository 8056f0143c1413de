//! Work that is kept between runs changes nothing that a program can see. The programs are in `tests/saved`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use libtest_mimic::Trial;

use crate::support::{COLLECTORS, JDK, Outcome, TENURE, all_jdks, build, jdk_tool, launcher, run, trial};

type Test = (&'static str, fn(&Home));

macro_rules! named {
    ($($name:ident),* $(,)?) => { &[$((stringify!($name), $name)),*] };
}

const ON_EACH_JDK: &[Test] = named![
    the_module_graph_is_restored_as_it_would_be_built,
    nothing_of_the_environment_is_kept,
    loading_and_hashes_are_as_in_a_first_run,
];

const ON_ONE_JDK: &[Test] = named![
    code_is_reused_under_every_collector,
    the_first_run_orders_the_boot_state,
    sharing_off_reads_and_writes_nothing,
    a_generated_class_leaves_no_constants,
    a_new_subclass_is_noticed,
    an_edit_of_the_same_size_and_time_is_noticed,
    a_class_is_verified_again_when_another_changes,
    access_is_checked_again,
    what_a_run_does_not_reach_has_no_effect,
    a_cache_that_others_can_write_is_not_used,
    damaged_entries_change_nothing_and_are_replaced,
    twenty_runs_at_once,
    killed_runs_leave_a_usable_cache,
    a_full_disk_or_a_missing_home_changes_nothing,
];

pub fn trials() -> Vec<Trial> {
    let on_each = all_jdks().flat_map(|jdk| ON_EACH_JDK.iter().map(move |test| (test, jdk.clone())));
    let all = on_each.chain(ON_ONE_JDK.iter().map(|test| (test, (String::new(), JDK.clone()))));
    let in_a_home = |(&(name, test), (suffix, jdk)): (&Test, _)| {
        trial(format!("saved::{name}{suffix}"), move || test(&Home { folder: tempfile::tempdir().unwrap(), jdk }))
    };
    all.map(in_a_home).collect()
}

/// A folder to work in, which is also the cache's home.
struct Home {
    folder: tempfile::TempDir,
    jdk: PathBuf,
}

impl Home {
    fn prepare<'a>(&self, command: &'a mut Command, arguments: &str) -> &'a mut Command {
        let class_path = std::env::join_paths([self.folder.path(), &build("saved", &[])]).unwrap();
        command.env("XDG_CACHE_HOME", self.folder.path()).env("JAVA_HOME", &self.jdk).env("CLASSPATH", class_path);
        command.current_dir(self.folder.path()).args(arguments.split_whitespace())
    }

    fn run_with(&self, arguments: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Outcome {
        run(adjust(self.prepare(&mut launcher(TENURE), arguments)))
    }

    fn run(&self, arguments: &str) -> Outcome {
        self.run_with(arguments, |command| command)
    }

    /// What the program prints without a cache.
    fn expected(&self, arguments: &str) -> String {
        self.run(&format!("-Xshare:off {arguments}")).succeeds().out.clone()
    }

    /// Fills the cache, and returns what the program prints.
    fn warm(&self, arguments: &str) -> String {
        self.run("-Xshare:dump").succeeds();
        let expected = self.expected(arguments);
        (0..2).for_each(|_| _ = self.run(arguments).succeeds().prints(&expected));
        expected
    }

    /// The lines of `PrintCompilation` for optimised code that was not compiled in this run.
    fn reused(&self, arguments: &str) -> Vec<String> {
        let outcome = self.run(&format!("-XX:+PrintCompilation {arguments}"));
        outcome.succeeds().out.lines().filter(|line| line.contains(") saved tier 4")).map(str::to_owned).collect()
    }

    fn cache(&self) -> PathBuf {
        self.folder.path().join("tenure")
    }

    fn entries(&self) -> Vec<PathBuf> {
        fs::read_dir(self.cache()).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
    }

    fn assert_cache_lacks(&self, what: &str, bytes: &[u8]) {
        assert!(self.entries().len() >= 2, "nothing was saved");
        for entry in self.entries() {
            assert!(!fs::read(&entry).unwrap().windows(bytes.len()).any(|it| it == bytes), "{what} is in {entry:?}");
        }
    }

    /// As machine code would hold it, and as a note would.
    fn assert_cache_lacks_number(&self, number: i64) {
        let width = if i32::try_from(number).is_ok() { 4 } else { 8 };
        self.assert_cache_lacks("a number", &number.to_le_bytes()[..width]);
        self.assert_cache_lacks("an encoded number", &tenure_cache::encode(&number));
        self.assert_cache_lacks("an encoded length", &tenure_cache::encode(&(number as u64)));
    }

    /// Compiles a class into the folder, which comes first on the class path.
    fn compile(&self, name: &str, source: &str, options: &str) -> PathBuf {
        let path = self.folder.path().join(format!("{name}.java"));
        fs::write(&path, source).unwrap();
        run(self.prepare(&mut jdk_tool("javac"), options).arg(&path)).succeeds();
        path.with_extension("class")
    }
}

fn builds_module_graph(home: &Home, options: &str) -> bool {
    home.run(&format!("-Xlog:class+load {options} Modules")).succeeds().out.contains("SystemModules$default")
}

fn the_module_graph_is_restored_as_it_would_be_built(home: &Home) {
    home.run("-Xshare:dump").succeeds();
    let additions = "--add-opens=java.base/java.lang=ALL-UNNAMED --add-exports=java.base/sun.nio.ch=ALL-UNNAMED \
                     --add-reads=java.logging=java.sql";
    let stress = "-XX:+UseG1GC -Xmx16m -XX:+ScavengeALot -XX:ScavengeALotInterval=997 -XX:+VerifyAfterGC";
    for options in ["", "-esa", additions, stress] {
        assert!(!builds_module_graph(home, options), "with `{options}`");
        home.run(&format!("{options} Modules")).prints(&home.expected(&format!("{options} Modules")));
    }
    for options in ["--limit-modules=java.se,jdk.jartool", "--add-modules=ALL-SYSTEM", &format!("-esa {additions}")] {
        home.run(&format!("{options} Modules")).prints(&home.expected(&format!("{options} Modules")));
    }
    home.run("--add-modules=ALL-SYSTEM -Xshare:dump").exits(1).mentions("only the default module graph");
}

fn the_first_run_orders_the_boot_state(home: &Home) {
    assert!(builds_module_graph(home, ""));
    let (start, is_boot_state) =
        (Instant::now(), |it: &PathBuf| it.file_name().unwrap().to_str().unwrap().starts_with("boot-"));
    while !home.entries().iter().any(is_boot_state) {
        assert!(start.elapsed() < Duration::from_secs(60), "no boot state was made");
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(!builds_module_graph(home, ""));
}

fn code_is_reused_under_every_collector(home: &Home) {
    for (_, flag) in COLLECTORS {
        let expected = home.warm(&format!("{flag} Work"));
        assert!(home.reused(&format!("{flag} Work")).iter().any(|line| line.contains("Work::round")), "with {flag}");
        for other in ["-Xmx8m -XX:+VerifyAfterGC", "-Xmx40g", "-XX:UseAVX=0", "-XX:+DeoptimizeALot", "-XX:-Inline"] {
            home.run(&format!("{flag} {other} Work")).succeeds().prints(&expected);
        }
    }
}

fn sharing_off_reads_and_writes_nothing(home: &Home) {
    home.expected("Work");
    assert!(!home.cache().exists());
    home.warm("Work");
    assert_eq!(home.reused("-Xshare:off Work"), [""; 0]);
    assert!(builds_module_graph(home, "-Xshare:off"));
}

fn nothing_of_the_environment_is_kept(home: &Home) {
    struct Setting(i64, &'static str, i64, &'static str, &'static str);
    let first = Setting(0x5ec2_e7c0_ffee_1234, "first-secret", 0x013a_57c6, "-Duser.language=tr", "Asia/Kathmandu");
    let second = Setting(0x1bad_5eed_0dd5_4321, "the-other-one", 0x0129_46b1, "-Duser.language=fi", "America/Lima");
    let run_in = |Setting(number, text, property, language, zone): &Setting, options: &str| {
        let folder = home.folder.path().join(text);
        fs::create_dir_all(&folder).unwrap();
        let processors = format!("-XX:ActiveProcessorCount={}", property % 5 + 1);
        let arguments = format!("{options} {processors} -Dsecret={property} {language} Environment argument-{text}");
        home.run_with(&arguments, |command| {
            command
                .current_dir(folder)
                .env("SECRET_NUMBER", number.to_string())
                .env("SECRET_TEXT", text)
                .env("TZ", zone)
        })
    };
    home.run("-Xshare:dump").succeeds();
    for setting in [&first, &second] {
        let expected = run_in(setting, "-Xshare:off").succeeds().out.clone();
        (0..2).for_each(|_| _ = run_in(setting, "").succeeds().prints(&expected));
        let &Setting(number, text, property, _, zone) = setting;
        [number, property, property + 1].into_iter().for_each(|number| home.assert_cache_lacks_number(number));
        for text in [text, zone, home.folder.path().to_str().unwrap()] {
            home.assert_cache_lacks(text, text.as_bytes());
        }
    }
    run_in(&second, "-XX:+PrintCompilation").mentions(") saved tier 4");
}

fn a_generated_class_leaves_no_constants(home: &Home) {
    for number in [0x5ec2_e7c0_ffee_1234, 0x1bad_5eed_0dd5_4321] {
        home.warm(&format!("Generated {number}"));
        home.assert_cache_lacks_number(number);
    }
}

fn loading_and_hashes_are_as_in_a_first_run(home: &Home) {
    home.warm("Visible");
    assert!(home.reused("Visible").iter().any(|line| line.contains("Visible")));
}

fn a_new_subclass_is_noticed(home: &Home) {
    for (when, sums) in [("early", "48000\n48000\n"), ("late", "24000\n48000\n")] {
        let _absent = fs::remove_dir_all(home.cache());
        assert_eq!(home.warm("Subclassed"), "24000\n24000\n");
        home.run(&format!("Subclassed {when}")).prints(sums);
    }
}

fn an_edit_of_the_same_size_and_time_is_noticed(home: &Home) {
    let rate = |rate: u32| home.compile("Rate", &format!("class Rate {{ static int of() {{ return {rate}; }} }}"), "");
    let class = rate(17);
    let main = "class Main { public static void main(String[] a) throws Exception { System.out.println(Work.heat(i -> Rate.of())); } }";
    home.compile("Main", main, "");
    assert_eq!(home.warm("Main"), "408000\n");
    assert!(home.reused("Main").iter().any(|line| line.contains("Main")));
    let before = class.metadata().unwrap();
    File::open(rate(19)).unwrap().set_modified(before.modified().unwrap()).unwrap();
    assert_eq!(class.metadata().unwrap().len(), before.len());
    home.run("Main").prints("456000\n");
}

fn a_class_is_verified_again_when_another_changes(home: &Home) {
    home.compile("Child", "class Child extends Number0 {} class Number0 {}", "");
    let main = "class Main { static Number0 make() { return new Child(); } public static void main(String[] a) {} }";
    home.compile("Main", main, "");
    home.warm("Main");
    home.compile("Child", "class Child {}", "");
    home.run("Main").exits(1).mentions("VerifyError");
}

fn what_a_run_does_not_reach_has_no_effect(home: &Home) {
    home.warm("Unreached reach");
    home.run("Unreached").prints("interned here\ntwo classes\nrefused\n");
}

fn access_is_checked_again(home: &Home) {
    let export = "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED";
    let main = "class Main { public static void main(String[] a) throws Exception {
        System.out.println(Work.heat(i -> jdk.internal.misc.VM.initLevel())); } }";
    home.compile("Main", main, export);
    home.warm(&format!("{export} Main"));
    home.run("Main").exits(1).mentions("IllegalAccessError");
}

fn a_cache_that_others_can_write_is_not_used(home: &Home) {
    let expected = home.warm("Work");
    let contents = || home.entries().into_iter().map(|entry| fs::read(entry).unwrap()).collect::<Vec<_>>();
    let before = contents();
    fs::set_permissions(home.cache(), Permissions::from_mode(0o770)).unwrap();
    assert_eq!(home.reused("Work"), [""; 0]);
    assert!(builds_module_graph(home, ""));
    home.run("Work").prints(&expected);
    assert!(contents() == before, "the cache was written");
}

fn damaged_entries_change_nothing_and_are_replaced(home: &Home) {
    let expected = home.warm("Work");
    let whole: Vec<_> = home.entries().into_iter().map(|entry| (fs::read(&entry).unwrap(), entry)).collect();
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        Vec::clear,
        |bytes| bytes.iter_mut().step_by(997).for_each(|byte| *byte ^= 4),
        // The index at the end is spared, so the damage is met note by note.
        |bytes| (0..bytes.len() / 2).step_by(997).for_each(|at| bytes[at] ^= 32),
    ];
    for damage in damages {
        for (bytes, entry) in &whole {
            let mut bytes = bytes.clone();
            damage(&mut bytes);
            fs::write(entry, bytes).unwrap();
        }
        let outcome = home.run("Work");
        outcome.succeeds().prints(&expected).check(outcome.err.is_empty(), "no message");
        assert!(!home.reused("Work").is_empty());
    }
}

fn twenty_runs_at_once(home: &Home) {
    let expected = home.expected("Work");
    for _cold_then_warm in 0..2 {
        std::thread::scope(|scope| {
            (0..20).for_each(|_| _ = scope.spawn(|| _ = home.run("Work").succeeds().prints(&expected)))
        });
    }
    assert!(!home.reused("Work").is_empty());
}

fn killed_runs_leave_a_usable_cache(home: &Home) {
    let expected = home.expected("Work");
    let is_draft = |path: &Path| path.file_name().unwrap().to_str().unwrap().starts_with(".draft-");
    home.run("-Xshare:dump").succeeds();
    let mut child = home.prepare(&mut launcher(TENURE), "Work").stdout(Stdio::null()).spawn().unwrap();
    while !home.entries().iter().any(|entry| is_draft(entry)) {
        assert!(child.try_wait().unwrap().is_none(), "the run wrote no draft");
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(home.entries().iter().any(|entry| is_draft(entry)));
    (0..2).for_each(|_| _ = home.run("Work").succeeds().prints(&expected));
    assert!(!home.reused("Work").is_empty());
}

fn a_full_disk_or_a_missing_home_changes_nothing(home: &Home) {
    let expected = home.expected("Work");
    let is_unchanged =
        |outcome: Outcome| _ = outcome.succeeds().prints(&expected).check(outcome.err.is_empty(), "no message");
    // Beyond this limit a write fails as it does on a full disk.
    let mut limited = launcher("sh");
    limited.args(["-c", "ulimit -f 128 && exec \"$0\" \"$@\"", TENURE]);
    is_unchanged(run(home.prepare(&mut limited, "Work")));
    assert!(home.entries().iter().all(|entry| !entry.to_str().unwrap().contains("program-")));

    let (missing, file) = (home.folder.path().join("missing"), home.folder.path().join("file"));
    File::create(&file).unwrap();
    // Not even the superuser can write in `/proc`.
    for path in [&missing, &file, Path::new("/proc"), Path::new("")] {
        is_unchanged(home.run_with("Work", |command| command.env_remove("XDG_CACHE_HOME").env("HOME", path)));
    }
    assert!(!missing.exists());
}
