//! The files of a recorded run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rankscope_format::block::{self, BlockHead};
use rankscope_format::{WorldRank, host_name, layout};

/// The file of a run that was recorded on this host.
pub fn host_file(run: &Path) -> PathBuf {
    run.join(layout::host_file(&host_name()))
}

/// Gives each rank of such a run a file of its own, so that a test can damage one alone.
pub fn split_by_rank(run: &Path) {
    let (bytes, mut ranks) = (fs::read(host_file(run)).unwrap(), BTreeMap::new());
    let mut rest = &bytes[block::PREAMBLE_LEN..];
    while let Some(head) = BlockHead::parse(rest) {
        let own = ranks.entry(head.rank).or_insert_with(|| block::preamble().to_vec());
        own.extend_from_slice(rest.split_off(..head.block_len()).unwrap());
    }
    ranks.remove(&block::ALL_RANKS);
    fs::remove_file(host_file(run)).unwrap();
    ranks
        .into_iter()
        .for_each(|(rank, own)| fs::write(run.join(layout::rank_file(WorldRank(rank))), own).unwrap());
}
