//! Some of a run's ranks, as bytes for a worker of an analysis. It then reads those ranks' blocks and nothing else.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ids::RankIds;
use super::{Rank, Run, RunPart};
use crate::span::SpanBound;
use crate::wire::Malformed;
use crate::{Communicator, Group, MadeBy, Regions, Site};

/// What the timelines of all ranks refer to.
#[derive(Serialize, Deserialize)]
struct CommonTables {
    made_by: MadeBy,
    world_size: u32,
    part: Option<RunPart>,
    sites: Vec<Site>,
    groups: Vec<Group>,
    comms: Vec<Communicator>,
    regions: Regions,
    files: Vec<OsString>,
}

const OTHER_VERSION: Malformed = Malformed("it comes from another version of rankscope");

impl Run {
    /// What every share needs.
    pub fn common_bytes(&self) -> Vec<u8> {
        let absolute = |file: &PathBuf| std::path::absolute(file).unwrap_or_else(|_| file.clone()).into();
        to_bytes(&CommonTables {
            made_by: self.made_by,
            world_size: self.world_size,
            part: self.part.clone(),
            sites: self.sites.clone(),
            groups: self.groups.clone(),
            comms: self.comms.clone(),
            regions: self.regions.clone(),
            files: self.files.iter().map(absolute).collect(),
        })
    }

    /// Some of [`Self::ranks`]. Those of a simulation all have the same ids, which are stored once.
    pub fn rank_bytes(&self, indices: Range<usize>) -> Vec<u8> {
        let mut previous = None;
        let ranks = self.ranks[indices].iter().map(|rank| {
            let is_new = previous.replace(Arc::as_ptr(&rank.ids)) != Some(Arc::as_ptr(&rank.ids));
            (rank, is_new.then_some(&*rank.ids), &*rank.sample_ids)
        });
        to_bytes(&Vec::from_iter(ranks))
    }

    /// A run of [`Self::common_bytes`] that has no ranks yet. It will serve for reading timelines and samples only.
    pub fn from_common_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        let CommonTables { made_by, world_size, part, sites, groups, comms, regions, files } =
            postcard::from_bytes(bytes).map_err(|_| OTHER_VERSION)?;
        let (path, folder, jobs, worlds, mpi, command, programs, ranks, hosts) = Default::default();
        let (modules, stacks, variables, symbols, notes, network, scenario, damage, shared_blocks) =
            Default::default();
        let (bounds, files) =
            (sites.iter().map(SpanBound::of).collect(), files.into_iter().map(PathBuf::from).collect());
        Ok(Self {
            path,
            folder,
            job: 1,
            jobs,
            worlds,
            part,
            made_by,
            world_size,
            mpi,
            command,
            programs,
            started_unix_ns: 0,
            ranks,
            hosts,
            sites,
            modules,
            stacks,
            groups,
            comms,
            variables,
            regions,
            symbols,
            notes,
            network,
            scenario,
            damage,
            bounds,
            files,
            shared_blocks,
            file_damage: 0,
        })
    }

    /// Adds the ranks of [`Self::rank_bytes`].
    pub fn add_ranks(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        let ranks: Vec<(Rank, Option<RankIds>, RankIds)> =
            postcard::from_bytes(bytes).map_err(|_| OTHER_VERSION)?;
        for (rank, ids, sample_ids) in ranks {
            let ids =
                ids.map(Arc::new).or_else(|| Some(self.ranks.last()?.ids.clone())).ok_or(OTHER_VERSION)?;
            self.ranks.push(Rank { ids, sample_ids: Arc::new(sample_ids), ..rank });
        }
        Ok(())
    }
}

fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every list has a length")
}
