//! Where a log goes: a standard stream, or a file that rotates.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// How full files are kept.
#[derive(Clone, Copy)]
pub enum Rotation {
    None,
    /// `NAME` is written, and becomes `NAME.0`, `NAME.1` and so on, which is also the fate of one left from before.
    Unified {
        count: u32,
        size: u64,
    },
    /// `NAME.0.current` is written, and becomes `NAME.0`; then `NAME.1.current`.
    Legacy {
        count: u32,
        size: u64,
    },
}

pub enum Sink {
    Stdout,
    Stderr,
    File(LogFile),
}

pub struct LogFile {
    name: PathBuf,
    file: File,
    rotation: Rotation,
    /// The number that the present file takes when it is full.
    number: u32,
    written: u64,
    has_failed: bool,
}

/// Replaces `%p` and `%t` in the name of a file.
pub fn expand(pattern: &Path, process: &str, time: &str) -> PathBuf {
    let (mut name, mut rest) = (Vec::new(), pattern.as_os_str().as_encoded_bytes());
    while !rest.is_empty() {
        let (piece, taken) = match rest {
            [b'%', b'p', ..] => (process.as_bytes(), 2),
            [b'%', b't', ..] => (time.as_bytes(), 2),
            _ => (&rest[..1], 1),
        };
        name.extend(piece);
        rest = &rest[taken..];
    }
    OsString::from_vec(name).into()
}

impl Sink {
    pub fn open(name: PathBuf, rotation: Rotation) -> Result<Self, String> {
        let why = |error| {
            format!("Cannot write the log file '{}': {error}. Name another, or make its folder", name.display())
        };
        LogFile::open(name.clone(), rotation).map(Self::File).map_err(why)
    }

    pub fn write(&mut self, text: &str) {
        match self {
            // Whoever closed the stream no longer wants to hear.
            Self::Stdout => drop(io::stdout().write_all(text.as_bytes())),
            Self::Stderr => drop(io::stderr().write_all(text.as_bytes())),
            Self::File(file) => {
                if let Err(error) = file.write(text)
                    && !std::mem::replace(&mut file.has_failed, true)
                {
                    let name = file.name.display();
                    drop(writeln!(
                        io::stderr(),
                        "Tenure warning: lines of the log file '{name}' are being lost: {error}"
                    ));
                }
            }
        }
    }
}

fn archive(name: &Path, number: u32) -> PathBuf {
    name.with_added_extension(number.to_string())
}

fn current(name: &Path, rotation: Rotation, number: u32) -> PathBuf {
    match rotation {
        Rotation::Legacy { .. } => archive(name, number).with_added_extension("current"),
        _ => name.into(),
    }
}

impl LogFile {
    fn open(name: PathBuf, rotation: Rotation) -> io::Result<Self> {
        let existing = fs::metadata(&name).ok();
        // A device or a pipe must not be renamed.
        let rotation = if existing.as_ref().is_some_and(|it| !it.is_file()) { Rotation::None } else { rotation };
        let mut number = 0;
        if let (Rotation::Unified { count, .. }, Some(_)) = (rotation, existing) {
            let written = |number: &u32| fs::metadata(archive(&name, *number)).and_then(|it| it.modified()).ok();
            let oldest = (0..count).min_by_key(written).unwrap_or(0);
            fs::rename(&name, archive(&name, oldest))?;
            number = (oldest + 1) % count;
        }
        let file = File::create(current(&name, rotation, number))?;
        Ok(Self { name, file, rotation, number, written: 0, has_failed: false })
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        self.file.write_all(text.as_bytes())?;
        self.written += text.len() as u64;
        let (Rotation::Unified { count, size } | Rotation::Legacy { count, size }) = self.rotation else {
            return Ok(());
        };
        if size == 0 || self.written < size {
            return Ok(());
        }
        let (full, next) = (self.number, (self.number + 1) % count);
        (self.number, self.written) = (next, 0);
        // If somebody has removed the file, there is nothing to keep.
        let kept = fs::rename(current(&self.name, self.rotation, full), archive(&self.name, full));
        if let Rotation::Legacy { .. } = self.rotation {
            drop(fs::remove_file(archive(&self.name, next)));
        }
        self.file = File::create(current(&self.name, self.rotation, next))?;
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The files left by runs that each write these lines.
    fn files(rotation: Rotation, runs: &[&[&str]]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        for lines in runs {
            let mut sink = Sink::open(folder.path().join("gc.log"), rotation).unwrap();
            lines.iter().for_each(|line| sink.write(line));
        }
        let describe = |entry: fs::DirEntry| {
            format!("{}={}", entry.file_name().display(), fs::read_to_string(entry.path()).unwrap())
        };
        let mut files: Vec<_> = fs::read_dir(&folder).unwrap().flatten().map(describe).collect();
        files.sort();
        files
    }

    #[test]
    fn each_format_rotates_in_its_own_way() {
        let lines: &[&str] = &["aa", "bb", "cc", "d"];
        assert_eq!(
            files(Rotation::Unified { count: 2, size: 2 }, &[lines]),
            ["gc.log.0=cc", "gc.log.1=bb", "gc.log=d"]
        );
        assert_eq!(files(Rotation::Legacy { count: 2, size: 2 }, &[lines]), ["gc.log.0=cc", "gc.log.1.current=d"]);
    }

    #[test]
    fn the_log_of_an_earlier_run_is_kept() {
        assert_eq!(files(Rotation::Unified { count: 5, size: 0 }, &[&["a"], &["b"]]), ["gc.log.0=a", "gc.log=b"]);
    }

    #[test]
    fn a_full_disk_loses_lines_and_nothing_else() {
        let mut sink = Sink::open("/dev/full".into(), Rotation::None).unwrap();
        sink.write("line");
        assert!(matches!(sink, Sink::File(LogFile { has_failed: true, .. })));
    }

    #[test]
    fn a_missing_folder_is_named() {
        assert!(Sink::open("no/such/gc.log".into(), Rotation::None).is_err_and(|why| why.contains("'no/such/gc.log'")));
    }

    #[test]
    fn names_are_expanded() {
        assert_eq!(expand(Path::new("gc_%p_%t%.log"), "7", "noon"), Path::new("gc_7_noon%.log"));
    }
}
