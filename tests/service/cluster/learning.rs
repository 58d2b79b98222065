//! What was learned of a provider outlasts its owner.

use quota_arbiter::wire::v1::Reason;

use super::{agreed_owner, head_field, trio};
use crate::support::*;

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn the_first_throttle_raises_the_format_and_the_next_owner_keeps_the_pace() {
    let config = "providers.api = { adapt = true, limits = ['60/hour'] }
        providers.shop = { limits = [], responses = [{ status = 402, out_of_credit = true }] }";
    let valkey = Valkey::start(&[]).await;
    let mut servers = trio(&Setup::new(config).on(&valkey.url())).await;
    let caller = servers[2].caller().await;
    let grants = [
        caller.granted(call("api")).await,
        caller.granted(call("shop")).await,
    ];
    assert_eq!(head_field(&valkey, "format"), 1);
    caller.report(responded(&grants[0], 429, &[])).await;
    caller.report(responded(&grants[1], 402, &[])).await;
    assert_eq!(head_field(&valkey, "format"), 2);

    servers.remove(0);
    agreed_owner(&servers).await;
    assert_eq!(
        (caller.status("api").await.adapted_rate * 3600.0).round(),
        60.0
    );
    assert_eq!(
        caller.denied(call("shop")).await.reason(),
        Reason::OutOfCredit
    );
}
