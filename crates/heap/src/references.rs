//! Reference objects.

use crate::Config;
use crate::heap::Core;

pub struct SoftClock;

impl SoftClock {
    pub fn new(_: &Config) -> Self {
        Self
    }

    pub fn advance(&mut self, core: &Core, _used: usize) -> i64 {
        core.now().as_millis() as i64
    }
}
