//! The command line: `java`'s grammar, the one table of `-XX:` flags, and the defaults that depend on the machine.
//!
//! There are two layers, as in the JDK. [`Command::parse`] is the launcher's: it expands argument files and splits the
//! arguments into the VM's and the program's. [`Options::parse`] is the VM's, and also serves `JNI_CreateJavaVM`.
//! Arguments stay bytes, because they are in the locale's encoding, which only the class library interprets.

#![forbid(unsafe_code)]

mod argfile;
mod class_path;
mod command;
mod ergonomics;
pub mod flags;
mod host;
mod jdk;
pub mod log;
mod vm;

pub use command::{Command, Launch, Report, Stream, Target, Tool};
pub use ergonomics::{Collector, MAX_HEAP};
pub use flags::Flags;
pub use host::Host;
pub use jdk::Jdk;
pub use vm::{Agent, Assertions, Mode, Options, Sharing};

/// Why the VM cannot start: the cause and, where there is one, the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

type Result<T> = std::result::Result<T, Error>;

/// Returns an [`Error`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::Error(format!($($message)+)))
    };
}

pub(crate) use refuse;

/// An argument, or part of one, from its bytes.
fn os(bytes: &[u8]) -> std::ffi::OsString {
    std::os::unix::ffi::OsStringExt::from_vec(bytes.to_vec())
}

/// An argument, or part of one, for a message or where only ASCII has a meaning.
fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// What precedes the first `separator`, and what follows it.
fn split_once(bytes: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    match bytes.iter().position(|&byte| byte == separator) {
        Some(at) => (&bytes[..at], Some(&bytes[at + 1..])),
        None => (bytes, None),
    }
}

/// The value of a flag such as `ErrorFile`, in which `%p` stands for the process id.
pub fn with_process_id(pattern: &str) -> String {
    pattern.replace("%p", &std::process::id().to_string())
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The distance is quadratic, and nothing that long is near a name.
    let word = Some(word).filter(|word| word.len() < 100)?.to_ascii_lowercase();
    let scored = candidates.into_iter().map(|name| (strsim::osa_distance(&word, &name.to_ascii_lowercase()), name));
    scored
        .filter(|(distance, name)| distance * 3 <= name.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// As `println!`, but a stream that is closed or full is no reason for a VM to stop.
#[macro_export]
macro_rules! say {
    ($($text:tt)*) => {{
        let _ = std::io::Write::write_all(&mut std::io::stdout(), (format!($($text)*) + "\n").as_bytes());
    }};
}

/// As [`say!`], to standard error.
#[macro_export]
macro_rules! warn {
    ($($text:tt)*) => {{
        let _ = std::io::Write::write_all(&mut std::io::stderr(), (format!($($text)*) + "\n").as_bytes());
    }};
}
