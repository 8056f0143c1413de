//! Turns the compiler's graph into x86-64 code, in one walk that also allocates the registers.
//!
//! The allocator knows where every value is at every instruction, so a stack map or a frame state is only a row in a
//! table. It costs no code, and forces nothing into memory.

#![forbid(unsafe_code)]

mod asm;
mod generate;
mod layout;
mod liveness;
mod null_checks;

use tenure_cache::Digest;
use tenure_engine::compiled::Layout;
use tenure_heap::Barriers;
use tenure_jit::ir::{Graph, Kernel, Op, Order, Unary};
use tenure_jit::{Backend, Job};
use tenure_runtime::vm;

/// The backend, with the extensions that it may use.
#[derive(Clone, Copy, Hash)]
pub struct X64 {
    /// All that the processor says of its extensions, since intrinsics ask it too.
    features: [u32; 4],
    sse41: bool,
    popcnt: bool,
    /// BMI1, BMI2 and `lzcnt`.
    bit_manipulation: bool,
    fma: bool,
    avx2: bool,
    /// The system lets a monitor be freed without a fence.
    releases_plainly: bool,
}

impl X64 {
    /// For this processor. Without `use_avx` it keeps to what processors had before AVX.
    #[cfg(target_arch = "x86_64")]
    pub fn host(use_avx: bool) -> X64 {
        use std::arch::is_x86_feature_detected;
        use std::arch::x86_64::{__cpuid, __cpuid_count};

        let (basic, extended) = (__cpuid(1), __cpuid_count(7, 0));
        X64 {
            features: [basic.ecx, basic.edx, extended.ebx, extended.ecx],
            sse41: is_x86_feature_detected!("sse4.1"),
            popcnt: is_x86_feature_detected!("popcnt"),
            bit_manipulation: use_avx
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("lzcnt"),
            avx2: use_avx && is_x86_feature_detected!("avx2"),
            fma: use_avx && is_x86_feature_detected!("fma"),
            releases_plainly: tenure_heap::prepare_heavy_fence(),
        }
    }
}

impl Backend for X64 {
    fn supports(&self, op: Op) -> bool {
        match op {
            Op::Unary(Unary::Floor | Unary::Ceil | Unary::Rint) => self.sse41,
            Op::Unary(Unary::BitCount) => self.popcnt,
            Op::Unary(Unary::LeadingZeros | Unary::TrailingZeros) => self.bit_manipulation,
            Op::FusedMultiplyAdd => self.fma,
            _ => true,
        }
    }

    fn lanes(&self, kernel: &Kernel) -> Option<usize> {
        generate::lanes(kernel).filter(|_| self.avx2)
    }

    fn edition(&self) -> Digest {
        // Code finds the cards through its thread.
        let Barriers { encoding, snapshot, card_base: _, card_shift, dirty, conditional } = vm().heap.barriers();
        let barriers = (encoding.shift, snapshot, card_shift, dirty, conditional);
        Digest::of(&(self, barriers, vm().options.flags.implicit_null_checks))
    }

    fn emit(&self, graph: &mut Graph, order: &Order, job: &Job) -> Option<(Vec<u8>, Layout)> {
        let barriers = vm().heap.barriers();
        if vm().options.flags.implicit_null_checks {
            null_checks::fuse(graph, order, barriers.snapshot);
        }
        generate::generate(*self, barriers, graph, order, job)
    }
}
