//! Encoded records, divided into journal entries of a bounded size.

use super::{Record, decode, encode, v2};

/// An entry ends with the operation that takes it past this size. No operation writes 768 KiB, so
/// no entry passes 1 MiB.
const FULL_BYTES: usize = 256 << 10;
/// A buffer that a rare large commit has grown past this is given back.
const KEPT_BYTES: usize = 1 << 20;

/// The entries of one commit. Each holds whole operations, so a journal may end after any of them.
#[derive(Clone, Debug, Default)]
pub struct Entries {
    full: Vec<Vec<u8>>,
    last: Vec<u8>,
    format: u32,
}

impl Entries {
    pub fn is_empty(&self) -> bool {
        self.last.is_empty() && self.full.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let entries = self.full.iter().chain([&self.last]);
        entries.map(Vec::as_slice).filter(|entry| !entry.is_empty())
    }

    /// The format that the journal must have before it gets them.
    pub fn format(&self) -> u32 {
        self.format
    }

    pub fn clear(&mut self) {
        self.full.clear();
        self.last.clear();
        self.last.shrink_to(KEPT_BYTES);
        self.format = 0;
    }

    pub(crate) fn has_full_entry(&self) -> bool {
        !self.full.is_empty()
    }

    pub(crate) fn is_at_start_of_entry(&self) -> bool {
        self.last.is_empty()
    }

    pub(crate) fn push(&mut self, record: &Record<'_>) {
        self.format = self.format.max(record.format());
        encode(record, &mut self.last);
    }

    #[inline]
    pub(crate) fn end_operation(&mut self) {
        if self.last.len() >= FULL_BYTES {
            self.end_entry();
        }
    }

    #[cold]
    fn end_entry(&mut self) {
        self.last.shrink_to_fit();
        self.full.push(std::mem::take(&mut self.last));
    }

    pub(crate) fn push_v2(&mut self, record: &v2::Record) {
        self.push(&record.encode(&mut Vec::new()));
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.iter().flat_map(decode).flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::format::Extension;

    #[test]
    fn only_entries_with_an_extension_need_format_2() {
        let mut entries = Entries::default();
        entries.push(&Record::Granted);
        assert_eq!(entries.format(), 1);
        entries.push(&Record::Extension(Extension {
            kind: 7,
            is_required: true,
            payload: b"ab",
        }));
        entries.push(&Record::Granted);
        assert_eq!(entries.format(), 2);
        assert!(entries.iter().eq([[1, 19, 7, 1, 2, b'a', b'b', 1]]));
    }
}
