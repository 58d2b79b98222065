//! A grant id as text.
//!
//! Version 1 is a receipt and a checksum, in base64url. Later versions start with their number and
//! a dot, which base64url never has. Version 2 has extensions between the receipt and the checksum.
//!
//! The checksum keeps an id that was damaged on its way from settling another grant. It is no
//! signature: whoever may report is trusted to say what a call cost.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::Extension;
use super::v1::Receipt;

#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    Damaged,
    Newer,
}

/// Writes version 1, which holds all that a receipt has.
pub fn encode(receipt: &Receipt<'_>) -> String {
    let mut bytes = Vec::with_capacity(128);
    super::encode(receipt, &mut bytes);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn decode(id: &str) -> Result<Receipt<'static>, Unreadable> {
    let (has_extensions, text) = match id.split_once('.') {
        None => (false, id),
        Some((version, text)) => match version.parse::<u8>() {
            Ok(2) => (true, text),
            Ok(3..) => return Err(Unreadable::Newer),
            _ => return Err(Unreadable::Damaged),
        },
    };
    let bytes = URL_SAFE_NO_PAD.decode(text).or(Err(Unreadable::Damaged))?;
    let checked = bytes.split_last_chunk();
    let checked = checked.filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum);
    let (body, _) = checked.ok_or(Unreadable::Damaged)?;
    let (receipt, mut rest) = postcard::take_from_bytes(body).or(Err(Unreadable::Damaged))?;
    while !rest.is_empty() {
        match postcard::take_from_bytes::<Extension<'_>>(rest) {
            Ok((extension, after)) if has_extensions && !extension.is_required => rest = after,
            Ok(_) if has_extensions => return Err(Unreadable::Newer),
            _ => return Err(Unreadable::Damaged),
        }
    }
    Ok(receipt)
}
