//! Finds the arguments that handlers read among a function's parameters.

use rankscope_mpi_spec::{Action, Function, ParamKind, Property};

use crate::CACHED;
use crate::spec::{ArgumentIndex, ArgumentSide, HandlerSpec};

/// The function's [`HandlerSpec`] as a Rust expression.
pub fn source(function: &Function) -> String {
    let action = match function.action {
        Action::Send(mode) => format!("Send(SendMode::{mode:?})"),
        Action::Collect(kind) => format!("Collect(CollectiveKind::{kind:?})"),
        Action::NewComm(derivation) => format!("NewComm(Derivation::{derivation:?})"),
        Action::Rma(kind) => format!("Rma(RmaKind::{kind:?})"),
        Action::Sync(kind) => format!("Sync(RmaSyncKind::{kind:?})"),
        plain => format!("{plain:?}"),
    };
    let printed = format!("{:?}", HandlerSpec::of(function));
    printed.replace(
        &format!("action: {:?}, form: ", function.action),
        &format!("action: Action::{action}, form: Form::"),
    )
}

impl HandlerSpec {
    fn of(function: &Function) -> Self {
        let found = |position: Option<usize>| {
            position.map_or(ArgumentIndex::ABSENT, |position| ArgumentIndex(position as u8))
        };
        let at = |names: &[&str]| found(names.iter().find_map(|name| function.position(name)));
        let of_kind =
            |wanted| (0..function.params.len()).filter(move |&index| function.params[index].kind == wanted);
        let is_new_comm = matches!(function.action, Action::NewComm(_));
        // The callbacks of data representations are left out: Fortran bindings recognise a null one by its address.
        let callbacks = (0..function.params.len()).filter(|&index| {
            (ParamKind::Reduction..=ParamKind::CancelRequest).contains(&function.params[index].kind)
        });
        Self {
            action: function.action,
            form: function.form(),
            send: ArgumentSide {
                buffer: at(&["sendbuf"]),
                count: at(&["sendcount", "origin_count", "count"]),
                counts: at(&["sendcounts"]),
                datatype: at(&["sendtype", "origin_datatype", "datatype"]),
                datatypes: at(&["sendtypes"]),
                peer: at(&["dest", "target_rank", "rank"]),
                tag: at(&["sendtag", "tag"]),
            },
            recv: ArgumentSide {
                buffer: at(&["recvbuf"]),
                count: at(&["recvcount", "result_count", "count"]),
                counts: at(&["recvcounts"]),
                datatype: at(&["recvtype", "result_datatype", "datatype"]),
                datatypes: at(&["recvtypes"]),
                peer: at(&["source"]),
                tag: at(&["recvtag", "tag"]),
            },
            comm: found(of_kind(ParamKind::Comm).next()),
            new_comm: found(of_kind(ParamKind::Comm).next_back().filter(|_| is_new_comm)),
            window: found(of_kind(ParamKind::Win).next()),
            group: found(of_kind(ParamKind::Group).next()),
            root: at(&["root"]),
            op: at(&["op"]),
            partitions: at(&["partitions"]),
            lock_type: at(&["lock_type"]),
            message: at(&["message"]),
            session: at(&["session"]),
            string_tag: at(&["stringtag"]),
            request: found(of_kind(ParamKind::Request).next()),
            request_count: at(&["count", "incount"]),
            status: found(of_kind(ParamKind::Status).next()),
            flag: at(&["flag"]),
            index: at(&["index"]),
            out_count: at(&["outcount"]),
            indices: at(&["array_of_indices"]),
            callbacks: callbacks.map(|index| 1 << index).sum(),
            makes_error_handler: function.position("errhandler").is_some(),
            is_cacheable: CACHED.contains(&function.name),
            is_poll: function.is(Property::Poll),
        }
    }
}
