//! Evens computation out between the ranks. A *phase* ends with each blocking collective of all ranks. In it,
//! every rank's computation is scaled to the mean, so imbalance that moves from step to step goes too.

use std::rc::Rc;

use rankscope_engine::Picos;
use rankscope_format::{Flow, Op};

use crate::script::{CallRole, RankScript, ScriptCall, ScriptProgress, ScriptStep};
use crate::{Error, IdTables};

struct PhaseTimes {
    /// By communicator: whether it has all ranks.
    is_global: Vec<bool>,
    means: Vec<f64>,
}

impl PhaseTimes {
    fn ends_with(&self, step: ScriptStep, script: &mut dyn RankScript) -> bool {
        let ScriptStep::Exit(thread) = step else { return false };
        let call = script.call(thread);
        let is_global = |op: &Op| {
            matches!(*op, Op::Collective { comm, kind, request: None, .. }
                if self.is_global[comm.index()] && kind.flow() != Flow::Neighbors)
        };
        call.role == CallRole::Finalize || call.event.ops.first().is_some_and(is_global)
    }

    /// Reads a phase, and returns its computation and whether it is the last.
    fn measure(&self, script: &mut dyn RankScript) -> Result<(f64, bool), Error> {
        let mut seconds = 0.0;
        loop {
            match script.next()? {
                ScriptStep::Compute(time) => seconds += time.seconds(),
                step if step == ScriptStep::End || self.ends_with(step, script) => {
                    return Ok((seconds, step == ScriptStep::End));
                }
                _ => {}
            }
        }
    }
}

struct BalancedScript<'a> {
    script: Box<dyn RankScript + 'a>,
    /// A copy that is one phase ahead.
    ahead: Box<dyn RankScript + 'a>,
    phases: Rc<PhaseTimes>,
    phase: usize,
    /// `None` at the start of a phase.
    factor: Option<f64>,
}

pub fn scripts<'a>(
    fresh: impl Fn() -> Result<Vec<Box<dyn RankScript + 'a>>, Error>,
    tables: &IdTables,
) -> Result<Vec<Box<dyn RankScript + 'a>>, Error> {
    let measured = fresh()?;
    let ranks = measured.len();
    let is_global = tables.comms.iter().map(|comm| tables.groups[comm.group.index()].len() as usize == ranks);
    let mut phases = PhaseTimes { is_global: is_global.collect(), means: Vec::new() };
    for mut script in measured {
        for phase in 0.. {
            let (seconds, is_last) = phases.measure(script.as_mut())?;
            phases.means.resize(phases.means.len().max(phase + 1), 0.0);
            phases.means[phase] += seconds / ranks as f64;
            if is_last {
                break;
            }
        }
    }
    let phases = Rc::new(phases);
    let balanced = |(script, ahead)| -> Box<dyn RankScript + 'a> {
        Box::new(BalancedScript { script, ahead, phases: phases.clone(), phase: 0, factor: None })
    };
    Ok(fresh()?.into_iter().zip(fresh()?).map(balanced).collect())
}

impl RankScript for BalancedScript<'_> {
    fn next(&mut self) -> Result<ScriptStep, Error> {
        let Some(factor) = self.factor else {
            let (own, _) = self.phases.measure(self.ahead.as_mut())?;
            let mean = self.phases.means.get(self.phase).copied().unwrap_or(0.0);
            self.factor = Some(if own > 0.0 { mean / own } else { 0.0 });
            // A rank that has nothing to scale does its share first.
            return Ok(ScriptStep::Compute(Picos::from_seconds(if own > 0.0 { 0.0 } else { mean })));
        };
        let step = self.script.next()?;
        if self.phases.ends_with(step, self.script.as_mut()) {
            (self.phase, self.factor) = (self.phase + 1, None);
        }
        Ok(match step {
            ScriptStep::Compute(time) => ScriptStep::Compute(time.times(factor)),
            step => step,
        })
    }

    fn call(&mut self, thread: usize) -> &mut ScriptCall {
        self.script.call(thread)
    }

    fn progress(&self) -> ScriptProgress {
        self.script.progress()
    }

    fn done(&self) -> Option<f64> {
        self.script.done()
    }
}
