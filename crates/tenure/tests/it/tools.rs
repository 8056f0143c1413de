//! The JDK's tools, against a running `tests/tools/Subject.java`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use libtest_mimic::Trial;

use crate::support::{COLLECTORS, JDK, Outcome, all_jdks, build, later_jdks, run, tenure, trial};

struct Subject {
    child: Child,
    folder: tempfile::TempDir,
    jdk: PathBuf,
}

impl Subject {
    fn start(jdk: &Path, flags: &str) -> Subject {
        let (mut command, folder) = (tenure(), tempfile::tempdir().unwrap());
        command
            .current_dir(&folder)
            .env("JAVA_HOME", jdk)
            .args(flags.split(' '))
            .args(["-Xms128m", "-Xmx128m", "-cp"])
            .arg(build("tools", &[]));
        let mut child = command.arg("Subject").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        // The counters appear a moment after the start.
        std::thread::sleep(std::time::Duration::from_millis(300));
        Subject { child, folder, jdk: jdk.to_owned() }
    }

    /// Runs a tool. `PID` in the command line is the subject's.
    fn tool(&self, line: &str) -> Outcome {
        let line = line.replace("PID", &self.child.id().to_string());
        let (tool, arguments) = line.split_once(' ').unwrap();
        run(Command::new(self.jdk.join("bin").join(tool)).current_dir(&self.folder).args(arguments.split(' ')))
    }

    /// The files that it has made for tools to find.
    fn published(&self) -> Vec<PathBuf> {
        let (pid, shared) = (self.child.id(), fs::read_dir("/tmp").unwrap().flatten());
        let counters = shared.filter(|it| it.file_name().to_string_lossy().starts_with("hsperfdata_"));
        let paths =
            counters.map(|folder| folder.path().join(pid.to_string())).chain([format!("/tmp/.java_pid{pid}").into()]);
        paths.filter(|path| path.exists()).collect()
    }

    fn end(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        self.end();
    }
}

fn is_private(path: &Path) -> bool {
    fs::metadata(path).unwrap().permissions().mode() & 0o077 == 0
}

fn is_dump(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap();
    bytes.starts_with(b"JAVA PROFILE 1.0.2\0") && bytes.ends_with(&[0x2c, 0, 0, 0, 0, 0, 0, 0, 0]) && is_private(path)
}

fn see_the_heap(flag: &str) {
    let subject = Subject::start(&JDK, flag);
    let why = subject.tool("jcmd PID GC.why_alive Item");
    why.mentions("500 reachable (strong)").mentions("static Subject.LISTED\n    -> java.util.LinkedList.");
    why.mentions("1 reachable (soft)")
        .mentions("local variable in thread \"main\"")
        .mentions("2 of them in or behind a cycle");
    let why = subject.tool("jcmd PID GC.why_alive Token");
    why.mentions("1 reachable (soft)").mentions("1 reachable (weak)").mentions("1 reachable (phantom)");
    why.mentions("running thread \"main\"\n    -> java.lang.Thread.threadLocals");
    subject.tool("jcmd PID GC.why_alive int[]").mentions("static Subject.LARGE");
    subject.tool("jcmd PID GC.why_alive Plugin").mentions("its loader is unreachable: no, static Subject.plugin -> ");
    let histogram = subject.tool("jmap -histo:live PID");
    histogram.check(
        histogram.out.lines().any(|line| line.contains(" 1002 ") && line.ends_with("Subject$Item")),
        "1002 items",
    );
    subject.tool("jmap -dump:live,file=heap.hprof PID").succeeds().mentions("Heap dump file created");
    assert!(is_dump(&subject.folder.path().join("heap.hprof")));
    subject.tool("jmap -dump:file=heap.hprof PID").mentions("File exists");
    subject.tool("jstat -gccause PID").succeeds().mentions("Diagnostic Command");
    subject.tool("jstat -gc PID").succeeds().mentions("OU");
}

fn see_the_process(jdk: &Path) {
    let mut subject = Subject::start(jdk, "-XX:NewRatio=3");
    subject.tool("jps -v").succeeds().mentions(&format!("{} Subject -XX:NewRatio=3", subject.child.id()));
    subject.tool("jstack -l PID").succeeds().mentions("at Subject.main(Subject.java:");
    subject.tool("jinfo -flags PID").succeeds().mentions("-XX:NewRatio=3");
    subject.tool("jinfo -flag NewRatio PID").succeeds().prints("-XX:NewRatio=3\n");
    subject.tool("jcmd PID help").succeeds().mentions("GC.heap_dump");
    subject.tool("jcmd PID GC.heap_info").succeeds().mentions("Metaspace");
    subject.tool("jcmd PID VM.areas").succeeds().mentions("'plugins'").mentions("on the native stack");
    subject.tool("jcmd PID GC.rum").mentions("Did you mean GC.run?");
    subject.tool("jcmd PID GC.why_alive Subjetc").mentions("Did you mean Subject?");
    subject.tool("jcmd PID GC.heap_dump").mentions("'filename' is mandatory");
    let scheduler = subject.tool("jcmd PID Thread.vthread_scheduler");
    let is_25 = later_jdks().any(|(release, home)| release == 25 && home == jdk);
    scheduler.mentions(if is_25 { "parallelism = " } else { "needs JDK 25" });
    if jdk != *JDK {
        subject.tool("jcmd PID Thread.dump_to_file -format=json threads").succeeds();
        assert!(fs::read_to_string(subject.folder.path().join("threads")).unwrap().contains("\"threadDump\""));
    }
    assert!(subject.published().len() == 2 && subject.published().iter().all(|path| is_private(path)));
    subject.end();
    assert!(subject.published().is_empty());
}

fn work_when_the_heap_is_full() {
    let subject = Subject::start(&JDK, "-XX:+UseSerialGC -Dfull=true");
    subject.tool("jstack PID").succeeds().mentions("Subject.waitWithFullHeap");
    subject.tool("jcmd PID GC.heap_dump -parallel=2 filename=full-%p.hprof").succeeds();
    assert!(is_dump(&subject.folder.path().join(format!("full-{}.hprof", subject.child.id()))));
}

fn outlast_a_lack_of_descriptors() {
    let subject = Subject::start(&JDK, "-XX:+UseSerialGC");
    let limit =
        |files| _ = run(Command::new("prlimit").args([format!("--pid={}", subject.child.id()), files])).succeeds();
    subject.tool("jcmd PID VM.version").succeeds();
    limit("--nofile=0:".to_owned());
    // The listener that is waiting has its descriptor already, and then finds no other.
    std::os::unix::net::UnixStream::connect(format!("/tmp/.java_pid{}", subject.child.id())).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(300));
    limit("--nofile=1024:".to_owned());
    subject.tool("jcmd PID VM.version").succeeds();
}

fn replace_a_removed_socket() {
    let subject = Subject::start(&JDK, "-XX:+UseSerialGC");
    for _ in 0..3 {
        subject.tool("jcmd PID VM.version").succeeds();
        fs::remove_file(format!("/tmp/.java_pid{}", subject.child.id())).unwrap();
    }
    let threads = fs::read_dir(format!("/proc/{}/task", subject.child.id())).unwrap().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    assert_eq!(names.filter(|name| name == "Attach Listener\n").count(), 1);
}

fn can_be_turned_off() {
    let subject = Subject::start(&JDK, "-XX:-UsePerfData");
    subject.tool("jstat -gc PID").exits(1);
    assert!(subject.published().is_empty());
    Subject::start(&JDK, "-XX:+DisableAttachMechanism")
        .tool("jstack PID")
        .exits(1)
        .mentions("does not support the attach mechanism");
}

fn dump_at_the_first_out_of_memory_error() {
    let (mut command, folder) = (tenure(), tempfile::tempdir().unwrap());
    command.current_dir(&folder).args(["-Xmx32m", "-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=full.hprof"]);
    command
        .args(["-XX:OnOutOfMemoryError=echo told %p > told", "-cp"])
        .arg(build("tools", &[]))
        .args(["Subject", "fill"]);
    run(&mut command).exits(1).mentions("Heap dump file created");
    assert!(is_dump(&folder.path().join("full.hprof")) && folder.path().join("told").exists());
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::from(
        COLLECTORS.map(|(name, flag)| trial(format!("tools::see_the_heap::{name}"), move || see_the_heap(flag))),
    );
    trials.extend(
        all_jdks().map(|(suffix, jdk)| trial(format!("tools::see_the_process{suffix}"), move || see_the_process(&jdk))),
    );
    trials.push(trial("tools::work_when_the_heap_is_full".into(), work_when_the_heap_is_full));
    trials.push(trial("tools::outlast_a_lack_of_descriptors".into(), outlast_a_lack_of_descriptors));
    trials.push(trial("tools::replace_a_removed_socket".into(), replace_a_removed_socket));
    trials.push(trial("tools::can_be_turned_off".into(), can_be_turned_off));
    trials.push(trial("tools::dump_at_the_first_out_of_memory_error".into(), dump_at_the_first_out_of_memory_error));
    trials
}
