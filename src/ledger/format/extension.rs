//! Format 2: how records and grant ids gain new content.

use serde::{Deserialize, Serialize};

/// Content that states its own length, so that a build which does not know its kind can step over
/// it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Extension<'a> {
    pub kind: u32,
    /// Whether ignoring it could let a call over a limit. A build that does not know the kind then
    /// refuses the whole as newer. Otherwise it skips it, and its next snapshot drops it.
    pub is_required: bool,
    /// A protobuf message, so that a kind can gain fields.
    pub payload: &'a [u8],
}
