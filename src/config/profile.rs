//! The `api` key: what is known of a provider's API, from a file in the configuration's own keys.

use super::Source;
use super::document::{Document, Node};
use super::error::{ConfigError, Result};
use super::fields::Fields;
use super::limit::{self, Parent};
use super::policy::{Account, Limit};
use super::responses;
use super::text::quoted;

const PROFILES: [Source<'static>; 3] = [
    profile("anthropic", include_str!("profiles/anthropic.toml")),
    profile("gemini", include_str!("profiles/gemini.toml")),
    profile("openai", include_str!("profiles/openai.toml")),
];

const fn profile(name: &'static str, text: &'static str) -> Source<'static> {
    Source { name, text }
}

pub(super) fn find(name: &str) -> Result<Source<'static>> {
    let is_named = |profile: &Source<'_>| profile.name.eq_ignore_ascii_case(name.trim());
    PROFILES.into_iter().find(is_named).ok_or_else(|| {
        let fix = "use anthropic, gemini, or openai, which is also for Azure OpenAI";
        ConfigError::new(format!("unknown api {}", quoted(name)), fix)
    })
}

/// Adds the profile to what the provider's own keys, in `own`, have said.
pub(super) fn apply(
    profile: Source<'static>,
    account: &mut Account,
    own: &Fields<'_>,
    parent: Parent,
) -> Result<()> {
    let document = Document::parse(profile)?;
    let keys = ["pause_per", "limits", "responses"];
    let fields = Fields::new(document.root().entries("")?, "the profile", &keys)?;
    let items = |key| fields.get(key).map(Node::items).unwrap_or_default();
    let has_own_limits = own.get("limits").is_some();
    if !has_own_limits && own.get("pause_per").is_none() {
        account.pause_per = fields.read("pause_per", Node::labels)?.unwrap_or_default();
    }
    for item in items("responses") {
        account.responses.push(responses::rule(item)?);
    }
    for item in items("limits") {
        let limit = limit::from_node(item, parent)?;
        let mut exhausted = account.responses.iter().flat_map(|rule| &rule.exhausts);
        let is_missing = exhausted.any(|name| *name == limit.name)
            && account.limits.iter().all(|own| own.name != limit.name);
        if !has_own_limits {
            account.limits.push(limit);
        } else if is_missing {
            let per = account.pause_per.clone();
            account.limits.push(Limit { per, ..limit });
        }
    }
    account.api = Some(profile.name);
    Ok(())
}
