//! Sessions.

use std::sync::Arc;

use rankscope_mpi_types::*;

use crate::group::{self, Members};
use crate::hints::InfoObject;
use crate::object_common::ObjectCommon;
use crate::process::{self, PROCESS, THREAD_LEVELS};
use crate::session::{self, SESSIONS};
use crate::table::lock;
use crate::{check, errors};

const PROCESS_SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];

pub fn session_init(info: Info, handler: Errhandler) -> Result<Session> {
    let mut hints = InfoObject::given(info)?;
    let handler = errors::first_handler(handler, ObjectHandle::Session(Session::NULL))?;
    let asked = THREAD_LEVELS.into_iter().find(|level| hints.get("thread_level") == Some(level.1));
    let (level, name) = asked.unwrap_or(THREAD_LEVELS[THREAD_LEVELS.len() - 1]);
    hints.set("thread_level", name);
    process::join(level)?;
    process::leave_at_exit();
    lock(&PROCESS).sessions += 1;
    SESSIONS.insert(Arc::new(ObjectCommon::new("", handler, hints))).map(Session)
}

pub fn session_finalize(session: &mut Session) -> Result<()> {
    SESSIONS.remove(session.0)?;
    lock(&PROCESS).sessions -= 1;
    *session = Session::NULL;
    Ok(())
}

pub fn session_get_num_psets(session: Session, _: Info) -> Result<i32> {
    session::get(session).map(|_| PROCESS_SETS.len() as i32)
}

pub fn session_get_nth_pset(session: Session, _: Info, n: i32, room: &mut i32) -> Result<Option<String>> {
    session::get(session)?;
    let Some(name) = PROCESS_SETS.get(n as usize) else {
        return refuse!(ERR_ARG, "there is no process set {n}");
    };
    check::fitted(name, room)
}

fn members(session: Session, name: &str) -> Result<Members> {
    session::get(session)?;
    let me = process::identity()?;
    match PROCESS_SETS.iter().position(|known| known.eq_ignore_ascii_case(name)) {
        Some(0) => Ok(Members::world(me.size)),
        Some(_) => Ok(Members::from_iter([me.rank])),
        None => refuse!(ERR_ARG, "there is no process set {name:?}"),
    }
}

pub fn session_get_pset_info(session: Session, name: &str) -> Result<Info> {
    InfoObject(vec![("mpi_size".into(), members(session, name)?.len().to_string())]).publish()
}

pub fn group_from_session_pset(session: Session, name: &str) -> Result<GroupHandle> {
    group::publish(members(session, name)?)
}
