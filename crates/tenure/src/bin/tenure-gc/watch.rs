//! Draws a running VM's heap in the terminal, from what it answers through the attach socket.

use std::fmt::Write as _;
use std::io::{IsTerminal, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tenure_insight::Status;
use tenure_insight::diagnosis::{Bytes, Plain};
use tenure_insight::record::Map;

use crate::Result;

const PERIOD: Duration = Duration::from_millis(200);
const BAR: u64 = 48;

pub fn watch(pid: u32, count: Option<u64>) -> Result<()> {
    let (socket, mut out) = (attach(pid)?, std::io::stdout());
    for update in 0..count.unwrap_or(u64::MAX) {
        let answer = match ask(&socket) {
            Ok(answer) if !answer.is_empty() => answer,
            _ if update > 0 => return Ok(writeln!(out, "The process has ended.")?),
            _ => return Err(format!("process {pid} does not answer").into()),
        };
        let status = answer.strip_prefix("0\n").and_then(|json| serde_json::from_str(json).ok());
        let status = status.ok_or_else(|| format!("process {pid} is a JVM, but not Tenure"))?;
        // Home the cursor and clear below it.
        write!(out, "{}{}", if out.is_terminal() { "\x1b[H\x1b[J" } else { "" }, picture(pid, &status)?)?;
        std::thread::sleep(PERIOD);
    }
    Ok(())
}

/// Has the VM open its socket, by the protocol of the JDK's tools: a file, and then `SIGQUIT`.
fn attach(pid: u32) -> Result<PathBuf> {
    let process = std::fs::metadata(format!("/proc/{pid}")).map_err(|_| format!("there is no process {pid}"))?;
    let socket = PathBuf::from(format!("/tmp/.java_pid{pid}"));
    let is_open = || socket.symlink_metadata().is_ok_and(|it| it.uid() == process.uid());
    if is_open() {
        return Ok(socket);
    }
    // The signal would kill most other programs.
    let maps = std::fs::read_to_string(format!("/proc/{pid}/maps"))
        .map_err(|error| format!("process {pid} cannot be inspected: {error}"))?;
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let caught = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigCgt:")?.trim(), 16).ok());
    if !maps.contains("/libjava.so") || caught.is_none_or(|caught| caught & 1 << (libc::SIGQUIT - 1) == 0) {
        return Err(format!("process {pid} is not a JVM that can be attached to").into());
    }
    let _request = tempfile::Builder::new().prefix(&format!(".attach_pid{pid}")).rand_bytes(0).tempfile_in("/tmp")?;
    // SAFETY: `kill` has no precondition.
    unsafe { libc::kill(pid as libc::pid_t, libc::SIGQUIT) };
    let start = Instant::now();
    while !is_open() && start.elapsed() < Duration::from_secs(10) {
        std::thread::sleep(Duration::from_millis(10));
    }
    if is_open() { Ok(socket) } else { Err(format!("process {pid} did not open its socket within 10 seconds").into()) }
}

fn ask(socket: &Path) -> std::io::Result<String> {
    let (mut stream, mut answer) = (UnixStream::connect(socket)?, String::new());
    stream.write_all(b"1\0jcmd\0GC.status\0\0\0")?;
    stream.read_to_string(&mut answer).map(|_| answer)
}

fn picture(pid: u32, status: &Status) -> Result<String> {
    let Status { uptime, used, capacity, young, full, recent, map } = status;
    let mut text = format!("Tenure {pid}, up {uptime:.1} s: {young} young and {full} full collections\n\n");
    for (name, used, capacity) in [
        ("Eden", used.eden, capacity.eden),
        ("Survivor", used.survivor, capacity.survivor),
        ("Old", used.old, capacity.old),
    ] {
        let filled = (used * BAR).div_ceil(capacity.max(1)).min(BAR);
        let bar = "█".repeat(filled as usize) + &"░".repeat((BAR - filled) as usize);
        writeln!(text, "{name:<9}{bar} {} of {}", Bytes(used), Bytes(capacity))?;
    }
    map.iter().try_for_each(|map| draw_map(&mut text, map))?;
    text.push('\n');
    for it in recent {
        let why = if it.reason.is_empty() { it.caller.as_ref().unwrap_or(&it.cause) } else { &it.reason };
        writeln!(text, "GC({}) {:?}, {:.1} ms: {}", it.id, it.kind, it.took * 1e3, Plain(why))?;
    }
    Ok(text)
}

/// Each area in address order, with a mark for how full each cell is. Neighbouring regions of one kind are joined.
fn draw_map(text: &mut String, map: &Map) -> std::fmt::Result {
    const LEVELS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    const WIDTH: usize = 96;
    writeln!(text, "\nThe heap after GC({}); a cell is {}", map.id, Bytes(map.cell_bytes))?;
    for areas in map.areas.chunk_by(|one, other| one.space == other.space) {
        let digits = areas.iter().flat_map(|area| area.cells.chars()).filter_map(|digit| digit.to_digit(9));
        for (row, cells) in digits.map(|digit| LEVELS[digit as usize]).collect::<Vec<_>>().chunks(WIDTH).enumerate() {
            let label = if row == 0 { Plain(&areas[0].space).to_string() } else { String::new() };
            writeln!(text, "{label:<10}{}", String::from_iter(cells))?;
        }
    }
    Ok(())
}
