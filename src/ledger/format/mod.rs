//! The stored types: what a journal entry and a grant id hold.
//!
//! Postcard stores variants and fields by position, so no type here may ever change. They import
//! nothing from the rest of the crate; the live types convert to and from them.
//!
//! Format 1 is the records of [`v1`]. Format 2 adds [`Extension`], which carries every later kind
//! of record ([`v2`]), so no third format is needed. A build writes the oldest format that holds its state.

mod entries;
mod extension;
pub mod grant_id;
mod record;
pub(crate) mod v1;
pub(crate) mod v2;

use serde::Serialize;

pub use self::entries::Entries;
pub(crate) use self::extension::Extension;
pub(crate) use self::record::{DELAYS, EXTERNAL, Record, decode};

pub(crate) fn encode(value: &impl Serialize, bytes: &mut Vec<u8>) {
    // Writing to a `Vec` cannot fail, and every stored type has a known length.
    let _ = postcard::serialize_with_flavor(value, Append(bytes));
}

/// Most fields are one byte long, for which postcard's own writers call `memcpy`.
struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match bytes {
            [byte] => self.0.push(*byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
