//! The stubs for x86-64.
//!
//! Java code runs with the thread in `r15`. A call passes the callee's `Method` in `rdi`, then one word for each
//! argument, floats too, in `rsi`, `rdx`, `rcx`, `r8`, `r9` and on the stack. The result is a word in `rax`. An
//! exception reaches a stub frame as an ordinary return  with `Thread::exception` set.
//!
//! # Safety
//! Of the naked functions, Rust may call only [`enter`]. The others are entered from Java code or from one another,
//! with the registers that each describes.

use std::arch::naked_asm;
use std::mem::offset_of;

use tenure_runtime::{Method, Thread};

use super::StubKind;
use crate::compiled::transfer;
use crate::continuation::Thawing;
use crate::frame::Context;
use crate::interpreter;

/// How many of a Java method's arguments are passed in registers.
pub const REGISTER_ARGUMENTS: usize = 5;

/// The register, by its number in the instruction set, in which the runtime stub takes the function to call.
pub const HELPER_REGISTER: u8 = 11;

pub(crate) const RESULT_REGISTER: u8 = 0;

/// The length of what [`call_instruction`] gives. No two places that a call returns to may be closer.
pub const CALL_BYTES: usize = 5;

/// How much of an `Entry` frame lies below its frame pointer.
pub(crate) const ENTRY_BYTES: i32 = 64;

/// Where an `Entry` frame has the address of a [`Thawing`], or zero.
pub(crate) const THAWING_OFFSET: i32 = -ENTRY_BYTES;

const ANCHOR: usize = Context::OFFSET + offset_of!(Context, anchor);

/// Registers 0 to 15 are the general ones, and 16 to 31 the vector ones.
pub(super) fn saved_offset(register: u8) -> i32 {
    if register < 16 { -144 + 8 * i32::from(register) } else { -400 + 16 * i32::from(register - 16) }
}

/// A call of `target` to be placed at `address`, which is within 2 GB of it.
pub(crate) fn call_instruction(address: usize, target: usize) -> [u8; CALL_BYTES] {
    let [a, b, c, d] = (target.wrapping_sub(address + CALL_BYTES) as u32).to_le_bytes();
    [0xe8, a, b, c, d]
}

/// `call [rdi]`, padded with prefixes to the length of a direct call.
pub const CALL_THROUGH_METHOD: [u8; CALL_BYTES] = [0x2e, 0x2e, 0xff, 0x57, offset_of!(Method, entry) as u8];

/// A store within one such block is seen whole, by instruction fetch too.
const FETCH_BYTES: usize = 32;

pub(crate) fn can_rewrite_call(address: usize) -> bool {
    address % FETCH_BYTES + CALL_BYTES <= FETCH_BYTES
}

/// # Safety
/// There is a call at `address`, of which [`can_rewrite_call`] holds, and no other thread writes the code meanwhile.
pub(crate) unsafe fn rewrite_call(address: usize, instruction: [u8; CALL_BYTES]) {
    let start = address.min(address / FETCH_BYTES * FETCH_BYTES + FETCH_BYTES - 8);
    // SAFETY: the word is in the call's block, which is in the same code.
    unsafe {
        let mut word = std::ptr::with_exposed_provenance::<[u8; 8]>(start).read();
        word[address - start..][..CALL_BYTES].copy_from_slice(&instruction);
        std::arch::asm!("mov [{}], {}", in(reg) start, in(reg) u64::from_le_bytes(word), options(nostack, preserves_flags));
    }
}

/// A jump to the address that follows it, which changes no register.
pub const FAR_JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

/// Calls the method in `rdi` with the `rcx` words at `r10`. At least five words there must be readable.
macro_rules! call_with_array {
    () => {
        "cmp rcx, 5
         jbe 8f
         test cl, 1
         jnz 7f
         push rax
      7: push qword ptr [r10 + rcx * 8 - 8]
         dec rcx
         cmp rcx, 5
         ja 7b
      8: mov rsi, [r10]
         mov rdx, [r10 + 8]
         mov rcx, [r10 + 16]
         mov r8, [r10 + 24]
         mov r9, [r10 + 32]
         call r11"
    };
}

/// Returns from the `Entry` frame at `rbp`.
macro_rules! leave_entry {
    () => {
        "mov rcx, [rbp - 16]
         mov [r15 + {anchor}], rcx
         lea rsp, [rbp - 56]
         .irp register, r15, r14, r13, r12, rbx
         pop \\register
         .endr
         leave
         ret"
    };
}

/// Begins a `Runtime` frame, with its thread and itself as the arguments of a call. `$save` may fill the frame.
macro_rules! begin_runtime_frame {
    ($($save:literal)?) => {
        concat!(
            "push rbp
             mov rbp, rsp
             push {runtime}
             sub rsp, 392
             ",
            $($save,)?
            "
             mov [r15 + {anchor}], rbp
             mov rdi, r15
             mov rsi, rbp"
        )
    };
}

macro_rules! save_registers {
    () => {
        begin_runtime_frame!(
            ".set .Lplace, -144
         .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14
         mov [rbp + .Lplace], \\register
         .set .Lplace, .Lplace + 8
         .endr
         .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
         movups [rbp - 400 + 16 * \\n], xmm\\n
         .endr"
        )
    };
}

/// Calls `method` from Rust.
///
/// # Safety
/// `thread` is the calling thread, and `arguments` has the method's `count` arguments and at least five readable words.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn enter(
    method: *const Method,
    thread: *mut Thread,
    arguments: *const u64,
    count: usize,
) -> u64 {
    naked_asm!(
        "push rbp
         mov rbp, rsp
         push {entry}
         push qword ptr [rsi + {anchor}]
         .irp register, rbx, r12, r13, r14, r15
         push \\register
         .endr
         push 0
         mov r15, rsi
         mov r10, rdx
         mov r11, [rdi]",
        call_with_array!(),
        leave_entry!(),
        entry = const StubKind::Entry as usize,
        anchor = const ANCHOR,
    )
}

/// As [`enter`], but goes on with frozen frames that take `bytes` of the native stack.
///
/// # Safety
/// As for [`enter`], and both stacks have room for the frames.
pub(crate) unsafe fn enter_thawed(thread: &mut Thread, thawing: &Thawing, bytes: usize) -> u64 {
    // `enter` reads nothing of a method but its first word.
    let entry = thaw as *const ();
    let arguments = [std::ptr::from_ref(thawing).expose_provenance() as u64, bytes as u64, 0, 0, 0];
    // SAFETY: the caller's promise.
    unsafe { enter((&raw const entry).cast(), thread, arguments.as_ptr(), 2) }
}

/// An activation starts its instruction over. Any other piece is returned to, with the pending exception or the context's result.
#[unsafe(naked)]
unsafe extern "C" fn thaw() {
    naked_asm!(
        "sub rsp, rdx
         and rsp, -16
         mov rdi, r15
         mov rdx, rbp
         call {place}
         mov rbp, rax
         lea rsp, [rbp - 16]
         cmp qword ptr [rbp - 8], {activation}
         jne 2f
         mov rdi, r15
         call {proceed}
         jmp {obey}
      2: cmp qword ptr [r15 + {exception}], 0
         jne {unwind}
         mov rax, [r15 + {result}]
         leave
         ret",
        activation = const StubKind::Activation as usize,
        exception = const offset_of!(Thread, exception),
        result = const Context::OFFSET + offset_of!(Context, result),
        unwind = sym unwind,
        place = sym crate::continuation::place,
        proceed = sym interpreter::proceed,
        obey = sym obey,
    )
}

/// The entry of every method that has no compiled code. Compiled code also comes here, before it has a frame, when it
/// must poll, is short of stack, or has run out its countdown.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn interpret() {
    naked_asm!(
        "push rbp
         mov rbp, rsp
         push {activation}
         .irp register, r9, r8, rcx, rdx, rsi
         push \\register
         .endr
         mov [r15 + {anchor}], rbp
         mov rsi, rdi
         mov rdi, r15
         mov rdx, rsp
         lea rcx, [rbp + 16]
         call {start}
         jmp {obey}",
        activation = const StubKind::Activation as usize,
        anchor = const ANCHOR,
        start = sym interpreter::start,
        obey = sym obey,
    )
}

/// The rest of an activation: carries out the [`interpreter::Request`] in `rax` and `rdx`, and resumes the interpreter.
#[unsafe(naked)]
unsafe extern "C" fn obey() {
    naked_asm!(
        "2: cmp rax, {last_verb}
            jbe 3f
            mov r11, rax
            mov r10, rdx
            mov rdi, [r10 - 16]
            mov rcx, [r10 - 8]",
            call_with_array!(),
           "lea rsp, [rbp - 16]
            mov [r15 + {anchor}], rbp
            mov rdi, r15
            mov rsi, rax
            call {resume}
            jmp 2b
         3: cmp eax, {throw}
            jae 4f
            mov rax, rdx
            leave
            ret
         4: je {unwind}
            cmp eax, {last_verb}
            jne 5f
            mov rbp, rdx",
            leave_entry!(),
        "5:
            lea rsp, [rbp - 16]
            sub rsp, rdx
            mov rdi, r15
            mov rsi, rbp
            call {relocate}
            mov rbp, rax
            lea rsp, [rbp - 16]
            mov rdi, r15
            call {proceed}
            jmp 2b",
        last_verb = const interpreter::Request::ABANDON,
        throw = const interpreter::Request::THROW,
        anchor = const ANCHOR,
        resume = sym interpreter::resume,
        proceed = sym interpreter::proceed,
        relocate = sym crate::stack::relocate,
        unwind = sym unwind,
    )
}

/// Leaves the stub frame at `rbp` with an exception, and every compiled frame beneath that has no use for it.
#[unsafe(naked)]
unsafe extern "C" fn unwind() {
    naked_asm!(
        "lea rsp, [rbp - 16]
         mov rdi, rbp
         call {find}
         mov rbp, rax
         leave
         test edx, edx
         jnz {deoptimize}
         ret",
        find = sym transfer::unwind,
        deoptimize = sym deoptimize,
    )
}

/// A stub that calls a [`crate::compiled::Helper`], between the code that makes its frame and the code that restores.
macro_rules! runtime_call {
    ($prologue:expr, $restore:expr) => {
        naked_asm!(
            $prologue,
            "mov rdx, r11
             call {dispatch}
             cmp eax, {deoptimized}
             ja {unwind}
             je {replace}",
            $restore,
            "leave
             ret",
            runtime = const StubKind::Runtime as usize,
            deoptimized = const transfer::Verdict::Deoptimize as usize,
            anchor = const ANCHOR,
            dispatch = sym transfer::dispatch,
            unwind = sym unwind,
            replace = sym replace_frame,
        )
    };
}

/// Calls a helper for compiled code, and preserves every register.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call_runtime() {
    runtime_call!(
        save_registers!(),
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
         movups xmm\\n, [rbp - 400 + 16 * \\n]
         .endr
         lea rsp, [rbp - 144]
         .irp register, rax, rcx, rdx, rbx, rsi, rsi, rsi, rdi, r8, r9, r10, r11, r12, r13, r14
         pop \\register
         .endr"
    )
}

/// As [`call_runtime`], but its frame has only the places of the registers, and none is preserved.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call_runtime_bare() {
    runtime_call!(begin_runtime_frame!(), "")
}

/// Continues the calling compiled frame in the interpreter, from the state at the return address.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn deoptimize() {
    naked_asm!(
        save_registers!(),
        "jmp {replace}",
        runtime = const StubKind::Runtime as usize,
        anchor = const ANCHOR,
        replace = sym replace_frame,
    )
}

/// What invalid code calls, from each place that a call returns to.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn deoptimize_on_return() {
    naked_asm!("sub qword ptr [rsp], {length}", "jmp {deoptimize}", length = const CALL_BYTES, deoptimize = sym deoptimize)
}

/// Turns the compiled frame beneath the `Runtime` frame at `rbp` into an activation.
#[unsafe(naked)]
unsafe extern "C" fn replace_frame() {
    naked_asm!(
        "mov rdi, r15
         mov rsi, rbp
         call {rebuild}
         mov rbp, [rbp]
         lea rsp, [rbp - 16]
         mov qword ptr [rbp - 8], {activation}
         mov [r15 + {anchor}], rbp
         mov rdi, r15
         call {proceed}
         jmp {obey}",
        activation = const StubKind::Activation as usize,
        anchor = const ANCHOR,
        rebuild = sym crate::compiled::deopt::rebuild,
        proceed = sym interpreter::proceed,
        obey = sym obey,
    )
}

pub(crate) fn program_counter(context: &libc::ucontext_t) -> usize {
    context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize
}

/// Makes an interrupted thread go on as if it had called [`deoptimize`] with this return address.
///
/// # Safety
/// It was running compiled code, which keeps nothing below its stack pointer.
pub(crate) unsafe fn call_deoptimize_from(context: &mut libc::ucontext_t, return_address: usize) {
    let registers = &mut context.uc_mcontext.gregs;
    registers[libc::REG_RSP as usize] -= 8;
    registers[libc::REG_RIP as usize] = deoptimize as *const () as i64;
    // SAFETY: the caller's promise. The signal's own frame lies beyond the red zone.
    unsafe {
        std::ptr::with_exposed_provenance_mut::<usize>(registers[libc::REG_RSP as usize] as usize).write(return_address)
    };
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}
