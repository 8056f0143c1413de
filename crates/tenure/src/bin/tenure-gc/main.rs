//! `tenure-gc`: explains, draws and tunes garbage collection.

mod tune;
mod watch;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tenure_insight::diagnosis::History;
use tenure_insight::record::{self, Entry};
use tenure_insight::report::Report;
use tenure_insight::tuning::Goal;
use tenure_options::warn;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Explains, draws and tunes garbage collection.
#[derive(Parser)]
#[command(name = "tenure-gc", version)]
enum Command {
    /// Say why a run had Full GCs, and what to do about them
    Explain {
        /// A record from -XX:GCRecord=FILE, or a GC log of HotSpot's
        record: PathBuf,
        /// Print the findings as JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a page of HTML with the diagnosis, the heap over time, the pauses and the sites
    Report {
        /// A record from -XX:GCRecord=FILE, or a GC log of HotSpot's
        record: PathBuf,
        /// Where to write the page
        #[arg(short, long, value_name = "FILE.html")]
        output: PathBuf,
    },
    /// Run a program a few times, to find the flags that suit it best
    Tune {
        /// throughput, pause=MS or footprint. Only the last changes -Xmx
        #[arg(long, default_value = "throughput", value_parser = tune::parse_goal)]
        goal: Goal,
        /// The most times to run the program
        #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u8).range(2..))]
        runs: u8,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
        /// What you would give to java
        #[arg(last = true, required = true, value_name = "JAVA_ARGS")]
        arguments: Vec<OsString>,
    },
    /// Show the heap of a running Tenure filling and emptying
    Watch {
        pid: u32,
        /// Stop after so many updates
        #[arg(long)]
        count: Option<u64>,
    },
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_none_or(|it| it.kind() != std::io::ErrorKind::BrokenPipe) =>
        {
            warn!("tenure-gc: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Explain { record, json } => {
            let mut history = History::default();
            let notes = read(&record, &mut |entry| history.add(&entry))?;
            let mut diagnosis = history.diagnose();
            diagnosis.notes = notes;
            print(&diagnosis, json)
        }
        Command::Report { record, output } => {
            if output.canonicalize().is_ok_and(|output| record.canonicalize().is_ok_and(|record| record == output)) {
                return Err(format!("{} is the record itself. Name another file for the page", output.display()).into());
            }
            let mut report = Report::default();
            let notes = read(&record, &mut |entry| report.add(entry))?;
            let mut diagnosis = report.history.diagnose();
            diagnosis.notes = notes;
            let page = report.html(&record.file_name().unwrap_or_default().to_string_lossy(), &diagnosis);
            std::fs::write(&output, page)
                .map_err(|error| format!("{} cannot be written: {error}", output.display()).into())
        }
        Command::Tune { goal, runs, json, arguments } => print(&tune::tune(goal, runs.into(), &arguments)?, json),
        Command::Watch { pid, count } => watch::watch(pid, count),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "tenure-gc", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}

fn read(path: &Path, take: &mut dyn FnMut(Entry)) -> Result<Vec<String>> {
    Ok(record::read(path, take).map_err(|error| format!("{}: {error}", path.display()))?.notes)
}

fn print(result: &(impl serde::Serialize + std::fmt::Display), as_json: bool) -> Result<()> {
    let text = if as_json { serde_json::to_string_pretty(result)? + "\n" } else { result.to_string() };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
