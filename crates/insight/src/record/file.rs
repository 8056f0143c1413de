//! Writing a record. When `NAME` is full it becomes `NAME.previous`, and a new one starts with all that it needs to be
//! read alone.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::{Entry, FORMAT, Settings, Site, Start, VERSION};

pub struct RecordFile {
    path: PathBuf,
    file: File,
    limit: u64,
    /// The bytes since the preamble.
    written: u64,
    start: Start,
    sites: Vec<Site>,
}

pub(super) fn previous(path: &Path) -> PathBuf {
    path.with_added_extension("previous")
}

fn lines<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for entry in entries {
        serde_json::to_writer(&mut text, entry)?;
        text.push(b'\n');
    }
    Ok(text)
}

/// Moves aside what is there, unless that is a pipe, a device or an empty placeholder.
fn begin(path: &Path, start: &Start, sites: &[Site]) -> io::Result<File> {
    if fs::symlink_metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0) {
        fs::rename(path, previous(path))?;
    }
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    let preamble: Vec<_> =
        [Entry::Start(start.clone())].into_iter().chain(sites.iter().cloned().map(Entry::Site)).collect();
    file.write_all(&lines(&preamble)?)?;
    Ok(file)
}

impl RecordFile {
    pub fn create(path: PathBuf, limit: u64, settings: Settings) -> io::Result<Self> {
        let start = Start { format: FORMAT.to_owned(), version: VERSION, pid: std::process::id(), part: 0, settings };
        Ok(Self { file: begin(&path, &start, &[])?, path, limit, written: 0, start, sites: Vec::new() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// One system call, so that a killed process leaves at most one partial line.
    pub fn append(&mut self, entries: &[Entry]) -> io::Result<()> {
        if self.written > self.limit {
            self.start.part += 1;
            (self.file, self.written) = (begin(&self.path, &self.start, &self.sites)?, 0);
        }
        self.sites.extend(
            entries.iter().filter_map(|entry| if let Entry::Site(site) = entry { Some(site.clone()) } else { None }),
        );
        let text = lines(entries)?;
        self.written += text.len() as u64;
        self.file.write_all(&text)
    }
}
