//! A body's profile as plain data, so that another run can start from it.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::{Body, Inst, MANY, Op, Receivers};

#[derive(Serialize, Deserialize)]
enum Observation {
    Branch([u16; 2]),
    Cases(Vec<u32>),
    Receivers([u32; Receivers::CLASSES], [u32; Receivers::CLASSES + 1]),
    Class(u32),
    Mishaps(u8),
}

/// By the index of an instruction.
#[derive(Serialize, Deserialize)]
pub struct Profile(Vec<(u32, Observation)>);

fn add(counter: &AtomicU32, count: u32) {
    counter.store(counter.load(Relaxed).saturating_add(count), Relaxed);
}

fn observe(inst: &Inst) -> Option<Observation> {
    let read = |counter: &AtomicU32| counter.load(Relaxed);
    match inst.op() {
        op if op.is_conditional() => {
            let counts = [false, true].map(|taken| inst.outcomes(taken).load(Relaxed));
            (counts != [0; 2]).then_some(Observation::Branch(counts))
        }
        Op::Switch => Some(Observation::Cases(inst.switch()?.cases.iter().map(|case| read(&case.count)).collect())),
        Op::LinkCheckCast | Op::CheckCast | Op::LinkInstanceOf | Op::InstanceOf | Op::StoreRef => {
            Some(read(inst.seen_class())).filter(|&id| id != 0).map(Observation::Class)
        }
        _ => {
            let Receivers { classes, counts } = &inst.call_site()?.receivers;
            let (classes, counts) = (classes.each_ref().map(read), counts.each_ref().map(read));
            (counts.iter().any(|&count| count != 0)).then_some(Observation::Receivers(classes, counts))
        }
    }
}

impl Body {
    pub fn profile(&self) -> Profile {
        let observed = (0..).zip(&self.insts).filter_map(|(index, inst)| Some((index, observe(inst)?)));
        let mishaps = (0..).zip(&self.origins).map(|(index, origin)| (index, origin.mishaps.load(Relaxed)));
        Profile(observed.chain(mishaps.filter(|it| it.1 != 0).map(|it| (it.0, Observation::Mishaps(it.1)))).collect())
    }

    /// Adds a profile of the same method to this one's. A class that is not `is_loaded` counts as any other class.
    pub fn add_profile(&self, profile: &Profile, is_loaded: impl Fn(u32) -> bool) -> Option<()> {
        for (index, observation) in &profile.0 {
            let inst = self.insts.get(*index as usize)?;
            match observation {
                Observation::Branch(counts) => {
                    for (counter, count) in [false, true].map(|taken| inst.outcomes(taken)).into_iter().zip(counts) {
                        counter.store(counter.load(Relaxed).saturating_add(*count), Relaxed);
                    }
                }
                Observation::Cases(counts) => {
                    inst.switch()?.cases.iter().zip(counts).for_each(|(case, &count)| add(&case.count, count));
                }
                Observation::Receivers(classes, counts) => {
                    let receivers = &inst.call_site()?.receivers;
                    for (row, &count) in counts.iter().enumerate().filter(|it| *it.1 != 0) {
                        let class = classes.get(row).filter(|&&class| is_loaded(class));
                        add(&receivers.counts[class.map_or(Receivers::CLASSES, |&it| receivers.claim(it))], count);
                    }
                }
                &Observation::Class(class) => {
                    let is_only = is_loaded(class) && [0, class].contains(&inst.seen_class().load(Relaxed));
                    inst.seen_class().store(if is_only { class } else { MANY }, Relaxed);
                }
                Observation::Mishaps(mishaps) => _ = self.origins[*index as usize].mishaps.fetch_or(*mishaps, Relaxed),
            }
        }
        Some(())
    }

    /// The addresses of the body and of each table that has counters. Any run lists them in the same order and sizes.
    pub fn regions(&self) -> impl Iterator<Item = Range<usize>> {
        fn addresses<T>(table: &[T]) -> Range<usize> {
            table.as_ptr().expose_provenance()..table.as_ptr_range().end.addr()
        }
        let (calls, _, switches) = &self.tables;
        let cases = switches.iter().map(|switch| addresses(&switch.cases));
        [addresses(std::slice::from_ref(self)), addresses(&self.insts), addresses(calls)].into_iter().chain(cases)
    }
}
