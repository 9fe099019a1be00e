//! Attributes and names.

use rankscope_mpi_types::*;

use crate::{attributes, communicator, errors, objects, process, window};

macro_rules! caching {
    ($($kind:ident with $predefined:path {
        pub fn $create_keyval:ident(..);
        pub fn $free_keyval:ident(..);
        pub fn $set:ident(..);
        pub fn $get:ident(..);
        pub fn $delete:ident(..);
        pub fn $set_name:ident(..);
        pub fn $get_name:ident(..);
    })*) => {$(
        pub fn $create_keyval(copy: CopyAttribute, delete: DeleteAttribute) -> Result<i32> {
            attributes::create_key(ObjectHandle::$kind($kind::NULL), copy, delete)
        }

        pub fn $free_keyval(keyval: &mut i32) -> Result<()> {
            attributes::free_key(ObjectHandle::$kind($kind::NULL), keyval)
        }

        pub fn $set(handle: $kind, keyval: i32, value: Attribute) -> Result<()> {
            attributes::set(ObjectHandle::$kind(handle), keyval, value)
        }

        pub fn $get(handle: $kind, keyval: i32) -> Result<(Option<Attribute>, bool)> {
            let value = match $predefined(handle, keyval)? {
                None => attributes::get(ObjectHandle::$kind(handle), keyval)?,
                predefined => predefined,
            };
            Ok((value, value.is_some()))
        }

        pub fn $delete(handle: $kind, keyval: i32) -> Result<()> {
            attributes::delete(ObjectHandle::$kind(handle), keyval)
        }

        pub fn $set_name(handle: $kind, name: &str) -> Result<()> {
            objects::with(ObjectHandle::$kind(handle), |common| name.trim_end_matches(' ').clone_into(&mut common.name))
        }

        pub fn $get_name(handle: $kind) -> Result<String> {
            match handle {
                $kind::NULL => Ok(format!("MPI_{}_NULL", stringify!($kind).to_uppercase())),
                _ => objects::with(ObjectHandle::$kind(handle), |common| common.name.clone()),
            }
        }
    )*};
}

caching! {
    Comm with of_communicator {
        pub fn comm_create_keyval(..);
        pub fn comm_free_keyval(..);
        pub fn comm_set_attr(..);
        pub fn comm_get_attr(..);
        pub fn comm_delete_attr(..);
        pub fn comm_set_name(..);
        pub fn comm_get_name(..);
    }
    Win with of_window {
        pub fn win_create_keyval(..);
        pub fn win_free_keyval(..);
        pub fn win_set_attr(..);
        pub fn win_get_attr(..);
        pub fn win_delete_attr(..);
        pub fn win_set_name(..);
        pub fn win_get_name(..);
    }
    Datatype with of_datatype {
        pub fn type_create_keyval(..);
        pub fn type_free_keyval(..);
        pub fn type_set_attr(..);
        pub fn type_get_attr(..);
        pub fn type_delete_attr(..);
        pub fn type_set_name(..);
        pub fn type_get_name(..);
    }
}

fn of_communicator(comm: Comm, keyval: i32) -> Result<Option<Attribute>> {
    communicator::get(comm)?;
    Ok(Some(Attribute::Int(match keyval {
        TAG_UB => i32::MAX,
        IO => ANY_SOURCE,
        HOST => PROC_NULL,
        WTIME_IS_GLOBAL => 1,
        APPNUM => std::env::var(rankscope_sim_protocol::memory::PROGRAM_VARIABLE)
            .map_or(0, |number| number.parse().unwrap_or(0)),
        LASTUSEDCODE => errors::last_used_code(),
        UNIVERSE_SIZE => process::identity()?.size as i32,
        _ => return Ok(None),
    })))
}

fn of_window(win: Win, keyval: i32) -> Result<Option<Attribute>> {
    let window = window::get(win)?;
    let own = window.memory.segment(window.rank);
    Ok(Some(match keyval {
        WIN_BASE => Attribute::Pointer(own.base as usize),
        WIN_SIZE => Attribute::Aint(own.size),
        WIN_DISP_UNIT => Attribute::Int(own.unit.try_into().unwrap_or(UNDEFINED)),
        WIN_CREATE_FLAVOR => Attribute::Int(window.memory.flavor()),
        WIN_MODEL => Attribute::Int(WIN_UNIFIED),
        _ => return Ok(None),
    }))
}

fn of_datatype(_: Datatype, _: i32) -> Result<Option<Attribute>> {
    Ok(None)
}
