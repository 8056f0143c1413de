//! Records one run, ranks settings by replaying it, and measures the best few.

use std::ffi::OsString;
use std::fmt;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use tenure_insight::diagnosis::{Bytes, Cause, History};
use tenure_insight::tuning::{Goal, candidates};
use tenure_options::warn;

use crate::Result;

/// A smaller gain is as likely to be noise.
const WORTHWHILE: f64 = 0.9;

pub fn parse_goal(text: &str) -> std::result::Result<Goal, String> {
    let millis = text.strip_prefix("pause=").and_then(|millis| millis.trim_end_matches("ms").parse::<f64>().ok());
    match (text, millis) {
        ("throughput", _) => Ok(Goal::Throughput),
        ("footprint", _) => Ok(Goal::Footprint),
        (_, Some(millis)) if millis > 0.0 && millis.is_finite() => Ok(Goal::Pause(millis / 1e3)),
        _ => Err("the goals are throughput, pause=MS and footprint".to_owned()),
    }
}

#[derive(Clone, Copy, Serialize)]
struct Measure {
    seconds: f64,
    gc_seconds: f64,
    longest_pause_seconds: f64,
    full_gcs: u64,
    max_heap: u64,
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seconds, gc_seconds, longest_pause_seconds, full_gcs, max_heap } = *self;
        let (gc, longest) = (gc_seconds * 1e3, longest_pause_seconds * 1e3);
        write!(
            f,
            "{gc:.1} ms in GC of {seconds:.2} s, longest pause {longest:.1} ms, {full_gcs} Full GCs, heap {}",
            Bytes(max_heap)
        )
    }
}

impl Measure {
    /// Lower is better.
    fn cost(&self, goal: Goal, first: &Measure) -> f64 {
        // Curing the Full GCs comes first, unless it costs a tenth of the run.
        let is_cure = first.full_gcs > 0
            && self.full_gcs * 10 <= first.full_gcs
            && self.gc_seconds < first.gc_seconds + first.seconds / 10.0;
        match goal {
            Goal::Throughput if is_cure => -1.0 / self.gc_seconds.max(1e-9),
            Goal::Throughput => self.gc_seconds,
            Goal::Pause(limit) if self.longest_pause_seconds > limit => 1e9 * self.longest_pause_seconds,
            Goal::Pause(_) => self.gc_seconds,
            Goal::Footprint if self.gc_seconds > first.gc_seconds + first.seconds / 20.0 => f64::INFINITY,
            Goal::Footprint => self.max_heap as f64,
        }
    }
}

#[derive(Serialize)]
pub struct Outcome {
    /// To go after the program's own; none if nothing helped.
    flags: Vec<String>,
    verdict: String,
    before: Measure,
    after: Measure,
    runs: usize,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.verdict)?;
        if self.flags.is_empty() {
            return writeln!(f, "As it is: {}", self.before);
        }
        writeln!(f, "  {}\nBefore: {}\nAfter:  {}", self.flags.join(" "), self.before, self.after)
    }
}

/// Runs the program with `flags` after its own. The inner error says how the program failed.
fn measure(
    arguments: &[OsString],
    flags: &[String],
    limit: Duration,
) -> Result<std::result::Result<(Measure, History), String>> {
    let (folder, mut errors) = (tempfile::tempdir()?, tempfile::tempfile()?);
    // The VM reads this variable after the command line. An options file keeps any path whole.
    let (record, options) = (folder.path().join("record"), folder.path().join("options"));
    std::fs::write(&options, format!("{} \"-XX:GCRecord={}\"", flags.join(" "), record.display()))?;
    let mut overrides = std::env::var_os("_JAVA_OPTIONS").unwrap_or_default();
    overrides.push(format!(" \"-XX:VMOptionsFile={}\"", options.display()));
    let tenure = std::env::current_exe()?.with_file_name("tenure");
    let mut command = Command::new(&tenure);
    command
        .args(arguments)
        .env("_JAVA_OPTIONS", overrides)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(errors.try_clone()?);
    let (mut child, start) =
        (command.spawn().map_err(|error| format!("{} cannot be run: {error}", tenure.display()))?, Instant::now());
    while child.try_wait()?.is_none() && start.elapsed() < limit {
        std::thread::sleep(Duration::from_millis(2));
    }
    let seconds = start.elapsed().as_secs_f64();
    child.kill()?;
    let status = child.wait()?;
    let mut history = History::default();
    let notes = crate::read(&record, &mut |entry| history.add(&entry));
    if !status.success() || history.has_run_out_of_memory() {
        let mut text = Vec::new();
        errors.rewind().and_then(|()| errors.take(4096).read_to_end(&mut text))?;
        let said = String::from_utf8_lossy(&text)
            .lines()
            .filter(|line| !line.starts_with("Picked up"))
            .take(5)
            .collect::<Vec<_>>()
            .join("\n");
        let how = if start.elapsed() >= limit {
            "it took too long".to_owned()
        } else if status.success() {
            "it ran out of memory".to_owned()
        } else {
            status.to_string()
        };
        return Ok(Err(format!("{how}\n{said}").trim_end().to_owned()));
    }
    notes?;
    let all = [history.young, history.full, history.other];
    let (gc_seconds, longest_pause_seconds) =
        all.iter().fold((0.0, 0f64), |(sum, most), it| (sum + it.seconds, most.max(it.longest)));
    Ok(Ok((
        Measure {
            seconds,
            gc_seconds,
            longest_pause_seconds,
            full_gcs: history.full.count,
            max_heap: history.settings.max_heap,
        },
        history,
    )))
}

pub fn tune(goal: Goal, most_runs: usize, arguments: &[OsString]) -> Result<Outcome> {
    warn!("The program will run at most {most_runs} times, with no input, and its output will be discarded.");
    warn!("[1/{most_runs}] as given");
    let (before, history) = measure(arguments, &[], Duration::MAX)?
        .map_err(|how| format!("the program fails as given, so there is nothing to tune: {how}"))?;
    warn!("      {before}");

    let findings = history.diagnose().findings;
    let keeps_limit =
        |flags: &Vec<String>| goal == Goal::Footprint || !flags.iter().any(|flag| flag.starts_with("-Xmx"));
    let remedies = findings.iter().flat_map(|finding| &finding.remedies).map(|remedy| remedy.flags.clone());
    // Whether a program can do without its calls of System.gc() is not for a measurement to decide.
    let remedies = remedies.filter(|flags| {
        goal != Goal::Footprint && !flags.is_empty() && !flags.iter().any(|flag| flag.contains("DisableExplicitGC"))
    });
    let replayed =
        history.workload().map(|workload| candidates(&history.settings, &workload, goal)).unwrap_or_default();
    let mut trials: Vec<Vec<String>> = Vec::new();
    for flags in remedies.chain(replayed).filter(keeps_limit) {
        if !trials.contains(&flags) && trials.len() + 1 < most_runs {
            trials.push(flags);
        }
    }

    let limit = Duration::from_secs_f64(before.seconds * 4.0 + 5.0);
    let mut outcome =
        Outcome { flags: Vec::new(), verdict: String::new(), before, after: before, runs: trials.len() + 1 };
    let mut to_beat = before.cost(goal, &before) * WORTHWHILE;
    for (flags, number) in trials.into_iter().zip(2..) {
        warn!("[{number}/{}] {}", outcome.runs, flags.join(" "));
        match measure(arguments, &flags, limit)? {
            Err(how) => warn!("      failed: {}", how.lines().next().unwrap_or_default()),
            Ok((after, _)) => {
                warn!("      {after}");
                if after.cost(goal, &before) < to_beat {
                    (to_beat, outcome.flags, outcome.after) = (after.cost(goal, &before), flags, after);
                }
            }
        }
    }
    let needs_code = findings
        .iter()
        .find(|it| it.cause == Cause::ExplicitGc || it.remedies.iter().all(|remedy| remedy.flags.is_empty()));
    let caveat = needs_code
        .map(|it| format!("No flag here cures the program's {}; see `-XX:+ExplainGC`. ", it.cause))
        .unwrap_or_default();
    outcome.verdict = caveat
        + match goal {
            _ if outcome.flags.is_empty() => "No setting that was tried does a tenth better than those given.",
            Goal::Pause(limit) if outcome.after.longest_pause_seconds > limit => {
                "No setting meets the goal. These flags, after the program's own, come nearest:"
            }
            _ => "Add these flags after the program's own:",
        };
    Ok(outcome)
}
