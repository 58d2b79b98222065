//! The store that keeps nothing: a restart forgets all usage.

use super::{Journal, Position, WriteError};

#[derive(Default)]
pub struct Memory {
    appended: Position,
}

impl Journal for Memory {
    async fn append(&mut self, _entry: &[u8]) -> Result<Position, WriteError> {
        self.appended += 1;
        Ok(self.appended)
    }

    async fn raise_format(&mut self, _format: u32) -> Result<(), WriteError> {
        Ok(())
    }

    async fn trim(&mut self, _first: Position) -> Result<(), WriteError> {
        Ok(())
    }
}
