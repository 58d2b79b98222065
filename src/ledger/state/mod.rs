//! What a restart keeps. It changes only by applying a record, in service and in replay alike, and
//! by expiry.

mod apply;
mod change;
mod commit;
mod counter;
mod counters;
mod definition;
mod durable;
mod export;
mod history_loss;
pub mod key;
mod pauses;
mod recorder;
mod replay;
mod requests;
mod set;
mod sets;
mod settled;
mod snapshot;
mod sweep;

pub use self::change::{Change, UsageChange};
pub use self::counters::Walk;
pub use self::definition::Definition;
pub use self::durable::{DurableState, Garbage};
pub use self::key::CounterKey;
pub use self::pauses::Throttle;
pub use self::recorder::Recorder;
pub use self::replay::{Replay, ReplayError};
pub use self::requests::{REMEMBER_FOR, Request};
pub use self::set::CurrentSet;
pub use self::snapshot::Snapshot;
pub use self::sweep::Sweep;
pub use super::format::v1::SetId;
