//! What a caller reports after a call: its real cost (`settle`), and the provider's `response`,
//! which may ask for a pause (`throttle`) or show others' use of the account (`external`).

mod external;
mod report;
mod response;
mod settle;
mod throttle;

pub(super) use self::report::report;
pub use self::report::{Report, Reported};
pub use self::response::{Response, Signal};
