//! Making communicators, and asking about them.

use std::sync::Arc;

use rankscope_format::wire::{Cursor, Wire};
use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, CollectiveKind, CommOrigin, CommRank, OperationForm, SendMode};

use crate::communicator::{self, COMMUNICATORS, CommObject, publish};
use crate::group::{self, Members};
use crate::hints::{INFOS, InfoObject, RESOURCE_KEY};
use crate::request::active::{ActiveOperation, CompletionWork};
use crate::request::{self, progress};
use crate::resources::{self, SharingRanks};
use crate::{attributes, errors, message, process};

pub fn comm_rank(comm: Comm) -> Result<i32> {
    Ok(communicator::get(comm)?.rank.0 as i32)
}

pub fn comm_size(comm: Comm) -> Result<i32> {
    Ok(communicator::get(comm)?.local.len() as i32)
}

pub fn comm_group(comm: Comm) -> Result<GroupHandle> {
    group::publish(communicator::get(comm)?.local.clone())
}

pub fn comm_test_inter(comm: Comm) -> Result<bool> {
    Ok(communicator::get(comm)?.remote.is_some())
}

pub fn comm_remote_size(comm: Comm) -> Result<i32> {
    Ok(communicator::inter(comm)?.peers().len() as i32)
}

pub fn comm_remote_group(comm: Comm) -> Result<GroupHandle> {
    group::publish(communicator::inter(comm)?.peers().clone())
}

/// No rank of a simulation was spawned.
pub fn comm_get_parent() -> Result<Comm> {
    Ok(Comm::NULL)
}

pub fn comm_compare(left: Comm, right: Comm) -> Result<i32> {
    let (one, other) = (communicator::get(left)?, communicator::get(right)?);
    Ok(match group::compare(&one.local, &other.local).max(group::compare(one.peers(), other.peers())) {
        _ if left == right => IDENT,
        IDENT => CONGRUENT,
        result => result,
    })
}

/// A duplicate does not inherit hints.
fn begin_duplicate(comm: Comm, info: Info, form: OperationForm) -> Result<(Result<Comm>, ActiveOperation)> {
    let old = communicator::get(comm)?;
    let hints = InfoObject::given(info)?;
    let meeting = old.begin_meeting(CollectiveKind::CommCreate, form, client::SharedBuffer::default());
    let mut new =
        publish(Some(old.twin().with_topology(old.topology.clone()).with_hints(hints)), old.handler())?;
    let copied = match attributes::copy_all(ObjectHandle::Comm(comm), ObjectHandle::Comm(new)) {
        Ok(()) => Ok(new),
        Err(error) => comm_free(&mut new).and(Err(error)),
    };
    Ok((copied, ActiveOperation::new(meeting, CompletionWork::Collective(None))))
}

pub fn comm_dup_with_info(comm: Comm, info: Info) -> Result<Comm> {
    let (new, meeting) = begin_duplicate(comm, info, OperationForm::Blocking)?;
    meeting.wait().result.and(new)
}

pub fn comm_idup_with_info(comm: Comm, info: Info) -> Result<(Comm, Request)> {
    match begin_duplicate(comm, info, OperationForm::Nonblocking)? {
        (Ok(new), meeting) => Ok((new, request::publish(ObjectHandle::Comm(comm), meeting)?)),
        (Err(error), meeting) => {
            meeting.abandon();
            Err(error)
        }
    }
}

pub fn comm_dup(comm: Comm) -> Result<Comm> {
    comm_dup_with_info(comm, Info::NULL)
}

pub fn comm_idup(comm: Comm) -> Result<(Comm, Request)> {
    comm_idup_with_info(comm, Info::NULL)
}

fn subgroup(parent: &CommObject, group: GroupHandle) -> Result<Arc<Members>> {
    let members = group::get(group)?;
    if members != parent.local {
        group::ranks_in(&parent.local, &members)?;
    }
    Ok(members)
}

pub fn comm_create(comm: Comm, group: GroupHandle) -> Result<Comm> {
    let parent = communicator::get(comm)?;
    let members = subgroup(&parent, group)?;
    if parent.remote.is_none() {
        return publish(parent.derive(members), parent.handler());
    }
    let rank = members.position(process::identity()?.rank);
    publish(parent.split(rank.map(|_| 0), rank.map_or(0, |rank| rank.0 as i32)), parent.handler())
}

pub fn comm_create_group(comm: Comm, group: GroupHandle, tag: i32) -> Result<Comm> {
    let parent = communicator::intra(comm)?;
    publish(
        CommObject::convene(message::check_tag(tag)? as u64, subgroup(&parent, group)?, None),
        parent.handler(),
    )
}

fn hash(tag: &str) -> u64 {
    rankscope_format::Communicator::key_of_name(tag.as_bytes())
}

pub fn comm_create_from_group(
    group: GroupHandle,
    tag: &str,
    info: Info,
    handler: Errhandler,
) -> Result<Comm> {
    let (members, hints, handler) = (
        group::get(group)?,
        InfoObject::given(info)?,
        errors::first_handler(handler, ObjectHandle::Comm(Comm::NULL))?,
    );
    publish(CommObject::convene(hash(tag), members, None).map(|made| made.with_hints(hints)), handler)
}

pub fn comm_split(comm: Comm, colour: i32, key: i32) -> Result<Comm> {
    let parent = communicator::get(comm)?;
    ensure!(colour >= 0 || colour == UNDEFINED, ERR_ARG, "the colour {colour} is negative");
    publish(parent.split((colour != UNDEFINED).then_some(colour.into()), key), parent.handler())
}

pub fn comm_split_type(comm: Comm, kind: i32, key: i32, info: Info) -> Result<Comm> {
    let (parent, mut hints, me) = (communicator::get(comm)?, InfoObject::given(info)?, process::identity()?);
    let is_whole = |part: &CommObject| part.local.len() == parent.local.len();
    // All simulated hosts see the same files, so the ranks share a folder if they all name the same.
    if let Some(folder) = resources::common_folder(kind, &hints) {
        return publish(
            parent.split(Some((hash(folder) >> 1) as i64), key).filter(is_whole),
            parent.handler(),
        );
    }
    let colour = resources::sharing(kind, &hints)?.map(|sharing| match sharing {
        SharingRanks::One => me.rank.0.into(),
        SharingRanks::OfHost => me.host.into(),
        SharingRanks::All => 0,
    });
    let mut part = parent.split(colour, key);
    if kind == COMM_TYPE_HW_UNGUIDED {
        // The result must be a strict subset, so ranks that are all on one host go on to their cores.
        let mut resource = resources::OF_HOST[0];
        if let Some(host) = part.take_if(|part| is_whole(part)) {
            part = host.split((host.local.len() > 1).then_some(me.rank.0.into()), key);
            resource = resources::OF_ONE[0];
        }
        let resource = format!("hwloc://{resource}");
        hints.set(RESOURCE_KEY, &resource);
        if part.is_some() && ![Info::NULL, Info::ENV].contains(&info) {
            INFOS.with(info.0, |given| given.set(RESOURCE_KEY, &resource))?;
        }
    }
    publish(part.map(|made| made.with_hints(hints)), parent.handler())
}

fn pack_group(members: &Members) -> client::SharedBuffer {
    let mut bytes = Vec::new();
    members.put(&mut bytes);
    client::SharedBuffer::copy_of(&bytes)
}

/// Joins `local` to the group that its leader learns from `ask`. If the leader fails, all do.
fn join(
    local: &CommObject,
    leader: i32,
    ask: impl FnOnce() -> Result<client::SharedBuffer>,
) -> Result<Option<CommObject>> {
    let leader = group::rank_in(&local.local, leader)?;
    let (news, asked) = match (leader == local.rank).then(ask).transpose() {
        Ok(news) => (news.unwrap_or_default(), Ok(())),
        Err(error) => (client::SharedBuffer::default(), Err(error)),
    };
    let meeting = local.meet(CollectiveKind::Barrier, OperationForm::Hidden, news);
    asked?;
    let Ok(remote) = Members::take(&mut Cursor(meeting.of_local(leader))) else {
        return refuse!(ERR_ARG, "the leader has not found the remote group");
    };
    let locate = group::locator(&local.local, remote.len() as usize);
    ensure!(remote.members().all(|member| locate(member).is_none()), ERR_COMM, "the two groups overlap");
    Ok(CommObject::convene(0, local.local.clone(), Some(Arc::new(remote))))
}

pub fn intercomm_create(comm: Comm, leader: i32, bridge: Comm, remote_leader: i32, tag: i32) -> Result<Comm> {
    let local = communicator::intra(comm)?;
    let exchange = || {
        let bridge = communicator::get(bridge)?;
        let (peer, tag) = (group::rank_in(bridge.peers(), remote_leader)?, message::check_tag(tag)?);
        let sent = client::send(
            bridge.link,
            peer,
            tag,
            SendMode::Standard,
            OperationForm::Hidden,
            pack_group(&local.local),
        );
        let answer =
            progress::complete(client::receive(bridge.link, Some(peer), Some(tag), OperationForm::Hidden));
        progress::complete(sent);
        Ok(answer.data)
    };
    publish(join(&local, leader, exchange)?, local.handler())
}

#[rustfmt::skip]
pub fn intercomm_create_from_groups(
    local: GroupHandle, leader: i32, remote: GroupHandle, remote_leader: i32, tag: &str, info: Info, handler: Errhandler,
) -> Result<Comm> {
    let (hints, handler) = (InfoObject::given(info)?, errors::first_handler(handler, ObjectHandle::Comm(Comm::NULL))?);
    let Some(local) = CommObject::define(CommOrigin::Members(!hash(tag)), group::get(local)?, None) else {
        return Ok(Comm::NULL);
    };
    let look_up = || {
        let remote = group::get(remote)?;
        group::rank_in(&remote, remote_leader).map(|_| pack_group(&remote))
    };
    publish(join(&local, leader, look_up)?.map(|made| made.with_hints(hints)), handler)
}

pub fn intercomm_merge(comm: Comm, is_high: bool) -> Result<Comm> {
    let parent = communicator::inter(comm)?;
    let wishes = parent.meet(
        CollectiveKind::CommCreate,
        OperationForm::Blocking,
        client::SharedBuffer::copy_of(&[is_high.into()]),
    );
    let (first, mut groups) = (CommRank(0), [&*parent.local, parent.peers()]);
    // If both groups wish for the same end, their first members decide.
    if (wishes.of_local(first), groups[0].member(first)) > (wishes.of_peer(first), groups[1].member(first)) {
        groups.reverse();
    }
    let members = Arc::new(groups.into_iter().flat_map(Members::members).collect());
    publish(CommObject::define(CommOrigin::Parent(parent.link), members, None), parent.handler())
}

pub fn comm_free(comm: &mut Comm) -> Result<()> {
    COMMUNICATORS.get(comm.0)?;
    attributes::delete_all(ObjectHandle::Comm(*comm))?;
    COMMUNICATORS.remove(comm.0).map(|_| *comm = Comm::NULL)
}

pub fn comm_disconnect(comm: &mut Comm) -> Result<()> {
    COMMUNICATORS.get(comm.0)?;
    communicator::get(*comm)?.meet(
        CollectiveKind::Barrier,
        OperationForm::Hidden,
        client::SharedBuffer::default(),
    );
    comm_free(comm)
}
