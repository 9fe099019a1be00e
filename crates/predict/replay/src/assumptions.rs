//! What a replay takes for granted, as far as its input makes that matter.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assumption {
    Wildcards,
    Polls,
    Io,
    Pauses,
    Outsiders,
    Threads,
    BrokenLocks,
    Unrecorded,
}

impl Assumption {
    const ALL: [Self; 8] = [
        Self::Wildcards,
        Self::Polls,
        Self::Io,
        Self::Pauses,
        Self::Outsiders,
        Self::Threads,
        Self::BrokenLocks,
        Self::Unrecorded,
    ];

    pub fn text(self) -> &'static str {
        match self {
            Self::Wildcards => "wildcard receives keep their recorded match",
            Self::Polls => "polling loops became waits, and requests end in their recorded order",
            Self::Io => "file I/O keeps its recorded time",
            Self::Pauses => "pauses in the recording keep their time, as do calls whose partner was paused",
            Self::Outsiders => "calls that involve another job keep their recorded time",
            Self::Threads => "the calls of a rank's threads keep their recorded order",
            Self::BrokenLocks => {
                "conflicting window locks were granted together, as the program went on with both"
            }
            Self::Unrecorded => {
                "some sends, receives or collectives were not recorded, as when a linked tool calls PMPI_ \
                 for them, so their partners keep their recorded time"
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Assumptions(u8);

impl Assumptions {
    pub fn add(&mut self, assumption: Assumption) {
        self.0 |= 1 << assumption as u8;
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn list(self) -> Vec<Assumption> {
        Assumption::ALL.into_iter().filter(|&each| self.0 & 1 << each as u8 != 0).collect()
    }
}
