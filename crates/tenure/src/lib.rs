//! Puts the VM together from its crates, for the `tenure` launcher and for programs that embed a JVM.

mod caching;
mod crash;
mod embed;
mod explaining;
mod logging;
mod tracing;

use std::ffi::OsString;

use tenure_jit_x64::X64;
use tenure_options::{Host, Jdk, Options, warn};
use tenure_runtime::{Caches, Engine, Thread};

pub use self::caching::open_caches;

/// Reads the VM's options, and prints the notes and warnings that they draw.
pub fn configure(arguments: &[OsString], jdk: Jdk, host: &Host) -> Result<Options, tenure_options::Error> {
    let options = Options::parse(arguments, jdk, host)?;
    options.notes.iter().for_each(|note| warn!("{note}"));
    Ok(options)
}

/// Boots the VM, with the calling thread as `main`. The error is a message for the user.
pub fn start(options: Options, caches: Option<Caches>) -> Result<&'static mut Thread, String> {
    crash::install();
    let engine = engine(&options);
    tenure_jdk::create_vm(options, engine, caches, |vm| {
        logging::start(vm).and_then(|()| explaining::start(vm)).map(|()| tracing::start(vm))
    })
    .map_err(|error| format!("Error occurred during initialization of VM\n{error}"))
}

fn engine(options: &Options) -> Box<dyn Engine> {
    Box::new(tenure_jit::engine(options, X64::host(options.flags.use_avx > 0)))
}
