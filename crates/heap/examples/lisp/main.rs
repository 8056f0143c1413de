//! A small Lisp on the heap, with closures, proper tail calls, lists, vectors, strings, weak references and threads.
//!
//! Usage: `cargo run --release -p tenure-heap --example lisp COLLECTORS FILE`
//!
//! `values` describes its objects to the heap, and `machine` shows how locals carry them across allocations.

#![forbid(unsafe_code)]

mod compiler;
mod machine;
mod primitives;
mod reader;
#[cfg(test)]
mod tests;
mod values;

use std::process::ExitCode;

use tenure_heap::safe::Heap;
use tenure_heap::{Collectors, Config, MB};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn run() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let usage = || format!("usage: lisp COLLECTORS FILE, where COLLECTORS is one of {:?}", Collectors::ALL);
    let [name, file] = arguments.as_slice() else { return Err(usage().into()) };
    let collectors = Collectors::ALL.into_iter().find(|it| format!("{it:?}").eq_ignore_ascii_case(name));
    let source = std::fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?;

    let mut config = Config::new(collectors.ok_or_else(usage)?, 8 * MB, 1024 * MB);
    config.parallel_threads = std::thread::available_parallelism()?.get();
    let heap = Heap::new(config)?;
    machine::run(&heap, &source, |line| println!("{line}"))?;
    for collector in heap.collectors() {
        eprintln!("{}: {} collections in {:.1?}", collector.name, collector.count, collector.time);
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("lisp: {error}");
    ExitCode::FAILURE
}
