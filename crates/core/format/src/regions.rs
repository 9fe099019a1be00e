//! The program's own regions and events: what the numbers in its marks stand for.

use rustc_hash::FxHashMap;

use crate::read::Interner;
use crate::wire::wire_struct;
use crate::{RegionId, WorldRank};

wire_struct! {
    /// What one rank says about the numbers that it logs. An empty name only announces them.
    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    pub struct Label {
        pub begin: i32,
        /// `None` for an instant.
        pub end: Option<i32>,
        pub name: String,
        /// Red, green and blue as `0xRRGGBB`.
        pub colour: Option<u32>,
    }
}

/// A named kind of interval or instant. Labels with the same name are one region, whatever their numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Region {
    /// Any text at all, as the program gave it.
    pub name: String,
    /// Red, green and blue as `0xRRGGBB`.
    pub colour: Option<u32>,
    pub is_instant: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum RegionEdge {
    Begin,
    End,
    Instant,
}

/// A run's regions. Programs often describe them on one rank only, so a number means what the rank
/// itself called it, or else what the lowest rank that named it did.
#[derive(Clone, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Regions {
    all: Vec<Region>,
    common: FxHashMap<i32, (RegionId, RegionEdge)>,
    /// Where a rank disagrees with `common`.
    own: FxHashMap<(WorldRank, i32), (RegionId, RegionEdge)>,
}

impl Regions {
    /// `labels` are in the order of the ranks.
    pub(crate) fn merge<'a>(labels: impl Iterator<Item = (WorldRank, &'a Label)> + Clone) -> Self {
        let (mut regions, mut names) = (Self::default(), Interner::default());
        let named = labels.clone().filter(|(_, label)| !label.name.is_empty());
        let unnamed = |pair: bool| {
            labels.clone().filter(move |(_, label)| label.name.is_empty() && label.end.is_some() == pair)
        };
        for (rank, label) in named.chain(unnamed(true)).chain(unnamed(false)) {
            let edges = match label.end.filter(|&end| end != label.begin) {
                Some(end) => vec![(label.begin, RegionEdge::Begin), (end, RegionEdge::End)],
                None => vec![(label.begin, RegionEdge::Instant)],
            };
            let is_instant = edges.len() == 1;
            let name = match label.name.as_str() {
                "" if edges.iter().any(|(number, _)| regions.common.contains_key(number)) => continue,
                "" => format!("{} {}", if is_instant { "event" } else { "state" }, label.begin),
                name => name.to_owned(),
            };
            let id = RegionId(names.intern((name.clone(), is_instant)));
            match regions.all.get_mut(id.index()) {
                Some(region) => region.colour = region.colour.or(label.colour),
                None => regions.all.push(Region { name, colour: label.colour, is_instant }),
            }
            for (number, edge) in edges {
                if *regions.common.entry(number).or_insert((id, edge)) != (id, edge) {
                    regions.own.insert((rank, number), (id, edge));
                }
            }
        }
        regions
    }

    /// In the order in which they were described, by [`RegionId`].
    pub fn all(&self) -> &[Region] {
        &self.all
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// A rank's number for a mark, as one that means the same on all ranks under [`Self::common_labels`].
    pub fn common_number(&self, rank: WorldRank, number: i32) -> Option<i32> {
        self.meaning(rank, number).map(|(id, edge)| 2 * id.0 as i32 + i32::from(edge == RegionEdge::End))
    }

    pub(crate) fn common_labels(&self) -> impl Iterator<Item = Label> {
        (0..).step_by(2).zip(&self.all).map(|(begin, Region { name, colour, is_instant })| Label {
            begin,
            end: (!is_instant).then_some(begin + 1),
            name: name.clone(),
            colour: *colour,
        })
    }

    pub(crate) fn meaning(&self, rank: WorldRank, number: i32) -> Option<(RegionId, RegionEdge)> {
        self.own.get(&(rank, number)).or_else(|| self.common.get(&number)).copied()
    }
}

impl std::ops::Index<RegionId> for Regions {
    type Output = Region;

    fn index(&self, id: RegionId) -> &Region {
        &self.all[id.index()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label(begin: i32, end: Option<i32>, name: &str) -> Label {
        Label { begin, end, name: name.into(), colour: None }
    }

    #[test]
    fn a_rank_takes_its_own_name_then_the_lowest_ranks_then_a_number() {
        let labels = [
            (0, label(1, None, "")),
            (0, label(7, None, "")),
            (0, label(7, Some(8), "")),
            (0, label(9, None, "")),
            (1, label(1, Some(2), "ocean")),
            (2, label(1, Some(2), "ice")),
            (2, label(3, Some(4), "ocean")),
        ];
        let regions = Regions::merge(labels.iter().map(|(rank, label)| (WorldRank(*rank), label)));
        let names: Vec<_> = regions.all().iter().map(|region| region.name.as_str()).collect();
        assert_eq!(names, ["ocean", "ice", "state 7", "event 9"]);
        assert_eq!(regions.meaning(WorldRank(0), 1), Some((RegionId(0), RegionEdge::Begin)));
        assert_eq!(regions.meaning(WorldRank(2), 2), Some((RegionId(1), RegionEdge::End)));
        assert_eq!(regions.meaning(WorldRank(2), 4), Some((RegionId(0), RegionEdge::End)));
    }
}
