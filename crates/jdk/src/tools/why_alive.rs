//! `GC.why_alive`: what keeps a class's instances, and the class itself, from being collected.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

use tenure_heap::Obj;
use tenure_runtime::thread::Census;
use tenure_runtime::{Class, Result, Thread, known, throw, vm};

use super::graph::{Chain, Graph};

const MOST_GROUPS: usize = 10;

pub(super) fn why_alive(thread: &mut Thread, name: &str) -> Result<String> {
    let report = thread.inspect_heap("WhyAlive", |census| {
        let (mut classes, others): (Vec<_>, Vec<_>) =
            vm().classes.all().into_iter().partition(|class| class.answers_to(name));
        if classes.is_empty() {
            let names: Vec<_> = others.iter().map(|class| class.source_name()).collect();
            let spellings = names
                .iter()
                .flat_map(|full| [full.as_str(), full.rsplit(['.', '$']).next().unwrap_or(full)])
                .filter(|&it| it != name);
            return Err(tenure_options::nearest(name, spellings).map(|near| format!(" Did you mean {near}?")));
        }
        let (mut graph, mut text) = (Graph::new(census), String::new());
        let is_leaked = graph.leaked_by_counting();
        let mut instances =
            rustc_hash::FxHashMap::<_, Vec<_>>::from_iter(classes.iter().map(|class| (class.id, Vec::new())));
        for (index, object) in graph.objects.iter().enumerate() {
            instances.entry(object.shape()).and_modify(|indices| indices.push(index));
        }
        classes.sort_by_cached_key(|class| {
            (class.loader.is_privileged, Reverse(instances[&class.id].len()), class.origin())
        });
        for &class in classes.iter().take(MOST_GROUPS) {
            let _infallible = Report { census, graph: &graph, is_leaked: &is_leaked, text: &mut text }
                .class(class, &instances[&class.id]);
        }
        if classes.len() > MOST_GROUPS {
            text += &format!("... and {} more classes of this name\n", classes.len() - MOST_GROUPS);
        }
        Ok(text)
    });
    report
        .or_else(|hint| throw!(thread, IllegalArgument, "No loaded class is named {name}.{}", hint.unwrap_or_default()))
}

struct Report<'a, 'w> {
    census: &'a Census<'w>,
    graph: &'a Graph<'a, 'w>,
    is_leaked: &'a [bool],
    text: &'a mut String,
}

impl Report<'_, '_> {
    fn class(&mut self, class: &'static Class, instances: &[usize]) -> fmt::Result {
        writeln!(self.text, "{} ({}): {} instances", class.source_name(), class.origin(), instances.len())?;
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        instances.iter().for_each(|&index| groups.entry(self.graph.chains[index]).or_default().push(index));
        let dead = groups.remove(&None).unwrap_or_default();
        let mut groups: Vec<_> = groups.into_iter().filter_map(|(chain, members)| Some((chain?, members))).collect();
        groups.sort_by_cached_key(|(chain, members)| (Reverse(members.len()), self.graph.describe(*chain)));
        groups.iter().take(MOST_GROUPS).try_for_each(|(chain, members)| self.group(*chain, members))?;
        if let Some(rest) = groups.get(MOST_GROUPS..).filter(|rest| !rest.is_empty()) {
            writeln!(
                self.text,
                "\n  {} by {} other chains",
                rest.iter().map(|group| group.1.len()).sum::<usize>(),
                rest.len()
            )?;
        }
        if !dead.is_empty() {
            writeln!(self.text, "\n  {} unreachable, and not yet collected", dead.len())?;
        }
        match dead.iter().filter(|&&index| self.is_leaked[index]).count() {
            0 => {}
            leaked => {
                writeln!(self.text, "    {leaked} of them in or behind a cycle, which reference counting would leak")?
            }
        }
        self.unloading(class, instances.len() - dead.len())
    }

    fn group(&mut self, chain: Chain, members: &[usize]) -> fmt::Result {
        let bytes: usize = members.iter().map(|&index| vm().heap.size_of(self.graph.objects[index])).sum();
        let counts = || members.iter().map(|&index| self.graph.incoming[index]);
        let (least, most) = (counts().min().unwrap_or(0), counts().max().unwrap_or(0));
        let incoming = if least == most { most.to_string() } else { format!("{least} to {most}") };
        let strength = self.graph.strength(chain);
        writeln!(
            self.text,
            "\n  {} reachable ({strength}), {bytes} bytes, incoming references: {incoming} each",
            members.len()
        )?;
        writeln!(self.text, "    {}", self.graph.describe(chain).join("\n    -> "))
    }

    fn unloading(&mut self, class: &'static Class, live_instances: usize) -> fmt::Result {
        if class.is_permanent {
            return writeln!(
                self.text,
                "\n  The class is never unloaded, because its loader is one of the three built-in ones.\n"
            );
        }
        let thread = self.census.thread;
        let verdict = |object: Option<Obj<'_>>| match object.map(|object| self.graph.chain(object)).unwrap_or_default()
        {
            steps if steps.is_empty() => "yes".to_owned(),
            steps => format!("no, {}", steps.join(" -> ")),
        };
        let loader = thread.load(class.mirror(), known::mirror().loader).map(|loader| thread.get(loader));
        let (loader, mirror) = (verdict(loader), verdict(Some(thread.get(class.mirror()))));
        let instances =
            if live_instances == 0 { "yes".to_owned() } else { format!("no, {live_instances} are reachable") };
        writeln!(self.text, "\n  The class can be unloaded when:\n    its instances are unreachable: {instances}")?;
        writeln!(self.text, "    its loader is unreachable: {loader}\n    its Class object is unreachable: {mirror}\n")
    }
}
