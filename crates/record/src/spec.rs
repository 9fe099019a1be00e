//! Where each function has the arguments that handlers read.

use rankscope_mpi_api::{Action, Form, Function, Meaning};

/// The position of an argument. One that the function lacks reads as 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct At(u8);

impl At {
    const ABSENT: Self = Self(15);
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
#[derive(Clone, Copy)]
pub struct Side {
    pub buffer: At,
    pub count: At,
    pub counts: At,
    pub datatype: At,
    pub datatypes: At,
    pub peer: At,
    pub tag: At,
}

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
    /// It returns at once, and says whether it found anything.
    pub is_poll: bool,
}

impl Spec {
    pub fn of(function: &'static Function) -> Self {
        let found = |position: Option<usize>| position.map_or(At::ABSENT, |position| At(position as u8));
        let at = |names: &[&str]| found(names.iter().find_map(|name| function.position(name)));
        let meaning = |wanted| {
            (0..function.params.len()).filter(move |&index| function.params[index].meaning == wanted)
        };
        let is_new_comm = matches!(function.action, Action::NewComm(_));
        // Data representations have a null callback that Fortran bindings recognise by its address.
        let wraps_callbacks = function.name != "MPI_Register_datarep";
        let (flag, out_count) = (at(&["flag"]), at(&["outcount"]));
        let can_poll = matches!(function.action, Action::Probe | Action::Peek | Action::Sync(_))
            || function.name.starts_with("MPI_Test") && function.action == Action::Complete;
        Self {
            action: function.action,
            form: function.form(),
            send: Side {
                buffer: at(&["sendbuf"]),
                count: at(&["sendcount", "origin_count", "count"]),
                counts: at(&["sendcounts"]),
                datatype: at(&["sendtype", "origin_datatype", "datatype"]),
                datatypes: at(&["sendtypes"]),
                peer: at(&["dest", "target_rank", "rank"]),
                tag: at(&["sendtag", "tag"]),
            },
            recv: Side {
                buffer: at(&["recvbuf"]),
                count: at(&["recvcount", "result_count", "count"]),
                counts: at(&["recvcounts"]),
                datatype: at(&["recvtype", "result_datatype", "datatype"]),
                datatypes: at(&["recvtypes"]),
                peer: at(&["source"]),
                tag: at(&["recvtag", "tag"]),
            },
            comm: found(meaning(Meaning::Comm).next()),
            new_comm: found(meaning(Meaning::Comm).next_back().filter(|_| is_new_comm)),
            window: found(meaning(Meaning::Window).next()),
            group: found(meaning(Meaning::Group).next()),
            root: at(&["root"]),
            op: at(&["op"]),
            partitions: at(&["partitions"]),
            lock_type: at(&["lock_type"]),
            message: at(&["message"]),
            session: at(&["session"]),
            string_tag: at(&["stringtag"]),
            request: found(meaning(Meaning::Request).next()),
            request_count: at(&["count", "incount"]),
            status: found(meaning(Meaning::Status).next()),
            flag,
            index: at(&["index"]),
            out_count,
            indices: at(&["array_of_indices"]),
            callbacks: meaning(Meaning::Callback).filter(|_| wraps_callbacks).map(|index| 1 << index).sum(),
            makes_error_handler: function.position("errhandler").is_some(),
            is_poll: can_poll && (flag.exists() || out_count.exists()),
        }
    }
}
