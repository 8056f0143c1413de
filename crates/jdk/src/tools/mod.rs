//! What the JDK's tools ask of a running VM: `jps` and `jstat` read its counters, and `jcmd`, `jmap`, `jstack` and
//! `jinfo` attach to it and run commands.

pub(crate) mod attach;
pub(crate) mod commands;
pub(crate) mod counters;
pub(crate) mod graph;
pub(crate) mod hprof;
mod paths;
mod reports;
mod why_alive;

pub use self::graph::Strength as Retention;
pub use self::paths::root_paths;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tenure_options::{say, with_process_id};
use tenure_runtime::{Observer, Thread, vm};

/// Where tools look, whatever `java.io.tmpdir` says.
const SHARED_FOLDER: &str = "/tmp";

/// The files by which tools find the VM; `None` once they have been removed for good.
static PUBLISHED: Mutex<Option<Vec<PathBuf>>> = Mutex::new(Some(Vec::new()));

/// Has `create` make a file that is to be removed at exit, unless the process is exiting already.
fn publish<T>(path: &Path, create: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<T> {
    let mut published = PUBLISHED.lock();
    let paths = published.as_mut().ok_or(std::io::ErrorKind::Interrupted)?;
    create().inspect(|_| paths.push(path.to_owned()))
}

/// Removes the files at exit.
pub(crate) struct Cleaner;

impl Observer for Cleaner {
    fn exiting(&self) {
        PUBLISHED.lock().take().into_iter().flatten().for_each(|path| _ = std::fs::remove_file(path));
    }
}

fn own_user() -> libc::uid_t {
    // SAFETY: always sound.
    unsafe { libc::geteuid() }
}

/// Does what the flags ask at the first `OutOfMemoryError`.
pub(crate) fn out_of_memory(thread: &mut Thread, message: &str) {
    let flags = &vm().options.flags;
    if flags.heap_dump_on_out_of_memory_error {
        let mut path = PathBuf::from(with_process_id(&flags.heap_dump_path));
        if path.is_dir() || flags.heap_dump_path.is_empty() {
            path.push(with_process_id("java_pid%p.hprof"));
        }
        say!("java.lang.OutOfMemoryError: {message}");
        say!("{}", hprof::dump_and_report(thread, &path, false, false).trim_end());
    }
    if !flags.on_out_of_memory_error.is_empty() {
        let command = with_process_id(&flags.on_out_of_memory_error);
        say!("#\n# java.lang.OutOfMemoryError: {message}\n#   Executing /bin/sh -c \"{command}\"...");
        if let Err(error) = thread.blocking(|| std::process::Command::new("/bin/sh").args(["-c", &command]).status()) {
            say!("#   It could not be started: {error}");
        }
    }
}
