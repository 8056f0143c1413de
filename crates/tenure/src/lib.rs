//! Puts the VM together from its crates, for the `tenure` launcher and for programs that embed a JVM.

mod caching;
mod crash;
mod embed;
mod explaining;
mod logging;
mod tracing;

use std::ffi::OsString;

use tenure_options::{Host, Jdk, Options, say, warn};
use tenure_runtime::{Caches, Engine, Thread};

pub use self::caching::open_caches;

/// Reads the VM's options, and prints the notes and warnings that they draw and the listings that they ask for.
pub fn configure(arguments: &[OsString], jdk: Jdk, host: &Host) -> Result<Options, tenure_options::Error> {
    let options = Options::parse(arguments, jdk, host)?;
    options.notes.iter().for_each(|note| warn!("{note}"));
    if options.flags.print_command_line_flags {
        say!("{}", options.flags.command_line());
    }
    if options.flags.print_flags_final {
        say!("{}", options.flags.listing().trim_end());
    }
    Ok(options)
}

/// Boots the VM, with the calling thread as `main`. The error is a message for the user.
pub fn start(options: Options, caches: Option<Caches>) -> Result<&'static mut Thread, String> {
    // First, because the engine's handler of null checks passes other faults on to the one that it finds.
    crash::install();
    let engine = engine(&options)?;
    tenure_jdk::create_vm(options, engine, caches, |vm| {
        logging::start(vm).and_then(|()| explaining::start(vm)).map(|()| tracing::start(vm))
    })
    .map_err(|error| format!("Error occurred during initialization of VM\n{error}"))
}

#[cfg(target_arch = "x86_64")]
fn engine(options: &Options) -> Result<Box<dyn Engine>, String> {
    Ok(Box::new(tenure_jit::engine(options, tenure_jit_x64::X64::host(options.flags.use_avx > 0))))
}

#[cfg(not(target_arch = "x86_64"))]
fn engine(_: &Options) -> Result<Box<dyn Engine>, String> {
    Err(format!("Tenure runs only on x86-64. It has no port to {}.", std::env::consts::ARCH))
}
