//! Info objects, and the hints of other objects. Hints are given back, and make nothing faster.

use rankscope_mpi_types::*;

use crate::hints::{self, INFOS, InfoObject, KnownHint};
use crate::table::lock;
use crate::{check, file, objects};

pub fn info_create() -> Result<Info> {
    InfoObject::default().publish()
}

/// Without a command line from the program, it describes the process's own.
pub fn info_create_env(command: Option<Vec<String>>) -> Result<Info> {
    InfoObject::of_launch(&command.unwrap_or_else(hints::own_command)).publish()
}

pub fn info_dup(info: Info) -> Result<Info> {
    InfoObject::of(info)?.publish()
}

pub fn info_free(info: &mut Info) -> Result<()> {
    INFOS.remove(info.0).map(|_| *info = Info::NULL)
}

fn check_key(key: &str) -> Result<()> {
    ensure!((1..MAX_INFO_KEY as usize).contains(&key.len()), ERR_INFO_KEY, "the key has {} bytes", key.len());
    Ok(())
}

fn look_up(info: Info, key: &str) -> Result<Option<String>> {
    let hints = InfoObject::of(info)?;
    check_key(key).map(|()| hints.get(key).map(str::to_owned))
}

pub fn info_set(info: Info, key: &str, value: &str) -> Result<()> {
    look_up(info, key)?;
    ensure!(value.len() <= MAX_INFO_VAL as usize, ERR_INFO_VALUE, "the value has {} bytes", value.len());
    INFOS.with(info.0, |hints| hints.set(key, value))
}

pub fn info_delete(info: Info, key: &str) -> Result<()> {
    ensure!(look_up(info, key)?.is_some(), ERR_INFO_NOKEY, "{key:?} is not set");
    INFOS.with(info.0, |hints| hints.0.retain(|pair| pair.0 != key))
}

pub fn info_get(info: Info, key: &str, room: i32) -> Result<(Option<String>, bool)> {
    let (value, room) = (look_up(info, key)?, check::natural(room, "the length")?);
    Ok((value.as_ref().map(|value| check::beginning(value, room)), value.is_some()))
}

pub fn info_get_string(info: Info, key: &str, room: &mut i32) -> Result<(Option<String>, bool)> {
    look_up(info, key)?.map_or(Ok((None, false)), |value| Ok((check::fitted(&value, room)?, true)))
}

pub fn info_get_valuelen(info: Info, key: &str) -> Result<(Option<i32>, bool)> {
    let len = look_up(info, key)?.map(|value| value.len() as i32);
    Ok((len, len.is_some()))
}

pub fn info_get_nkeys(info: Info) -> Result<i32> {
    Ok(InfoObject::of(info)?.0.len() as i32)
}

pub fn info_get_nthkey(info: Info, n: i32) -> Result<String> {
    let pair = InfoObject::of(info)?.0.into_iter().nth(n as usize);
    pair.map_or_else(|| refuse!(ERR_ARG, "there is no key number {n}"), |pair| Ok(pair.0))
}

fn hints_of(object: ObjectHandle, known: &[KnownHint]) -> Result<Info> {
    objects::with(object, |common| common.hints.in_effect(known))?.publish()
}

fn set_hints(object: ObjectHandle, info: Info) -> Result<()> {
    let newer = InfoObject::given(info)?;
    objects::with(object, |common| common.hints.update(&newer))
}

pub fn comm_get_info(comm: Comm) -> Result<Info> {
    hints_of(ObjectHandle::Comm(comm), hints::OF_COMMUNICATORS)
}

pub fn comm_set_info(comm: Comm, info: Info) -> Result<()> {
    set_hints(ObjectHandle::Comm(comm), info)
}

pub fn win_get_info(win: Win) -> Result<Info> {
    hints_of(ObjectHandle::Win(win), hints::OF_WINDOWS)
}

pub fn win_set_info(win: Win, info: Info) -> Result<()> {
    set_hints(ObjectHandle::Win(win), info)
}

/// File systems have hints of their own, so all are given back.
pub fn file_get_info(handle: File) -> Result<Info> {
    lock(&file::get(handle)?.object_common).hints.clone().publish()
}

pub fn file_set_info(handle: File, info: Info) -> Result<()> {
    file::get(handle)?;
    set_hints(ObjectHandle::File(handle), info)
}

pub fn session_get_info(session: Session) -> Result<Info> {
    hints_of(ObjectHandle::Session(session), hints::OF_SESSIONS)
}
