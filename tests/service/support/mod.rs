//! Starting the real server, and calling it.

mod admin;
mod caller;
mod calls;
mod health;
mod job;
mod redis;
mod server;
mod stream;
mod timing;
mod web;

use quota_arbiter::wire::v1::AcquireRequest;

pub use admin::amount;
pub use caller::*;
pub use calls::*;
pub use job::*;
pub use redis::*;
pub use server::{Server, Setup};
pub use stream::*;
pub use timing::*;
pub use web::Reply;

pub const SHIPPED: &str = include_str!("../../../quota.toml");
/// Room comes only when a test reports the grant that holds the slot.
pub const ONE_SLOT: &str = "providers.api.limits = [{ in_flight = 1, lease = '1h' }]";
/// Each tenant has a counter of its own.
pub const TENANTS: &str =
    "providers.api.limits = [{ name = 'each', rate = '2/hour', per = ['tenant'] }]";
pub const ACME: &[(&str, &str)] = &[("tenant", "acme")];

/// A call to `api`.
pub fn tenant(name: &str) -> AcquireRequest {
    call("api").label("tenant", name)
}

pub fn call(provider: &str) -> AcquireRequest {
    AcquireRequest {
        provider: provider.into(),
        ..Default::default()
    }
}
