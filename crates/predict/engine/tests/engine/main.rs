//! The engine through its public interface. Agreement with SimGrid is tested on the `replay` command.

mod collectives;
mod messages;
mod one_sided;

use rankscope_engine::{Actor, ContextId, Engine, EngineRequest, Machine, ModelSettings, Picos};
use rankscope_format::{Group, WorldRank};
use rankscope_platform::{HostId, Platform, Setting};

/// Ranks on a plain cluster of 1 us and 1 byte a nanosecond.
struct World {
    engine: Engine,
    context: ContextId,
    actors: Vec<Actor>,
}

fn machine(ranks: u32, hosts: u32, settings: &[&str]) -> Result<Machine, rankscope_platform::Error> {
    let mut platform = Platform::plain(hosts, 1, 1e-6, 1e9);
    let arguments: Vec<_> = settings.iter().map(|text| Setting::from_argument(text).unwrap()).collect();
    let mut settings = ModelSettings::plain();
    settings.read(&mut platform, &arguments)?;
    Ok(Machine {
        platform: platform.into(),
        hosts: (0..ranks).map(|rank| HostId(rank % hosts)).collect(),
        settings,
    })
}

impl World {
    fn new(ranks: u32, settings: &[&str]) -> Self {
        Self::on(&machine(ranks, ranks, settings).unwrap())
    }

    fn on(machine: &Machine) -> Self {
        let (mut engine, ranks) = (Engine::new(machine), machine.hosts.len() as u32);
        let actors = (0..ranks).map(|rank| engine.actor(WorldRank(rank))).collect();
        Self { context: engine.define(Group::world(ranks), None), engine, actors }
    }

    /// Each rank waits for its request. Returns their clocks in nanoseconds.
    fn finish(&mut self, requests: &[(usize, EngineRequest)]) -> Vec<i64> {
        let mut clocks = vec![None; self.actors.len()];
        for &(rank, request) in requests {
            if self.engine.wait_all(self.actors[rank], &[request]) {
                clocks[rank] = Some(self.engine.clock(self.actors[rank]));
            }
        }
        while requests.iter().any(|&(rank, _)| clocks[rank].is_none()) {
            let actor = self.engine.advance().unwrap().expect("every request ends");
            clocks[actor.index()] = Some(self.engine.clock(actor));
        }
        requests.iter().map(|&(rank, _)| clocks[rank].unwrap().nanos().0).collect()
    }

    fn delay(&mut self, rank: usize, nanos: u64) {
        self.engine.delay(self.actors[rank], Picos(nanos * 1000));
    }
}

#[test]
fn ranks_share_the_cores_of_their_host() {
    let World { mut engine, actors, .. } = World::on(&machine(3, 2, &[]).unwrap());
    assert!(!engine.compute(actors[0], Picos(1000)));
    assert!(engine.compute(actors[1], Picos(1000)));
    assert!(!engine.compute(actors[2], Picos(3000)));
    assert_eq!((engine.advance().unwrap(), engine.now()), (Some(actors[0]), Picos(2000)));
    assert_eq!((engine.advance().unwrap(), engine.now()), (Some(actors[2]), Picos(4000)));
}

#[test]
fn a_setting_that_is_not_modelled_is_named() {
    for (setting, cause) in [
        ("network/model:ns-3", "\"ns-3\" is not modelled; choose from SMPI, CM02, LV08, raw"),
        ("smpi/comp-adjustment-file:x", "rankscope does not model this key"),
        ("smpi/alltoall:2dmesh", "choose from flat, pairwise, bruck"),
        ("smpi/os:0:1", "expected SIZE:SECONDS:SECONDS_A_BYTE, found \"0:1\""),
        ("smpi/bw-factor:0:0", "a factor above 0"),
        ("network/TCP-gamma:nan", "expected a number"),
    ] {
        let error = machine(1, 1, &[setting]).unwrap_err().to_string();
        assert!(error.starts_with(&format!("--cfg {setting}: ")) && error.contains(cause), "{error}");
    }
}
