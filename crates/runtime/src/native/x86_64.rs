//! Calls to C functions whose signature is known only at run time, by the System V ABI for x86-64.

use std::arch::{asm, naked_asm};

use smallvec::SmallVec;

use super::{Callback, Place};

/// The numbers of the registers that integer arguments go in, in order.
const ARGUMENT_REGISTERS: [usize; 6] = [7, 6, 2, 1, 8, 9];

fn argument_index(register: usize) -> Option<usize> {
    ARGUMENT_REGISTERS.iter().position(|&it| it == register)
}

/// `rax`, `rdx`, `xmm0` and `xmm1`.
#[derive(Default)]
#[repr(C)]
pub struct Returned([u64; 4]);

impl Returned {
    pub const INTEGER: Place = Place::Integer(0);
    pub const FLOAT: Place = Place::Vector(0);

    fn index(place: Place) -> usize {
        match place {
            Place::Vector(number) => 2 + number,
            Place::Integer(number) | Place::Stack(number) => number.min(1),
        }
    }

    pub fn get(&self, place: Place) -> u64 {
        self.0[Returned::index(place)]
    }

    pub fn set(&mut self, place: Place, word: u64) {
        self.0[Returned::index(place)] = word;
    }
}

/// What C passed to a callback, as [`receive`] lays it out below its frame pointer.
#[repr(C)]
pub struct Incoming {
    integers: [u64; 6],
    floats: [u64; 8],
    stack: *const u64,
}

impl Incoming {
    /// # Safety
    /// The caller passed an argument there.
    pub unsafe fn get(&self, place: Place) -> u64 {
        match place {
            Place::Integer(number) => argument_index(number).map_or(0, |index| self.integers[index]),
            Place::Vector(number) => self.floats[number],
            // SAFETY: the caller's promise.
            Place::Stack(offset) => unsafe { self.stack.byte_add(offset).read() },
        }
    }
}

/// The code of a C function of any signature that calls `callback` with `data`.
pub fn callback_thunk<T>(callback: Callback<T>, data: &T) -> Vec<u8> {
    let [data, callback, receive] =
        [std::ptr::from_ref(data).expose_provenance(), callback as usize, receive as *const () as usize]
            .map(usize::to_le_bytes);
    // mov r10, data; mov r11, callback; mov rax, receive; jmp rax
    [&[0x49, 0xba][..], &data, &[0x49, 0xbb], &callback, &[0x48, 0xb8], &receive, &[0xff, 0xe0]].concat()
}

#[unsafe(naked)]
unsafe extern "C" fn receive() {
    naked_asm!(
        "push rbp
         mov rbp, rsp
         sub rsp, 160
         .set .Lword, 0
         .irp register, rdi, rsi, rdx, rcx, r8, r9
         mov [rsp + .Lword], \\register
         .set .Lword, .Lword + 8
         .endr
         .irp n, 0, 1, 2, 3, 4, 5, 6, 7
         movq [rsp + 48 + 8 * \\n], xmm\\n
         .endr
         lea rax, [rbp + 16]
         mov [rsp + 112], rax
         mov rdi, r10
         mov rsi, rsp
         lea rdx, [rsp + 128]
         call r11
         mov rax, [rsp + 128]
         mov rdx, [rsp + 136]
         movq xmm0, [rsp + 144]
         movq xmm1, [rsp + 152]
         leave
         ret"
    )
}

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

    /// Passes a word where the caller has worked out that it goes.
    pub fn set(&mut self, place: Place, word: u64) {
        match place {
            // `rax` is always given the most vector registers that a variadic call could use.
            Place::Integer(number) => argument_index(number).into_iter().for_each(|index| self.integers[index] = word),
            Place::Vector(number) => self.floats[number] = word,
            Place::Stack(offset) => {
                self.stack.resize(self.stack.len().max(offset / 8 + 1), 0);
                self.stack[offset / 8] = word;
            }
        }
    }

    /// The signature says which of the returned registers is meant.
    ///
    /// # Safety
    /// `function` is a C function that takes these arguments, and it is sound to call it with them.
    pub unsafe fn invoke(&self, function: usize) -> Returned {
        let mut returned = [0; 4];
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
                "call r13",
                "mov rsp, r12",
                in("r13") function,
                inout("rax") 8u64 => returned[0],
                in("r10") self.stack.len(), in("r11") self.stack.as_ptr(), out("r12") _,
                in("rdi") self.integers[0], in("rsi") self.integers[1], inout("rdx") self.integers[2] => returned[1],
                in("rcx") self.integers[3], in("r8") self.integers[4], in("r9") self.integers[5],
                inout("xmm0") self.floats[0] => returned[2], inout("xmm1") self.floats[1] => returned[3],
                in("xmm2") self.floats[2], in("xmm3") self.floats[3], in("xmm4") self.floats[4],
                in("xmm5") self.floats[5], in("xmm6") self.floats[6], in("xmm7") self.floats[7],
                clobber_abi("C"),
            );
        }
        Returned(returned)
    }
}

/// A call whose arguments all go in registers, worked out once: for each register, the index of the word that it gets.
#[derive(Clone, Copy, Default)]
pub struct RegisterCall {
    integers: [u8; 6],
    floats: [u8; 8],
}

impl RegisterCall {
    /// `None` if the place is no register.
    pub fn set(&mut self, place: Place, index: u8) -> Option<()> {
        match place {
            Place::Integer(number) => {
                argument_index(number).into_iter().for_each(|register| self.integers[register] = index)
            }
            Place::Vector(number) => self.floats[number] = index,
            Place::Stack(_) => return None,
        }
        Some(())
    }

    /// The words in [`Returned::INTEGER`] and [`Returned::FLOAT`].
    ///
    /// # Safety
    /// As for [`CCall::invoke`], and `words` has a first word and one at each index that was set.
    #[inline]
    pub unsafe fn invoke(&self, function: usize, words: *const u64) -> (u64, u64) {
        let (integer, float);
        // SAFETY: the caller's promise.
        unsafe {
            let [a, b, c, d, e, f] = self.integers.map(|index| words.add(index.into()).read());
            let floats = self.floats.map(|index| words.add(index.into()).cast::<f64>().read());
            asm!(
                "call {}",
                in(reg) function,
                inout("rax") 8u64 => integer,
                in("rdi") a, in("rsi") b, in("rdx") c, in("rcx") d, in("r8") e, in("r9") f,
                inout("xmm0") floats[0] => float, in("xmm1") floats[1], in("xmm2") floats[2], in("xmm3") floats[3],
                in("xmm4") floats[4], in("xmm5") floats[5], in("xmm6") floats[6], in("xmm7") floats[7],
                clobber_abi("C"),
            );
        }
        (integer, f64::to_bits(float))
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
        let bits = unsafe { call.invoke(digits as *const () as usize) }.get(super::Returned::FLOAT);
        assert_eq!(f64::from_bits(bits), 123_456_789.75);
    }
}
