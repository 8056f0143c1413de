//! One page of HTML that needs nothing else. Its data is embedded as JSON, and its script only ever makes text of it.

use serde::Serialize;

use crate::diagnosis::{Diagnosis, History, Pauses, SiteTotals};
use crate::record::{Collection, Entry, Kind, Map, Pause, Phase, ROUTES, Settings};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(include_str!("page.js"), include_str!("map.js"));

/// A screen has no room for more events of one kind than this.
const MOST_EVENTS: usize = 4096;
const MOST_MAPS: usize = 1000;
const MOST_SITES: usize = 40;

/// Keeps the gravest event of each stretch. The stretches double in length whenever there are too many.
struct Thinned<T> {
    kept: Vec<(f64, T)>,
    stretch: usize,
    seen: usize,
}

impl<T> Default for Thinned<T> {
    fn default() -> Self {
        Self { kept: Vec::new(), stretch: 1, seen: 0 }
    }
}

impl<T> Thinned<T> {
    fn push(&mut self, gravity: f64, event: T) {
        let graver = |one: (f64, T), other: (f64, T)| if other.0 > one.0 { other } else { one };
        if self.seen == MOST_EVENTS * self.stretch {
            let mut all = std::mem::take(&mut self.kept).into_iter();
            self.kept.extend(std::iter::from_fn(|| Some(graver(all.next()?, all.next()?))));
            self.stretch *= 2;
        }
        let rival = self.kept.pop_if(|_| !self.seen.is_multiple_of(self.stretch));
        self.kept.extend(rival.into_iter().chain([(gravity, event)]).reduce(graver));
        self.seen += 1;
    }

    fn events(&self) -> Vec<&T> {
        self.kept.iter().map(|(_, event)| event).collect()
    }
}

#[derive(Default)]
pub struct Report {
    pub history: History,
    collections: Thinned<Collection>,
    pauses: Thinned<Pause>,
    phases: Thinned<Phase>,
    maps: Vec<Map>,
}

#[derive(Serialize)]
struct Data<'a> {
    title: &'a str,
    diagnosis: &'a Diagnosis,
    settings: &'a Settings,
    elapsed: f64,
    allocated: u64,
    promoted: u64,
    young: Pauses,
    full: Pauses,
    other: Pauses,
    /// How many collections each of those shown stands for.
    stretch: usize,
    collections: Vec<&'a Collection>,
    pauses: Vec<&'a Pause>,
    phases: Vec<&'a Phase>,
    maps: &'a [Map],
    routes: [&'static str; 6],
    sites: Vec<SiteTotals>,
}

impl Report {
    pub fn add(&mut self, entry: Entry) {
        self.history.add(&entry);
        match entry {
            Entry::Collection(collection) => {
                let gravity = collection.took + if collection.kind == Kind::Full { 1e6 } else { 0.0 };
                self.collections.push(gravity, Collection { flows: Vec::new(), deaths: Vec::new(), ..*collection });
            }
            Entry::Pause(pause) => self.pauses.push(pause.ended - pause.requested, pause),
            Entry::Phase(phase) => self.phases.push(phase.took, phase),
            Entry::Map(map) if self.maps.len() < MOST_MAPS => self.maps.push(map),
            _ => {}
        }
    }

    pub fn html(&self, title: &str, diagnosis: &Diagnosis) -> String {
        let History { settings, young, full, other, elapsed, allocated, promoted, .. } = &self.history;
        let mut sites = self.history.sites();
        // A site that allocates little may still be the one that fills the old generation.
        let share = |site: &SiteTotals| {
            site.allocated as f64 / (*allocated).max(1) as f64
                + site.promoted.iter().map(|&it| it as f64).sum::<f64>() / (*promoted).max(1) as f64
        };
        sites.sort_by(|one, other| share(other).total_cmp(&share(one)));
        sites.truncate(MOST_SITES);
        let data = Data {
            title,
            diagnosis,
            settings,
            elapsed: *elapsed,
            allocated: *allocated,
            promoted: *promoted,
            young: *young,
            full: *full,
            other: *other,
            stretch: self.collections.stretch,
            collections: self.collections.events(),
            pauses: self.pauses.events(),
            phases: self.phases.events(),
            maps: &self.maps,
            routes: ROUTES,
            sites,
        };
        // Without a `<`, nothing in it can end the script element.
        let json = serde_json::to_string(&data).expect("the data has only strings as keys").replace('<', "\\u003c");
        PAGE.replacen("/*STYLE*/", STYLE, 1).replacen("/*SCRIPT*/", SCRIPT, 1).replacen("/*DATA*/", &json, 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_is_bounded_and_keeps_order_and_the_gravest() {
        let mut thinned = Thinned::default();
        (0..100_000).for_each(|number| thinned.push(f64::from(number == 77_777), number));
        let events = thinned.events();
        assert!(events.len() <= MOST_EVENTS && events.len() > MOST_EVENTS / 2 && events.is_sorted());
        assert!(events.contains(&&77_777));
    }
}
