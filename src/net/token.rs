//! A bearer token. Nothing here shows its text, in `Debug` or in an error.

use std::fmt;

use anyhow::{Context, ensure};
use tonic::metadata::AsciiMetadataValue;

const MAX_BYTES: usize = 4096;
const SCHEME: &str = "Bearer ";

#[derive(Clone)]
pub(crate) struct Token(AsciiMetadataValue);

impl Token {
    /// Ignores the byte order mark and the white space that editors and `echo` add.
    pub(crate) fn new(text: &str) -> anyhow::Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        ensure!(!text.is_empty(), "the token is empty");
        ensure!(
            text.len() <= MAX_BYTES,
            "the token is over {MAX_BYTES} bytes"
        );
        ensure!(
            text.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token holds a space, a line break or a character outside ASCII; \
             give one token, without the word Bearer"
        );
        let mut header = AsciiMetadataValue::try_from(format!("{SCHEME}{text}"))?;
        header.set_sensitive(true);
        Ok(Self(header))
    }

    /// An empty variable is an error: it usually means that a secret was not injected.
    pub(crate) fn from_variable(name: &str) -> anyhow::Result<Option<Self>> {
        let token = std::env::var_os(name).map(|text| Self::new(&text.to_string_lossy()));
        token.transpose().with_context(|| format!("bad {name}"))
    }

    /// The value of an `authorization` header.
    pub(crate) fn header(&self) -> AsciiMetadataValue {
        self.0.clone()
    }

    pub(crate) fn secret(&self) -> &[u8] {
        &self.0.as_encoded_bytes()[SCHEME.len()..]
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_output_hides_the_token() {
        let token = Token::new("hunter2").unwrap();
        assert_eq!(token.secret(), b"hunter2");
        assert!(!format!("{token:?} {:?}", token.header()).contains("hunter2"));
    }
}
