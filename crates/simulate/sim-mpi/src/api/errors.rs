//! Error handlers, classes and codes.

use std::mem::discriminant;

use rankscope_mpi_types::*;

use crate::errors::{self, ADDED, AddedErrorCode, HANDLERS};
use crate::objects;
use crate::table::lock;

macro_rules! handlers {
    ($($kind:ident {
        pub fn $create:ident(..);
        pub fn $get:ident(..);
        pub fn $set:ident(..);
        pub fn $call:ident(..);
    })*) => {$(
        pub fn $create(callback: HandleError) -> Result<Errhandler> {
            HANDLERS.insert((discriminant(&ObjectHandle::$kind($kind::NULL)), callback)).map(Errhandler)
        }

        pub fn $get(handle: $kind) -> Result<Errhandler> {
            let handler = objects::with(ObjectHandle::$kind(handle), |common| common.handler)?;
            Ok(if handler == Errhandler::NULL { Errhandler::ERRORS_ARE_FATAL } else { handler })
        }

        pub fn $set(handle: $kind, handler: Errhandler) -> Result<()> {
            errors::check_handler(handler, ObjectHandle::$kind(handle))?;
            objects::with(ObjectHandle::$kind(handle), |common| common.handler = handler)
        }

        pub fn $call(handle: $kind, code: i32) -> Result<()> {
            let function = concat!("MPI_", stringify!($kind), "_call_errhandler");
            errors::handle(function, $get(handle)?, ObjectHandle::$kind(handle), &Error::new(code, ""));
            Ok(())
        }
    )*};
}

handlers! {
    Comm {
        pub fn comm_create_errhandler(..);
        pub fn comm_get_errhandler(..);
        pub fn comm_set_errhandler(..);
        pub fn comm_call_errhandler(..);
    }
    Win {
        pub fn win_create_errhandler(..);
        pub fn win_get_errhandler(..);
        pub fn win_set_errhandler(..);
        pub fn win_call_errhandler(..);
    }
    File {
        pub fn file_create_errhandler(..);
        pub fn file_get_errhandler(..);
        pub fn file_set_errhandler(..);
        pub fn file_call_errhandler(..);
    }
    Session {
        pub fn session_create_errhandler(..);
        pub fn session_get_errhandler(..);
        pub fn session_set_errhandler(..);
        pub fn session_call_errhandler(..);
    }
}

pub fn errhandler_free(handler: &mut Errhandler) -> Result<()> {
    if !errors::is_predefined(*handler) {
        HANDLERS.get(handler.0)?;
    }
    *handler = Errhandler::NULL;
    Ok(())
}

pub fn error_class(code: i32) -> Result<i32> {
    errors::class_of(code)
}

pub fn error_string(code: i32) -> Result<String> {
    errors::describe(code)
}

fn add(class: Option<i32>) -> i32 {
    let added = &mut lock(&ADDED);
    let code = added.last_key_value().map_or(ERR_LASTCODE, |(&code, _)| code) + 1;
    added.insert(code, AddedErrorCode { class: class.unwrap_or(code), text: None });
    code
}

pub fn add_error_class() -> Result<i32> {
    Ok(add(None))
}

pub fn add_error_code(class: i32) -> Result<i32> {
    ensure!(class != SUCCESS && errors::class_of(class)? == class, ERR_ARG, "{class} is no error class");
    Ok(add(Some(class)))
}

fn with_added<R>(code: i32, visit: impl FnOnce(&mut AddedErrorCode) -> R) -> Result<R> {
    let visited = lock(&ADDED).get_mut(&code).map(visit);
    visited.map_or_else(|| refuse!(ERR_ARG, "the program has not added the error code {code}"), Ok)
}

pub fn add_error_string(code: i32, text: &str) -> Result<()> {
    ensure!(text.len() <= MAX_ERROR_STRING as usize, ERR_ARG, "the string exceeds MPI_MAX_ERROR_STRING");
    with_added(code, |added| added.text = Some(text.to_owned()))
}

pub fn remove_error_string(code: i32) -> Result<()> {
    ensure!(with_added(code, |added| added.text.take())?.is_some(), ERR_ARG, "the error code has no string");
    Ok(())
}

pub fn remove_error_code(code: i32) -> Result<()> {
    let is_bare = with_added(code, |added| added.class != code && added.text.is_none())?;
    ensure!(is_bare, ERR_ARG, "{code} is a class, or still has its string");
    lock(&ADDED).remove(&code);
    Ok(())
}

pub fn remove_error_class(class: i32) -> Result<()> {
    let is_bare = with_added(class, |added| added.class == class && added.text.is_none())?;
    let added = &mut lock(&ADDED);
    let has_codes = added.iter().any(|(&code, added)| code != class && added.class == class);
    ensure!(is_bare && !has_codes, ERR_ARG, "{class} is no class, or still has codes or its string");
    added.remove(&class);
    Ok(())
}
