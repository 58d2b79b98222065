//! What keeps connections in bounds: their number, their summed memory and their deadlines.

mod counted_body;
mod executor;
mod memory;
mod socket;
mod state;
mod table;
mod timeout;

pub use self::counted_body::CountedBody;
pub use self::executor::Executor;
pub use self::memory::{ConnectionMemory, MemoryFull, Purpose, Reservation, SMALL_BYTES};
pub use self::socket::{MAX_HEAD_BYTES, Socket};
pub use self::state::Connection;
pub use self::table::Connections;
pub use self::timeout::{RECEIVE_TIMEOUT, Timeout, TooSlow};
