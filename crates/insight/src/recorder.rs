//! What a running VM keeps of its collections: the sums for a diagnosis, the latest few, and the record if one is wanted.

use std::collections::VecDeque;
use tenure_options::warn;

use crate::diagnosis::History;
use crate::record::{Collection, Entry, Map, RecordFile, Settings, Spaces, Start};

const RECENT: usize = 8;

/// What `jcmd PID GC.status` answers.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Status {
    pub uptime: f64,
    pub used: Spaces,
    pub capacity: Spaces,
    pub young: u64,
    pub full: u64,
    /// The latest first.
    pub recent: VecDeque<Collection>,
    /// The latest picture of the heap.
    pub map: Option<Map>,
}

pub struct Recorder {
    pub history: History,
    recent: VecDeque<Collection>,
    map: Option<Map>,
    file: Option<RecordFile>,
}

impl Recorder {
    pub fn new(settings: Settings, file: Option<RecordFile>) -> Self {
        let mut history = History::default();
        history.add(&Entry::Start(Start { settings, ..Start::default() }));
        Self { history, recent: VecDeque::new(), map: None, file }
    }

    /// A [`Status`], as JSON.
    pub fn status(&self, uptime: f64, used: Spaces, capacity: Spaces) -> String {
        let (young, full) = (self.history.young.count, self.history.full.count);
        let status = Status { uptime, used, capacity, young, full, recent: self.recent.clone(), map: self.map.clone() };
        serde_json::to_string(&status).expect("a status has only strings as keys") + "\n"
    }

    pub fn add(&mut self, entries: Vec<Entry>) {
        if let Some(file) = &mut self.file
            && let Err(error) = file.append(&entries)
        {
            warn!("Tenure warning: the GC record '{}' ends here: {error}", file.path().display());
            self.file = None;
        }
        for entry in entries {
            self.history.add(&entry);
            if let Entry::Map(map) = entry {
                self.map = Some(map);
            } else if let Entry::Collection(collection) = entry {
                self.recent.truncate(RECENT - 1);
                self.recent.push_front(Collection { flows: Vec::new(), deaths: Vec::new(), ..*collection });
            }
        }
    }
}
