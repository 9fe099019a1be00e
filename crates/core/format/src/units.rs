//! Units, rank spaces and the handles into a run's tables.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name(pub $inner);

        impl $name {
            pub const ZERO: Self = Self(0);
        }

        // The arithmetic wraps, so that absurd values in a file cannot panic a reader.
        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0.wrapping_add(other.0))
            }
        }

        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0.wrapping_sub(other.0))
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl SubAssign for $name {
            fn sub_assign(&mut self, other: Self) {
                *self = *self - other;
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(Self::ZERO, Add::add)
            }
        }
    };
}

quantity! {
    /// A length of time, or a moment counted from the start of the run.
    Nanos(i64)
}

quantity! {
    /// A size.
    Bytes(u64)
}

impl Nanos {
    pub fn times(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor) as i64)
    }

    /// One of so many equal parts.
    pub fn divided(self, parts: usize) -> Self {
        Self(self.0 / parts.max(1) as i64)
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e9).round() as i64)
    }
}

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

handles! {
    /// A rank of `MPI_COMM_WORLD`, or of the process set `mpi://WORLD`.
    WorldRank;
    /// A position in a group.
    CommRank;
    /// An index into [`Run::sites`](crate::Run::sites).
    SiteId;
    /// An index into [`Run::modules`](crate::Run::modules).
    ModuleId;
    /// An index into [`Run::stacks`](crate::Run::stacks).
    StackId;
    /// An index into [`Run::groups`](crate::Run::groups).
    GroupId;
    /// An index into [`Run::comms`](crate::Run::comms): a communicator or a window.
    CommId;
    /// An index into [`Run::variables`](crate::Run::variables).
    VariableId;
    /// An index into [`Run::regions`](crate::Run::regions).
    RegionId;
    /// One operation of one rank, from its beginning to its completion. Each start of a persistent
    /// request has a new id. Ids count up and wrap round.
    RequestId;
}

impl WorldRank {
    /// A process of another job, such as a spawned child.
    pub const OUTSIDE: Self = Self(u32::MAX - 1);
    /// The largest world that a run may have.
    pub const LIMIT: u32 = 1 << 24;
}
