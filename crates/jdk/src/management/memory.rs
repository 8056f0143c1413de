//! Memory pools, their managers, and the beans that stand for them.

use std::ffi::c_char;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tenure_heap::event::{Collection, Snapshot};
use tenure_heap::{CollectorStats, Usage};
use tenure_runtime::known::boot_class;
use tenure_runtime::loader::metaspace_used;
use tenure_runtime::{Global, Handle, Result, Thread, args, known, throw, vm};

use super::{UNAVAILABLE, millis};
use crate::jni::entry::put;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pool {
    Eden = Snapshot::EDEN as isize,
    Survivor = Snapshot::SURVIVOR as isize,
    Old = Snapshot::OLD as isize,
    Metaspace,
    Code,
}

/// The peaks of the pools outside the heap, as far as they have been looked at.
static PEAKS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

impl Pool {
    pub const ALL: [Pool; 5] = [Pool::Eden, Pool::Survivor, Pool::Old, Pool::Metaspace, Pool::Code];

    pub fn of(thread: &mut Thread, bean: Handle) -> Result<Pool> {
        let beans = Beans::get(thread)?;
        position(thread, &beans.pools, bean).map(|index| Pool::ALL[index])
    }

    fn in_heap(self) -> Option<tenure_heap::Pool> {
        self.is_heap().then(|| vm().heap.pools()[self as usize])
    }

    pub fn is_heap(self) -> bool {
        !matches!(self, Pool::Metaspace | Pool::Code)
    }

    /// The young spaces fill and empty all the time, so a threshold on them would say nothing.
    pub fn has_usage_threshold(self) -> bool {
        !matches!(self, Pool::Eden | Pool::Survivor)
    }

    pub fn name(self) -> &'static str {
        self.in_heap().map_or(if self == Pool::Code { "CodeCache" } else { "Metaspace" }, |pool| pool.name)
    }

    pub fn usage(self) -> Usage {
        let (used, max) = match self {
            Pool::Metaspace => (metaspace_used(), vm().metaspace.limit),
            Pool::Code => (vm().engine.code_bytes(), Some(vm().options.flags.reserved_code_cache_size as usize)),
            _ => return vm().heap.snapshot().pools[self as usize],
        };
        self.own_peak().fetch_max(used, Relaxed);
        Usage { used, committed: used, max }
    }

    fn own_peak(self) -> &'static AtomicUsize {
        &PEAKS[usize::from(self == Pool::Code)]
    }

    fn peak(self) -> Usage {
        self.in_heap().map(|pool| pool.peak).unwrap_or_else(|| {
            let (max, peak) = (self.usage().max, self.own_peak().load(Relaxed));
            Usage { used: peak, committed: peak, max }
        })
    }

    pub fn reset_peak(self) {
        if self.is_heap() {
            vm().heap.reset_peak(self as usize)
        } else {
            self.own_peak().store(self.usage().used, Relaxed)
        }
    }

    /// Its usage when `snapshot` was taken; for the code cache, which that leaves out, its present usage.
    pub fn usage_in(self, snapshot: &Snapshot) -> Usage {
        match self {
            Pool::Metaspace => Usage { used: snapshot.metadata.0, committed: snapshot.metadata.1, ..self.usage() },
            Pool::Code => self.usage(),
            _ => snapshot.pools[self as usize],
        }
    }

    /// A `MemoryUsage`.
    pub fn report(self, thread: &mut Thread, usage: Usage) -> Result<Handle> {
        new_usage(thread, self.in_heap().map_or(0, |pool| pool.initial), usage)
    }
}

fn new_usage(thread: &mut Thread, initial: usize, Usage { used, committed, max }: Usage) -> Result<Handle> {
    // The constructor insists on this order, which figures that were read while threads ran may miss.
    let committed = committed.max(used);
    let max = max.map_or(UNAVAILABLE, |max| max.max(committed) as i64);
    let class = boot_class(thread, "java/lang/management/MemoryUsage")?;
    thread.construct(class, "(JJJJ)V", args![initial as i64, used as i64, committed as i64, max])
}

/// The managers are the young collector, the old collector, and then these.
const OTHER_MANAGERS: [&str; 2] = ["Metaspace Manager", "CodeCacheManager"];
const COLLECTORS: usize = 2;

fn manages(manager: usize, pool: Pool) -> bool {
    match pool {
        Pool::Eden | Pool::Survivor => manager < COLLECTORS,
        // G1's young collections include the mixed ones.
        Pool::Old => manager == 1 || manager == 0 && vm().options.flags.use_g1_gc,
        Pool::Metaspace => manager == COLLECTORS,
        Pool::Code => manager == COLLECTORS + 1,
    }
}

pub(super) struct Beans {
    pools: Vec<Global>,
    pub managers: Vec<Global>,
}

impl Beans {
    pub fn get(thread: &mut Thread) -> Result<&'static Beans> {
        static BEANS: OnceLock<Beans> = OnceLock::new();
        match BEANS.get() {
            Some(beans) => Ok(beans),
            None => thread.scope(Beans::new).map(|beans| BEANS.get_or_init(|| beans)),
        }
    }

    fn new(thread: &mut Thread) -> Result<Beans> {
        let helper = boot_class(thread, "sun/management/ManagementFactoryHelper")?;
        let keep = |thread: &Thread, bean: Option<Handle>| Global::new(thread, bean.expect("a factory returns a bean"));
        let mut beans = Beans { pools: Vec::new(), managers: Vec::new() };
        for pool in Pool::ALL {
            let threshold = |is_supported| if is_supported { 0 } else { UNAVAILABLE };
            let (name, usage, collection) =
                (thread.new_string(pool.name())?, threshold(pool.has_usage_threshold()), threshold(pool.is_heap()));
            let descriptor = "(Ljava/lang/String;ZJJ)Ljava/lang/management/MemoryPoolMXBean;";
            let bean = thread.call_named(
                helper,
                "createMemoryPool",
                descriptor,
                args![name, pool.is_heap(), usage, collection],
            )?;
            beans.pools.push(keep(thread, bean.reference()));
        }
        // The richer bean is in `jdk.management`, which a program may run without.
        let extended = vm()
            .boot_loader
            .try_load(thread, tenure_classfile::Name::new("com/sun/management/internal/GarbageCollectorExtImpl"))?;
        for collector in vm().heap.collectors() {
            let name = thread.new_string(collector.name)?;
            let descriptor = "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/management/GarbageCollectorMXBean;";
            let bean = thread.call_named(
                extended.unwrap_or(helper),
                "createGarbageCollector",
                descriptor,
                args![name, None],
            )?;
            beans.managers.push(keep(thread, bean.reference()));
        }
        for name in OTHER_MANAGERS {
            let (name, descriptor) =
                (thread.new_string(name)?, "(Ljava/lang/String;)Ljava/lang/management/MemoryManagerMXBean;");
            let bean = thread.call_named(helper, "createMemoryManager", descriptor, args![name])?;
            beans.managers.push(keep(thread, bean.reference()));
        }
        Ok(beans)
    }
}

fn position(thread: &mut Thread, beans: &[Global], bean: Handle) -> Result<usize> {
    match beans.iter().position(|known| thread.same(known.handle(), bean)) {
        Some(index) => Ok(index),
        None => throw!(thread, IllegalArgument, "Not a bean of this VM"),
    }
}

/// The index of a collector's bean in [`tenure_heap::Heap::collectors`].
pub(super) fn collector_of(thread: &mut Thread, bean: Handle) -> Result<usize> {
    let beans = Beans::get(thread)?;
    position(thread, &beans.managers[..COLLECTORS], bean)
}

pub(super) fn collector_stats(thread: &mut Thread, bean: Handle) -> Result<CollectorStats> {
    collector_of(thread, bean).map(|index| vm().heap.collectors()[index].clone())
}

fn bean_array(
    thread: &mut Thread,
    interface: &str,
    beans: &[Global],
    is_wanted: impl Fn(usize) -> bool,
) -> Result<Handle> {
    let wanted: Vec<_> = (0..beans.len()).filter(|&index| is_wanted(index)).collect();
    let component = boot_class(thread, interface)?;
    thread.new_object_array(component, wanted, |_, index| Ok(beans[index].handle()))
}

pub(super) fn pools(thread: &mut Thread, manager: Option<Handle>) -> Result<Handle> {
    let beans = Beans::get(thread)?;
    let manager = manager.map(|manager| position(thread, &beans.managers, manager)).transpose()?;
    let is_wanted = |pool: usize| manager.is_none_or(|manager| manages(manager, Pool::ALL[pool]));
    bean_array(thread, "java/lang/management/MemoryPoolMXBean", &beans.pools, is_wanted)
}

pub(super) fn managers(thread: &mut Thread, pool: Option<Handle>) -> Result<Handle> {
    let (beans, pool) = (Beans::get(thread)?, pool.map(|pool| Pool::of(thread, pool)).transpose()?);
    let is_wanted = |manager| pool.is_none_or(|pool| manages(manager, pool));
    bean_array(thread, "java/lang/management/MemoryManagerMXBean", &beans.managers, is_wanted)
}

pub(super) fn pool_usage(thread: &mut Thread, bean: Handle) -> Result<Handle> {
    Pool::of(thread, bean).and_then(|pool| pool.report(thread, pool.usage()))
}

pub(super) fn peak_usage(thread: &mut Thread, bean: Handle) -> Result<Handle> {
    Pool::of(thread, bean).and_then(|pool| pool.report(thread, pool.peak()))
}

pub(super) fn usage_after_collection(thread: &mut Thread, bean: Handle) -> Result<Option<Handle>> {
    let pool = Pool::of(thread, bean)?;
    pool.in_heap().map(|stats| pool.report(thread, stats.after_collection)).transpose()
}

pub(super) fn total_usage(thread: &mut Thread, of_heap: bool) -> Result<Handle> {
    if of_heap {
        let snapshot = vm().heap.snapshot();
        let usage =
            Usage { used: snapshot.used(), committed: snapshot.committed(), max: Some(vm().heap.max_capacity()) };
        return new_usage(thread, vm().options.flags.initial_heap_size as usize, usage);
    }
    let [metaspace, code] = [Pool::Metaspace, Pool::Code].map(Pool::usage);
    let max = metaspace.max.zip(code.max).map(|(metaspace, code)| metaspace.saturating_add(code));
    new_usage(
        thread,
        0,
        Usage { used: metaspace.used + code.used, committed: metaspace.committed + code.committed, max },
    )
}

/// The attributes of a `GcInfo` beyond the standard ones: only the number of threads.
pub(super) const EXTRA_ATTRIBUTES: i32 = 1;

/// `jmmExtAttributeInfo`.
#[repr(C)]
pub(super) struct Attribute {
    name: *const c_char,
    letter: u8,
    description: *const c_char,
}

pub(super) fn extra_attributes(_: &mut Thread, _manager: Handle, list: *mut Attribute, capacity: i32) -> Result<i32> {
    if capacity < EXTRA_ATTRIBUTES {
        return Ok(0);
    }
    put(
        list,
        Attribute { name: c"GcThreadCount".as_ptr(), letter: b'I', description: c"Number of GC threads".as_ptr() },
    );
    Ok(EXTRA_ATTRIBUTES)
}

/// `jmmGCStat`.
#[repr(C)]
pub(super) struct LastCollection {
    index: i64,
    start: i64,
    end: i64,
    before: Handle,
    after: Handle,
    attribute_capacity: i32,
    attributes: *mut i32,
    attribute_count: i32,
}

/// The number, start and end of a collection that is counted.
fn identity(collection: &Collection) -> (i64, i64, i64) {
    let count = collection.counted.map_or(0, |(_, count)| count as i64);
    (count, millis(collection.start), millis(collection.start + collection.took.real))
}

fn fill_usages(thread: &mut Thread, array: Handle, snapshot: &Snapshot) -> Result<()> {
    Pool::ALL.into_iter().try_for_each(|pool| {
        pool.report(thread, pool.usage_in(snapshot)).map(|usage| thread.set_element(array, pool as usize, Some(usage)))
    })
}

pub(super) fn last_collection(thread: &mut Thread, manager: Handle, out: *mut LastCollection) -> Result<()> {
    // SAFETY: the caller has set the arrays and the room for attributes. The rest is only written.
    let out = unsafe { &mut *out };
    out.index = 0;
    let Some(collection) = collector_stats(thread, manager)?.last else { return Ok(()) };
    fill_usages(thread, out.before, &collection.before)?;
    fill_usages(thread, out.after, &collection.after)?;
    (out.index, out.start, out.end) = identity(&collection);
    out.attribute_count = if out.attribute_capacity < EXTRA_ATTRIBUTES { -1 } else { EXTRA_ATTRIBUTES };
    if out.attribute_count > 0 {
        put(out.attributes, collection.workers as i32);
    }
    Ok(())
}

/// A `GcInfo`, for the notification from the collector whose bean is `manager`.
pub(super) fn new_gc_info(thread: &mut Thread, manager: Handle, collection: &Collection) -> Result<Handle> {
    let descriptor = "()Lcom/sun/management/internal/GcInfoBuilder;";
    let builder = thread.call_named(thread.class_of(manager), "getGcInfoBuilder", descriptor, args![manager])?;
    let usage_array = boot_class(thread, "java/lang/management/MemoryUsage")?.array_class(thread)?;
    let mut usages = |snapshot| {
        let array = thread.new_array(usage_array, Pool::ALL.len() as i32)?;
        fill_usages(thread, array, snapshot).map(|()| array)
    };
    let (before, after) = (usages(&collection.before)?, usages(&collection.after)?);
    let box_int = |thread: &mut Thread, value: usize| {
        thread.boxed(tenure_classfile::descriptor::Kind::Int, (value as i32).into())
    };
    let attributes = thread.new_object_array(known().object, [collection.workers], box_int)?;
    let (class, (index, start, end)) = (boot_class(thread, "com/sun/management/GcInfo")?, identity(collection));
    let descriptor = "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
                      [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    thread.construct(class, descriptor, args![builder, index, start, end, before, after, attributes])
}
