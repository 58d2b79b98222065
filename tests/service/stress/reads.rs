//! Reading the status of many counters.

use super::bystander::assert_no_stall;
use super::{config, cpu_for, fill, user};
use crate::support::Setup;

const PROVIDERS: usize = 25;
const LIMITS: usize = 8;
const USERS: usize = 1_000;

#[tokio::test]
async fn others_are_served_while_the_metrics_or_the_status_are_read() {
    let limit = |hours| format!("{{ rate = '9/{hours}h', per = ['user'] }},");
    let limits: String = (1..=LIMITS).map(limit).collect();
    let provider = |number| format!("api-{number}.limits = [{limits}]\n");
    let server = Setup::new(&config(&(0..PROVIDERS).map(provider).collect::<String>())).start();
    let call = |number| user(&format!("api-{}", number / USERS), number % USERS);
    let filling = cpu_for(&server, fill(&server, PROVIDERS * USERS, call)).await;

    let caller = server.caller().await;
    let metrics = async || {
        let text = server.fetch("GET /metrics", "").await.body;
        let is_full =
            |line: &&str| line.starts_with("quota_limit_counters{") && line.ends_with(" 1000");
        assert_eq!(text.lines().filter(is_full).count(), PROVIDERS * LIMITS);
    };
    // The page reads this too.
    let json = async || {
        let status = server.fetch("GET /v1/status", "").await.json();
        assert_eq!(status["providers"][PROVIDERS - 1]["limits"][0]["used"], 1);
    };
    let grpc = async || assert_eq!(caller.statuses("", &[]).await.unwrap().len(), PROVIDERS + 1);

    // A read that costs next to nothing need not be in slices.
    let most = (cpu_for(&server, grpc()).await / 3).max(filling / 200);
    assert_no_stall(&server, most, async |_| metrics().await).await;
    assert_no_stall(&server, most, async |_| json().await).await;
    assert_no_stall(&server, most, async |_| grpc().await).await;
}
