//! What the heap asks of the kernel.

use std::io;
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;
use std::time::Duration;

use crate::{Address, MB, Span, cpu};

pub const PAGE: usize = 4096;
pub const HUGE_PAGE: usize = 2 * MB;

/// Private memory that reads as zero and takes no room until it is written.
pub struct Mapping(Span);

impl Mapping {
    pub fn anywhere(bytes: usize) -> io::Result<Self> {
        Self::map(Address(0), bytes, 0)
    }

    /// Fails if any of the range is already mapped.
    pub fn at(start: Address, bytes: usize) -> io::Result<Self> {
        let mapping = Self::map(start, bytes, libc::MAP_FIXED_NOREPLACE)?;
        // Kernels before 4.17 take the address as a hint.
        if mapping.0.start == start { Ok(mapping) } else { Err(io::ErrorKind::AlreadyExists.into()) }
    }

    fn map(start: Address, bytes: usize, flags: i32) -> io::Result<Self> {
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: without MAP_FIXED, no existing mapping is touched.
        let mapped = unsafe { libc::mmap(start.as_ptr(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if mapped == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(Span::at(Address(mapped.expose_provenance()), bytes)))
    }

    pub fn span(&self) -> Span {
        self.0
    }

    /// Gives back the whole pages of `span`, which read as zero afterwards.
    pub fn release(&self, span: Span) {
        // SAFETY: the pages are this mapping's, to which no Rust reference is kept.
        unsafe { release(span.within(self.0)) }
    }
}

/// Gives back the whole pages of `span`, which read as zero afterwards.
///
/// # Safety
/// It is part of a [`Mapping`], and what it holds is not needed.
pub unsafe fn release(span: Span) {
    let pages = Span { start: span.start.align_up(PAGE), end: span.end.align_down(PAGE) };
    if !pages.is_empty() {
        // SAFETY: the caller's promise. A kernel does not decline this on private anonymous memory.
        unsafe { libc::madvise(pages.start.as_ptr(), pages.bytes(), libc::MADV_DONTNEED) };
    }
}

/// Says which size of page later faults in a mapping should bring.
pub fn prefer_huge_pages(mapping: Span, huge: bool) {
    let mapping = Span { start: mapping.start.align_down(PAGE), ..mapping };
    let advice = if huge { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
    // SAFETY: this changes no contents, and a kernel may decline it.
    unsafe { libc::madvise(mapping.start.as_ptr(), mapping.bytes(), advice) };
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this value's own mapping.
        unsafe { libc::munmap(self.0.start.as_ptr(), self.0.bytes()) };
    }
}

/// Takes the page faults of `span` now, which is part of a mapping that other threads may be using.
pub fn populate(span: Span) {
    // SAFETY: the page is mapped.
    span.pieces(PAGE).for_each(|page| unsafe { cpu::touch(page.start) });
}

/// The same, a sixth faster. But no thread can map memory meanwhile, so it is for a pause. An old kernel does nothing.
pub fn populate_at_once(span: Span) {
    let start = span.start.align_down(PAGE);
    // SAFETY: this changes no contents.
    unsafe { libc::madvise(start.as_ptr(), span.end - start, libc::MADV_POPULATE_WRITE) };
}

/// The processors that the process may use.
fn processors() -> Option<libc::cpu_set_t> {
    // SAFETY: the set is plain data, which the call fills.
    unsafe {
        let mut set = std::mem::zeroed();
        (libc::sched_getaffinity(libc::getpid(), size_of_val(&set), &mut set) == 0).then_some(set)
    }
}

/// Keeps a thread off the caller's processor until it calls [`roam`]. Some schedulers wake a thread where its waker
/// runs, however idle the other processors are, and it would then take turns with the thread that it came to help.
pub fn steer_away(thread: &JoinHandle<()>) {
    let Some(mut others) = processors() else { return };
    // SAFETY: the handle keeps the thread's id valid. An empty set is refused, which is as it should be.
    unsafe {
        if let Ok(own @ ..1024) = usize::try_from(libc::sched_getcpu()) {
            libc::CPU_CLR(own, &mut others);
            libc::pthread_setaffinity_np(thread.as_pthread_t(), size_of_val(&others), &others);
        }
    }
}

/// Lets the calling thread run on any of the process's processors again.
pub fn roam() {
    if let Some(all) = processors() {
        // SAFETY: the call only reads the set.
        unsafe { libc::sched_setaffinity(0, size_of_val(&all), &all) };
    }
}

fn usage(who: i32) -> libc::rusage {
    // SAFETY: `rusage` is plain data, which the call fills.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    }
}

/// The process's time in user mode and in the kernel.
pub fn cpu_times() -> (Duration, Duration) {
    let usage = usage(libc::RUSAGE_SELF);
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (duration(usage.ru_utime), duration(usage.ru_stime))
}

/// The page faults that the calling thread has taken.
pub fn thread_faults() -> usize {
    usage(libc::RUSAGE_THREAD).ru_minflt as usize
}

/// The processor time that the calling thread has had.
pub fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: it takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// False if the kernel, or a sandbox, does not allow [`heavy_fence`]. The first call takes milliseconds if the process has
/// a second thread by then.
pub fn prepare_heavy_fence() -> bool {
    static IS_READY: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
            && membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED)
    });
    *IS_READY
}

/// Has every running thread of the process pass a full fence.
pub fn heavy_fence() {
    // Once it has been prepared, it fails only while the kernel is short of memory.
    while !membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
        std::thread::yield_now();
    }
}
