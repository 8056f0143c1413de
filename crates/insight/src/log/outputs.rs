//! The outputs of `-Xlog`: which lines each takes, and what it puts before them.

use std::fmt::{self, Write};
use std::time::Duration;

use tenure_options::log::{Decorator, Destination, Level, Output};

use super::clock::Clock;
use super::sink::{self, Rotation, Sink};

pub struct Outputs {
    outputs: Vec<Open>,
    clock: Clock,
    /// Lines that start with one of these tags are kept off standard output.
    pub silenced: [Option<&'static str>; 2],
}

struct Open {
    settings: Output,
    sink: Sink,
    /// The widest that each decoration has been, to which later ones are padded.
    widths: Vec<usize>,
    unwritten: String,
}

impl Outputs {
    pub fn open(settings: &[Output], clock: Clock) -> Result<Self, String> {
        let open = |settings: &Output| {
            let (count, size) = (settings.file_count, settings.file_size);
            let sink = match &settings.destination {
                Destination::Stdout => Sink::Stdout,
                Destination::Stderr => Sink::Stderr,
                Destination::File(pattern) => Sink::open(
                    sink::expand(pattern, &std::process::id().to_string(), &clock.file_stamp()),
                    if count == 0 { Rotation::None } else { Rotation::Unified { count, size } },
                )?,
            };
            Ok(Open {
                settings: settings.clone(),
                sink,
                widths: vec![0; settings.decorators.len()],
                unwritten: String::new(),
            })
        };
        Ok(Self { outputs: settings.iter().map(open).collect::<Result<_, String>>()?, clock, silenced: [None; 2] })
    }

    pub fn wants(&self, tags: &[&str], level: Level) -> bool {
        self.outputs.iter().any(|output| level >= output.settings.level(tags))
    }

    /// Adds a line to each output that wants it, until the next flush.
    pub fn line(&mut self, tags: &[&str], level: Level, at: Duration, message: fmt::Arguments<'_>) {
        let is_silenced = self.silenced.iter().flatten().any(|tag| tags.first() == Some(tag));
        for output in self.outputs.iter_mut().filter(|output| level >= output.settings.level(tags)) {
            if is_silenced && matches!(output.sink, Sink::Stdout) {
                continue;
            }
            for (&decorator, width) in output.settings.decorators.iter().zip(&mut output.widths) {
                let text = decoration(decorator, tags, level, at, self.clock);
                *width = text.len().max(*width);
                _ = write!(output.unwritten, "[{text:width$}]", width = *width);
            }
            let space = if output.widths.is_empty() { "" } else { " " };
            _ = writeln!(output.unwritten, "{space}{message}");
        }
    }

    pub fn flush(&mut self) {
        for output in self.outputs.iter_mut().filter(|output| !output.unwritten.is_empty()) {
            output.sink.write(&output.unwritten);
            output.unwritten.clear();
        }
    }
}

fn decoration(decorator: Decorator, tags: &[&str], level: Level, at: Duration, clock: Clock) -> String {
    match decorator {
        Decorator::Time => clock.stamp(at, false),
        Decorator::UtcTime => clock.stamp(at, true),
        Decorator::Uptime => format!("{:.3}s", at.as_secs_f64()),
        Decorator::TimeMillis => format!("{}ms", clock.since_epoch(at).as_millis()),
        Decorator::UptimeMillis => format!("{}ms", at.as_millis()),
        Decorator::TimeNanos => format!("{}ns", clock.since_epoch(at).as_nanos()),
        Decorator::UptimeNanos => format!("{}ns", at.as_nanos()),
        Decorator::Hostname => std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into(),
        Decorator::Pid => std::process::id().to_string(),
        // SAFETY: the call has no precondition.
        Decorator::Tid => unsafe { libc::gettid() }.to_string(),
        Decorator::Level => level.name().into(),
        Decorator::Tags => tags.join(","),
    }
}
