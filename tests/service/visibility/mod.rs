//! What an operator sees and changes while the server runs.

mod logs;
mod metrics;
mod names;
mod reload;
mod table;

use crate::support::{Server, until};

impl Server {
    /// Saves the configuration in one step, as `mv` does.
    fn save_config(&self, text: &str) {
        let draft = self.setup.path("draft.toml");
        std::fs::write(&draft, text).unwrap();
        std::fs::rename(draft, self.setup.path("quota.toml")).unwrap();
    }

    async fn await_log(&self, words: &str) {
        until(words, async || self.logs().contains(words)).await;
    }
}
