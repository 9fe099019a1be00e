//! Finds the arguments that handlers read among a function's parameters.

use rankscope_mpi_api::{Action, Function, Meaning};

use crate::HABITUAL;
use crate::spec::{At, Side, Spec};

/// The function's [`Spec`] as a Rust expression.
pub fn source(function: &Function) -> String {
    let action = match function.action {
        Action::Send(mode) => format!("Send(SendMode::{mode:?})"),
        Action::Collect(kind) => format!("Collect(CollectiveKind::{kind:?})"),
        Action::NewComm(derivation) => format!("NewComm(Derivation::{derivation:?})"),
        Action::Rma(kind) => format!("Rma(RmaKind::{kind:?})"),
        Action::Sync(kind) => format!("Sync(SyncKind::{kind:?})"),
        plain => format!("{plain:?}"),
    };
    let printed = format!("{:?}", Spec::of(function));
    printed.replace(
        &format!("action: {:?}, form: ", function.action),
        &format!("action: Action::{action}, form: Form::"),
    )
}

impl Spec {
    fn of(function: &Function) -> Self {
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
            forms_habits: HABITUAL.contains(&function.name),
            is_poll: can_poll && (flag.exists() || out_count.exists()),
        }
    }
}
