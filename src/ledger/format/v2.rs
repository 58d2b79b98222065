//! The kinds of [`Extension`], as protobuf messages. A kind's number and its fields' tags never
//! change. The live types of the same names explain the fields.

use prost::{DecodeError, Message};

use super::Extension;
use super::v1::{Nanos, Serial, SetId};

#[derive(Debug)]
pub(crate) enum Record {
    /// In place of format 1's, for a definition that it cannot hold.
    Defined(Defined),
    CounterAmount(CounterAmount),
    PacedUntil(PacedUntil),
    LearnedPace(LearnedPace),
    /// Forgets every learned pace of an account.
    PacesCleared(PacesCleared),
    OutOfCredit(OutOfCredit),
    OperatorAmount(OperatorAmount),
    /// The override that a counter's latest call had.
    Overridden(Overridden),
    /// Forgets one counter's usage, and what a header said of its amount.
    CounterCleared(CounterCleared),
    LabelsPaused(LabelsPaused),
    /// Ends the throttle of one pause scope.
    ScopeResumed(ScopeResumed),
}

#[derive(Message)]
pub(crate) struct Defined {
    #[prost(uint32, tag = 1)]
    pub set: SetId,
    /// Format 1's definition, in its own encoding.
    #[prost(bytes, tag = 2)]
    pub base: Vec<u8>,
    #[prost(uint64, tag = 3)]
    pub calendar_offset: Nanos,
    #[prost(bool, tag = 4)]
    pub is_paced: bool,
    #[prost(bool, tag = 5)]
    pub has_limit_header: bool,
}

#[derive(Message)]
pub(crate) struct CounterAmount {
    #[prost(uint32, tag = 1)]
    pub set: SetId,
    #[prost(string, tag = 2)]
    pub key: String,
    /// Both are 0 while the provider has stated none.
    #[prost(uint64, tag = 3)]
    pub rate: u64,
    #[prost(uint64, tag = 4)]
    pub capacity: u64,
    #[prost(bool, tag = 5)]
    pub is_awaited: bool,
    #[prost(uint64, tag = 6)]
    pub grant: Serial,
    #[prost(uint64, tag = 7)]
    pub until: Nanos,
}

#[derive(Message)]
pub(crate) struct PacedUntil {
    #[prost(uint32, tag = 1)]
    pub set: SetId,
    #[prost(string, tag = 2)]
    pub key: String,
    #[prost(uint64, tag = 3)]
    pub until: Nanos,
}

#[derive(Message)]
pub(crate) struct LearnedPace {
    #[prost(string, tag = 1)]
    pub account: String,
    #[prost(string, tag = 2)]
    pub key: String,
    #[prost(double, tag = 3)]
    pub gap: f64,
    #[prost(double, tag = 4)]
    pub least_gap: f64,
    #[prost(double, tag = 5)]
    pub usual_weight: f64,
    #[prost(double, tag = 6)]
    pub window: f64,
    #[prost(double, tag = 7)]
    pub clean: f64,
    #[prost(double, tag = 8)]
    pub periods_before_rise: f64,
    #[prost(double, tag = 9)]
    pub rise: f64,
    #[prost(uint64, tag = 10)]
    pub next_at: Nanos,
    #[prost(uint64, tag = 11)]
    pub until: Nanos,
}

#[derive(Message)]
pub(crate) struct PacesCleared {
    #[prost(string, tag = 1)]
    pub account: String,
}

#[derive(Message)]
pub(crate) struct OutOfCredit {
    #[prost(string, tag = 1)]
    pub account: String,
    #[prost(string, tag = 2)]
    pub key: String,
    /// 0 once there is credit again.
    #[prost(uint64, tag = 3)]
    pub next_probe: Nanos,
    #[prost(uint64, tag = 4)]
    pub first_later_grant: Serial,
}

#[derive(Message)]
pub(crate) struct OperatorAmount {
    #[prost(uint32, tag = 1)]
    pub set: SetId,
    #[prost(string, tag = 2)]
    pub key: String,
    /// Both are 0 for none.
    #[prost(uint64, tag = 3)]
    pub rate: u64,
    #[prost(uint64, tag = 4)]
    pub capacity: u64,
    #[prost(uint64, tag = 5)]
    pub until: Nanos,
}

#[derive(Message)]
pub(crate) struct Overridden {
    #[prost(uint32, tag = 1)]
    pub set: SetId,
    #[prost(string, tag = 2)]
    pub key: String,
    /// Both are 0 for none.
    #[prost(uint64, tag = 3)]
    pub rate: u64,
    #[prost(uint64, tag = 4)]
    pub capacity: u64,
}

#[derive(Message)]
pub(crate) struct CounterCleared {
    #[prost(uint32, tag = 1)]
    pub set: SetId,
    #[prost(string, tag = 2)]
    pub key: String,
}

#[derive(Message)]
pub(crate) struct LabelsPaused {
    #[prost(string, tag = 1)]
    pub account: String,
    #[prost(string, tag = 2)]
    pub key: String,
    #[prost(uint64, tag = 3)]
    pub until: Nanos,
}

#[derive(Message)]
pub(crate) struct ScopeResumed {
    #[prost(string, tag = 1)]
    pub account: String,
    #[prost(string, tag = 2)]
    pub key: String,
}

impl Record {
    /// `payload` is a buffer for it.
    pub(crate) fn encode<'a>(&self, payload: &'a mut Vec<u8>) -> super::Record<'a> {
        let kind;
        (kind, *payload) = match self {
            Self::Defined(it) => (1, it.encode_to_vec()),
            Self::CounterAmount(it) => (2, it.encode_to_vec()),
            Self::PacedUntil(it) => (3, it.encode_to_vec()),
            Self::LearnedPace(it) => (4, it.encode_to_vec()),
            Self::PacesCleared(it) => (5, it.encode_to_vec()),
            Self::OutOfCredit(it) => (6, it.encode_to_vec()),
            // 7 is never used, so that tests have a kind that no build knows.
            Self::OperatorAmount(it) => (8, it.encode_to_vec()),
            Self::Overridden(it) => (9, it.encode_to_vec()),
            Self::CounterCleared(it) => (10, it.encode_to_vec()),
            Self::LabelsPaused(it) => (11, it.encode_to_vec()),
            Self::ScopeResumed(it) => (12, it.encode_to_vec()),
        };
        super::Record::Extension(Extension {
            kind,
            is_required: matches!(
                self,
                Self::Defined(_)
                    | Self::CounterAmount(_)
                    | Self::OperatorAmount(_)
                    | Self::Overridden(_)
                    | Self::LabelsPaused(_)
            ),
            payload,
        })
    }

    /// `None` for a kind that this build does not know.
    pub(crate) fn decode(extension: &Extension<'_>) -> Option<Result<Self, DecodeError>> {
        let payload = extension.payload;
        Some(match extension.kind {
            1 => Message::decode(payload).map(Self::Defined),
            2 => Message::decode(payload).map(Self::CounterAmount),
            3 => Message::decode(payload).map(Self::PacedUntil),
            4 => Message::decode(payload).map(Self::LearnedPace),
            5 => Message::decode(payload).map(Self::PacesCleared),
            6 => Message::decode(payload).map(Self::OutOfCredit),
            8 => Message::decode(payload).map(Self::OperatorAmount),
            9 => Message::decode(payload).map(Self::Overridden),
            10 => Message::decode(payload).map(Self::CounterCleared),
            11 => Message::decode(payload).map(Self::LabelsPaused),
            12 => Message::decode(payload).map(Self::ScopeResumed),
            _ => return None,
        })
    }
}
