//! The program's callbacks as closures, which translate to the ABI and language that registered them.

use std::mem::transmute;
use std::sync::Arc;

use rankscope_mpi_spec::ParamKind;
use rankscope_mpi_types::*;

use crate::abi_table::AbiBinding;
use crate::call::ShimCall;
use crate::dispatch::mpi;
use crate::status::StatusWords;

const MAX_ARGUMENTS: usize = 7;
/// The standard ABI's `MPI_COMM_DUP_FN` and the like. Its null functions, and MPICH's, are 0.
const DUPLICATE: usize = 1;

#[derive(Clone, Copy)]
struct Callback {
    address: usize,
    dialect: AbiBinding,
    state: i64,
    /// Of MPI 1, where Fortran's attributes are default integers.
    is_old: bool,
}

/// An argument for a callback. Whatever its type, it has a word's room, where its low half comes first.
enum CallbackArgument<'a> {
    /// C gets it by value, and Fortran by address.
    Value(i64),
    Cell(&'a mut i64),
    Address(usize),
}

impl Callback {
    fn new(call: &ShimCall, param: usize) -> Self {
        let state = call
            .row
            .kinds()
            .position(|kind| matches!(kind, ParamKind::ExtraState | ParamKind::OldExtraState));
        Self {
            address: call.slot(param),
            dialect: call.dialect,
            state: state.map_or(0, |state| call.word(state)),
            is_old: state.is_some_and(|state| call.kind(state) == ParamKind::OldExtraState),
        }
    }

    /// One of a generalized request, whose state is an [`Address`]. In Fortran that is the address of the program's
    /// own variable, through which real MPIs let the callbacks and the program talk to each other.
    fn of_request(call: &ShimCall, param: usize) -> (Self, usize) {
        let state = call.row.kinds().position(|kind| kind == ParamKind::ExtraState);
        (Self::new(call, param), call.slot(state.expect("a generalized request has a state")))
    }

    /// Calls it, and returns its error code, which Fortran leaves in one more argument.
    fn invoke<const N: usize>(self, mut arguments: [CallbackArgument; N]) -> i32 {
        let (mut ierror, mut words) = (0, [0; MAX_ARGUMENTS]);
        for (word, argument) in words.iter_mut().zip(&mut arguments) {
            *word = match argument {
                CallbackArgument::Value(value) if !self.dialect.is_fortran => *value as usize,
                CallbackArgument::Value(value) => value as *mut i64 as usize,
                CallbackArgument::Cell(cell) => *cell as *mut i64 as usize,
                CallbackArgument::Address(address) => *address,
            };
        }
        if self.dialect.is_fortran {
            words[N] = &raw mut ierror as usize;
        }
        let [a, b, c, d, e, f, g] = words;
        // SAFETY: the program registered a function that takes these arguments. In this calling convention one
        // that takes fewer, or is variadic, can be called like this too.
        let returned = unsafe {
            transmute::<usize, unsafe extern "C-unwind" fn(usize, ...) -> i32>(self.address)(
                a, b, c, d, e, f, g,
            )
        };
        if self.dialect.is_fortran { ierror } else { returned }
    }

    fn invoke_checked<const N: usize>(self, arguments: [CallbackArgument; N]) -> Result<()> {
        match if self.address == 0 { SUCCESS } else { self.invoke(arguments) } {
            SUCCESS => Ok(()),
            code => Err(Error::new(
                self.dialect.to_standard(ParamKind::ErrorCode, code.into()) as i32,
                "a callback failed",
            )),
        }
    }

    fn handle(self, object: ObjectHandle) -> i64 {
        let (kind, handle) = match object {
            ObjectHandle::Comm(comm) => (ParamKind::Comm, comm.0),
            ObjectHandle::Win(win) => (ParamKind::Win, win.0),
            ObjectHandle::File(file) => (ParamKind::File, file.0),
            ObjectHandle::Session(session) => (ParamKind::Session, session.0),
            ObjectHandle::Datatype(datatype) => (ParamKind::Datatype, datatype.0),
        };
        self.dialect.to_theirs(kind, handle.into())
    }
}

use CallbackArgument::{Address, Cell, Value};

pub fn reduction(call: &ShimCall, param: usize) -> Reduction {
    let callback = Callback::new(call, param);
    let most = if call.export.is_large { i64::MAX } else { i32::MAX.into() };
    Arc::new(move |input, inout, count, datatype| {
        let extent =
            if count > most { mpi::type_get_extent(datatype).map_or(0, |(_, extent)| extent) } else { 0 };
        for done in (0..count).step_by(most as usize) {
            let at = |vector: *const u8| Address(vector.wrapping_offset((done * extent) as isize) as usize);
            let (mut len, mut handle) =
                (most.min(count - done), callback.handle(ObjectHandle::Datatype(datatype)));
            callback.invoke([at(input), at(inout), Cell(&mut len), Cell(&mut handle)]);
        }
    })
}

pub fn copy_attribute(call: &ShimCall, param: usize) -> CopyAttribute {
    let callback = Callback::new(call, param);
    if callback.address == DUPLICATE {
        return Arc::new(|_, _, value| Ok(Some(value)));
    }
    Arc::new(move |object, keyval, value| {
        let (word, mut copy, mut flag) = (callback.dialect.attribute_word(value), 0, 0);
        let (object, keyval, state) =
            (Value(callback.handle(object)), Value(keyval.into()), Value(callback.state));
        callback.invoke_checked([object, keyval, state, Value(word), Cell(&mut copy), Cell(&mut flag)])?;
        // An unchanged value reads in each language as the original does.
        Ok((flag != 0)
            .then(|| if copy == word { value } else { callback.dialect.attribute(copy, callback.is_old) }))
    })
}

pub fn delete_attribute(call: &ShimCall, param: usize) -> DeleteAttribute {
    let callback = Callback::new(call, param);
    Arc::new(move |object, keyval, value| {
        let value = callback.dialect.attribute_word(value);
        callback.invoke_checked([callback.handle(object), keyval.into(), value, callback.state].map(Value))
    })
}

pub fn handle_error(call: &ShimCall, param: usize) -> HandleError {
    let callback = Callback::new(call, param);
    Arc::new(move |object, code| {
        let (mut handle, mut code) =
            (callback.handle(object), callback.dialect.to_theirs(ParamKind::ErrorCode, code.into()));
        callback.invoke([Cell(&mut handle), Cell(&mut code)]);
        callback.dialect.to_standard(ParamKind::ErrorCode, (code as i32).into()) as i32
    })
}

pub fn query_request(call: &ShimCall, param: usize) -> QueryRequest {
    let (callback, state) = Callback::of_request(call, param);
    Arc::new(move |status| {
        let mut words = StatusWords::default();
        let address = words.as_mut_ptr().cast();
        // SAFETY: the words have room for a status.
        unsafe { callback.dialect.write_status(address, 0, *status, true) };
        let outcome = callback.invoke_checked([Address(state), Address(address as usize)]);
        // SAFETY: they hold one.
        *status = unsafe { callback.dialect.read_status(address, 0) };
        outcome
    })
}

pub fn free_request(call: &ShimCall, param: usize) -> FreeRequest {
    let (callback, state) = Callback::of_request(call, param);
    Arc::new(move || callback.invoke_checked([Address(state)]))
}

pub fn cancel_request(call: &ShimCall, param: usize) -> CancelRequest {
    let (callback, state) = Callback::of_request(call, param);
    Arc::new(move |is_complete| callback.invoke_checked([Address(state), Value(is_complete.into())]))
}
