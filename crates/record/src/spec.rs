//! Where each function has the arguments that handlers read. The build script fills this in, and
//! prints it as source through `Debug`.

use rankscope_mpi_api::{Action, Form};

/// The position of an argument. One that the function lacks reads as 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct At(pub u8);

impl At {
    pub const ABSENT: Self = Self(15);
    pub const FIRST: Self = Self(0);

    #[inline(always)]
    pub fn index(self) -> usize {
        usize::from(self.0 & 15)
    }

    #[inline(always)]
    pub fn exists(self) -> bool {
        self != Self::ABSENT
    }
}

/// The arguments that describe what a call sends, or what it receives.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub buffer: At,
    pub count: At,
    pub counts: At,
    pub datatype: At,
    pub datatypes: At,
    pub peer: At,
    pub tag: At,
}

#[derive(Debug)]
pub struct Spec {
    pub action: Action,
    pub form: Form,
    /// Of a one-sided call, the origin's buffer and the target.
    pub send: Side,
    /// Of a one-sided call, the result buffer.
    pub recv: Side,
    pub comm: At,
    pub new_comm: At,
    pub window: At,
    pub group: At,
    pub root: At,
    pub op: At,
    pub partitions: At,
    pub lock_type: At,
    pub message: At,
    pub session: At,
    pub string_tag: At,
    /// One request or an array of them.
    pub request: At,
    /// The length of that array.
    pub request_count: At,
    pub status: At,
    pub flag: At,
    pub index: At,
    pub out_count: At,
    pub indices: At,
    /// A bit for each argument that is a function of the program's.
    pub callbacks: u16,
    pub makes_error_handler: bool,
    /// Its op follows from the arguments in a habit's signature, or it is a Test call.
    pub forms_habits: bool,
    /// It returns at once, and says whether it found anything.
    pub is_poll: bool,
}
