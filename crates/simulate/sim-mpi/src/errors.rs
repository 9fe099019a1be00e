//! Error codes, and the handlers that errors reach.

use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};
use std::sync::Mutex;

use rankscope_mpi_types::*;
use rankscope_sim_client as client;

use crate::objects;
use crate::table::{HandleTable, lock};

/// Objects refer to a handler by its handle, which may have been freed, so entries stay for good.
pub static HANDLERS: HandleTable<(Discriminant<ObjectHandle>, HandleError)> =
    HandleTable::new(ERR_ARG, "error handler");

/// A class or code that the program has added.
pub struct AddedErrorCode {
    pub class: i32,
    pub text: Option<String>,
}

pub static ADDED: Mutex<BTreeMap<i32, AddedErrorCode>> = Mutex::new(BTreeMap::new());

pub fn last_used_code() -> i32 {
    lock(&ADDED).last_key_value().map_or(ERR_LASTCODE, |(&code, _)| code)
}

pub fn is_predefined(handler: Errhandler) -> bool {
    matches!(handler, Errhandler::ERRORS_ARE_FATAL | Errhandler::ERRORS_ABORT | Errhandler::ERRORS_RETURN)
}

/// Checks that `handler` may be set on an object of the kind of `object`.
pub fn check_handler(handler: Errhandler, object: ObjectHandle) -> Result<()> {
    ensure!(
        is_predefined(handler) || HANDLERS.get(handler.0)?.0 == discriminant(&object),
        ERR_ARG,
        "the error handler was made for another kind of object"
    );
    Ok(())
}

/// Like [`check_handler`], for an object that is being made: there, null stands for the default.
pub fn first_handler(handler: Errhandler, object: ObjectHandle) -> Result<Errhandler> {
    let handler = if handler == Errhandler::NULL { Errhandler::ERRORS_ARE_FATAL } else { handler };
    check_handler(handler, object).map(|()| handler)
}

/// Runs the error handler of the error's own object, or else of `object`, and returns the code for the caller.
pub fn raise(function: &str, object: Option<ObjectHandle>, error: Error) -> i32 {
    // MPICH treats an object that has never been given a handler like no object. A function that only
    // the simulation lacks must not fail silently for that.
    let passes_on = RealMpi::Mpich.is_current() && error.code != ERR_UNSUPPORTED_OPERATION;
    let with_handler = |object| {
        let handler = objects::with(object, |common| common.handler).ok()?;
        (handler != Errhandler::NULL || !passes_on).then_some((object, handler))
    };
    let found = match error.object.or(object) {
        Some(file @ ObjectHandle::File(_)) => {
            with_handler(file).or_else(|| with_handler(ObjectHandle::File(File::NULL)))
        }
        None | Some(ObjectHandle::Datatype(_)) => None,
        Some(object) => with_handler(object),
    };
    // MPI 4 gives errors of no object to MPI_COMM_SELF, and MPI 3 to MPI_COMM_WORLD. A program sets the one it expects.
    let is_chosen = |handler| ![Errhandler::NULL, Errhandler::ERRORS_ARE_FATAL].contains(&handler);
    let (object, handler) = found
        .or_else(|| with_handler(ObjectHandle::Comm(Comm::SELF)).filter(|own| is_chosen(own.1)))
        .or_else(|| with_handler(ObjectHandle::Comm(Comm::WORLD)))
        .unwrap_or((ObjectHandle::Comm(Comm::NULL), Errhandler::ERRORS_ARE_FATAL));
    let left = handle(function, handler, object, &error);
    // In MPICH, a file's handler decides what the call returns.
    if matches!(object, ObjectHandle::File(_)) && RealMpi::Mpich.is_current() { left } else { error.code }
}

/// Returns the code as the handler has left it.
pub fn handle(function: &str, handler: Errhandler, object: ObjectHandle, error: &Error) -> i32 {
    match HANDLERS.get(handler.0) {
        Ok((_, callback)) => callback(object, error.code),
        Err(_) if handler == Errhandler::ERRORS_RETURN => error.code,
        Err(_) => {
            let text = describe(error.code).unwrap_or_else(|_| format!("error {}", error.code));
            let separator = if error.detail.is_empty() { "" } else { ": " };
            client::abort(error.code.clamp(1, 255), &format!("{function}: {text}{separator}{}", error.detail))
        }
    }
}

pub fn class_of(code: i32) -> Result<i32> {
    match lock(&ADDED).get(&code) {
        Some(added) => Ok(added.class),
        None if code == ERR_LASTCODE || usize::try_from(code).is_ok_and(|code| code < CLASSES.len()) => {
            Ok(code)
        }
        None => refuse!(ERR_ARG, "{code} is no error code"),
    }
}

pub fn describe(code: i32) -> Result<String> {
    if let Some(added) = lock(&ADDED).get(&code) {
        return Ok(added.text.clone().unwrap_or_default());
    }
    let (name, meaning) =
        CLASSES.get(class_of(code)? as usize).unwrap_or(&("ERR_LASTCODE", "the last error code"));
    Ok(format!("MPI_{name} ({meaning})"))
}

/// By number.
const CLASSES: [(&str, &str); ERR_ABI as usize + 1] = [
    ("SUCCESS", "no error"),
    ("ERR_BUFFER", "invalid buffer"),
    ("ERR_COUNT", "invalid count"),
    ("ERR_TYPE", "invalid datatype"),
    ("ERR_TAG", "invalid tag"),
    ("ERR_COMM", "invalid communicator"),
    ("ERR_RANK", "invalid rank"),
    ("ERR_REQUEST", "invalid request"),
    ("ERR_ROOT", "invalid root"),
    ("ERR_GROUP", "invalid group"),
    ("ERR_OP", "invalid operation"),
    ("ERR_TOPOLOGY", "invalid topology"),
    ("ERR_DIMS", "invalid dimensions"),
    ("ERR_ARG", "invalid argument"),
    ("ERR_UNKNOWN", "unknown error"),
    ("ERR_TRUNCATE", "message truncated"),
    ("ERR_OTHER", "error of no other class"),
    ("ERR_INTERN", "internal error"),
    ("ERR_PENDING", "request still pending"),
    ("ERR_IN_STATUS", "the errors are in the statuses"),
    ("ERR_ACCESS", "permission denied"),
    ("ERR_AMODE", "invalid access mode"),
    ("ERR_ASSERT", "invalid assertion"),
    ("ERR_BAD_FILE", "invalid file name"),
    ("ERR_BASE", "invalid base address"),
    ("ERR_CONVERSION", "data conversion failed"),
    ("ERR_DISP", "invalid displacement"),
    ("ERR_DUP_DATAREP", "data representation already defined"),
    ("ERR_FILE_EXISTS", "file exists"),
    ("ERR_FILE_IN_USE", "file in use"),
    ("ERR_FILE", "invalid file"),
    ("ERR_INFO_KEY", "invalid info key"),
    ("ERR_INFO_NOKEY", "no such info key"),
    ("ERR_INFO_VALUE", "invalid info value"),
    ("ERR_INFO", "invalid info object"),
    ("ERR_IO", "input or output failed"),
    ("ERR_KEYVAL", "invalid attribute key"),
    ("ERR_LOCKTYPE", "invalid lock type"),
    ("ERR_NAME", "no such service name"),
    ("ERR_NO_MEM", "out of memory"),
    ("ERR_NOT_SAME", "arguments differ between ranks"),
    ("ERR_NO_SPACE", "no space left"),
    ("ERR_NO_SUCH_FILE", "no such file"),
    ("ERR_PORT", "invalid port"),
    ("ERR_QUOTA", "quota exceeded"),
    ("ERR_READ_ONLY", "read-only file"),
    ("ERR_RMA_ATTACH", "memory cannot be attached"),
    ("ERR_RMA_CONFLICT", "conflicting accesses to a window"),
    ("ERR_RMA_RANGE", "access outside the window"),
    ("ERR_RMA_SHARED", "memory cannot be shared"),
    ("ERR_RMA_SYNC", "wrong synchronisation of a window"),
    ("ERR_SERVICE", "invalid service"),
    ("ERR_SIZE", "invalid size"),
    ("ERR_SPAWN", "processes cannot be spawned"),
    ("ERR_UNSUPPORTED_DATAREP", "unsupported data representation"),
    ("ERR_UNSUPPORTED_OPERATION", "unsupported operation"),
    ("ERR_WIN", "invalid window"),
    ("ERR_RMA_FLAVOR", "wrong flavor of window"),
    ("ERR_PROC_ABORTED", "a peer has aborted"),
    ("ERR_VALUE_TOO_LARGE", "value too large"),
    ("ERR_SESSION", "invalid session"),
    ("ERR_ERRHANDLER", "invalid error handler"),
    ("ERR_ABI", "ABI mismatch"),
];
