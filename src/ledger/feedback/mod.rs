//! What a provider's response means for later calls.

mod response;

pub use self::response::{Response, Signal};
