//! What a program tells the run about itself: its regions, and when to leave calls out.

pub use rankscope_event_writer::label_from_c;
use rankscope_format::Label;
pub use rankscope_format::mpe;
use rankscope_format::stored::Definition;
use rankscope_stacks::CallPathNode;

use super::turn::{ClientGuard, lock};
use super::{enter_hidden, process};
use rankscope_sim_protocol::protocol::RankCommand;

/// For `MPI_Pcontrol`, within its call. Level 0 pauses the run and 1 resumes it; others mean nothing.
pub fn control(level: i32) {
    if matches!(level, 0 | 1) && process::is_simulated() {
        lock().note(RankCommand::Record { is_on: level == 1, site: None });
    }
}

/// Does what [`control`] does, without being a call.
pub fn switch(is_on: bool, caller: usize) {
    let (function, _pause) = ("MPI_Pcontrol", crate::clock::pause());
    let path = CallPathNode::of_call(function, caller);
    tell(|link| RankCommand::Record { is_on, site: Some(link.site(function, path)) });
}

/// Logs `number` at this moment.
pub fn mark(number: i32, value: i32) {
    tell(|_| RankCommand::Mark { number, value });
}

pub fn label(label: Label) {
    tell(|_| RankCommand::Describe { definition: Definition::Label(label) });
}

/// Adds a note to the run. The same text from many ranks appears once.
pub fn remark(text: &str) {
    tell(|_| RankCommand::Remark { text: text.into() });
}

fn tell(command: impl FnOnce(&mut ClientGuard) -> RankCommand) {
    if process::is_simulated() {
        let _call = enter_hidden();
        let mut link = lock();
        let command = command(&mut link);
        link.note(command);
    }
}
