//! `tests/views`: the traces and the heap's maps, each against another account of the same thing.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fs;
use std::path::Path;

use fancy_regex::Regex;
use libtest_mimic::Trial;
use serde_json::Value;
use tenure_classfile::verify::{Hierarchy, verify};
use tenure_classfile::{MemberRef, MethodInfo, Name, ParseOptions, parse};

use crate::random::{execute, generate};
use crate::support::{COLLECTORS, Outcome, build, data, run, tenure, trial};

const GENERATED_PROGRAMS: usize = 12;

fn view(flags: &str, program: &str) -> Outcome {
    run(tenure().args(flags.split_whitespace()).arg("-cp").arg(build("views", &[])).arg(program))
}

/// The lines of a trace of the main thread, and the program's own.
fn split_trace(outcome: &Outcome) -> (Vec<&str>, Vec<&str>) {
    outcome.out.lines().partition(|line| line.starts_with("[main] ") || line.starts_with("The trace stops"))
}

/// Notes the verifier's stack depths, by method and pc. It takes every class for an interface, so none need be loaded.
#[derive(Default)]
struct Depths(HashMap<String, HashMap<u32, usize>>);

impl<'a> Hierarchy<'a> for Depths {
    type Class = Name<'a>;
    type Error = Infallible;

    fn this(&self) -> Name<'a> {
        Name::default()
    }

    fn is_hidden(&self) -> bool {
        false
    }

    fn load(&mut self, name: Name<'a>) -> Result<Name<'a>, Infallible> {
        Ok(name)
    }

    fn name(&self, class: Name<'a>) -> Name<'a> {
        class
    }

    fn super_class(&self, _: Name<'a>) -> Option<Name<'a>> {
        None
    }

    fn is_interface(&self, _: Name<'a>) -> bool {
        true
    }

    fn is_protected_elsewhere(&self, _: Name<'a>, _: MemberRef<'a>) -> bool {
        false
    }

    fn observe(&mut self, method: &MethodInfo<'a>, pc: u32, values: impl FnOnce() -> usize) {
        self.0.entry(method.name.to_string()).or_default().insert(pc, values());
    }
}

fn verified_depths(class_file: &Path) -> Depths {
    let (bytes, mut depths) = (fs::read(class_file).unwrap(), Depths::default());
    let class = parse(&bytes, ParseOptions { trusted: false, max_major: u16::MAX, preview: false }).unwrap();
    verify(&class, &mut depths).unwrap();
    depths
}

fn traces_of_generated_methods_agree_with_the_verifier() {
    let (folder, path) = generate("Generate", &[0, GENERATED_PROGRAMS].map(|number| number.to_string()));
    let instruction = Regex::new(r"^\[main\] +(\d+): .* stack \[(.*)\]  locals").unwrap();
    let mut compared = 0;
    for seed in 0..GENERATED_PROGRAMS {
        let run_program = |flags: &str| execute(flags, &path, "Model", &[seed, 1].map(|number| number.to_string()));
        let usual = run_program("");
        for (method, depths) in verified_depths(&folder.path().join(format!("Program{seed}.class"))).0 {
            let traced = run_program(&format!("-XX:TraceMethod=Program{seed}.{method} -XX:TraceLimit=2000"));
            let (trace, own) = split_trace(&traced);
            traced.succeeds().check(own == [usual.out.trim_end()], "the result of a run without a trace");
            for found in trace.into_iter().filter_map(|line| instruction.captures(line).unwrap()) {
                let shown = found[2].split_terminator(", ").count();
                assert_eq!(shown, depths[&found[1].parse().unwrap()], "Program{seed}.{method}: {}", &found[0]);
                compared += 1;
            }
        }
    }
    assert!(compared > GENERATED_PROGRAMS * 2000, "only {compared} instructions were traced");
}

fn tracing_changes_no_result() {
    for program in ["language/Exceptions", "language/Threads", "library/Reflection"] {
        let mut command = tenure();
        command.arg(format!("-XX:TraceMethod={}.main", program.replace('/', ".")));
        command.args(
            "-Xmx128m -XX:TraceLimit=3000 -XX:+ScavengeALot -XX:+VerifyAfterGC -XX:ScavengeALotInterval=5003"
                .split(' '),
        );
        let outcome = run(command.arg("-cp").arg(crate::programs::classes()).arg(program));
        let (trace, own) = split_trace(&outcome);
        let expected = fs::read_to_string(data("java").join(program).with_extension("out")).unwrap();
        outcome
            .succeeds()
            .check(trace.len() > 100 && own == expected.lines().collect::<Vec<_>>(), "a trace, and the usual output");
    }
}

fn a_frame_is_announced_once() {
    for method in ["countDown", "countDownLocked"] {
        let outcome = view(&format!("-XX:TraceMethod=Traced.{method}"), "Traced");
        outcome.check(outcome.out.matches("frame of").count() == 1, "one frame").mentions("locals n=1 letter='x'");
    }
}

fn the_programs_own_objects_are_followed(collector: &str) {
    let follow = |class: &str| view(&format!("{collector} -Xmx32m -XX:TraceObjects={class}"), "Traced");
    follow("Node").mentions("made by Traced.main").mentions("Traced$Node next").mentions("is unreachable, and dies");
    follow("HashMap$Node").mentions("made by Traced.main");
    follow("Node[]").mentions("7 elements of Traced$Node").mentions("48 bytes");
    let large = follow("long[]");
    large.mentions("2000000 elements of long").mentions("is unreachable, and dies");
    large.mentions(if collector.contains("G1") { "it is humongous" } else { "is born in the old generation" });
}

fn a_pattern_that_shows_nothing_is_explained() {
    for (flag, explanation) in [
        ("TraceMethod=Traced.countDowm", "matched nothing. Did you mean Traced.countDown?"),
        ("TraceMethod=countDown", "Did you mean Traced.countDown? The form is Class.method."),
        ("TraceMethod=Traced.unused", "never ran"),
        ("TraceMethod=System.nanoTime", "has no bytecode"),
        ("TraceMethod=Traced.main -XX:TraceLimit=2", "The trace stops here, after 2"),
        ("TraceObjects=Nodr", "matched nothing. Did you mean Node?"),
        ("TraceObjects=Map", "no instance of exactly that class"),
    ] {
        view(&format!("-XX:{flag}"), "Traced").succeeds().mentions(explanation);
    }
}

/// The bytes in eden, in the survivor spaces and in the old generation.
fn totals(map: &Value) -> [u64; 3] {
    let areas = map["areas"].as_array().unwrap();
    [&["eden"][..], &["survivor"], &["old", "humongous"]].map(|spaces| {
        let of_pool = areas.iter().filter(|area| spaces.contains(&area["space"].as_str().unwrap()));
        of_pool.map(|area| area["used"].as_u64().unwrap()).sum()
    })
}

fn maps_equal_the_beans(collector: &str) {
    let record = tempfile::NamedTempFile::new().unwrap();
    let flags = format!("{collector} -Xms32m -Xmx32m -XX:GCHeapMaps=100000 -XX:GCRecord={}", record.path().display());
    let outcome = view(&flags, "Pools");
    let entries = fs::read_to_string(record.path()).unwrap();
    let mut drawn = Vec::new();
    for entry in entries.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        if entry["type"] == "map" {
            drawn.push(format!("{} {:?}", entry["moment"].as_str().unwrap(), totals(&entry)));
        } else if entry["promotion_failed"] == true && !collector.contains("G1") {
            // Until the full collection that follows, the heap cannot be walked, and there is no map.
            let pools = ["eden", "survivor", "old"].map(|pool| entry["after"][pool].as_u64().unwrap());
            drawn.extend(["before", "after"].map(|moment| format!("{moment} {pools:?}")));
        }
    }
    outcome.succeeds().check(outcome.out.lines().count() >= 20, "ten collections or more");
    for reported in outcome.out.lines() {
        assert!(drawn.iter().any(|it| it == reported), "the beans say {reported}, but the maps are {drawn:#?}");
    }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("views::generated_methods".into(), traces_of_generated_methods_agree_with_the_verifier),
        trial("views::tracing_changes_no_result".into(), tracing_changes_no_result),
        trial("views::a_frame_is_announced_once".into(), a_frame_is_announced_once),
        trial("views::a_pattern_that_shows_nothing_is_explained".into(), a_pattern_that_shows_nothing_is_explained),
    ];
    for (name, flag) in COLLECTORS {
        trials.push(trial(format!("views::maps::{name}"), move || maps_equal_the_beans(flag)));
        trials.push(trial(format!("views::objects::{name}"), move || the_programs_own_objects_are_followed(flag)));
    }
    trials
}
