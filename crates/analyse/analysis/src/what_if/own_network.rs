//! A machine like the one that a run was made on, from the run alone.

use std::collections::BTreeMap;
use std::io;

use rankscope_engine::{Machine, ModelSettings};
use rankscope_format::{Nanos, Run, WorldRank};
use rankscope_platform::{HostId, Platform};
use rankscope_replay::{Replay, ReplayInput};
use rankscope_wait_states::{MatchedMessage, ObservedStreams, Observer};

use crate::words::ratio;

/// How many transfers of about one size were seen, and the bytes and seconds of those that are kept.
type SizeClass = (usize, Vec<(f64, f64)>);

/// What stands in where a run has no message to tell.
const USUAL_INSIDE: LinkEstimate = LinkEstimate { latency: 3e-7, bandwidth: 8e9 };
const USUAL_BETWEEN: LinkEstimate = LinkEstimate { latency: 2e-6, bandwidth: 1e10 };
/// The times that are kept of each size of message. Later ones replace earlier ones at a falling rate.
const KEPT: usize = 512;
/// The estimate is scaled until its replay is this close to the original, in up to so many steps and by up to this factor.
const CLOSE: f64 = 0.005;
const STEPS: usize = 4;
const MOST_SCALING: f64 = 16.0;

#[derive(Clone, Copy, Debug)]
pub struct LinkEstimate {
    /// In seconds, and in bytes a second.
    pub latency: f64,
    pub bandwidth: f64,
}

pub struct OwnNetwork {
    pub machine: Machine,
    /// Between hosts, or inside the only one.
    pub link: LinkEstimate,
    /// By what share the replay on it is longer than the original, and the same before the estimate was scaled.
    pub error: f64,
    pub unscaled_error: f64,
}

impl OwnNetwork {
    pub fn of(run: &Run, progress: &mut dyn FnMut(f64)) -> Result<Self, rankscope_replay::Error> {
        let mut timings = TransferTimings { run, latest: BTreeMap::new(), by_size: Default::default() };
        // If the timelines cannot be read, the replay says so.
        _ = rankscope_wait_states::stream(run, &mut timings);
        let [inside, between] = timings.finish();
        let links = [inside.unwrap_or(USUAL_INSIDE), between.unwrap_or(USUAL_BETWEEN)];
        let mut step = 0;
        let mut trial = |scale: f64| {
            let links =
                links.map(|it| LinkEstimate { latency: it.latency * scale, bandwidth: it.bandwidth / scale });
            let (machine, before) = (machine(run, links), step);
            step += 1;
            let progress = &mut |done| progress((f64::from(before) + done) / (STEPS + 1) as f64);
            let replayed = Replay::of(&machine).play(&ReplayInput::Run(run), progress)?;
            let error = replayed
                .original
                .filter(|&it| it > Nanos::ZERO)
                .map_or(0.0, |it| ratio(replayed.duration, it) - 1.0);
            let link = links[usize::from(!machine.has_one_host())];
            Ok::<_, rankscope_replay::Error>(Self { machine, link, error, unscaled_error: error })
        };
        let mut best = trial(1.0)?;
        let (mut last, mut scale) = ((1.0, best.error), if best.error > 0.0 { 0.5 } else { 2.0 });
        for _ in 0..STEPS {
            if best.error.abs() <= CLOSE || scale == last.0 {
                break;
            }
            let tried = trial(scale)?;
            let slope = (tried.error - last.1) / (scale - last.0);
            last = (scale, tried.error);
            if slope > 0.0 {
                scale = (scale - tried.error / slope).clamp(1.0 / MOST_SCALING, MOST_SCALING);
            }
            // An error that the network hardly changes has another cause, and is left as it is.
            if tried.error.abs() < 0.7 * best.error.abs() {
                best = Self { unscaled_error: best.unscaled_error, ..tried };
            }
        }
        Ok(best)
    }
}

/// The run's hosts, each with a core for each rank.
fn machine(run: &Run, [inside, between]: [LinkEstimate; 2]) -> Machine {
    let host = |rank| HostId(run.rank(WorldRank(rank)).map_or(0, |rank| rank.host as u32));
    let mut platform =
        Platform::plain(run.hosts.len().max(1) as u32, run.world_size, between.latency, between.bandwidth);
    platform.set_loopback(inside.bandwidth, inside.latency);
    let settings = ModelSettings::plain().selecting(super::selector(run));
    Machine { platform: platform.into(), hosts: (0..run.world_size).map(host).collect(), settings }
}

/// Times the last message of each call that waited for one: from its send to the call's end.
struct TransferTimings<'a> {
    run: &'a Run,
    /// By the receiving rank and thread.
    latest: BTreeMap<(WorldRank, u32), MatchedMessage>,
    /// Inside hosts and between them, by the size's power of four: how many there were, and some as bytes and seconds.
    by_size: [BTreeMap<u32, SizeClass>; 2],
}

impl Observer for TransferTimings<'_> {
    fn streams(&self) -> ObservedStreams {
        ObservedStreams { messages: true, ..ObservedStreams::default() }
    }

    fn message(&mut self, message: &MatchedMessage) -> io::Result<()> {
        let latest = self.latest.entry((message.receive.rank, message.receive.thread)).or_insert(*message);
        if latest.receive != message.receive {
            let ended = std::mem::replace(latest, *message);
            self.add(&ended);
        } else if message.send.enter > latest.send.enter {
            *latest = *message;
        }
        Ok(())
    }
}

impl TransferTimings<'_> {
    fn add(&mut self, &MatchedMessage { send, receive, received, bytes, .. }: &MatchedMessage) {
        if receive.enter > send.enter || send.rank == receive.rank {
            return;
        }
        let [from, to] = [send, receive].map(|call| self.run.rank(call.rank).map(|rank| rank.host));
        let (count, kept) =
            self.by_size[usize::from(from != to)].entry(bytes.0.max(1).ilog2() / 2).or_default();
        let timing = (bytes.0 as f64, (received - send.enter).seconds());
        *count += 1;
        if kept.len() < KEPT {
            kept.push(timing);
        } else if count.is_multiple_of(*count / KEPT) {
            kept[*count % (KEPT - 3)] = timing;
        }
    }

    fn finish(mut self) -> [Option<LinkEstimate>; 2] {
        std::mem::take(&mut self.latest).values().for_each(|message| self.add(message));
        let mut usual = [USUAL_INSIDE, USUAL_BETWEEN].into_iter();
        self.by_size.map(|by_size| {
            let medians = by_size.into_values().map(|(_, mut kept)| {
                let middle = kept.len() / 2;
                *kept.select_nth_unstable_by(middle, |a, b| a.1.total_cmp(&b.1)).1
            });
            fit(&Vec::from_iter(medians.filter(|&(_, seconds)| seconds > 0.0)), usual.next()?)
        })
    }
}

/// The line through the smallest and the largest size, each with its median time. Where they are too alike to give one,
/// latency and bandwidth keep their `usual` proportion.
fn fit(medians: &[(f64, f64)], usual: LinkEstimate) -> Option<LinkEstimate> {
    let (&(few, short), &(many, long)) = medians.first().zip(medians.last())?;
    let bandwidth = (many - few) / (long - short);
    if many >= 16.0 * few.max(256.0) && long > 1.5 * short && short > few / bandwidth {
        return Some(LinkEstimate { latency: short - few / bandwidth, bandwidth });
    }
    let scale = long / (usual.latency + many / usual.bandwidth);
    Some(LinkEstimate { latency: usual.latency * scale, bandwidth: usual.bandwidth / scale })
}
