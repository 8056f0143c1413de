//! The memory that compiled code lives in, and the map from an address to its [`Code`].

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

use parking_lot::Mutex;

use super::{Code, Layout};
use crate::arch;
use crate::form::Body;

/// Code starts at a multiple of this, and the map has an entry for each.
const GRANULE: usize = 64;

/// Beyond so many bytes the cache asks for huge pages, which spare a large program's instruction TLB.
const SMALL_PAGED: usize = 1 << 20;

struct Cache {
    start: usize,
    map: &'static [AtomicPtr<Code>],
    free: Mutex<FreeRuns>,
}

static CACHE: OnceLock<Cache> = OnceLock::new();

/// Runs of unused granules. No two touch.
#[derive(Default)]
struct FreeRuns {
    by_start: BTreeMap<usize, usize>,
    by_length: BTreeSet<(usize, usize)>,
    total: usize,
}

impl FreeRuns {
    fn remove(&mut self, start: usize, length: usize) {
        self.by_start.remove(&start);
        self.by_length.remove(&(length, start));
        self.total -= length;
    }

    fn give(&mut self, mut start: usize, mut length: usize) {
        if let Some(&after) = self.by_start.get(&(start + length)) {
            self.remove(start + length, after);
            length += after;
        }
        if let Some((&first, &before)) = self.by_start.range(..start).next_back().filter(|(a, b)| *a + *b == start) {
            self.remove(first, before);
            (start, length) = (first, length + before);
        }
        self.by_start.insert(start, length);
        self.by_length.insert((length, start));
        self.total += length;
    }

    /// Takes from the smallest run that is long enough.
    fn take(&mut self, wanted: usize) -> Option<usize> {
        let &(length, start) = self.by_length.range((wanted, 0)..).next()?;
        self.remove(start, length);
        if length > wanted {
            self.give(start + wanted, length - wanted);
        }
        Some(start)
    }
}

fn map_memory(bytes: usize, protection: i32) -> Option<*mut u8> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping affects nothing else.
    let mapping =
        unsafe { libc::mmap(ptr::null_mut(), bytes, protection | libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    (mapping != libc::MAP_FAILED).then(|| mapping.cast())
}

/// Reserves the cache, once. False if the system refuses executable memory.
pub fn reserve(bytes: usize) -> bool {
    let granules = bytes.min(i32::MAX as usize) / GRANULE;
    let memory = map_memory(granules * GRANULE, libc::PROT_EXEC);
    let Some((memory, map)) = memory.zip(map_memory(granules * size_of::<usize>(), 0)) else { return false };
    // SAFETY: it is only advice. A short program never gets as far as the part that it is about.
    unsafe {
        libc::madvise(
            memory.wrapping_add(SMALL_PAGED).cast(),
            (granules * GRANULE).saturating_sub(SMALL_PAGED),
            libc::MADV_HUGEPAGE,
        )
    };
    let jump = [&arch::FAR_JUMP[..], &(arch::deoptimize_on_return as *const () as usize).to_le_bytes()].concat();
    let mut free = FreeRuns::default();
    free.give(1, granules - 1);
    // SAFETY: both mappings are new and never unmapped, and zeroes are null pointers.
    let map = unsafe {
        memory.copy_from(jump.as_ptr(), jump.len());
        std::slice::from_raw_parts(map.cast(), granules)
    };
    super::faults::install();
    CACHE.set(Cache { start: memory.expose_provenance(), map, free: Mutex::new(free) }).is_ok()
}

fn cache() -> &'static Cache {
    CACHE.get().expect("there is code only once the cache is reserved")
}

/// Within reach of a short call from any code.
pub(super) fn invalidation_stub() -> usize {
    cache().start
}

/// The bytes that are in use, and those that are reserved.
pub fn usage() -> (usize, usize) {
    CACHE
        .get()
        .map_or((0, 0), |cache| ((cache.map.len() - cache.free.lock().total) * GRANULE, cache.map.len() * GRANULE))
}

/// The code that `address` lies in. It is good until the next safepoint, or while it has a frame.
#[inline]
pub fn find(address: usize) -> Option<&'static Code> {
    let cache = CACHE.get()?;
    // SAFETY: `free` clears the entries before it drops the code.
    unsafe { cache.map.get(address.wrapping_sub(cache.start) / GRANULE)?.load(Ordering::Acquire).as_ref() }
}

/// Room is left for a patch at the very end.
fn granules(size: usize) -> usize {
    (size + arch::CALL_BYTES).div_ceil(GRANULE)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Full,
    /// Two sites are so close that they could not both be patched.
    Crowded,
}

/// Copies position-independent machine code into the cache.
pub fn install(body: &'static Body, bytes: &[u8], layout: Layout) -> Result<&'static Code, Refusal> {
    let returns = layout.sites.iter().filter(|site| site.is_returned_to()).map(|site| site.offset as usize);
    if returns.clone().zip(returns.skip(1)).any(|(one, next)| next < one + arch::CALL_BYTES) {
        return Err(Refusal::Crowded);
    }
    let (cache, count) = (cache(), granules(bytes.len()));
    let first = cache.free.lock().take(count).ok_or(Refusal::Full)?;
    let start = cache.start + first * GRANULE;
    // SAFETY: the granules were free, so no thread is running them.
    unsafe { ptr::with_exposed_provenance_mut::<u8>(start).copy_from(bytes.as_ptr(), bytes.len()) };
    let code = Code {
        start,
        size: bytes.len(),
        body,
        layout,
        traps: AtomicU32::new(0),
        is_invalid: AtomicBool::new(false),
        was_frozen: AtomicBool::new(false),
    };
    let code = Box::into_raw(Box::new(code));
    cache.map[first..][..count].iter().for_each(|entry| entry.store(code, Ordering::Release));
    // SAFETY: it lives until `free`.
    let code = unsafe { &*code };
    super::links::add(code);
    Ok(code)
}

/// # Safety
/// The code has no frame, nothing will enter it, and no reference to it is used again.
pub unsafe fn free(code: &'static Code) {
    super::links::remove(code);
    let (cache, count) = (cache(), granules(code.size));
    let first = (code.start - cache.start) / GRANULE;
    let owned = cache.map[first].load(Ordering::Relaxed);
    cache.map[first..][..count].iter().for_each(|entry| entry.store(ptr::null_mut(), Ordering::Relaxed));
    cache.free.lock().give(first, count);
    // SAFETY: `install` made the box.
    drop(unsafe { Box::from_raw(owned) });
}

#[cfg(test)]
mod tests {
    use super::FreeRuns;

    #[test]
    fn freed_neighbours_merge_and_the_tightest_run_is_taken() {
        let mut free = FreeRuns::default();
        free.give(0, 10);
        let taken = [3, 2, 4].map(|length| free.take(length));
        assert_eq!(taken, [Some(0), Some(3), Some(5)]);
        free.give(0, 3);
        assert_eq!((free.take(4), free.take(1)), (None, Some(9)));
        free.give(5, 4);
        free.give(3, 2);
        assert_eq!((free.take(9), free.total), (Some(0), 0));
    }
}
