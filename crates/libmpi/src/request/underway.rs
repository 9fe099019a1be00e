//! Operations that have begun, whether or not the program has a request for them.

use std::sync::Arc;

use rankscope_link::{self as link, Completion, Until};
use rankscope_mpi_types::*;

use super::progress;
use crate::collective::Plan;
use crate::datatype::region::Region;
use crate::message;
use crate::window::Reply;

/// A failed operation has a status too.
#[derive(Clone)]
pub struct Outcome {
    pub status: Status,
    pub result: Result<()>,
}

impl Outcome {
    pub const EMPTY: Self = Self { status: Status::EMPTY, result: Ok(()) };

    pub fn report(self, status: Out<Status>) -> Result<()> {
        status.set(self.status);
        self.result
    }
}

/// What remains to be done once the simulator is done.
#[derive(Clone)]
pub enum Ending {
    Known(Outcome),
    Sent,
    Receive(Region),
    /// A meeting has no plan.
    Collective(Option<Arc<Plan>>),
    Reply(Arc<Reply>),
}

impl Ending {
    #[inline]
    pub fn apply(self, completion: Completion) -> Outcome {
        let plain = |result| Outcome { status: Status::EMPTY, result };
        match self {
            Self::Known(outcome) => outcome,
            _ if completion.cancelled => {
                Outcome { status: Status { is_cancelled: true, ..Status::EMPTY }, result: Ok(()) }
            }
            Self::Sent | Self::Collective(None) => Outcome::EMPTY,
            Self::Receive(room) => {
                let status = message::status_of(completion.envelope);
                let status = Status { bytes: status.bytes.min(room.len() as i64), ..status };
                Outcome { status, result: room.receive(&completion.data) }
            }
            Self::Collective(Some(plan)) => plain(plan.finish(completion.contributions)),
            Self::Reply(reply) => plain(reply.deliver(&completion.data)),
        }
    }
}

#[derive(Clone)]
pub struct Underway {
    pub request: Option<link::Request>,
    /// The send of a send-receive.
    companion: Option<link::Request>,
    pub ending: Ending,
}

impl Underway {
    #[inline]
    pub fn new(request: link::Request, ending: Ending) -> Self {
        Self { request: Some(request), companion: None, ending }
    }

    pub fn done(status: Status) -> Self {
        Self { request: None, companion: None, ending: Ending::Known(Outcome { status, result: Ok(()) }) }
    }

    pub fn along_with(self, send: Self) -> Self {
        Self { companion: send.request, ..self }
    }

    #[inline]
    pub fn parts(&self) -> impl Iterator<Item = link::Request> + use<> {
        self.companion.into_iter().chain(self.request)
    }

    #[inline]
    pub fn wait(self) -> Outcome {
        match (self.companion, self.request) {
            (Some(send), Some(receive)) => progress::wait(&[send, receive], Until::All),
            (send, receive) => progress::wait(send.or(receive).as_slice(), Until::All),
        }
        self.finish()
    }

    /// Its parts must be done.
    #[inline]
    pub fn finish(self) -> Outcome {
        drop(self.companion.map(link::take));
        self.ending.apply(self.request.map(link::take).unwrap_or_default())
    }

    /// Lets it go on unwatched.
    pub fn abandon(self) {
        self.companion.into_iter().for_each(link::free);
        match (self.request, self.ending) {
            (None, _) => {}
            (Some(request), Ending::Receive(room)) => progress::free_receive(request, room),
            (Some(request), ending @ Ending::Reply(_)) => drop(ending.apply(progress::complete(request))),
            (Some(request), _) => link::free(request),
        }
    }
}
