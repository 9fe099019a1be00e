//! Where every thunk arrives.

use std::sync::Once;

use rankscope_mpi_spec::{ParamKind, ParamPassing};
use rankscope_mpi_types::{
    CallArguments, Comm, Datatype, Error, File, ObjectHandle, SUCCESS, Session, Win, set_large_form,
};
use rankscope_sim_client as client;

use crate::abi_table::AbiTable;
use crate::call::{ShimCall, ThunkFrame};
use crate::dispatch::dispatch;
use crate::signature::ThunkId;

/// As the table of constants has it.
const T_ERR_CANNOT_INIT: i32 = 1001;

/// The loader runs it after the constructors of the program's libraries, and before the program's own.
#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        client::start();
    }
    start
};

/// # Safety
/// Only thunks may call it, with their own number and the arguments of their function.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn rankscope_call(
    frame: *const ThunkFrame,
    export: u32,
    abi_table: &'static AbiTable,
) -> i64 {
    // SAFETY: this is the address of the thread's own `errno`.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    // As little as can be of this library's work lies outside the pause, where it would count as the program's.
    let pause = client::clock::pause();
    let export = ThunkId::decode(export);
    // SAFETY: a thunk has just made the frame, and the program vouches for the arguments in it.
    let call = unsafe { ShimCall::new(frame, export, abi_table) };

    let entered = match (call.row.is_recorded, export.is_hidden) {
        (false, _) => None,
        // SAFETY: the thunk has kept the registers with which it was entered.
        (true, false) => Some(unsafe { client::enter_from(call.row.name(), call.caller()) }),
        (true, true) => Some(client::enter_hidden()),
    };
    set_large_form(export.is_large);
    call.dialect.real_mpi().make_current();
    let outcome = call.check_pointers().and_then(|()| dispatch(&call));
    call.finish_sections();
    let code = outcome.map_or_else(|error| raise(&call, error), |()| SUCCESS);
    drop(entered);
    let result = call.finish(code);
    drop((call, pause));

    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}

/// # Safety
/// As for the C library's.
#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut std::ffi::c_void) -> std::ffi::c_int {
    // SAFETY: the caller's promise.
    unsafe { client::close_library(handle) }
}

#[cold]
fn raise(call: &ShimCall, error: Error) -> i32 {
    let name = call.row.name();
    // The tool interface has no error handlers.
    if call.row.is_tool_interface {
        static TOLD: Once = Once::new();
        TOLD.call_once(|| eprintln!("rankscope: {}", error.detail));
        return T_ERR_CANNOT_INIT;
    }
    let object = handling_object(call);
    clear_new_handles(call);
    rankscope_sim_mpi::raise(name, object, error)
}

/// A call that fails to make an object leaves a null handle, which programs test for.
fn clear_new_handles(call: &ShimCall) {
    for (param, &(kind, passing)) in call.row.params.iter().enumerate().take(call.row.param_count.into()) {
        match kind {
            _ if passing != ParamPassing::Out || call.is_absent(param) => {}
            ParamKind::Comm => call.put::<Comm>(param, Comm::NULL),
            ParamKind::Win => call.put::<Win>(param, Win::NULL),
            ParamKind::File => call.put::<File>(param, File::NULL),
            ParamKind::Datatype => call.put::<Datatype>(param, Datatype::NULL),
            _ => {}
        }
    }
}

/// The argument whose error handler is to run.
fn handling_object(call: &ShimCall) -> Option<ObjectHandle> {
    // A function that names a file has no handle of it yet.
    if call.row.kinds().any(|kind| kind == ParamKind::Path) {
        return Some(ObjectHandle::File(File::NULL));
    }
    call.row.params.iter().enumerate().find_map(|(param, &(kind, passing))| match kind {
        _ if passing == ParamPassing::Out || (passing == ParamPassing::InOut && call.slot(param) == 0) => {
            None
        }
        ParamKind::Comm => Some(ObjectHandle::Comm(call.get::<Comm>(param))),
        ParamKind::Win => Some(ObjectHandle::Win(call.get::<Win>(param))),
        ParamKind::File => Some(ObjectHandle::File(call.get::<File>(param))),
        ParamKind::Session => Some(ObjectHandle::Session(call.get::<Session>(param))),
        _ => None,
    })
}
