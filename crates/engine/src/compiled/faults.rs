//! Compiled code leaves out a null check where the next access would fault. This turns that fault into a trap.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::{FAULT_SITE_OFFSET, NULL_PAGE_BYTES, cache};
use crate::arch;

static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

pub(super) fn install() {
    // SAFETY: zeroes are an empty `sigaction`, and the handler has the form that `SA_SIGINFO` asks for.
    PREVIOUS.get_or_init(|| unsafe {
        let (mut ours, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        // The earlier handler is called from ours, so it decides which stack they run on.
        libc::sigaction(libc::SIGSEGV, std::ptr::null(), &mut previous);
        ours.sa_sigaction = on_fault as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | previous.sa_flags & libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &ours, &mut previous);
        previous
    });
}

type Handler = extern "C" fn(c_int, &libc::siginfo_t, *mut c_void);

extern "C" fn on_fault(signal: c_int, info: &libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted context, and an address with this signal.
    let (interrupted, address) = unsafe { (&mut *context.cast::<libc::ucontext_t>(), info.si_addr().addr()) };
    let site = arch::program_counter(interrupted) + FAULT_SITE_OFFSET as usize;
    if address < NULL_PAGE_BYTES && cache::find(site).and_then(|code| code.site_at(site)).is_some() {
        // SAFETY: the thread is in compiled code, at a site.
        return unsafe { arch::call_deoptimize_from(interrupted, site) };
    }
    let Some(previous) = PREVIOUS.get() else { return };
    // SAFETY: the handler is called in the form that its flags declare. Any other is put back, to meet the fault again.
    unsafe {
        if previous.sa_flags & libc::SA_SIGINFO != 0 {
            std::mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, context);
        } else {
            libc::sigaction(signal, previous, std::ptr::null_mut());
        }
    }
}
