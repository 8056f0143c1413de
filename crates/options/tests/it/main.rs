//! The command line, from a user's side.

mod command;
mod flags;
mod jdk;
mod log;

use std::ffi::OsString;

use tenure_options::{Command, Error, Host, Jdk, Options};

const MB: u64 = 1 << 20;

fn host() -> Host {
    Host { processors: 4, memory: 8 << 30, ..Host::default() }
}

fn words(line: &str) -> Vec<OsString> {
    line.split_whitespace().map(OsString::from).collect()
}

fn options_on(host: &Host, line: &str) -> Result<Options, Error> {
    let jdk = Jdk { home: "/jdk".into(), release: 17, version: "17".into() };
    Options::parse(&Command::parse(words(line), host)?.vm_arguments, jdk, host)
}

fn options(line: &str) -> Options {
    options_on(&host(), line).unwrap()
}

#[track_caller]
fn assert_refused(line: &str, fragment: &str) {
    let message = options_on(&host(), line).unwrap_err().0;
    assert!(message.contains(fragment), "{line}: {message}");
}

#[test]
fn no_mixture_of_fragments_panics() {
    let fragments = [
        "-XX:",
        "-X",
        "+",
        "-",
        "=",
        ":",
        "mx",
        "mn",
        "ms",
        "ss",
        "log",
        "gc",
        "*",
        ",",
        "\"",
        "9",
        "0",
        "k",
        "t",
        "é",
        " ",
        " -",
        "18446744073709551615",
        "NewSize",
        "UseG1GC",
        "MaxRAM",
        "-D",
        "-ea",
        "...",
        "--add-opens",
        "-jar",
        "-m",
        " -XX:",
        " -Xm",
    ];
    let mut seed = 1u64;
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut pick = || {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            fragments[(seed >> 33) as usize % fragments.len()]
        };
        let line: String = (0..6).map(|_| pick()).collect();
        accepted += usize::from(options_on(&host(), &line).is_ok());
    }
    assert!((1..20_000).contains(&accepted));
}
