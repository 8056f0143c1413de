//! Every flag that Tenure honours, declared once. Parsing, range checks, `PrintFlagsFinal`, the management bean and
//! the manual all come from here. After a change, run `tenure --help-flags > docs/flags.md`.

use super::{Flag, Rejection, Setting};

macro_rules! flags {
    ($($section:literal {$(
        $(#[doc = $about:literal])+
        $name:ident $field:ident: $type:ty = $default:expr $(, range $range:expr)? $(, only $($collector:ident)+)?;
    )*})*) => {
        /// The value of each flag.
        #[derive(Clone, Debug)]
        pub struct Flags {
            $($($(#[doc = $about])+ pub $field: $type,)*)*
            pub(super) given: Vec<&'static str>,
        }

        impl Default for Flags {
            fn default() -> Flags {
                Flags { $($($field: $default,)*)* given: Vec::new() }
            }
        }

        /// In the manual's order.
        pub static TABLE: &[Flag] = &[$($(Flag {
            name: stringify!($name),
            section: $section,
            about: concat!($($about),+),
            collectors: &[$($(stringify!($collector)),+)?],
            range: [$(Some(stringify!($range)),)? None][0],
            get: |flags| flags.$field.value(),
            set: |flags, text| {
                let value = <$type as Setting>::parse(text).ok_or(Rejection::Malformed)?;
                $(if !($range).contains(&value) {
                    return Err(Rejection::OutOfRange);
                })?
                flags.$field = value;
                Ok(())
            },
        },)*)*];
    };
}

flags! {
    "Choosing a collector" {
        /// Serial and Serial Old. The default with one processor.
        UseSerialGC use_serial_gc: bool = false;
        /// ParNew for the young generation: with Serial Old, or with CMS, where it is on unless turned off.
        UseParNewGC use_par_new_gc: bool = false;
        /// Parallel Scavenge and Parallel Old.
        UseParallelGC use_parallel_gc: bool = false;
        /// On with `UseParallelGC`; turn it off to pair Parallel Scavenge with Serial Old.
        UseParallelOldGC use_parallel_old_gc: bool = false;
        /// CMS for the old generation.
        UseConcMarkSweepGC use_conc_mark_sweep_gc: bool = false;
        /// G1. The default with more than one processor.
        UseG1GC use_g1_gc: bool = false;
        /// The workers of a parallel pause. 0 is one per processor up to 8, and 5/8 per processor beyond.
        ParallelGCThreads parallel_gc_threads: u64 = 0, range 0..=1024;
        /// Start a pause with one worker, and recruit the others only if it runs long.
        UseDynamicNumberOfGCThreads use_dynamic_number_of_gc_threads: bool = true;
        /// The workers of concurrent marking. 0 is about a quarter of `ParallelGCThreads`.
        ConcGCThreads conc_gc_threads: u64 = 0, range 0..=1024, only CMS G1;
    }
    "Heap size" {
        /// `-Xmx`. 0 is `MaxRAMPercentage` of memory.
        MaxHeapSize max_heap_size: u64 = 0;
        /// `-Xms`. 0 is `InitialRAMPercentage` of memory.
        InitialHeapSize initial_heap_size: u64 = 0;
        /// The memory that the percentages refer to. 0 is physical memory, or the container's limit if that is less.
        MaxRAM max_ram: u64 = 0;
        /// The default maximum heap, as a share of memory.
        MaxRAMPercentage max_ram_percentage: f64 = 25.0, range 0.0..=100.0;
        /// The same share as a divisor.
        MaxRAMFraction max_ram_fraction: u64 = 4, range 1..;
        /// The share that is used instead where it comes to less than 126 MB.
        MinRAMPercentage min_ram_percentage: f64 = 50.0, range 0.0..=100.0;
        /// The default initial heap, as a share of memory.
        InitialRAMPercentage initial_ram_percentage: f64 = 1.5625, range 0.0..=100.0;
        /// Respect the container's memory limit.
        UseContainerSupport use_container_support: bool = true;
        /// The number of processors to assume. -1 is those that the process may use.
        ActiveProcessorCount active_processor_count: i64 = -1, range -1..=65536;
        /// Grow when less than this percentage is free after a full collection.
        MinHeapFreeRatio min_heap_free_ratio: u64 = 40, range 0..=99;
        /// Shrink when more than this percentage is free after a full collection.
        MaxHeapFreeRatio max_heap_free_ratio: u64 = 70, range 0..=100;
        /// The least alignment of objects. A large heap raises it.
        ObjectAlignmentInBytes object_alignment_in_bytes: u64 = 8, range 8..=256;
        /// Touch memory as it is committed.
        AlwaysPreTouch always_pre_touch: bool = false;
        /// Ask the kernel for transparent huge pages, while they are worth what they cost.
        UseTransparentHugePages use_transparent_huge_pages: bool = true;
    }
    "Generations and promotion" {
        /// The young generation's starting size, which `-Xmn` sets. 0 leaves it to the collector.
        NewSize new_size: u64 = 0;
        /// The young generation's greatest size, which `-Xmn` sets. 0 leaves it to the collector.
        MaxNewSize max_new_size: u64 = 0;
        /// The old generation's size over the young one's.
        NewRatio new_ratio: u64 = 2, range 1..=1000000;
        /// Eden's size over one survivor's. Parallel defaults to `InitialSurvivorRatio` less 2.
        SurvivorRatio survivor_ratio: u64 = 8, range 1..=1000000;
        /// The young collections that an object may survive before promotion; 16 is never. CMS defaults to 6.
        MaxTenuringThreshold max_tenuring_threshold: u64 = 15, range 0..=16;
        /// The same as `MaxTenuringThreshold=0`.
        AlwaysTenure always_tenure: bool = false;
        /// The same as `MaxTenuringThreshold=16`.
        NeverTenure never_tenure: bool = false;
        /// The percentage of a survivor space to fill before the threshold falls.
        TargetSurvivorRatio target_survivor_ratio: u64 = 50, range 0..=100;
        /// Objects of this size or more are born old. 0 is off.
        PretenureSizeThreshold pretenure_size_threshold: u64 = 0, only Serial ParNew CMS;
        /// Let a young collection go ahead when past promotions would fit, though the worst case would not.
        HandlePromotionFailure handle_promotion_failure: bool = true, only Serial ParNew Parallel CMS;
        /// The deviations added to the mean of past promotions.
        PromotedPadding promoted_padding: u64 = 3, range 0..=1000, only Serial ParNew Parallel CMS;
        /// The percentage of the old generation that a full collection may leave dead to avoid moving objects.
        MarkSweepDeadRatio mark_sweep_dead_ratio: u64 = 5, range 0..=100;
        /// Allocate from a private buffer in each thread.
        UseTLAB use_tlab: bool = true;
        /// The first size of that buffer. 0 leaves it to the collector.
        TLABSize tlab_size: u64 = 0;
        /// Grow the buffers of threads that allocate fast.
        ResizeTLAB resize_tlab: bool = true;
        /// Test a card before dirtying it.
        UseCondCardMark use_cond_card_mark: bool = false;
    }
    "Goals and explicit collections" {
        /// The goal for one pause. 0 is none, and 200 under G1.
        MaxGCPauseMillis max_gc_pause_millis: u64 = 0, range 1..=4294967295, only Parallel G1;
        /// Aim to spend at most 1/(1+N) of the time collecting. G1 defaults to 12.
        GCTimeRatio gc_time_ratio: u64 = 99, range 0..=4294967295, only Parallel G1;
        /// Make `System.gc()` do nothing.
        DisableExplicitGC disable_explicit_gc: bool = false;
        /// Make `System.gc()` run a concurrent cycle instead of a full collection.
        ExplicitGCInvokesConcurrent explicit_gc_invokes_concurrent: bool = false, only CMS G1;
        /// How long an idle soft reference is kept, in milliseconds for each free megabyte.
        SoftRefLRUPolicyMSPerMB soft_ref_lru_policy_ms_per_mb: u64 = 1000;
    }
    "Parallel Scavenge" {
        /// Tune the spaces and the tenuring threshold toward the goals.
        UseAdaptiveSizePolicy use_adaptive_size_policy: bool = true, only Parallel;
        /// The young generation's size over one survivor's, at first.
        InitialSurvivorRatio initial_survivor_ratio: u64 = 8, range 3..=1000000, only Parallel;
        /// The tenuring threshold that tuning starts from.
        InitialTenuringThreshold initial_tenuring_threshold: u64 = 7, range 0..=16, only Parallel;
        /// Run a young collection before an explicit full one.
        ScavengeBeforeFullGC scavenge_before_full_gc: bool = true, only Parallel;
        /// Throw `OutOfMemoryError` when collecting takes nearly all the time and frees nearly nothing.
        UseGCOverheadLimit use_gc_overhead_limit: bool = true, only Parallel;
        /// The percentage of time that counts as nearly all.
        GCTimeLimit gc_time_limit: u64 = 98, range 0..=100, only Parallel;
        /// The percentage of the heap that counts as nearly nothing.
        GCHeapFreeLimit gc_heap_free_limit: u64 = 2, range 0..=100, only Parallel;
    }
    "CMS" {
        /// Start a cycle at this occupancy of the old generation. -1 derives it from `CMSTriggerRatio`: 92.
        CMSInitiatingOccupancyFraction cms_initiating_occupancy_fraction: i64 = -1, range -1..=100, only CMS;
        /// The percentage of `MinHeapFreeRatio` that is used up when a cycle starts.
        CMSTriggerRatio cms_trigger_ratio: u64 = 80, range 0..=100, only CMS;
        /// Start cycles by occupancy alone, never by prediction.
        UseCMSInitiatingOccupancyOnly use_cms_initiating_occupancy_only: bool = false, only CMS;
        /// The occupancy that starts the first cycle, before there is anything to predict from.
        CMSBootstrapOccupancy cms_bootstrap_occupancy: u64 = 50, range 0..=100, only CMS;
        /// Milliseconds between checks for whether to start a cycle.
        CMSWaitDuration cms_wait_duration: u64 = 2000, only CMS;
        /// The most milliseconds that precleaning goes on.
        CMSMaxAbortablePrecleanTime cms_max_abortable_preclean_time: u64 = 5000, only CMS;
        /// Run a young collection before the remark pause.
        CMSScavengeBeforeRemark cms_scavenge_before_remark: bool = false, only CMS;
        /// Compact in full collections.
        UseCMSCompactAtFullCollection use_cms_compact_at_full_collection: bool = true, only CMS;
        /// The full collections that only sweep before one compacts.
        CMSFullGCsBeforeCompaction cms_full_gcs_before_compaction: u64 = 0, only CMS;
        /// Always compact in the last attempt before running out of memory.
        CMSCompactWhenClearAllSoftRefs cms_compact_when_clear_all_soft_refs: bool = true, only CMS;
    }
    "G1" {
        /// The size of a region, rounded up to a power of two from 1m to 32m. 0 is the heap over 2048.
        G1HeapRegionSize g1_heap_region_size: u64 = 0, range 0..=536870912, only G1;
        /// The span within which pauses should total no more than the pause goal. 0 is the goal plus 1.
        GCPauseIntervalMillis gc_pause_interval_millis: u64 = 0, only G1;
        /// The young generation's least share of the heap. 0 by default if the heap is over 1 GB
        /// and the pause goal under 50 ms.
        G1NewSizePercent g1_new_size_percent: u64 = 5, range 0..=100, only G1;
        /// The young generation's greatest share of the heap.
        G1MaxNewSizePercent g1_max_new_size_percent: u64 = 60, range 0..=100, only G1;
        /// The share of the heap that is kept free against evacuation failure.
        G1ReservePercent g1_reserve_percent: u64 = 10, range 0..=50, only G1;
        /// Start marking when old data passes this share of the heap.
        InitiatingHeapOccupancyPercent initiating_heap_occupancy_percent: u64 = 45, range 0..=100, only G1;
        /// Later derive that share from measured rates.
        G1UseAdaptiveIHOP g1_use_adaptive_ihop: bool = true, only G1;
        /// Leave old regions with a greater share of live data.
        G1MixedGCLiveThresholdPercent g1_mixed_gc_live_threshold_percent: u64 = 85, range 0..=100, only G1;
        /// The share of all regions that one mixed collection may take from the old generation.
        G1OldCSetRegionThresholdPercent g1_old_cset_region_threshold_percent: u64 = 10, range 0..=100, only G1;
        /// The mixed collections that should reclaim what a cycle found. 64 by default if the heap is over 1 GB
        /// and the pause goal under 50 ms.
        G1MixedGCCountTarget g1_mixed_gc_count_target: u64 = 8, range 1.., only G1;
        /// The share of the heap that may stay unreclaimed.
        G1HeapWastePercent g1_heap_waste_percent: u64 = 5, range 0..=100, only G1;
        /// Free dead humongous arrays of primitives in young collections.
        G1EagerReclaimHumongousObjects g1_eager_reclaim_humongous_objects: bool = true, only G1;
    }
    "Memory outside the heap" {
        /// The amount of class metadata that first causes a collection.
        MetaspaceSize metaspace_size: u64 = 21 << 20;
        /// The limit on class metadata.
        MaxMetaspaceSize max_metaspace_size: u64 = u64::MAX;
        /// After a collection, raise that mark until this percentage of it is free.
        MinMetaspaceFreeRatio min_metaspace_free_ratio: u64 = 40, range 0..=99;
        /// Unload unreachable classes. `-Xnoclassgc` turns it off.
        ClassUnloading class_unloading: bool = true;
        /// The limit on direct buffers. If it is not given, the limit is the maximum heap.
        MaxDirectMemorySize max_direct_memory_size: u64 = 0, range 0..=9223372036854775807;
        /// The size of a thread's stack in kilobytes. `-Xss` gives it in bytes.
        ThreadStackSize thread_stack_size: u64 = 1024, range 0..=1048576;
        /// Exit with status 3 at the first `OutOfMemoryError`.
        ExitOnOutOfMemoryError exit_on_out_of_memory_error: bool = false;
        /// Abort at the first `OutOfMemoryError`.
        CrashOnOutOfMemoryError crash_on_out_of_memory_error: bool = false;
    }
    "GC logs in the format of JDK 8" {
        /// A line for each collection. `-Xloggc:FILE` and `PrintGCDetails` turn it on.
        PrintGC print_gc: bool = false;
        /// The generations' sizes and the CPU times.
        PrintGCDetails print_gc_details: bool = false;
        /// Seconds since start-up before each entry.
        PrintGCTimeStamps print_gc_time_stamps: bool = false;
        /// The date and time before each entry.
        PrintGCDateStamps print_gc_date_stamps: bool = false;
        /// The heap's layout before and after each collection.
        PrintHeapAtGC print_heap_at_gc: bool = false;
        /// The survivors' ages.
        PrintTenuringDistribution print_tenuring_distribution: bool = false;
        /// The length of each safepoint.
        PrintGCApplicationStoppedTime print_gc_application_stopped_time: bool = false;
        /// Rotate the file that `-Xloggc` names.
        UseGCLogFileRotation use_gc_log_file_rotation: bool = false;
        /// The number of files to rotate between.
        NumberOfGCLogFiles number_of_gc_log_files: u64 = 0, range 0..=1000;
        /// The size at which to rotate.
        GCLogFileSize gc_log_file_size: u64 = 8192;
    }
    "Explaining collections" {
        /// Say why each full collection happened.
        ExplainGC explain_gc: bool = false;
        /// Record every collection in this file, for `tenure-gc`.
        GCRecord gc_record: String = String::new();
        /// The size at which the GC record becomes `FILE.previous` and starts anew.
        GCRecordSize gc_record_size: u64 = 256 << 20, range 4096..;
        /// About how many allocations a second are followed for diagnoses; three times as many with `ExplainGC` or
        /// `GCRecord`. Zero turns sampling off.
        AllocationSamplesPerSecond allocation_samples_per_second: u64 = 4000, range 0..=1000000;
    }
    "Seeing inside" {
        /// Print each bytecode of this `Class.method` as it runs, with its frame. Nothing is compiled meanwhile.
        TraceMethod trace_method: String = String::new();
        /// Tell the lives of the first instances that the program makes of this class or array type. All allocation is slower meanwhile.
        TraceObjects trace_objects: String = String::new();
        /// How many instances `TraceObjects` follows.
        TraceObjectCount trace_object_count: u64 = 3, range 1..=1000;
        /// The entries after which those traces stop.
        TraceLimit trace_limit: u64 = 1000;
        /// Put pictures of the heap in the `GCRecord`, and in `tenure-gc watch`, for so many of the first collections.
        GCHeapMaps gc_heap_maps: u64 = 0;
    }
    "Compilation" {
        /// Off is the same as `-Xint`.
        UseCompiler use_compiler: bool = true;
        /// The highest tier: 0 interprets, 1 to 3 compile quickly, and 4 optimises.
        TieredStopAtLevel tiered_stop_at_level: u64 = 4, range 0..=4;
        /// Use the quick tier before the optimising one.
        TieredCompilation tiered_compilation: bool = true;
        /// Run on while a method is compiled. `-Xbatch` turns it off.
        BackgroundCompilation background_compilation: bool = true;
        /// Multiplies the counts at which methods are compiled.
        CompileThresholdScaling compile_threshold_scaling: f64 = 1.0, range 0.0..=1000000.0;
        /// The compiler's threads. 0 chooses by the number of processors.
        CICompilerCount ci_compiler_count: u64 = 0, range 0..=256;
        /// Enter compiled code from a running loop.
        UseOnStackReplacement use_on_stack_replacement: bool = true;
        /// Inline calls.
        Inline inline: bool = true;
        /// Replace objects that do not escape by their fields.
        DoEscapeAnalysis do_escape_analysis: bool = true;
        /// Off has the same effect as turning off `DoEscapeAnalysis`.
        EliminateAllocations eliminate_allocations: bool = true;
        /// The address space for compiled code.
        ReservedCodeCacheSize reserved_code_cache_size: u64 = 240 << 20, range 1048576..=2147483648;
        /// A line for each compilation.
        PrintCompilation print_compilation: bool = false;
        /// Name compiled methods in `/tmp/perf-PID.map`, for `perf`, as they are compiled.
        DumpPerfMapAtExit dump_perf_map_at_exit: bool = false;
        /// 0 keeps compiled code to the instructions that processors had before AVX.
        UseAVX use_avx: u64 = 3, range 0..=3;
        /// Let an access fault in place of a test for null. A debugger is quieter without.
        ImplicitNullChecks implicit_null_checks: bool = true;
    }
    "Run time" {
        /// The largest `Integer` that boxing takes from a cache.
        AutoBoxCacheMax auto_box_cache_max: u64 = 128, range 0..=2147483647;
        /// Verify the classes that class loaders define. `-Xverify:none` turns it off.
        BytecodeVerificationRemote bytecode_verification_remote: bool = true;
        /// Verify the boot loader's classes too, as `-Xverify:all` does.
        BytecodeVerificationLocal bytecode_verification_local: bool = false;
        /// Record a stack trace in each exception.
        StackTraceInThrowable stack_trace_in_throwable: bool = true;
        /// The most frames in that trace. 0 is all.
        MaxJavaStackTraceDepth max_java_stack_trace_depth: u64 = 1024, range 0..=1073741823;
        /// Include the frames of lambda forms and other hidden methods.
        ShowHiddenFrames show_hidden_frames: bool = false;
        /// Say what was null in a `NullPointerException`.
        ShowCodeDetailsInExceptionMessages show_code_details_in_exception_messages: bool = true;
        /// Leave SIGINT, SIGTERM, SIGHUP and SIGQUIT alone, as `-Xrs` does.
        ReduceSignalUsage reduce_signal_usage: bool = false;
        /// Skip options that are not recognised.
        IgnoreUnrecognizedVMOptions ignore_unrecognized_vm_options: bool = false;
        /// Print warnings about options.
        PrintWarnings print_warnings: bool = true;
        /// Print every flag's value at start-up.
        PrintFlagsFinal print_flags_final: bool = false;
        /// Print the flags that options and ergonomics have set.
        PrintCommandLineFlags print_command_line_flags: bool = false;
    }
    "Tools and heap dumps" {
        /// Publish counters for `jps` and `jstat`, in `/tmp/hsperfdata_USER`.
        UsePerfData use_perf_data: bool = true;
        /// The same as `-UsePerfData`.
        PerfDisableSharedMem perf_disable_shared_mem: bool = false;
        /// Do not let `jcmd`, `jmap`, `jstack` or `jinfo` attach.
        DisableAttachMechanism disable_attach_mechanism: bool = false;
        /// Write a heap dump at the first `OutOfMemoryError`.
        HeapDumpOnOutOfMemoryError heap_dump_on_out_of_memory_error: bool = false;
        /// The file or folder for that dump; `%p` is the process id. By default it is `java_pid%p.hprof`.
        HeapDumpPath heap_dump_path: String = String::new();
        /// A file for the report of a fault, besides standard error; `%p` is the process id.
        ErrorFile error_file: String = String::new();
        /// A shell command to run after a fault has been reported; `%p` is the process id.
        OnError on_error: String = String::new();
        /// Print a histogram of the heap after the thread dump that SIGQUIT asks for.
        PrintClassHistogram print_class_histogram: bool = false;
        /// A shell command to run at the first `OutOfMemoryError`; `%p` is the process id.
        OnOutOfMemoryError on_out_of_memory_error: String = String::new();
    }
    "Checks and stress" {
        /// Check the arguments of each JNI call, and stop at a wrong one. `-Xcheck:jni` sets it.
        CheckJNICalls check_jni_calls: bool = false;
        /// Verify the heap before each collection.
        VerifyBeforeGC verify_before_gc: bool = false;
        /// Verify the heap after each collection.
        VerifyAfterGC verify_after_gc: bool = false;
        /// Run a young collection every `ScavengeALotInterval` allocations.
        ScavengeALot scavenge_a_lot: bool = false;
        /// The allocations between those collections.
        ScavengeALotInterval scavenge_a_lot_interval: u64 = 1000, range 1..;
        /// Run a full collection every `FullGCALotInterval` allocations.
        FullGCALot full_gc_a_lot: bool = false;
        /// The allocations between those collections.
        FullGCALotInterval full_gc_a_lot_interval: u64 = 1000, range 1..;
        /// Fail one promotion in every `PromotionFailureALotCount`.
        PromotionFailureALot promotion_failure_a_lot: bool = false;
        /// The promotions between those failures.
        PromotionFailureALotCount promotion_failure_a_lot_count: u64 = 1000, range 1..;
        /// Overwrite evacuated space, so that a stale reference fails at once.
        ZapUnusedHeapArea zap_unused_heap_area: bool = false;
        /// Deoptimise compiled frames often.
        DeoptimizeALot deoptimize_a_lot: bool = false;
        /// Move the running frames to another address often.
        MoveStacksALot move_stacks_a_lot: bool = false;
        /// Check the compiler's graph after each pass.
        VerifyGraphEdges verify_graph_edges: bool = false;
        /// Print the compiler's graph and code for the methods whose names contain this.
        PrintGraphOf print_graph_of: String = String::new();
        /// Compile nothing after this many compilations, to find the one that is wrong.
        CIStop ci_stop: u64 = u64::MAX;
        /// Make the compiler fail in the compilation with this number, to see that the VM goes on.
        CICrashAt ci_crash_at: u64 = 0;
    }
}
