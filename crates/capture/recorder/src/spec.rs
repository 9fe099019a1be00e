//! Where each function has the arguments that handlers read. The build script fills this in, and
//! prints it as source through `Debug`.

use rankscope_mpi_spec::{Action, Form};

/// The position of an argument. One that the function lacks reads as 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArgumentIndex(pub u8);

impl ArgumentIndex {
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
pub struct ArgumentSide {
    pub buffer: ArgumentIndex,
    pub count: ArgumentIndex,
    pub counts: ArgumentIndex,
    pub datatype: ArgumentIndex,
    pub datatypes: ArgumentIndex,
    pub peer: ArgumentIndex,
    pub tag: ArgumentIndex,
}

#[derive(Debug)]
pub struct HandlerSpec {
    pub action: Action,
    pub form: Form,
    /// Of a one-sided call, the origin's buffer and the target.
    pub send: ArgumentSide,
    /// Of a one-sided call, the result buffer.
    pub recv: ArgumentSide,
    pub comm: ArgumentIndex,
    pub new_comm: ArgumentIndex,
    pub window: ArgumentIndex,
    pub group: ArgumentIndex,
    pub root: ArgumentIndex,
    pub op: ArgumentIndex,
    pub partitions: ArgumentIndex,
    pub lock_type: ArgumentIndex,
    pub message: ArgumentIndex,
    pub session: ArgumentIndex,
    pub string_tag: ArgumentIndex,
    /// One request or an array of them.
    pub request: ArgumentIndex,
    /// The length of that array.
    pub request_count: ArgumentIndex,
    pub status: ArgumentIndex,
    pub flag: ArgumentIndex,
    pub index: ArgumentIndex,
    pub out_count: ArgumentIndex,
    pub indices: ArgumentIndex,
    /// A bit for each argument that is a function of the program's.
    pub callbacks: u16,
    pub makes_error_handler: bool,
    /// Its op follows from the arguments in a cached call's signature, or it is a Test or Wait call.
    pub is_cacheable: bool,
    /// It returns at once, and says whether it found anything.
    pub is_poll: bool,
}
