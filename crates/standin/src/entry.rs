//! Where every thunk arrives.

use std::sync::Once;

use rankscope_link as link;
use rankscope_mpi_api::{Kind, Passing};
use rankscope_mpi_types::{
    Arguments, Comm, Datatype, Error, File, Object, SUCCESS, Session, Win, set_large_form,
};

use crate::call::{Call, Frame};
use crate::dispatch::dispatch;
use crate::face::Face;
use crate::signature::Export;

/// As the table of constants has it.
const T_ERR_CANNOT_INIT: i32 = 1001;

/// The loader runs it after the constructors of the program's libraries, and before the program's own.
#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        link::process::start();
    }
    start
};

/// # Safety
/// Only thunks may call it, with their own number and the arguments of their function.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn rankscope_call(frame: *const Frame, export: u32, face: &'static Face) -> i64 {
    // SAFETY: this is the address of the thread's own `errno`.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    // As little as can be of this library's work lies outside the pause, where it would count as the program's.
    let pause = link::clock::pause();
    let export = Export::decode(export);
    // SAFETY: a thunk has just made the frame, and the program vouches for the arguments in it.
    let call = unsafe { Call::new(frame, export, face) };

    let entered = match (call.row.is_recorded, export.is_hidden) {
        (false, _) => None,
        (true, false) => Some(link::enter(call.row.name(), call.return_address())),
        (true, true) => Some(link::enter_hidden()),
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

#[cold]
fn raise(call: &Call, error: Error) -> i32 {
    let name = call.row.name();
    // The tool interface has no error handlers.
    if call.row.is_tool_interface {
        static TOLD: Once = Once::new();
        TOLD.call_once(|| eprintln!("rankscope: {}", error.detail));
        return T_ERR_CANNOT_INIT;
    }
    let object = handling_object(call);
    clear_new_handles(call);
    rankscope_libmpi::raise(name, object, error)
}

/// A call that fails to make an object leaves a null handle, which programs test for.
fn clear_new_handles(call: &Call) {
    for (param, &(kind, passing)) in call.row.params.iter().enumerate().take(call.row.param_count.into()) {
        match kind {
            _ if passing != Passing::Out || call.is_absent(param) => {}
            Kind::Comm => call.put::<Comm>(param, Comm::NULL),
            Kind::Win => call.put::<Win>(param, Win::NULL),
            Kind::File => call.put::<File>(param, File::NULL),
            Kind::Datatype => call.put::<Datatype>(param, Datatype::NULL),
            _ => {}
        }
    }
}

/// The argument whose error handler is to run.
fn handling_object(call: &Call) -> Option<Object> {
    // A function that names a file has no handle of it yet.
    if call.row.kinds().any(|kind| kind == Kind::Path) {
        return Some(Object::File(File::NULL));
    }
    call.row.params.iter().enumerate().find_map(|(param, &(kind, passing))| match kind {
        _ if passing == Passing::Out || (passing == Passing::InOut && call.slot(param) == 0) => None,
        Kind::Comm => Some(Object::Comm(call.get::<Comm>(param))),
        Kind::Win => Some(Object::Win(call.get::<Win>(param))),
        Kind::File => Some(Object::File(call.get::<File>(param))),
        Kind::Session => Some(Object::Session(call.get::<Session>(param))),
        _ => None,
    })
}
