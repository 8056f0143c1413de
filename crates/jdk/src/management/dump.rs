//! The thread dump that SIGQUIT prints, in the layout that tools for HotSpot's parse.

use std::fmt::{self, Write};

use tenure_runtime::{Handle, Result, Status, Thread, known};

use super::snapshot::{self, Activity, Carrying};
use super::threads::time_of;
use crate::{stack, threads};

pub(crate) fn thread_dump(thread: &mut Thread, has_synchronizers: bool) -> Result<String> {
    let synchronizers = has_synchronizers.then(|| snapshot::held_synchronizers(thread)).transpose()?;
    let all = snapshot::take(thread, usize::MAX)?;
    Ok(Dump { thread, all, synchronizers }.to_string())
}

struct Dump<'t> {
    thread: &'t Thread,
    all: Vec<Activity>,
    synchronizers: Option<Vec<(Handle, Handle)>>,
}

impl fmt::Display for Dump<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Full thread dump {} ({}):\n", crate::VM_NAME, env!("CARGO_PKG_VERSION"))?;
        for activity in &self.all {
            self.heading(f, activity)?;
            self.stack(f, activity)?;
            self.synchronizers(f, activity)?;
            writeln!(f)?;
        }
        let deadlocks = snapshot::deadlocks(&self.all, false);
        deadlocks.iter().try_for_each(|cycle| self.deadlock(f, cycle))?;
        match deadlocks.len() {
            0 => Ok(()),
            1 => writeln!(f, "Found 1 deadlock.\n"),
            count => writeln!(f, "Found {count} deadlocks.\n"),
        }
    }
}

impl Dump<'_> {
    fn name(&self, activity: &Activity) -> String {
        threads::name(self.thread, activity.object)
    }

    /// `<0x00000000e0001234> (a java.lang.Object)`.
    fn object(&self, object: Handle) -> String {
        let class = self.thread.class_of(object);
        let about = if class == known::mirror().class {
            format!(" for {}", self.thread.class_in(object))
        } else {
            String::new()
        };
        format!("<{:#018x}> (a {class}{about})", self.thread.word_of(Some(object)))
    }

    fn heading(&self, f: &mut impl Write, activity: &Activity) -> fmt::Result {
        const STATES: [(Status, &str, &str); 6] = [
            (Status::Sleeping, "waiting on condition", "TIMED_WAITING (sleeping)"),
            (Status::Waiting, "in Object.wait()", "WAITING (on object monitor)"),
            (Status::WaitingTimed, "in Object.wait()", "TIMED_WAITING (on object monitor)"),
            (Status::Parked, "waiting on condition", "WAITING (parking)"),
            (Status::ParkedTimed, "waiting on condition", "TIMED_WAITING (parking)"),
            (Status::Blocked, "waiting for monitor entry", "BLOCKED (on object monitor)"),
        ];
        let found = STATES.into_iter().find(|&(status, ..)| activity.is(status));
        let (doing, state) = found.map_or(("runnable", "RUNNABLE"), |(_, doing, state)| (doing, state));
        let (pthread, tid) = activity.peer.native_ids().unwrap_or_default();
        writeln!(
            f,
            "\"{}\" #{} {}prio={} os_prio=0 cpu={:.2}ms tid={pthread:#018x} nid={tid:#x} {doing}",
            self.name(activity),
            activity.id,
            if activity.peer.is_daemon { "daemon " } else { "" },
            self.thread.load(threads::settings_of(self.thread, activity.object), threads::settings().priority),
            time_of(tid, true).unwrap_or_default().as_secs_f64() * 1e3,
        )?;
        let Some(Carrying { id, own_frames, .. }) = &activity.carrying else {
            return writeln!(f, "   java.lang.Thread.State: {state}");
        };
        writeln!(f, "   Carrying virtual thread #{id}")?;
        own_frames.iter().try_for_each(|&frame| writeln!(f, "\tat {}", stack::describe(frame)))?;
        writeln!(f, "   Mounted virtual thread #{id}")
    }

    fn stack(&self, f: &mut impl Write, activity: &Activity) -> fmt::Result {
        for (depth, frame) in activity.frames.iter().enumerate() {
            writeln!(f, "\tat {}", stack::describe(*frame))?;
            if let Some(blocker) = activity.blocker.filter(|_| depth == 0) {
                let waiting = if activity.is(Status::Blocked) { "waiting to lock" } else { "waiting on" };
                writeln!(
                    f,
                    "\t- {} {}",
                    if activity.is_parked() { "parking to wait for " } else { waiting },
                    self.object(blocker)
                )?;
            }
            for &(monitor, _) in activity.monitors.iter().filter(|&&(_, frame)| frame == Some(depth)) {
                writeln!(f, "\t- locked {}", self.object(monitor))?;
            }
        }
        Ok(())
    }

    fn synchronizers(&self, f: &mut impl Write, activity: &Activity) -> fmt::Result {
        let Some(held) = &self.synchronizers else { return Ok(()) };
        let own: Vec<_> =
            held.iter().filter(|it| self.thread.same(it.1, activity.object)).map(|it| self.object(it.0)).collect();
        writeln!(
            f,
            "\n   Locked ownable synchronizers:\n\t- {}",
            if own.is_empty() { "None".into() } else { own.join("\n\t- ") }
        )
    }

    fn deadlock(&self, f: &mut impl Write, cycle: &[usize]) -> fmt::Result {
        let stuck = || cycle.iter().map(|&index| &self.all[index]);
        writeln!(f, "\nFound one Java-level deadlock:\n=============================")?;
        for activity in stuck() {
            let Some((blocker, owner)) = activity.blocker.zip(activity.owner) else { continue };
            let waiting =
                if activity.is_parked() { "waiting for ownable synchronizer" } else { "waiting to lock monitor" };
            let (name, owner) = (self.name(activity), self.name(&self.all[owner]));
            writeln!(f, "\"{name}\":\n  {waiting} {},\n  which is held by \"{owner}\"\n", self.object(blocker))?;
        }
        writeln!(f, "Java stack information for the threads listed above:\n{}", "=".repeat(51))?;
        for activity in stuck() {
            writeln!(f, "\"{}\":", self.name(activity))?;
            self.stack(f, activity)?;
        }
        writeln!(f)
    }
}
