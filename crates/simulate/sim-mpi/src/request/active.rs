//! Operations that have begun, whether or not the program has a request for them.

use std::sync::Arc;

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, RequestCompletion, StatusEnvelope, WaitUntil};

use super::progress;
use crate::datatype::region::TypedBuffer;

pub fn status_of(StatusEnvelope { source, tag, len }: StatusEnvelope) -> Status {
    Status { source: source.0 as i32, tag, bytes: len as i64, ..Status::EMPTY }
}

/// Puts what a collective or a one-sided transfer has brought into the program's buffers.
pub type ResultDelivery = Arc<dyn DeliverResult + Send + Sync>;

pub trait DeliverResult {
    fn deliver_result(&self, completion: RequestCompletion) -> Result<()>;
}

/// A failed operation has a status too.
#[derive(Clone)]
pub struct OperationOutcome {
    pub status: Status,
    pub result: Result<()>,
}

impl OperationOutcome {
    pub const EMPTY: Self = Self { status: Status::EMPTY, result: Ok(()) };

    pub fn report(self, status: Out<Status>) -> Result<()> {
        status.set(self.status);
        self.result
    }
}

/// What remains to be done once the simulator is done.
#[derive(Clone)]
pub enum CompletionWork {
    Known(OperationOutcome),
    Sent,
    Receive(TypedBuffer),
    /// A collective that carries none of the program's data delivers nothing.
    Collective(Option<ResultDelivery>),
    Reply(ResultDelivery),
}

impl CompletionWork {
    #[inline]
    pub fn apply(self, completion: RequestCompletion) -> OperationOutcome {
        match self {
            Self::Known(outcome) => outcome,
            _ if completion.cancelled => {
                OperationOutcome { status: Status { is_cancelled: true, ..Status::EMPTY }, result: Ok(()) }
            }
            Self::Sent | Self::Collective(None) => OperationOutcome::EMPTY,
            Self::Receive(room) => {
                let status = status_of(completion.envelope);
                let status = Status { bytes: status.bytes.min(room.len() as i64), ..status };
                OperationOutcome { status, result: room.receive(&completion.data) }
            }
            Self::Collective(Some(delivery)) | Self::Reply(delivery) => {
                OperationOutcome { status: Status::EMPTY, result: delivery.deliver_result(completion) }
            }
        }
    }
}

#[derive(Clone)]
pub struct ActiveOperation {
    pub request: Option<client::ClientRequest>,
    /// The send of a send-receive.
    companion: Option<client::ClientRequest>,
    pub ending: CompletionWork,
}

impl ActiveOperation {
    #[inline]
    pub fn new(request: client::ClientRequest, ending: CompletionWork) -> Self {
        Self { request: Some(request), companion: None, ending }
    }

    pub fn done(status: Status) -> Self {
        Self {
            request: None,
            companion: None,
            ending: CompletionWork::Known(OperationOutcome { status, result: Ok(()) }),
        }
    }

    pub fn along_with(self, send: Self) -> Self {
        Self { companion: send.request, ..self }
    }

    #[inline]
    pub fn parts(&self) -> impl Iterator<Item = client::ClientRequest> + use<> {
        self.companion.into_iter().chain(self.request)
    }

    #[inline]
    pub fn wait(self) -> OperationOutcome {
        match (self.companion, self.request) {
            (Some(send), Some(receive)) => progress::wait(&[send, receive], WaitUntil::All),
            (send, receive) => progress::wait(send.or(receive).as_slice(), WaitUntil::All),
        }
        self.finish()
    }

    /// Its parts must be done.
    #[inline]
    pub fn finish(self) -> OperationOutcome {
        drop(self.companion.map(client::take));
        self.ending.apply(self.request.map(client::take).unwrap_or_default())
    }

    /// Lets it go on unwatched.
    pub fn abandon(self) {
        self.companion.into_iter().for_each(client::free);
        match (self.request, self.ending) {
            (None, _) => {}
            (Some(request), CompletionWork::Receive(room)) => progress::free_receive(request, room),
            (Some(request), ending @ CompletionWork::Reply(_)) => {
                drop(ending.apply(progress::complete(request)))
            }
            (Some(request), _) => client::free(request),
        }
    }
}
