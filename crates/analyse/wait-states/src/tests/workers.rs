//! Workers as threads, each with only its share of a run.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

use rankscope_format::Run;

use crate::delay::SpillFile;
use crate::forward_pass::PassTuning;
use crate::{ProgressObserver, ShardLayout, WaitAnalysis, WorkerLink, Workers, passes};

struct ChannelLink(Vec<Sender<Vec<u8>>>, Mutex<Vec<Receiver<Vec<u8>>>>);

impl WorkerLink for ChannelLink {
    fn all_to_all(&self, outgoing: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        self.0.iter().zip(outgoing).for_each(|(to, bytes)| to.send(bytes).unwrap());
        self.1.lock().unwrap().iter().map(|from| from.recv().unwrap()).collect()
    }
}

pub fn analyse(run: &Run, count: usize, tuning: PassTuning) -> WaitAnalysis {
    let layout = ShardLayout::of(run.ranks.len());
    let count = count.min(layout.shards());
    let mut links: Vec<_> = (0..count).map(|_| ChannelLink(Vec::new(), Mutex::default())).collect();
    for (from, to) in (0..count).flat_map(|from| (0..count).map(move |to| (from, to))) {
        let (sender, receiver) = channel();
        links[from].0.push(sender);
        links[to].1.get_mut().unwrap().push(receiver);
    }
    let work = |index: usize, link: ChannelLink| {
        let mut share = Run::from_common_bytes(&run.common_bytes()).unwrap();
        for shard in layout.shards_of(index, count) {
            share.add_ranks(&run.rank_bytes(layout.ranks_of(shard))).unwrap();
        }
        let (sums, spill) = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
            let share = (&share, Workers::new(index, count, &link));
            passes::sweep(share, &mut ProgressObserver(|_| {}), tuning, SpillFile::new(usize::MAX)).unwrap()
        });
        (postcard::from_bytes(&postcard::to_stdvec(&sums).unwrap()).unwrap(), spill)
    };
    let parts = std::thread::scope(|scope| {
        let threads =
            links.into_iter().enumerate().map(|(index, link)| scope.spawn(move || work(index, link)));
        Vec::from_iter(threads).into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    passes::conclude(run, parts, &mut ProgressObserver(|_| {}), tuning).unwrap()
}
