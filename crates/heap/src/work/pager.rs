//! A thread that takes page faults ahead of a pause, so that the pause does not.
//!
//! Faulting memory in costs from twice to forty times as much as copying objects into it, the most under a
//! hypervisor that has to supply the pages first.

use std::sync::OnceLock;
use std::sync::mpsc::{self, Sender, TryRecvError};
use std::thread::JoinHandle;

use crate::Span;
use crate::os::{self, HUGE_PAGE};

/// The thread starts with the first request. If the system refuses it, pauses take their own faults.
#[derive(Default)]
pub struct Pager(OnceLock<Option<(Sender<Span>, JoinHandle<()>)>>);

impl Pager {
    pub fn request(&self, span: Span) {
        if let Some((requests, thread)) = self.0.get_or_init(start) {
            os::steer_away(thread);
            _ = requests.send(span);
        }
    }
}

fn start() -> Option<(Sender<Span>, JoinHandle<()>)> {
    let (sender, requests) = mpsc::channel::<Span>();
    let serve = move || {
        let mut pages = Vec::new();
        loop {
            let request =
                if pages.is_empty() { requests.recv().map_err(TryRecvError::from) } else { requests.try_recv() };
            match request {
                Ok(span) => pages.extend(span.pieces(HUGE_PAGE)),
                // The latest first: if a pause catches up, the two work toward each other and not on the same page.
                Err(TryRecvError::Empty) => pages.pop().into_iter().for_each(os::populate),
                Err(TryRecvError::Disconnected) => return,
            }
        }
    };
    Some((sender, std::thread::Builder::new().name("GC Pager".into()).spawn(serve).ok()?))
}

impl Drop for Pager {
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.0.take().flatten() {
            drop(requests);
            drop(thread.join());
        }
    }
}
