//! The launcher: `java`'s command line and exit statuses.

mod home;
mod launch;

use std::io::Write;
use std::process::ExitCode;

use tenure_options::{Command, Host, Jdk, Report, Stream, flags, warn};
use tenure_runtime::Thread;

type Failure = Box<dyn std::error::Error>;

const HELP: &str = include_str!("help.txt");
const EXTRA_HELP: &str = include_str!("help_extra.txt");

fn main() -> ExitCode {
    run().unwrap_or_else(|failure| {
        warn!("Error: {failure}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode, Failure> {
    // Without this, glibc grows each further thread's arena by a system call for every page.
    // SAFETY: it only sets a parameter of `malloc`.
    unsafe { libc::mallopt(libc::M_TOP_PAD, 16 << 20) };
    let host = Host::current();
    let mut arguments = std::env::args_os();
    let name = arguments.next().unwrap_or_default();
    let command = match home::tool_named(name.as_ref()) {
        Some(tool) => Command::for_tool(tool, arguments, &host)?,
        None => Command::parse(arguments, &host)?,
    };
    command.notes.iter().for_each(|note| warn!("{note}"));
    let find_jdk = || Jdk::find(command.jdk.as_deref(), &host);
    if let Some(folder) = &command.make_home {
        return home::make(folder, &find_jdk()?).map(|()| ExitCode::SUCCESS);
    }
    match command.launch.report {
        Some(Report::Help(stream)) => return print(stream, HELP),
        Some(Report::ExtraHelp(stream)) => return print(stream, EXTRA_HELP),
        Some(Report::FlagHelp) => return print(Stream::Out, &flags::manual()),
        Some(Report::FullVersion(Stream::Out)) => {
            return print(Stream::Out, &format!("openjdk {}\n", find_jdk()?.version));
        }
        Some(Report::FullVersion(stream)) => {
            return print(stream, &format!("openjdk full version \"{}\"\n", find_jdk()?.version));
        }
        _ => {}
    }
    let options = tenure::configure(&command.vm_arguments, find_jdk()?, &host)?;
    let caches = tenure::open_caches(&options, &host, command.launch.target.as_ref());
    // Now, while there is one thread, it is quick.
    tenure_heap::prepare_heavy_fence();
    // The first thread's stack is whatever `ulimit` says, not `-Xss`.
    let main = Thread::spawn("main", options.flags.thread_stack_bytes(), move || {
        let status = tenure::start(options, caches).map_or_else(
            |message| {
                warn!("{message}");
                1
            },
            |thread| launch::run(thread, &command.launch),
        );
        std::process::exit(status)
    });
    let _never =
        main.map_err(|error| format!("The main thread cannot be started: {error}. Try a smaller -Xss"))?.join();
    Ok(ExitCode::FAILURE)
}

fn print(stream: Stream, text: &str) -> Result<ExitCode, Failure> {
    let written = match stream {
        Stream::Out => std::io::stdout().write_all(text.as_bytes()),
        Stream::Err => std::io::stderr().write_all(text.as_bytes()),
    };
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
