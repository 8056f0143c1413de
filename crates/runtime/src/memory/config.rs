//! From HotSpot's flags to the heap's settings.

use std::time::Duration;

use tenure_heap::{CmsConfig, Collectors, Config, G1Config, MB, ParallelConfig, Stress};
use tenure_options::log::Level;
use tenure_options::{Collector, Flags, Options};

/// Enough for a short program, and small enough to stay in the cache.
const FIRST_YOUNG: usize = 8 * MB;

/// While collections are being explained, a full heap has at least this many samples.
const SAMPLES_PER_HEAP: usize = 200;

/// Whether no flag says how large the young generation starts, or keeps it from growing.
fn is_sized_by_us(flags: &Flags, collectors: Collectors) -> bool {
    let sizes = ["InitialHeapSize", "InitialRAMPercentage", "NewSize", "MaxNewSize", "NewRatio", "G1NewSizePercent"];
    let is_fixed = flags.always_pre_touch || collectors.is_parallel_scavenge() && !flags.use_adaptive_size_policy;
    !is_fixed && !sizes.into_iter().any(|name| flags.is_given(name))
}

/// Zero leaves the choice to the collector.
fn chosen(value: u64) -> Option<usize> {
    (value != 0).then_some(value as usize)
}

fn millis(value: u64) -> Option<Duration> {
    (value != 0).then(|| Duration::from_millis(value))
}

pub(crate) fn heap_config(options: &Options) -> Config {
    let flags = &options.flags;
    let is_explained = flags.explain_gc || !flags.gc_record.is_empty();
    let collectors = match options.collector {
        Collector::Serial => Collectors::Serial,
        Collector::ParNew => Collectors::ParNew,
        Collector::Parallel => Collectors::Parallel,
        Collector::ParallelSerialOld => Collectors::ParallelSerialOld,
        Collector::Cms => Collectors::Cms,
        Collector::SerialCms => Collectors::SerialCms,
        Collector::G1 => Collectors::G1,
    };
    Config {
        collectors,
        initial_heap: flags.initial_heap_size as usize,
        max_heap: flags.max_heap_size as usize,
        initial_young: chosen(flags.new_size),
        first_young: is_sized_by_us(flags, collectors).then_some(FIRST_YOUNG),
        max_young: chosen(flags.max_new_size),
        new_ratio: flags.new_ratio as usize,
        survivor_ratio: flags.survivor_ratio as usize,
        object_alignment: flags.object_alignment_in_bytes as usize,
        huge_pages: flags.use_transparent_huge_pages,
        cpu_times: flags.print_gc_details
            || options.logs.outputs.iter().any(|it| it.level(&["gc", "cpu"]) <= Level::Info),
        pretouch: flags.always_pre_touch,
        conditional_card_mark: flags.use_cond_card_mark,
        use_tlab: flags.use_tlab,
        tlab_size: chosen(flags.tlab_size),
        resize_tlab: flags.resize_tlab,
        pretenure_threshold: chosen(flags.pretenure_size_threshold),
        max_tenuring_threshold: flags.max_tenuring_threshold as u8,
        target_survivor_percent: flags.target_survivor_ratio as usize,
        promoted_padding: flags.promoted_padding as u32,
        handle_promotion_failure: flags.handle_promotion_failure,
        dead_percent: flags.mark_sweep_dead_ratio as usize,
        min_free_percent: flags.min_heap_free_ratio as usize,
        max_free_percent: flags.max_heap_free_ratio as usize,
        soft_millis_per_mb: flags.soft_ref_lru_policy_ms_per_mb,
        unload_shapes: flags.class_unloading,
        explicit_concurrent: flags.explicit_gc_invokes_concurrent,
        parallel_threads: flags.parallel_gc_threads.max(1) as usize,
        dynamic_threads: flags.use_dynamic_number_of_gc_threads,
        concurrent_threads: flags.conc_gc_threads.max(1) as usize,
        pause_goal: millis(flags.max_gc_pause_millis),
        time_ratio: flags.gc_time_ratio as u32,
        samples_per_second: flags.allocation_samples_per_second as u32 * if is_explained { 3 } else { 1 },
        // A root path can be found only for a site that has a sample alive.
        greatest_sample_gap: if is_explained { flags.max_heap_size as usize / SAMPLES_PER_HEAP } else { usize::MAX },
        reports_allocations: !flags.trace_objects.is_empty(),
        mapped_collections: flags.gc_heap_maps,
        parallel: parallel(flags),
        cms: cms(flags),
        g1: g1(flags),
        stress: stress(flags),
    }
}

fn parallel(flags: &Flags) -> ParallelConfig {
    ParallelConfig {
        adaptive: flags.use_adaptive_size_policy,
        initial_tenuring_threshold: flags.initial_tenuring_threshold as u8,
        scavenge_before_full: flags.scavenge_before_full_gc,
        overhead_limit: flags.use_gc_overhead_limit,
        time_limit_percent: flags.gc_time_limit as usize,
        free_limit_percent: flags.gc_heap_free_limit as usize,
    }
}

fn cms(flags: &Flags) -> CmsConfig {
    let triggered = 100 - flags.min_heap_free_ratio + flags.cms_trigger_ratio * flags.min_heap_free_ratio / 100;
    CmsConfig {
        initiating_percent: flags.cms_initiating_occupancy_fraction.try_into().unwrap_or(triggered as usize),
        occupancy_only: flags.use_cms_initiating_occupancy_only,
        bootstrap_percent: flags.cms_bootstrap_occupancy as usize,
        wait: Duration::from_millis(flags.cms_wait_duration),
        max_preclean: Duration::from_millis(flags.cms_max_abortable_preclean_time),
        compact_at_full: flags.use_cms_compact_at_full_collection,
        fulls_before_compaction: flags.cms_full_gcs_before_compaction as usize,
        compact_when_clearing_soft: flags.cms_compact_when_clear_all_soft_refs,
        scavenge_before_remark: flags.cms_scavenge_before_remark,
    }
}

fn g1(flags: &Flags) -> G1Config {
    G1Config {
        region_size: chosen(flags.g1_heap_region_size),
        pause_interval: millis(flags.gc_pause_interval_millis),
        min_young_percent: flags.g1_new_size_percent as usize,
        max_young_percent: flags.g1_max_new_size_percent as usize,
        reserve_percent: flags.g1_reserve_percent as usize,
        initiating_percent: flags.initiating_heap_occupancy_percent as usize,
        adaptive_initiation: flags.g1_use_adaptive_ihop,
        live_threshold_percent: flags.g1_mixed_gc_live_threshold_percent as usize,
        old_regions_percent: flags.g1_old_cset_region_threshold_percent as usize,
        mixed_count_target: flags.g1_mixed_gc_count_target as usize,
        waste_percent: flags.g1_heap_waste_percent as usize,
        eager_reclaim: flags.g1_eager_reclaim_humongous_objects,
    }
}

fn stress(flags: &Flags) -> Stress {
    let every = |is_on: bool, interval: u64| is_on.then_some(interval as usize);
    let collect_every = every(flags.full_gc_a_lot, flags.full_gc_a_lot_interval)
        .or(every(flags.scavenge_a_lot, flags.scavenge_a_lot_interval));
    Stress {
        verify_before: flags.verify_before_gc,
        verify_after: flags.verify_after_gc,
        collect_every: collect_every.unwrap_or(0),
        collect_fully: flags.full_gc_a_lot,
        fail_promotion_every: every(flags.promotion_failure_a_lot, flags.promotion_failure_a_lot_count).unwrap_or(0),
        poison: flags.zap_unused_heap_area,
    }
}
