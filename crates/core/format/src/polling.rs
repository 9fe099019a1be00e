//! Whether a loop of failed polls is a wait or work.

use crate::{Event, Nanos, Op};

/// Polls that are this far apart on average have the program's work between them.
const WORKING_GAP: Nanos = Nanos(2000);
/// The least share of its time that a loop spends inside its polls if it does nothing else.
const SPINNING_SHARE: f64 = 0.1;

/// The work that an event of failed polls holds: the time between them, or none if the loop only waits.
pub fn work_between_polls(event: &Event) -> Nanos {
    let (polls, inside) = event.ops.iter().fold((0, Nanos::ZERO), |(polls, inside), op| match *op {
        Op::Polls { count, time, .. } => (count.saturating_add(polls), inside + time),
        _ => (polls, inside),
    });
    let between = event.exit - event.enter - inside;
    let gaps = polls.saturating_sub(1).clamp(1, i64::MAX as u64) as i64;
    if between.0 / gaps >= WORKING_GAP.0 { between } else { Nanos::ZERO }
}

/// The same question for a loop that has not ended. Only totals describe it, which do not count its polls apart
/// from those of earlier loops, so this goes by the time `inside` polls.
pub fn only_waits(inside: Nanos, lasted: Nanos) -> bool {
    inside.seconds() >= SPINNING_SHARE * lasted.seconds() && inside > Nanos::ZERO
}
