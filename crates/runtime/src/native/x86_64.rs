//! Calls to C functions whose signature is known only at run time, by the System V ABI for x86-64.

use std::arch::asm;

use smallvec::SmallVec;

/// The arguments of one call, sorted into registers and stack.
#[derive(Default)]
pub struct CCall {
    integers: [u64; 6],
    integer_count: usize,
    floats: [u64; 8],
    float_count: usize,
    stack: SmallVec<[u64; 8]>,
}

impl CCall {
    pub fn integer(&mut self, value: u64) {
        match self.integers.get_mut(self.integer_count) {
            Some(register) => *register = value,
            None => self.stack.push(value),
        }
        self.integer_count += 1;
    }

    /// Adds a `float` or a `double`, given as its bits.
    pub fn float(&mut self, bits: u64) {
        match self.floats.get_mut(self.float_count) {
            Some(register) => *register = bits,
            None => self.stack.push(bits),
        }
        self.float_count += 1;
    }

    /// Returns the integer result and the bits of the floating-point result; the signature says which is meant.
    ///
    /// # Safety
    /// `function` is a C function that takes these arguments, and it is sound to call it with them.
    pub unsafe fn invoke(&self, function: usize) -> (u64, u64) {
        let (integer, float): (u64, u64);
        // SAFETY: the stack is aligned on entry, stays so as an even number of words is pushed, and is restored from
        // a register that the callee preserves. The rest is the caller's promise.
        unsafe {
            asm!(
                "mov r12, rsp",
                "test r10b, 1",
                "jz 2f",
                "push 0",
                "2:",
                "sub r10, 1",
                "jb 3f",
                "push qword ptr [r11 + r10 * 8]",
                "jmp 2b",
                "3:",
                "call rax",
                "mov rsp, r12",
                inout("rax") function => integer,
                in("r10") self.stack.len(), in("r11") self.stack.as_ptr(), out("r12") _,
                in("rdi") self.integers[0], in("rsi") self.integers[1], in("rdx") self.integers[2],
                in("rcx") self.integers[3], in("r8") self.integers[4], in("r9") self.integers[5],
                inout("xmm0") self.floats[0] => float, in("xmm1") self.floats[1], in("xmm2") self.floats[2],
                in("xmm3") self.floats[3], in("xmm4") self.floats[4], in("xmm5") self.floats[5],
                in("xmm6") self.floats[6], in("xmm7") self.floats[7],
                clobber_abi("C"),
            );
        }
        (integer, float)
    }
}

#[cfg(test)]
mod tests {
    use super::CCall;

    #[allow(clippy::too_many_arguments)]
    extern "C" fn digits(a: i32, x: f32, b: i64, c: i64, d: i64, e: i64, f: i64, g: i8, y: f64, h: i64, i: i64) -> f64 {
        let integers = [a.into(), b, c, d, e, f, g.into(), h, i];
        integers.iter().fold(0, |sum, digit| sum * 10 + digit) as f64 + f64::from(x) + y
    }

    #[test]
    fn arguments_beyond_the_registers_go_on_the_stack_in_order() {
        let mut call = CCall::default();
        call.float(0.5f32.to_bits().into());
        call.float(0.25f64.to_bits());
        (1..=9).for_each(|digit| call.integer(digit));
        // SAFETY: these are the arguments of `digits`.
        let (_, bits) = unsafe { call.invoke(digits as *const () as usize) };
        assert_eq!(f64::from_bits(bits), 123_456_789.75);
    }
}
