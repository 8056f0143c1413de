//! What the heap asks of the kernel and the processor.

use std::io;
use std::time::Duration;

use crate::{Address, MB, Span};

pub const CACHE_LINE: usize = 64;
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

    pub fn prefer_huge_pages(&self) {
        self.advise(self.0, libc::MADV_HUGEPAGE);
    }

    /// Gives back the whole pages of `span`, which read as zero afterwards.
    pub fn release(&self, span: Span) {
        self.advise(span, libc::MADV_DONTNEED);
    }

    /// Takes the page faults of `span` now, without changing its contents.
    pub fn populate(&self, span: Span) {
        self.advise(span, libc::MADV_POPULATE_WRITE);
    }

    fn advise(&self, span: Span, advice: i32) {
        let pages = Span { start: span.start.align_up(PAGE), end: span.end.align_down(PAGE) }.within(self.0);
        if !pages.is_empty() {
            // SAFETY: the pages are this mapping's, to which no Rust reference is kept. A kernel may decline the
            // hints; it does not decline MADV_DONTNEED on private anonymous memory.
            unsafe { libc::madvise(pages.start.as_ptr(), pages.bytes(), advice) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this value's own mapping.
        unsafe { libc::munmap(self.0.start.as_ptr(), self.0.bytes()) };
    }
}

/// The process's time in user mode and in the kernel.
pub fn cpu_times() -> (Duration, Duration) {
    // SAFETY: `rusage` is plain data, which the call fills.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (duration(usage.ru_utime), duration(usage.ru_stime))
}

/// Starts loading the cache line of `address`, which need not be mapped.
#[inline(always)]
pub fn prefetch(address: Address) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.as_ptr::<i8>());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// `count_ones` in one instruction, which Rust's baseline for x86-64 leaves out.
#[inline(always)]
pub fn popcount(word: u64) -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        let count: usize;
        // SAFETY: `Heap::new` refuses a processor without the instruction.
        unsafe { std::arch::asm!("popcnt {}, {}", lateout(reg) count, in(reg) word, options(pure, nomem, nostack)) };
        count
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        word.count_ones() as usize
    }
}

pub fn processor_is_supported() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("popcnt");
    #[cfg(not(target_arch = "x86_64"))]
    true
}
