//! What to fix first. Each finding names a cause, its cost, something to try, and what that would save.
//!
//! | Module | Its findings |
//! |---|---|
//! | `delays`, `work_groups` | computing that keeps other ranks waiting |
//! | `balance` | the same from the totals, where no one place stands out or there is no timeline |
//! | `stalled_threads` | file access and other blocking |
//! | `cores` | threads without a core, and cores without work |
//! | `calls` | the time that calls take of their own accord |

mod balance;
mod calls;
mod cores;
mod cost_scale;
mod delays;
mod finding;
mod stalled_threads;
mod work_groups;

pub use cores::binding;
use cost_scale::CostScale;
pub use finding::{Finding, FindingKind, WorstInstance};
use rankscope_format::{Nanos, ThreadState};

use crate::Analysis;

/// A shorter run is mostly the library warming up.
pub const SHORTEST_RUN: Nanos = Nanos(10_000_000);

pub(crate) fn of(analysis: &Analysis) -> Vec<Finding> {
    if analysis.profile.duration < SHORTEST_RUN {
        return Vec::new();
    }
    let scale = CostScale::of(analysis);
    let groups = work_groups::of(&scale);
    // Waiting for a rank that slept, or had no core, belongs to the finding about that.
    let in_state = |state| groups.iter().filter(move |group| group.state == state);
    let shared_core =
        cores::shared_core(&scale, in_state(ThreadState::Preempted)).filter(|it| scale.is_worth_fixing(it));
    let mut findings = balance::complete(
        &scale,
        in_state(ThreadState::Running).filter_map(|group| delays::of(&scale, group)).collect(),
    );
    findings.extend(
        [ThreadState::FileAccess, ThreadState::Blocked]
            .into_iter()
            .filter_map(|state| stalled_threads::of(&scale, state, in_state(state))),
    );
    findings.extend(cores::idle_threads(&scale, shared_core.as_ref()));
    findings.extend(calls::of(&scale, shared_core.is_some()));
    findings.extend(shared_core);
    findings
        .iter_mut()
        .for_each(|finding| finding.saving = finding.saving.map(|saving| saving.min(finding.cost)));
    findings.retain(|finding| scale.is_worth_fixing(finding));
    for finding in &mut findings {
        crate::programs::name_in(finding, analysis);
        finding.saving = finding
            .saving
            .filter(|_| analysis.run.is_complete())
            .map(|saving| saving.min(analysis.profile.duration));
    }
    findings.sort_by_key(Finding::order);
    findings
}
