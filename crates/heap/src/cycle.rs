//! Concurrent cycles. No plan starts one yet.

pub struct Cycle;

impl Cycle {
    pub fn new(_: &crate::Config) -> Self {
        Self
    }
    pub fn current(&self) -> Option<u64> {
        None
    }
    pub fn is_marking(&self) -> bool {
        false
    }
    pub fn await_end(&self, _: Option<u64>) {}
    pub fn hand_over(&self, remembered: &mut Vec<u32>) {
        remembered.clear();
    }
    pub fn shut_down(&self) {}
}

pub fn run_in_background(_: &crate::heap::Core) {}
