//! Pictures of the heap, as a record holds them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Map {
    /// The collection's id.
    pub id: u64,
    /// What the collection is: `Young`, `Full`, `FullSweep`, `Remark`...
    pub kind: String,
    /// `before`, `marked` or `after`.
    pub moment: String,
    pub cell_bytes: u64,
    pub areas: Vec<Area>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Area {
    pub space: String,
    pub bytes: u64,
    /// Whether G1 chose it for the evacuation that follows.
    pub chosen: bool,
    /// The bytes in objects, live or dead, and in padding. The pools count the same.
    pub used: u64,
    /// The part of that which is no object, such as the ends of TLABs.
    pub padding: u64,
    pub largest_gap: u64,
    /// A digit for each cell: the eighths of it that objects take, rounded up.
    pub cells: String,
    /// The same for live objects, once they are marked.
    pub live: String,
}

impl Map {
    pub(super) fn all_of(collection: &tenure_heap::event::Collection) -> impl Iterator<Item = Map> {
        collection.maps.iter().map(|map| {
            let eighths = |cells: &[usize]| {
                cells.iter().map(|bytes| char::from(b'0' + (8 * bytes).div_ceil(map.cell_bytes) as u8)).collect()
            };
            let areas = map.areas.iter().map(|area| Area {
                space: area.name.to_owned(),
                bytes: area.span.bytes() as u64,
                chosen: area.is_chosen,
                used: (area.occupied.iter().sum::<usize>() + area.padding) as u64,
                padding: area.padding as u64,
                largest_gap: area.largest_gap as u64,
                cells: eighths(&area.occupied),
                live: eighths(&area.live),
            });
            Map {
                id: collection.id,
                kind: format!("{:?}", collection.kind),
                moment: format!("{:?}", map.moment).to_lowercase(),
                cell_bytes: map.cell_bytes as u64,
                areas: areas.collect(),
            }
        })
    }
}
