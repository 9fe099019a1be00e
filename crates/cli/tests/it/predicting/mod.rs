//! `rankscope replay`.

mod command;
mod hosts;
mod oracle;
mod planning;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rankscope_engine::{Machine, ModelSettings};
use rankscope_format::{Rank, Run, layout};
use rankscope_platform::{Platform, place};
use rankscope_replay::{Replay, ReplayInput};

/// The run replays to its end, to the same bytes twice, and with its calls and traffic.
#[track_caller]
pub fn assert_replays(path: &Path) {
    let original = Run::open(path).unwrap();
    if !original.ranks.iter().all(Rank::has_whole_timeline) {
        return;
    }
    let platform = Platform::plain(original.world_size, 1, 2e-6, 1e9);
    let hosts = place(&platform, original.world_size, None).unwrap();
    let machine = Machine { platform: platform.into(), hosts, settings: ModelSettings::simgrid() };
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [first, second] = folders.each_ref().map(|folder| {
        let replay = Replay { output: Some(folder.path()), ..Replay::of(&machine) };
        let prediction = replay.play(&ReplayInput::Run(&original), &mut |_| {}).unwrap();
        assert!(prediction.is_complete(), "{prediction:?}");
        fs::read(folder.path().join(layout::ALL_RANKS)).unwrap()
    });
    assert!(first == second, "two replays differ");

    let replayed = Run::open(folders[0].path()).unwrap();
    assert!(replayed.is_complete(), "{:?}", replayed.damage);
    let calls = |run: &Run, rank: &Rank| -> BTreeMap<_, _> {
        let failed = |site| rank.totals.failed_polls.get(site).map_or(0, |polls| polls.count);
        let counts =
            rank.totals.sites.iter().map(|(site, calls)| (site, calls.count - failed(site), calls.bytes));
        let made = counts.filter(|&(_, count, _)| count > 0);
        made.map(|(&site, count, bytes)| ((site, run.sites[site.index()].function.clone()), (count, bytes)))
            .collect()
    };
    for (before, after) in original.ranks.iter().zip(&replayed.ranks) {
        assert_eq!(calls(&replayed, after), calls(&original, before));
        assert_eq!((&after.totals.p2p, &after.totals.rma), (&before.totals.p2p, &before.totals.rma));
        assert_eq!(replayed.collective_traffic(after), original.collective_traffic(before));
    }
}
