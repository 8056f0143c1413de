//! Surviving an access to a mapped file that has been cut short, or whose disk is full.
//!
//! The access may be any instruction of compiled code or of a bulk copy, so it cannot throw. Instead a blank page stands
//! in for the missing one until the thread's next poll, which puts the file's page back and throws `InternalError`.

use std::ffi::c_void;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Thread;
use super::peer::FAULTED;

/// Where each page that has been replaced is mapped meanwhile.
static DISPLACED: Mutex<FxHashMap<usize, usize>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

fn page_size() -> usize {
    // SAFETY: always sound.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn pointer(address: usize) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address)
}

fn displace(page: usize) -> Option<usize> {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the page is missing, so nothing can be relying on its contents. It is never left unmapped.
    unsafe {
        // An old length of zero maps a shared page a second time. A private one needs Linux 5.13.
        let mut twin = libc::mremap(pointer(page), 0, page_size(), libc::MREMAP_MAYMOVE);
        if twin == libc::MAP_FAILED {
            twin = libc::mremap(
                pointer(page),
                page_size(),
                page_size(),
                libc::MREMAP_MAYMOVE | libc::MREMAP_DONTUNMAP,
                pointer(0),
            );
        }
        let is_replaced =
            twin != libc::MAP_FAILED && libc::mmap(pointer(page), page_size(), access, kind, -1, 0) != libc::MAP_FAILED;
        is_replaced.then(|| twin.expose_provenance())
    }
}

pub(super) fn restore_pages() {
    for (page, twin) in DISPLACED.lock().drain() {
        // SAFETY: this undoes `displace`.
        unsafe {
            libc::mremap(
                pointer(twin),
                page_size(),
                page_size(),
                libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED,
                pointer(page),
            )
        };
    }
}

impl Thread {
    /// For the handler of a SIGBUS that this thread raised. True if the access can be tried again.
    pub fn absorb_bus_error(&self, address: usize) -> bool {
        if self.mutator.is_native() {
            return false;
        }
        // The signal came from a load or a store of Java's, so the thread is not inside the allocator or this lock.
        let (mut displaced, page) = (DISPLACED.lock(), address & !(page_size() - 1));

        let Some(twin) = displaced.get(&page).copied().or_else(|| displace(page)) else { return false };
        displaced.insert(page, twin);
        self.mutator.poll_word().fetch_or(FAULTED, std::sync::atomic::Ordering::SeqCst);
        true
    }
}
