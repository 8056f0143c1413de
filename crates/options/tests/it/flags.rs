use std::fs;

use tenure_options::{Collector, Host};

use crate::{MB, assert_refused, host, options, options_on};

#[test]
fn flags_choose_each_pairing() {
    for (line, collector) in [
        ("", Collector::G1),
        ("-XX:ActiveProcessorCount=1", Collector::Serial),
        ("-XX:-UseG1GC", Collector::Serial),
        ("-XX:+UseParNewGC", Collector::ParNew),
        ("-XX:+UseParallelOldGC", Collector::Parallel),
        ("-XX:+UseParallelGC -XX:-UseParallelOldGC", Collector::ParallelSerialOld),
        ("-XX:+UseConcMarkSweepGC", Collector::Cms),
        ("-XX:+UseConcMarkSweepGC -XX:-UseParNewGC", Collector::SerialCms),
        ("-XX:+UseSerialGC -XX:-UseSerialGC -XX:+UseG1GC", Collector::G1),
    ] {
        assert_eq!(options(line).collector, collector, "{line}");
    }
}

#[test]
fn defaults_follow_the_collector_and_the_machine() {
    let flags = options("-XX:+UseConcMarkSweepGC -XX:ActiveProcessorCount=16").flags;
    assert_eq!((flags.parallel_gc_threads, flags.conc_gc_threads, flags.max_tenuring_threshold), (13, 4, 6));
    assert_eq!((flags.initial_heap_size, flags.max_heap_size), (128 * MB, 2048 * MB));
    assert_eq!(options("-XX:+UseG1GC -Xmx4g").flags.g1_heap_region_size, 2 * MB);
    assert_eq!(options("-Xms3g").flags.max_heap_size, 3072 * MB);
}

#[test]
fn a_short_pause_goal_lowers_the_floors_of_a_large_g1_heap_unless_they_are_given() {
    let floors = |line: &str| {
        let flags = options(&format!("-XX:+UseG1GC {line}")).flags;
        (flags.g1_new_size_percent, flags.g1_mixed_gc_count_target)
    };
    assert_eq!(floors("-Xmx2g -XX:MaxGCPauseMillis=10"), (0, 64));
    assert_eq!(floors("-Xmx2g -XX:MaxGCPauseMillis=10 -XX:G1NewSizePercent=3"), (3, 64));
    assert_eq!(["-Xmx2g", "-Xmx1g -XX:MaxGCPauseMillis=10"].map(floors), [(5, 8); 2]);
}

#[test]
fn a_container_limit_sizes_the_heap() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("pod/app")).unwrap();
    fs::write(root.path().join("pod/app/memory.max"), "max\n").unwrap();
    fs::write(root.path().join("pod/memory.max"), "1073741824\n").unwrap();
    let host = Host { memory_limit: Host::memory_limit("0::/pod/app\n", root.path()), ..host() };
    let heap = |line| options_on(&host, line).unwrap().flags.max_heap_size / MB;
    assert_eq!(["", "-XX:MaxRAMPercentage=75", "-XX:-UseContainerSupport"].map(heap), [256, 768, 2048]);
}

#[test]
fn flags_without_effect_draw_one_line_each() {
    let notes = options("-XX:PermSize=1m -XX:+UseBiasedLocking -XX:+UseG1GC -XX:PretenureSizeThreshold=1m").notes;
    assert_eq!(notes.len(), 3);
    assert!(notes[2].contains("Serial, ParNew, CMS"), "{notes:?}");
    assert!(options("-XX:+Nonsense -Xnonsense -XX:+IgnoreUnrecognizedVMOptions").notes.is_empty());
}

#[test]
fn bad_flags_name_the_cause_and_the_cure() {
    assert_refused("-XX:PretenureSizThreshold=1m", "Did you mean 'PretenureSizeThreshold'?");
    assert_refused("-XX:MaxTenuringThreshold=17", "outside the allowed range: 0 to 16");
    assert_refused("-XX:UseG1GC", "-XX:+UseG1GC");
    assert_refused("-XX:MaxGCPauseMillis", "-XX:MaxGCPauseMillis=VALUE");
    assert_refused("-XX:+UseSerialGC -XX:+UseG1GC", "Multiple garbage collectors");
    assert_refused("-XX:+UseZGC", "-XX:+UseG1GC");
    assert_refused("-Xmx129g", "128 GB");
    assert_refused("-Xmx1.5g", "Invalid maximum heap size");
    assert_refused("-Xms2g -Xmx1g", "larger value than the maximum");
    assert_refused("-Xss64k", "too small");
}

#[test]
fn the_manual_matches_the_table() {
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/flags.md")).unwrap();
    assert!(page == tenure_options::flags::manual(), "run `tenure --help-flags > docs/flags.md`");
}
