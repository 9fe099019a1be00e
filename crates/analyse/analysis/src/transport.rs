//! The MPI library's own performance variables, over all ranks.

use rankscope_format::{Run, VariableId, WorldRank};

pub struct VariableSummary<'run> {
    pub name: &'run str,
    pub samples: u64,
    /// The largest value and the first rank that saw it. `None` if it was never sampled.
    pub largest: Option<(WorldRank, u64)>,
}

/// By name.
pub fn variables(run: &Run) -> Vec<VariableSummary<'_>> {
    let mut variables: Vec<_> =
        run.variables.iter().map(|name| VariableSummary { name, samples: 0, largest: None }).collect();
    for rank in &run.ranks {
        for (&VariableId(id), totals) in &rank.totals.variables {
            let variable = &mut variables[id as usize];
            variable.samples = variable.samples.saturating_add(totals.samples);
            if variable.largest.is_none_or(|(_, largest)| totals.largest > largest) {
                variable.largest = Some((rank.rank, totals.largest));
            }
        }
    }
    variables.sort_by_key(|variable| variable.name);
    variables
}
