//! What the heap asks of the kernel and the processor.

use std::io;
use std::ops::Range;
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;
use std::time::Duration;

use crate::{Address, Encoding, MB, Span};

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
    // Asking the kernel instead would hold a lock that stops every other thread from mapping memory.
    #[cfg(target_arch = "x86_64")]
    for page in span.pieces(PAGE) {
        // SAFETY: the byte is mapped, and a locked instruction that leaves it as it is cannot lose another's write.
        unsafe { std::arch::asm!("lock or byte ptr [{}], 0", in(reg) page.start.0, options(nostack)) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: this changes no contents. An old kernel may decline it.
    unsafe {
        libc::madvise(span.start.align_down(PAGE).as_ptr(), span.bytes(), libc::MADV_POPULATE_WRITE);
    }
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

/// Copies `from` to `to`. If it `is_cold` and long, the copy bypasses the cache, which spares reading the target first.
///
/// # Safety
/// Both are mapped, no other thread uses the target, and that does not start inside `from`.
#[inline(always)]
pub unsafe fn move_bytes(mut from: Span, mut to: Address, is_cold: bool) {
    #[cfg(target_arch = "x86_64")]
    if is_cold && from.bytes() >= 64 * crate::KB {
        use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
        let head = to.align_up(CACHE_LINE) - to;
        // SAFETY: the caller's promise. The streamed lines are aligned, and are fenced before anything can read them.
        unsafe {
            to.as_ptr::<u8>().copy_from(from.start.as_ptr(), head);
            (from.start, to) = (from.start + head, to + head);
            while from.bytes() >= CACHE_LINE {
                prefetch(from.start + 32 * CACHE_LINE);
                let line = from.start.as_ptr::<[__m128i; 4]>().read_unaligned();
                (0..4).for_each(|part| _mm_stream_si128(to.as_ptr::<__m128i>().add(part), line[part]));
                (from.start, to) = (from.start + CACHE_LINE, to + CACHE_LINE);
            }
            _mm_sfence();
        }
    }
    // SAFETY: the caller's promise.
    unsafe { to.as_ptr::<u8>().copy_from(from.start.as_ptr(), from.bytes()) }
}

/// The same address, which the compiler cannot tell is the same.
#[inline(always)]
pub fn opaque(mut address: Address) -> Address {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {} */", inout(reg) address.0, options(pure, nomem, nostack, preserves_flags)) };
    address
}

/// Prefetches ahead of a scan that goes up through memory by steps too uneven for the processor to foresee.
#[derive(Default)]
pub struct Lookahead(Address);

impl Lookahead {
    const DISTANCE: usize = 1536;
    const BURST: usize = 8 * CACHE_LINE;

    #[inline(always)]
    pub fn pass(&mut self, address: Address) {
        if address + Self::DISTANCE > self.0 {
            let start = self.0.max(address);
            (0..Self::BURST).step_by(CACHE_LINE).for_each(|offset| prefetch(start + offset));
            self.0 = start + Self::BURST;
        }
    }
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

/// A bit for each of the sixteen words from `first` that is at least `least`, which is not zero.
///
/// # Safety
/// All of them are mapped, and `first` is aligned for one.
#[inline(always)]
pub unsafe fn sixteen_at_least(first: Address, least: u32) -> u32 {
    // SAFETY: the caller's promise. Volatile, since another thread may be writing the words, each of which is read whole.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::*;
        #[derive(Clone, Copy)]
        #[repr(C, packed(4))]
        struct Four(__m128i);
        // The comparison is signed, so both sides have their top bits flipped.
        let (flip, bound) = (_mm_set1_epi32(i32::MIN), _mm_set1_epi32((least - 1) as i32 ^ i32::MIN));
        let test =
            |index| _mm_cmpgt_epi32(_mm_xor_si128(first.as_ptr::<Four>().add(index).read_volatile().0, flip), bound);
        _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(test(0), test(1)), _mm_packs_epi32(test(2), test(3)))) as u32
    }
    // SAFETY: as above.
    #[cfg(not(target_arch = "x86_64"))]
    (0..16).map(|index| u32::from(unsafe { first.as_ptr::<u32>().add(index).read_volatile() } >= least) << index).sum()
}

/// Like `memmove`, which may go by bytes and so show another thread half of a word.
///
/// # Safety
/// Both ranges are mapped and aligned.
#[inline]
pub unsafe fn move_words(from: *const u32, to: *mut u32, count: usize) {
    /// Moved by one instruction, which cannot split an aligned word.
    #[derive(Clone, Copy)]
    #[repr(C, packed(4))]
    struct Unaligned<T>(T);

    /// Moves the whole `T`s that come first in the direction of the move, and returns the words that are left.
    #[inline(always)]
    unsafe fn by<T: Copy>(from: *const u32, to: *mut u32, words: Range<usize>) -> Range<usize> {
        let step = size_of::<T>() / size_of::<u32>();
        let (count, left) = (words.len() / step, words.len() % step);
        // SAFETY: the caller's promise. Volatile, so that the loops do not become `memmove`.
        let one = |at: usize| unsafe {
            to.add(at).cast::<Unaligned<T>>().write_volatile(from.add(at).cast::<Unaligned<T>>().read_volatile());
        };
        if to.addr().wrapping_sub(from.addr()) >= words.end * size_of::<u32>() {
            (0..count).for_each(|index| one(words.start + index * step));
            words.end - left..words.end
        } else {
            (1..=count).for_each(|index| one(words.end - index * step));
            words.start..words.start + left
        }
    }

    let mut words = 0..count;
    // SAFETY: the caller's promise, and the processor has the feature.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m128i, __m256i};
            #[target_feature(enable = "avx")]
            unsafe fn widely(from: *const u32, to: *mut u32, words: Range<usize>) -> Range<usize> {
                // SAFETY: as above.
                unsafe { by::<__m256i>(from, to, words) }
            }
            if count >= 64 && std::arch::is_x86_feature_detected!("avx") {
                words = widely(from, to, words);
            }
            words = by::<__m128i>(from, to, words);
        }
        words = by::<u64>(from, to, words);
        by::<u32>(from, to, words);
    }
}

/// Runs a hot loop, which must be inlined here. If the processor and the heap allow, it is a copy compiled for
/// x86-64-v3 in which the encoding is a constant.
#[inline(always)]
pub fn specialised<S, R>(state: &mut S, encoding: Encoding, body: impl FnOnce(&mut S, Encoding) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
        fn recent<S, R>(state: &mut S, body: impl FnOnce(&mut S, Encoding) -> R) -> R {
            body(state, Encoding::FINEST)
        }
        if encoding == Encoding::FINEST && has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") {
            // SAFETY: the processor has those features.
            return unsafe { recent(state, body) };
        }
    }
    body(state, encoding)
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

pub fn processor_is_supported() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("popcnt");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

#[cfg(test)]
mod tests {
    #[test]
    fn words_move_as_if_through_a_buffer() {
        let places = [0, 1, 2, 3, 7, 8, 9, 70, 150];
        for (count, from, to) in (0..140).flat_map(|n| places.into_iter().flat_map(move |a| places.map(|b| (n, a, b))))
        {
            let mut words: Vec<u32> = (0..300).collect();
            let (mut expected, start) = (words.clone(), words.as_mut_ptr());
            expected.copy_within(from..from + count, to);
            // SAFETY: both ranges are within the vector.
            unsafe { super::move_words(start.add(from), start.add(to), count) };
            assert_eq!(words, expected, "{count} words from {from} to {to}");
        }
    }
}
