//! What keeps groups of objects alive.

use rustc_hash::FxHashMap;
use tenure_heap::ObjRef;
use tenure_runtime::Thread;
use tenure_runtime::class::rows;

use super::graph::{Graph, Strength};

/// Stops the world, has `groups` list weighted objects, and gives the path from a root that holds most of each group.
pub fn root_paths<K>(
    thread: &mut Thread,
    groups: impl FnOnce() -> Vec<(K, Vec<(ObjRef, u64)>)>,
) -> Vec<(K, Vec<String>, Strength)> {
    thread.inspect_heap("FindRootPaths", |census| {
        let graph = Graph::new(census);
        let heaviest = |(key, objects): (K, Vec<(ObjRef, u64)>)| {
            let mut weights = FxHashMap::default();
            for (object, weight) in objects {
                // SAFETY: the object was listed in this pause.
                let object = unsafe { census.thread.mutator.bind(object) };
                if let Some(chain) = graph.index_of(object).and_then(|index| graph.chains[index]) {
                    *weights.entry((chain, rows::class(object.shape()))).or_insert(0) += weight;
                }
            }
            let ((chain, class), _) = weights.into_iter().max_by_key(|&((chain, _), weight)| (weight, chain))?;
            let mut path = graph.holders(chain);
            path.push(class.source_name());
            Some((key, path, graph.strength(chain)))
        };
        groups().into_iter().filter_map(heaviest).collect()
    })
}
