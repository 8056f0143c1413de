//! What a port to another processor must supply, as `x86_64.rs` describes it. The VM refuses to start without a port.

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct VaList(usize);

impl VaList {
    tenure_runtime::unported! { pub unsafe fn next(&mut self, is_double: bool) -> u64; }
}

macro_rules! forward_variadic {
    ($fixed:literal, $target:path) => {
        std::arch::naked_asm!("/* {} */", sym $target)
    };
}

pub(super) use forward_variadic;
