//! What a running VM keeps of its collections: the sums for a diagnosis, the latest few, and the record if one is wanted.

use std::collections::VecDeque;

use crate::diagnosis::History;
use crate::record::{Collection, Entry, RecordFile, Settings, Start};

const RECENT: usize = 8;

pub struct Recorder {
    pub history: History,
    pub recent: VecDeque<Collection>,
    file: Option<RecordFile>,
}

impl Recorder {
    pub fn new(settings: Settings, file: Option<RecordFile>) -> Self {
        let mut history = History::default();
        history.add(&Entry::Start(Start { settings, ..Start::default() }));
        Self { history, recent: VecDeque::new(), file }
    }

    pub fn add(&mut self, entries: Vec<Entry>) {
        if let Some(file) = &mut self.file
            && let Err(error) = file.append(&entries)
        {
            eprintln!("Tenure warning: the GC record '{}' ends here: {error}", file.path().display());
            self.file = None;
        }
        for entry in entries {
            self.history.add(&entry);
            if let Entry::Collection(collection) = entry {
                self.recent.truncate(RECENT - 1);
                self.recent.push_front(Collection { flows: Vec::new(), deaths: Vec::new(), ..*collection });
            }
        }
    }
}
