//! Any command line is accepted or refused. Arguments are separated by line breaks.

#![no_main]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use tenure_options::{Command, Host, Jdk, Options};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The parser opens the files that arguments name. Without a slash, those are in the fuzzer's empty folder.
    if bytes.contains(&b'/') {
        return;
    }
    let mut arguments = bytes.split(|&byte| byte == b'\n').map(|argument| OsString::from_vec(argument.to_vec()));
    let variables = arguments.next().map(|value| ("JAVA_TOOL_OPTIONS", value)).into_iter().collect();
    let host = Host { variables, processors: 4, memory: 16 << 30, ..Host::default() };
    let jdk = Jdk { home: "jdk".into(), release: 17, version: "17".into() };
    if let Ok(options) = Command::parse(arguments, &host).and_then(|it| Options::parse(&it.vm_arguments, jdk, &host)) {
        let _ = (options.flags.listing(), options.flags.command_line());
    }
});
