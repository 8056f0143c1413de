//! C's variable argument lists, by the System V ABI for x86-64.

/// The bytes that the six integer registers take in the save area. The eight vector registers follow.
const INTEGER_AREA: u32 = 6 * 8;
const SAVE_AREA: u32 = INTEGER_AREA + 8 * 16;

/// What a `va_list` parameter points to.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u64,
}

impl VaList {
    /// The bits of the next argument.
    ///
    /// # Safety
    /// There is one, and `is_double` says whether it is a `double` or else an integer or a pointer.
    pub unsafe fn next(&mut self, is_double: bool) -> u64 {
        let (offset, end, step) = if is_double {
            (&mut self.float_offset, SAVE_AREA, 16)
        } else {
            (&mut self.integer_offset, INTEGER_AREA, 8)
        };
        // SAFETY: the caller's promise.
        unsafe {
            if *offset < end {
                *offset += step;
                self.registers.byte_add((*offset - step) as usize).read()
            } else {
                self.stack = self.stack.add(1);
                self.stack.sub(1).read()
            }
        }
    }
}

/// The body of a naked function that takes `$fixed` integers or pointers and then `...`. It calls `$target` with the
/// same ones and then a `va_list`.
macro_rules! forward_variadic {
    (1, $target:path) => { $crate::jni::variadic::forward_variadic!(1, "rsi", $target) };
    (2, $target:path) => { $crate::jni::variadic::forward_variadic!(2, "rdx", $target) };
    (3, $target:path) => { $crate::jni::variadic::forward_variadic!(3, "rcx", $target) };
    (4, $target:path) => { $crate::jni::variadic::forward_variadic!(4, "r8", $target) };
    ($fixed:literal, $register:literal, $target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            // The save area, then the list.
            "sub rsp, 200",
            ".cfi_adjust_cfa_offset 200",
            "mov [rsp + 8], rsi",
            "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx",
            "mov [rsp + 32], r8",
            "mov [rsp + 40], r9",
            ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
            "movaps [rsp + 48 + 16 * \\index], xmm\\index",
            ".endr",
            "mov dword ptr [rsp + 176], {fixed} * 8",
            "mov dword ptr [rsp + 180], 48",
            "lea rax, [rsp + 208]",
            "mov [rsp + 184], rax",
            "mov [rsp + 192], rsp",
            concat!("lea ", $register, ", [rsp + 176]"),
            "call {target}",
            "add rsp, 200",
            ".cfi_adjust_cfa_offset -200",
            "ret",
            ".cfi_endproc",
            fixed = const $fixed,
            target = sym $target,
        )
    };
}

pub(super) use forward_variadic;
