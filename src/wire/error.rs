//! Why a call failed, in the same form whether this instance or another refused it.

use tonic::{Code, Status};

use super::v1;
use crate::ledger::{CallError, Unavailable};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// There is no such provider or pool.
    NotFound,
    Invalid,
    /// The cost is more than a limit holds.
    NeverFits,
    /// A cap of this service is reached.
    AtCap,
    /// The caller's token may not use this provider.
    Forbidden,
    /// The owner is an older build, which does not know the RPC or one of its fields.
    Unsupported,
    /// The caller cancelled a waiting call.
    Withdrawn,
    /// The instance is shutting down, or is not the owner. The call had no effect.
    TurnedAway,
    /// The journal or the owner failed. The call may have taken effect all the same.
    Unavailable,
    /// A status that this build has no name for, passed on as it came.
    Other(Code),
}

/// Which status codes the receiver of an error reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorCodes {
    /// Those of the API, where [`ErrorKind::TurnedAway`] is UNAVAILABLE too.
    Public,
    /// [`ErrorKind::TurnedAway`] is ABORTED, so that the sender knows what is safe to repeat.
    BetweenInstances,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub fn withdrawn() -> Self {
        Self::new(ErrorKind::Withdrawn, "the call was withdrawn")
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether the next owner may answer the same call.
    pub fn is_temporary(&self) -> bool {
        matches!(self.kind, ErrorKind::TurnedAway | ErrorKind::Unavailable)
    }

    pub fn into_status(self, codes: ErrorCodes) -> Status {
        Status::new(self.kind.code(codes), self.message)
    }

    /// As the answer to one call on a stream.
    pub fn into_answer(self, codes: ErrorCodes) -> v1::Error {
        v1::Error {
            code: self.kind.code(codes).into(),
            message: self.message,
        }
    }
}

impl ErrorKind {
    fn code(self, codes: ErrorCodes) -> Code {
        match self {
            Self::NotFound => Code::NotFound,
            Self::Invalid => Code::InvalidArgument,
            Self::NeverFits => Code::OutOfRange,
            Self::AtCap => Code::ResourceExhausted,
            Self::Forbidden => Code::PermissionDenied,
            Self::Unsupported => Code::Unimplemented,
            Self::Withdrawn => Code::Cancelled,
            Self::TurnedAway if codes == ErrorCodes::BetweenInstances => Code::Aborted,
            Self::TurnedAway | Self::Unavailable => Code::Unavailable,
            Self::Other(code) => code,
        }
    }
}

impl From<Code> for ErrorKind {
    fn from(code: Code) -> Self {
        match code {
            Code::NotFound => Self::NotFound,
            Code::InvalidArgument => Self::Invalid,
            Code::OutOfRange => Self::NeverFits,
            Code::ResourceExhausted => Self::AtCap,
            Code::PermissionDenied => Self::Forbidden,
            Code::Unimplemented => Self::Unsupported,
            Code::Cancelled => Self::Withdrawn,
            Code::Aborted => Self::TurnedAway,
            Code::Unavailable => Self::Unavailable,
            code => Self::Other(code),
        }
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        let kind = match error {
            CallError::Unknown { .. } => ErrorKind::NotFound,
            CallError::Invalid(_) => ErrorKind::Invalid,
            CallError::NeverFits { .. } => ErrorKind::NeverFits,
            CallError::AtCap { .. } => ErrorKind::AtCap,
            CallError::Unavailable(Unavailable::JournalFailing) => ErrorKind::Unavailable,
            CallError::Unavailable(Unavailable::ShuttingDown | Unavailable::NoOwner) => {
                ErrorKind::TurnedAway
            }
        };
        Self::new(kind, error.to_string())
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::new(status.code().into(), status.message())
    }
}

impl From<v1::Error> for Error {
    fn from(error: v1::Error) -> Self {
        Self::new(Code::from(error.code).into(), error.message)
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        error.into_status(ErrorCodes::Public)
    }
}
