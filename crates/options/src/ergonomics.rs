//! Chooses the collector, and the defaults that depend on it and on the machine. Then checks the flags together.

use crate::flags::{Flags, TABLE};
use crate::{Host, Mode, Options, Result, refuse};

const MB: u64 = 1 << 20;

/// The largest heap that 32-bit references reach, at the coarsest alignment of objects.
pub const MAX_HEAP: u64 = 128 << 30;

/// The largest heap that is chosen unasked: one that still needs no coarser alignment.
const MAX_DEFAULT_HEAP: u64 = 28 << 30;

/// The legal pairings of a young and an old collector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collector {
    Serial,
    /// ParNew and Serial Old.
    ParNew,
    Parallel,
    ParallelSerialOld,
    /// ParNew and CMS.
    Cms,
    SerialCms,
    G1,
}

impl Collector {
    /// The name under which the flag table lists it.
    fn family(self) -> &'static str {
        match self {
            Collector::Serial => "Serial",
            Collector::ParNew => "ParNew",
            Collector::Parallel | Collector::ParallelSerialOld => "Parallel",
            Collector::Cms | Collector::SerialCms => "CMS",
            Collector::G1 => "G1",
        }
    }
}

pub(crate) fn apply(options: &mut Options, host: &Host) -> Result<()> {
    let collector = choose_collector(&mut options.flags, host)?;
    options.collector = collector;
    for flag in
        TABLE.iter().filter(|flag| !flag.collectors.is_empty() && !flag.collectors.contains(&collector.family()))
    {
        if options.flags.is_given(flag.name) {
            let (name, family, others) = (flag.name, collector.family(), flag.collectors.join(", "));
            options.warn(format_args!("The {family} collector ignores {name}; it is honoured by: {others}"));
        }
    }
    let flags = &mut options.flags;
    if flags.tiered_stop_at_level == 0 || !flags.use_compiler || !flags.trace_method.is_empty() {
        options.mode = Mode::Interpreted;
    }
    flags.background_compilation &= options.mode != Mode::Compiled;
    if flags.thread_stack_size == 0 {
        flags.thread_stack_size = Flags::default().thread_stack_size;
    }
    count_threads(flags, collector, host);
    size_heap(flags, host)?;
    tune(flags, collector);
    check(flags, collector)?;
    if flags.new_size.max(flags.max_new_size) >= flags.max_heap_size {
        let young = flags.max_heap_size - (flags.max_heap_size / 8).min(MB);
        (flags.new_size, flags.max_new_size) = (flags.new_size.min(young), flags.max_new_size.min(young));
        options.warn(format_args!("The young generation must be smaller than the heap; using {}k", young >> 10));
    }
    Ok(())
}

fn choose_collector(flags: &mut Flags, host: &Host) -> Result<Collector> {
    let is_off = |name, value: bool| flags.is_given(name) && !value;
    // With one processor, marking alongside the program would only take turns with it.
    let prefers_g1 = processors(flags, host) > 1 && !is_off("UseG1GC", flags.use_g1_gc);
    let parallel = flags.use_parallel_gc || flags.use_parallel_old_gc;
    let collector =
        match (flags.use_serial_gc, flags.use_par_new_gc, parallel, flags.use_conc_mark_sweep_gc, flags.use_g1_gc) {
            (false, false, false, false, false) if is_off("UseSerialGC", false) || prefers_g1 => Collector::G1,
            (_, false, false, false, false) => Collector::Serial,
            (false, true, false, false, false) => Collector::ParNew,
            (false, false, true, false, false) if is_off("UseParallelOldGC", flags.use_parallel_old_gc) => {
                Collector::ParallelSerialOld
            }
            (false, false, true, false, false) => Collector::Parallel,
            (false, _, false, true, false) if is_off("UseParNewGC", flags.use_par_new_gc) => Collector::SerialCms,
            (false, _, false, true, false) => Collector::Cms,
            (false, false, false, false, true) => Collector::G1,
            _ => refuse!(
                "Multiple garbage collectors selected. Keep one of -XX:+UseSerialGC, -XX:+UseParNewGC, \
             -XX:+UseParallelGC, -XX:+UseConcMarkSweepGC and -XX:+UseG1GC"
            ),
        };
    flags.use_serial_gc = collector == Collector::Serial;
    flags.use_par_new_gc = matches!(collector, Collector::ParNew | Collector::Cms);
    flags.use_parallel_gc = parallel;
    flags.use_parallel_old_gc = collector == Collector::Parallel;
    flags.use_g1_gc = collector == Collector::G1;
    Ok(collector)
}

fn processors(flags: &Flags, host: &Host) -> u64 {
    if flags.active_processor_count > 0 { flags.active_processor_count as u64 } else { host.processors }
}

fn count_threads(flags: &mut Flags, collector: Collector, host: &Host) {
    let processors = processors(flags, host);
    flags.active_processor_count = processors as i64;
    if flags.parallel_gc_threads == 0 {
        flags.parallel_gc_threads = processors.min(8) + processors.saturating_sub(8) * 5 / 8;
    }
    if flags.conc_gc_threads == 0 {
        let rounding = if collector == Collector::G1 { 2 } else { 3 };
        flags.conc_gc_threads = ((flags.parallel_gc_threads + rounding) / 4).max(1);
    }
}

fn size_heap(flags: &mut Flags, host: &Host) -> Result<()> {
    if flags.max_ram == 0 {
        let limit = host.memory_limit.filter(|_| flags.use_container_support);
        flags.max_ram = host.memory.min(limit.unwrap_or(u64::MAX));
    }
    if flags.is_given("MaxRAMFraction") && !flags.is_given("MaxRAMPercentage") {
        flags.max_ram_percentage = 100.0 / flags.max_ram_fraction as f64;
    }
    let memory = flags.max_ram as f64;
    let share = |percent: f64| (memory * percent / 100.0) as u64;
    if flags.max_heap_size == 0 {
        // A small machine gives up to `MinRAMPercentage`, so that the heap is not too small to be of use.
        let small = share(flags.min_ram_percentage);
        let usual = if small < 126 * MB { small } else { share(flags.max_ram_percentage).max(126 * MB) };
        let is_asked = ["MaxRAMPercentage", "MaxRAMFraction", "MaxRAM"].iter().any(|name| flags.is_given(name));
        let ceiling = if is_asked { MAX_HEAP } else { MAX_DEFAULT_HEAP };
        let young = flags.new_size.max(flags.max_new_size).saturating_add(8 * MB).min(MAX_HEAP);
        flags.max_heap_size = usual.min(ceiling).max(flags.initial_heap_size).max(young);
    }
    if flags.max_heap_size > MAX_HEAP {
        refuse!("The heap is too large: Tenure's 32-bit references reach 128 GB. Give -Xmx128g or less");
    }
    if flags.max_heap_size < 2 * MB {
        refuse!("Too small maximum heap. Give -Xmx2m or more");
    }
    if flags.initial_heap_size > flags.max_heap_size {
        refuse!("Initial heap size set to a larger value than the maximum heap size. Lower -Xms or raise -Xmx");
    }
    if flags.initial_heap_size == 0 {
        let least = flags.new_size.saturating_add(8 * MB);
        flags.initial_heap_size = share(flags.initial_ram_percentage).max(least).min(flags.max_heap_size);
    }
    flags.max_heap_size = flags.max_heap_size.next_multiple_of(2 * MB);
    flags.initial_heap_size = flags.initial_heap_size.next_multiple_of(2 * MB);
    if flags.max_new_size != 0 {
        flags.max_new_size = flags.max_new_size.max(flags.new_size);
    }
    Ok(())
}

const SHORT_PAUSE_MILLIS: u64 = 50;

/// The defaults that differ between collectors.
fn tune(flags: &mut Flags, collector: Collector) {
    match collector {
        Collector::Serial | Collector::ParNew => {}
        Collector::Parallel | Collector::ParallelSerialOld => {
            if !flags.is_given("SurvivorRatio") {
                flags.survivor_ratio = flags.initial_survivor_ratio - 2;
            }
        }
        Collector::Cms | Collector::SerialCms => {
            if !flags.is_given("MaxTenuringThreshold") && !flags.is_given("SurvivorRatio") {
                flags.max_tenuring_threshold = 6;
            }
        }
        Collector::G1 => {
            if flags.max_gc_pause_millis == 0 {
                flags.max_gc_pause_millis = 200;
            }
            if flags.gc_pause_interval_millis == 0 {
                flags.gc_pause_interval_millis = flags.max_gc_pause_millis + 1;
            }
            if !flags.is_given("GCTimeRatio") {
                flags.gc_time_ratio = 12;
            }
            // In a large heap these two floors would put a short goal out of reach.
            if flags.max_gc_pause_millis < SHORT_PAUSE_MILLIS && flags.max_heap_size > 1024 * MB {
                if !flags.is_given("G1NewSizePercent") {
                    flags.g1_new_size_percent = 0;
                }
                if !flags.is_given("G1MixedGCCountTarget") {
                    flags.g1_mixed_gc_count_target = 64;
                }
            }
            let region =
                if flags.g1_heap_region_size == 0 { flags.max_heap_size / 2048 } else { flags.g1_heap_region_size };
            flags.g1_heap_region_size = region.next_power_of_two().clamp(MB, 32 * MB);
        }
    }
    if flags.always_tenure {
        flags.max_tenuring_threshold = 0;
    } else if flags.never_tenure {
        flags.max_tenuring_threshold = 16;
    }
    flags.initial_tenuring_threshold = flags.initial_tenuring_threshold.min(flags.max_tenuring_threshold);
    if !flags.is_given("MinHeapFreeRatio") {
        flags.min_heap_free_ratio = flags.min_heap_free_ratio.min(flags.max_heap_free_ratio);
    } else if !flags.is_given("MaxHeapFreeRatio") {
        flags.max_heap_free_ratio = flags.min_heap_free_ratio.max(flags.max_heap_free_ratio);
    }
    flags.metaspace_size = flags.metaspace_size.min(flags.max_metaspace_size);
}

fn check(flags: &Flags, collector: Collector) -> Result<()> {
    let (pause, interval) = (flags.max_gc_pause_millis, flags.gc_pause_interval_millis);
    if collector == Collector::G1 && pause >= interval {
        refuse!("MaxGCPauseMillis ({pause}) must be less than GCPauseIntervalMillis ({interval})");
    }
    for (low_name, low, high_name, high) in [
        ("MinHeapFreeRatio", flags.min_heap_free_ratio, "MaxHeapFreeRatio", flags.max_heap_free_ratio),
        ("G1NewSizePercent", flags.g1_new_size_percent, "G1MaxNewSizePercent", flags.g1_max_new_size_percent),
    ] {
        if low > high {
            refuse!("{low_name} ({low}) must be less than or equal to {high_name} ({high})");
        }
    }
    if !flags.object_alignment_in_bytes.is_power_of_two() {
        refuse!("ObjectAlignmentInBytes ({}) must be a power of 2", flags.object_alignment_in_bytes);
    }
    if flags.thread_stack_size < 136 {
        refuse!("The Java thread stack size specified is too small. Specify at least 136k");
    }
    Ok(())
}
