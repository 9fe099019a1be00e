//! What is worked out once, before the replays of one command.

use anyhow::{Context, anyhow, ensure};
use rankscope_analysis::code::CodeProfile;
use rankscope_analysis::what_if::{self, FasterFunctions, OwnNetwork};
use rankscope_engine::{CollectiveSelector, Machine};
use rankscope_format::Run;
use rankscope_replay::{ComputeEdit, Prediction, Replay, ReplayInput};
use rankscope_report::text::harmless;

use super::ReplayArgs;
use super::sweep::ParameterSweep;
use crate::reading::with_progress;

pub struct ReplayBasis<'a> {
    pub input: ReplayInput<'a>,
    /// Present if no machine is named.
    pub own_network: Option<OwnNetwork>,
    pub faster: Option<FasterFunctions>,
}

impl<'a> ReplayBasis<'a> {
    pub fn new(args: &ReplayArgs, input: ReplayInput<'a>) -> anyhow::Result<Self> {
        let ReplayInput::Run(run) = input else {
            ensure!(
                args.speed_up.is_empty(),
                "a time-independent trace has no samples, which --speed-up goes by"
            );
            return Ok(Self { input, own_network: None, faster: None });
        };
        let faster =
            (!args.speed_up.is_empty()).then(|| faster_functions(run, &args.speed_up)).transpose()?;
        let is_unnamed =
            args.machine.is_empty() && args.sweep.as_ref().is_none_or(ParameterSweep::keeps_the_machine);
        let own_network = is_unnamed
            .then(|| with_progress("Estimating the network", |progress| OwnNetwork::of(run, progress)));
        Ok(Self { input, own_network: own_network.transpose()?, faster })
    }

    pub fn run(&self) -> Option<&'a Run> {
        if let ReplayInput::Run(run) = self.input { Some(run) } else { None }
    }

    /// With the warnings about it.
    pub fn machine(&self, args: &ReplayArgs) -> anyhow::Result<(Machine, Vec<String>)> {
        match &self.own_network {
            Some(own) => Ok((own.machine.clone(), Vec::new())),
            None => args
                .machine
                .read(self.input.ranks(), self.run().map_or(CollectiveSelector::OpenMpi, what_if::selector)),
        }
    }

    pub fn replay<'b>(&'b self, args: &ReplayArgs, machine: &'b Machine) -> Replay<'b> {
        let edit = self.faster.as_ref().map(|it| it as &dyn ComputeEdit);
        Replay { machine, compute_scale: args.compute_scale, balances: args.balance, edit, output: None }
    }

    pub fn play(&self, replay: &Replay) -> anyhow::Result<Prediction> {
        Ok(with_progress("Replaying", |progress| replay.play(&self.input, progress))?)
    }
}

fn faster_functions(run: &Run, speed_ups: &[(String, f64)]) -> anyhow::Result<FasterFunctions> {
    const NAMED: usize = 8;
    let path = harmless(&run.path.to_string_lossy());
    let code =
        CodeProfile::of(run).with_context(|| format!("{path} has no samples, which --speed-up goes by"))?;
    FasterFunctions::of(run, &code, speed_ups)?.map_err(|name| {
        let names = code.functions.iter().take(NAMED).map(|it| code.names.function(it.line).name.as_str());
        anyhow!(harmless(&format!(
            "no sample of {path} is in {name:?}; the most are in {}",
            Vec::from_iter(names).join(", ")
        )))
    })
}
