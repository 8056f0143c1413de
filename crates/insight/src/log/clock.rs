//! From the time since start-up to the time of day.

use std::ffi::CStr;
use std::time::{Duration, Instant, SystemTime};

#[derive(Clone, Copy)]
pub struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    /// Counts back from now, so that it follows any change to the system's clock.
    pub fn since_epoch(self, at: Duration) -> Duration {
        (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + at).saturating_sub(self.0.elapsed())
    }

    /// `2027-01-04T11:04:49.123+0000`.
    pub fn stamp(self, at: Duration, is_utc: bool) -> String {
        let time = self.since_epoch(at);
        let [date, zone] = [c"%Y-%m-%dT%H:%M:%S", c"%z"].map(|pattern| calendar(time, is_utc, pattern));
        format!("{date}.{:03}{zone}", time.subsec_millis())
    }

    /// The time of start-up, as it stands in the names of files.
    pub fn file_stamp(self) -> String {
        calendar(self.since_epoch(Duration::ZERO), false, c"%Y-%m-%d_%H-%M-%S")
    }
}

fn calendar(since_epoch: Duration, is_utc: bool, pattern: &CStr) -> String {
    let (seconds, mut text) = (since_epoch.as_secs() as libc::time_t, [0u8; 64]);
    let split = if is_utc { libc::gmtime_r } else { libc::localtime_r };
    // SAFETY: `tm` is plain data, and each call writes only within what it is given.
    let length = unsafe {
        let mut parts: libc::tm = std::mem::zeroed();
        split(&seconds, &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), pattern.as_ptr(), &parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
