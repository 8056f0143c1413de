//! Reading a record, or a GC log in its place, a line at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Entry, FORMAT, Start, VERSION, file};
use crate::hotspot::LogReader;

/// No line of a record or a log comes near this.
const LONGEST_LINE: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it is a record of version {0}, and this tenure-gc reads up to {VERSION}. Use a newer one")]
    Newer(u32),
    #[error("line {0} is longer than 64 MB, so it is neither a GC record nor a GC log")]
    LongLine(u64),
    #[error("it is neither a GC record (-XX:GCRecord=FILE) nor a GC log (-Xlog:gc* or -XX:+PrintGCDetails)")]
    Foreign,
    #[error("it is a log of {0}, and only those of Serial, Parallel, CMS and G1 can be diagnosed")]
    OtherCollector(String),
    #[error("it is compressed; gunzip it first")]
    Compressed,
}

/// What a reader should know of how far the input goes.
#[derive(Debug, Default)]
pub struct Reading {
    pub notes: Vec<String>,
}

struct Lines {
    input: Box<dyn BufRead>,
    bytes: Vec<u8>,
    number: u64,
}

impl Lines {
    fn open(path: &Path) -> io::Result<Self> {
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?);
        Ok(Self { input: Box::new(BufReader::with_capacity(1 << 16, decoded)), bytes: Vec::new(), number: 0 })
    }

    /// Moves to the next line that is not blank.
    fn advance(&mut self) -> Result<bool, ReadError> {
        loop {
            self.bytes.clear();
            self.number += 1;
            match self.input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut self.bytes)? as u64 {
                0 => return Ok(false),
                LONGEST_LINE => return Err(ReadError::LongLine(self.number)),
                _ if self.bytes.trim_ascii().is_empty() => {}
                _ => return Ok(true),
            }
        }
    }

    fn start(&self) -> Option<Start> {
        serde_json::from_slice::<Start>(&self.bytes).ok().filter(|start| start.format == FORMAT)
    }
}

/// Shows each entry of a record to `take`, or those that can be made out from a log. They are told apart by content.
pub fn read(path: &Path, take: &mut dyn FnMut(Entry)) -> Result<Reading, ReadError> {
    let (mut lines, mut reading) = (Lines::open(path)?, Reading::default());
    if !lines.advance()? {
        return Err(ReadError::Empty);
    }
    if lines.bytes.starts_with(b"\x1f\x8b") {
        return Err(ReadError::Compressed);
    }
    let Some(start) = lines.start() else { return read_log(lines, take) };
    if start.version > VERSION {
        return Err(ReadError::Newer(start.version));
    }
    take(Entry::Start(start.clone()));
    let mut missing = start.part;
    if let Ok(mut earlier) = Lines::open(&file::previous(path))
        && earlier.advance()?
        && earlier.start().is_some_and(|it| it.pid == start.pid && it.part.checked_add(1) == Some(start.part))
    {
        missing -= 1;
        read_entries(earlier, take, &mut reading)?;
    }
    if missing > 0 {
        reading.notes.push("The start of the run has been rotated away; this covers its end.".to_owned());
    }
    read_entries(lines, take, &mut reading).map(|()| reading)
}

fn read_entries(mut lines: Lines, take: &mut dyn FnMut(Entry), reading: &mut Reading) -> Result<(), ReadError> {
    let (mut damaged, mut first_damaged, mut is_ended) = (0, 0, false);
    while lines.advance()? {
        match serde_json::from_slice(&lines.bytes) {
            Ok(entry) => {
                is_ended = matches!(entry, Entry::Census(_)) || is_ended && !matches!(entry, Entry::Collection(_));
                take(entry);
            }
            Err(_) if !lines.bytes.ends_with(b"\n") => is_ended = false,
            Err(_) if damaged == 0 => (damaged, first_damaged) = (1, lines.number),
            Err(_) => damaged += 1,
        }
    }
    reading.notes.retain(|note| !note.contains("cut off"));
    if damaged > 0 {
        reading.notes.push(format!("{damaged} damaged lines were skipped, the first at line {first_damaged}."));
    }
    if !is_ended {
        reading
            .notes
            .push("The record is cut off before the program's exit, and was read as far as it goes.".to_owned());
    }
    Ok(())
}

fn read_log(mut lines: Lines, take: &mut dyn FnMut(Entry)) -> Result<Reading, ReadError> {
    let mut log = LogReader::default();
    loop {
        log.line(&String::from_utf8_lossy(&lines.bytes), take);
        if let Some(collector) = log.stranger {
            return Err(ReadError::OtherCollector(collector));
        }
        if !lines.advance()? {
            break;
        }
    }
    let note = "This is a GC log, which has no allocation sites. Run on Tenure with -XX:+ExplainGC to get the line.";
    if log.finish(take) { Ok(Reading { notes: vec![note.to_owned()] }) } else { Err(ReadError::Foreign) }
}
