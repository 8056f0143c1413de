//! What a port to another processor must supply, as `x86_64.rs` describes it. The VM refuses to start without a port,
//! so the constants have no meaning.

use tenure_runtime::{Method, Thread, unported};

use crate::continuation::Thawing;

pub const REGISTER_ARGUMENTS: usize = 5;
pub const HELPER_REGISTER: u8 = 0;
pub(crate) const RESULT_REGISTER: u8 = 0;
pub const CALL_BYTES: usize = 4;
pub(crate) const ENTRY_BYTES: i32 = 0;
pub(crate) const THAWING_OFFSET: i32 = 0;
pub const CALL_THROUGH_METHOD: [u8; CALL_BYTES] = [0; CALL_BYTES];
pub const FAR_JUMP: [u8; 0] = [];

unported! {
    pub(super) fn saved_offset(register: u8) -> i32;
    pub(crate) fn call_instruction(address: usize, target: usize) -> [u8; CALL_BYTES];
    pub(crate) fn can_rewrite_call(address: usize) -> bool;
    pub(crate) unsafe fn rewrite_call(address: usize, instruction: [u8; CALL_BYTES]);
    pub(crate) unsafe fn enter(method: *const Method, thread: *mut Thread, arguments: *const u64, count: usize) -> u64;
    pub(crate) unsafe fn enter_thawed(thread: &mut Thread, thawing: &Thawing, bytes: usize) -> u64;
    pub(crate) unsafe fn interpret();
    pub(crate) unsafe fn call_runtime();
    pub(crate) unsafe fn call_runtime_bare();
    pub(crate) unsafe fn deoptimize();
    pub(crate) unsafe fn deoptimize_on_return();
    pub(crate) fn program_counter(context: &libc::ucontext_t) -> usize;
    pub(crate) unsafe fn call_deoptimize_from(context: &mut libc::ucontext_t, return_address: usize);
    pub(crate) fn stack_pointer() -> usize;
}
