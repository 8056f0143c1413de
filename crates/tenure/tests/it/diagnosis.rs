//! `tests/patients`, and `tenure-gc` on what they leave behind. A patient's header gives its flags and its cause, and the
//! guilty line is marked.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::{build, data, files, launcher, run, tenure, trial};

pub fn trials() -> Vec<Trial> {
    let patients = files(&data("patients"), "java").into_iter().map(|source| {
        let name = source.file_stem().unwrap().to_str().unwrap().to_owned();
        trial(format!("diagnosis::patient::{name}"), move || is_diagnosed_and_cured(&name))
    });
    let others: [(&str, fn()); 7] = [
        ("a_cut_or_rotated_record_is_read_as_far_as_it_goes", a_cut_or_rotated_record_is_read_as_far_as_it_goes),
        ("bad_input_is_named", bad_input_is_named),
        ("logs_read_alike_however_they_were_saved", logs_read_alike_however_they_were_saved),
        ("running_out_of_memory_is_explained_at_once", running_out_of_memory_is_explained_at_once),
        ("the_report_shows_names_as_text", the_report_shows_names_as_text),
        ("tuning_cures_a_patient_within_its_heap", tuning_cures_a_patient_within_its_heap),
        ("watch_draws_a_running_heap", watch_draws_a_running_heap),
    ];
    patients.chain(others.map(|(name, test)| trial(format!("diagnosis::{name}"), test))).collect()
}

fn tenure_gc() -> Command {
    launcher(env!("CARGO_BIN_EXE_tenure-gc"))
}

struct Patient {
    name: String,
    source: String,
    folder: tempfile::TempDir,
}

impl Patient {
    fn new(name: &str) -> Patient {
        let source = fs::read_to_string(data("patients").join(name).with_extension("java")).unwrap();
        Patient { name: name.to_owned(), source, folder: tempfile::tempdir().unwrap() }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.source.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(name)?.strip_prefix(": "))
    }

    fn arguments(&self, flags: &[&str]) -> Vec<String> {
        let built = build("patients", &[]);
        let own = self.header("flags").unwrap().split(' ');
        own.chain(flags.iter().copied())
            .chain(["-cp", built.to_str().unwrap(), &self.name])
            .map(str::to_owned)
            .collect()
    }

    fn record(&self, flags: &[&str]) -> PathBuf {
        let record = self.folder.path().join("record");
        run(tenure().arg(format!("-XX:GCRecord={}", record.display())).args(self.arguments(flags))).succeeds();
        record
    }
}

fn explain(record: &Path) -> Value {
    serde_json::from_str(&run(tenure_gc().args(["explain", "--json"]).arg(record)).succeeds().out).unwrap()
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|text| text.as_str().unwrap()).collect()
}

fn full_gcs(record: &Path) -> usize {
    fs::read_to_string(record).unwrap().matches(r#""kind":"full""#).count()
}

fn is_diagnosed_and_cured(name: &str) {
    let patient = Patient::new(name);
    let (cause, record) = (patient.header("cause").unwrap(), patient.record(&[]));
    let (diagnosis, before) = (explain(&record), full_gcs(&record));
    let findings = diagnosis["findings"].as_array().unwrap();
    let Some(line) = patient.source.lines().position(|line| line.ends_with("// guilty")) else {
        return assert_eq!((cause, findings.len()), ("none", 0), "{diagnosis:#}");
    };
    assert_eq!((findings[0]["cause"].as_str(), findings.len()), (Some(cause), 1), "{diagnosis:#}");
    let site = findings[0]["site"].as_str().unwrap();
    assert!(site.starts_with(name) && site.ends_with(&format!(":{}", line + 1)), "{diagnosis:#}");
    if let Some(path) = patient.header("held by") {
        assert_eq!(strings(&findings[0]["root_path"]).join(" -> "), path);
    }
    let cures = findings[0]["remedies"].as_array().unwrap().iter().map(|remedy| strings(&remedy["flags"]));
    let cures: Vec<_> = cures.filter(|flags| !flags.is_empty()).collect();
    assert!(
        !cures.is_empty() || ["leak", "class-loader-leak", "finalizers", "soft-references"].contains(&cause),
        "{diagnosis:#}"
    );
    for flags in cures {
        let after = full_gcs(&patient.record(&flags));
        assert!(after * 10 <= before, "{flags:?} leaves {after} of {before} Full GCs");
    }
}

fn a_cut_or_rotated_record_is_read_as_far_as_it_goes() {
    let patient = Patient::new("OrderBatches");
    let record = patient.record(&[]);
    let whole = fs::read(&record).unwrap();
    assert_eq!(strings(&explain(&record)["notes"]), [""; 0]);
    fs::write(&record, &whole[..whole.len() / 2]).unwrap();
    let cut = explain(&record);
    assert_eq!(cut["findings"][0]["cause"], "dynamic-tenuring");
    assert!(strings(&cut["notes"])[0].contains("cut off"), "{cut:#}");

    let rotated = explain(&patient.record(&["-XX:GCRecordSize=30k"]));
    assert!(
        fs::metadata(&record).unwrap().len() < 60_000 && strings(&rotated["notes"])[0].contains("rotated"),
        "{rotated:#}"
    );
    assert!(rotated["findings"][0]["site"].as_str().unwrap().starts_with("OrderBatches.accept"), "{rotated:#}");
}

fn bad_input_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let newer = br#"{"type":"start","format":"tenure-gc-record","version":99}"#;
    for (contents, complaint) in [
        (&b"\n"[..], "is empty"),
        (newer, "version 99"),
        (b"\x1f\x8b\x08", "gunzip"),
        (b"[0.01s][info][gc] Using Shenandoah", "a log of Shenandoah"),
        (b"\xca\xfe\xba\xbe\0\0", "neither a GC record"),
    ] {
        fs::write(&file, contents).unwrap();
        run(tenure_gc().arg("explain").arg(file.path())).exits(1).mentions(complaint);
    }
    run(tenure_gc().args(["explain", "/no/such/record"])).exits(1).mentions("No such file");
    run(tenure_gc().args(["tune", "--goal", "pause=soon", "--", "Main"])).exits(2).mentions("pause=MS");
    run(tenure_gc().args(["tune", "--", "NoSuchClass"])).exits(1).mentions("fails as given").mentions("NoSuchClass");
    run(tenure_gc().arg("report").arg(file.path()).arg("-o").arg(file.path())).exits(1).mentions("the record itself");
    run(tenure().args(["-XX:GCRecord=/no/such/folder/record", "-version"]))
        .exits(1)
        .mentions("Cannot write the GC record");
}

fn logs_read_alike_however_they_were_saved() {
    let patient = Patient::new("OrderBatches");
    let formats: [&[&str]; 3] = [
        &["-Xlog:gc*,gc+age=debug"],
        &["-Xlog:gc*,gc+age=debug::time,pid,tags"],
        &["-XX:+PrintGCDetails", "-XX:+PrintTenuringDistribution", "-XX:+PrintGCTimeStamps"],
    ];
    for flags in formats {
        let clean = run(tenure().args(patient.arguments(flags))).succeeds().out.clone();
        let read = |bytes: &[u8]| {
            let log = patient.folder.path().join("log");
            fs::write(&log, bytes).unwrap();
            explain(&log)
        };
        let expected = read(clean.as_bytes());
        assert_eq!(
            (&expected["findings"][0]["cause"], &expected["findings"][0]["site"]),
            (&"dynamic-tenuring".into(), &Value::Null)
        );
        let commas = fancy_regex::Regex::new(r"(?<=\d)\.(?=\d)").unwrap().replace_all(&clean, ",");
        let chatter = clean.replace("\n[", "\nINFO an order came in [7]\n[");
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [clean.replace('\n', "\r\n").as_bytes(), commas.as_bytes(), chatter.as_bytes(), &utf16] {
            assert_eq!(read(saved), expected, "{flags:?}");
        }
    }
}

fn running_out_of_memory_is_explained_at_once() {
    let flags = ["-Xms48m", "-Xmx48m", "-Xmn8m", "-XX:+ExplainGC", "-XX:+ExitOnOutOfMemoryError"];
    run(tenure().args(Patient::new("UploadService").arguments(&flags)))
        .exits(3)
        .mentions("1. leak")
        .mentions("static UploadService$Parts.toCleanUp");

    // Each is diagnosed alike at the error and at the exit, though the data has gone by then.
    for (fault, cause) in
        [("map", "leak"), ("array", "heap-too-small"), ("limit", "large-objects"), ("direct", "direct-buffers")]
    {
        let outcome = run(tenure()
            .args(["-Xmx32m", "-XX:+ExplainGC", "-cp"])
            .arg(build("exhaustion", &[]))
            .args(["Exhaust", fault]));
        let counts =
            [format!("1. {cause}:"), format!("Exhaust.{fault}:")].map(|text| outcome.err.matches(&text).count());
        outcome.exits(1).check(counts[0] == 2 && counts[1] >= 2, "the cause and the site, twice");
    }
    let full = || fs::File::create("/dev/full").unwrap();
    let mut unheard = tenure();
    unheard
        .args(["-Xmx32m", "-XX:PermSize=1m", "-XX:+ExplainGC", "-XX:+ExitOnOutOfMemoryError", "-cp"])
        .arg(build("exhaustion", &[]));
    assert_eq!(unheard.args(["Exhaust", "array"]).stdout(full()).stderr(full()).status().unwrap().code(), Some(3));
}

fn the_report_shows_names_as_text() {
    const NAME: &str = "</script><img id=planted src=x>";
    let patient = Patient::new("OrderBatches");
    let (record, page) = (patient.record(&[]), patient.folder.path().join("report.html"));
    fs::write(&record, fs::read_to_string(&record).unwrap().replace("OrderBatches.accept", NAME)).unwrap();
    run(tenure_gc().arg("report").arg(&record).arg("-o").arg(&page)).succeeds();
    let mut browser = Command::new("chromium");
    browser.args(["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]);
    let shown = run(browser.arg(format!("--user-data-dir={}", patient.folder.path().display())).arg(&page));
    shown
        .mentions("<h2>dynamic-tenuring: ")
        .mentions("<code>&lt;/script&gt;&lt;img id=planted src=x&gt;:")
        .mentions("Why: ");
    shown.check(!shown.out.contains("<img"), "no element made from a name");
}

fn tuning_cures_a_patient_within_its_heap() {
    let outcome = run(tenure_gc().args(["tune", "--json", "--"]).args(Patient::new("OrderBatches").arguments(&[])));
    let tuned: Value = serde_json::from_str(&outcome.succeeds().mentions("at most 6 times").out).unwrap();
    assert_eq!(
        (&tuned["after"]["full_gcs"], &tuned["after"]["max_heap"]),
        (&0.into(), &tuned["before"]["max_heap"]),
        "{}",
        outcome.err
    );
    assert!(!strings(&tuned["flags"]).is_empty() && tuned["runs"].as_u64() <= Some(6));
}

fn watch_draws_a_running_heap() {
    let mut stranger = Command::new("sleep").arg("60").spawn().unwrap();
    let refusal = run(tenure_gc().args(["watch", &stranger.id().to_string()]));
    let has_survived = stranger.try_wait().unwrap().is_none();
    stranger.kill().and_then(|()| stranger.wait()).unwrap();
    refusal.exits(1).mentions("is not a JVM").check(has_survived, "no signal to be sent");

    let mut vm =
        tenure().args(Patient::new("Segments").arguments(&["-Xlog:gc"])).stdout(Stdio::piped()).spawn().unwrap();
    let mut log = std::io::BufRead::lines(std::io::BufReader::new(vm.stdout.take().unwrap()));
    log.find(|line| line.as_ref().unwrap().contains("Pause"));
    let watched = run(tenure_gc().args(["watch", &vm.id().to_string()]));
    vm.wait().unwrap();
    watched.succeeds().mentions("Eden ").mentions("free old space").mentions("The process has ended");
}
