//! A token that is limited to some providers can neither touch nor learn of the others.

use quota_arbiter::ledger::grant_id;
use quota_arbiter::wire::v1::{
    AcquireRequest, AcquireResponse, AcquireStreamRequest, GetStatusRequest, PauseRequest,
    ReportRequest,
};
use tonic::Code::{InvalidArgument, NotFound, PermissionDenied};
use tonic::Status;

use super::*;
use crate::support::{Ask, assert_fails, call, done, outcome, responded, tagged};

async fn ask(
    server: &Server,
    token: &str,
    request: AcquireRequest,
) -> Result<AcquireResponse, Status> {
    server.caller().await.try_ask(signed(token, request)).await
}

async fn report(server: &Server, token: &str, report: ReportRequest) -> Result<u32, Status> {
    let reported = server.client().await.report(signed(token, report)).await?;
    Ok(reported.into_inner().paused_ms)
}

#[tokio::test]
async fn a_pools_token_uses_its_members_only_through_the_pool() {
    let server = guarded();
    let grant = ask(&server, POOL_CALLER, call("pool")).await.unwrap();
    assert_eq!((grant.granted(), grant.provider.as_str()), (true, "member"));
    assert_fails(
        ask(&server, POOL_CALLER, call("member")).await,
        PermissionDenied,
        "member",
    );
    assert_fails(
        ask(&server, MY_CALLER, call("pool")).await,
        PermissionDenied,
        "pool",
    );
    assert_fails(
        report(&server, MY_CALLER, done(&grant)).await,
        PermissionDenied,
        "pool",
    );

    let direct = ask(&server, CALLER, call("member")).await.unwrap();
    assert_fails(
        report(&server, POOL_CALLER, done(&direct)).await,
        PermissionDenied,
        "member",
    );
    let throttled = responded(&grant, 429, &[("retry-after", "60")]);
    assert!(report(&server, POOL_CALLER, throttled).await.unwrap() > 0);
}

#[tokio::test]
async fn no_grant_id_lets_a_report_reach_another_provider() {
    let server = guarded();
    let theirs = ask(&server, CALLER, call("theirs")).await.unwrap();
    let rewritten = |provider: &str, pool: &str| {
        let mut receipt = grant_id::decode(&theirs.grant_id).unwrap();
        (receipt.provider, receipt.pool) =
            (provider.to_owned().into(), Some(pool.to_owned().into()));
        grant_id::encode(&receipt)
    };
    let attempts = [
        (MY_CALLER, "theirs", theirs.grant_id.clone()),
        (MY_CALLER, "mine", theirs.grant_id.clone()),
        (MY_CALLER, "theirs", String::new()),
        (MY_CALLER, "mine", rewritten("theirs", "mine")),
        (MY_CALLER, "mine", rewritten("mine", "theirs")),
        (POOL_CALLER, "pool", rewritten("theirs", "pool")),
    ];
    for (token, provider, grant_id) in attempts {
        let request = ReportRequest {
            provider: provider.into(),
            unused: !grant_id.is_empty(),
            grant_id,
            retry_after_ms: 3_600_000,
            ..Default::default()
        };
        assert_fails(
            report(&server, token, request).await,
            PermissionDenied,
            "theirs",
        );
    }
    let status = fetch_as(&server, ADMIN, "GET /v1/status?provider=theirs", "").await;
    let theirs = &status.json()["providers"][0];
    assert_eq!(theirs["limits"][0]["used"], 1);
    assert_eq!(theirs["paused"], false);
}

#[tokio::test]
async fn status_shows_only_the_tokens_providers() {
    let server = guarded();
    for (token, expected) in [(MY_CALLER, ["mine"]), (POOL_CALLER, ["pool"])] {
        let all = signed(token, GetStatusRequest::default());
        let status = server.client().await.get_status(all).await.unwrap();
        let names = status.get_ref().providers.iter().map(|shown| &shown.name);
        assert_eq!(names.collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn a_stream_is_checked_call_by_call() {
    let server = guarded();
    let names = ["mine", "theirs", "ghost", "mine"];
    let calls = (0..).zip(names).map(|(tag, name)| tagged(tag, call(name)));
    let batch = AcquireStreamRequest {
        calls: calls.collect(),
    };
    let request = signed(MY_CALLER, futures_util::stream::iter([batch]));
    let mut stream = server.client().await.acquire_stream(request).await.unwrap();
    let mut answers = Vec::new();
    while let Some(batch) = stream.get_mut().message().await.unwrap() {
        answers.extend(batch.answers);
    }
    answers.sort_by_key(|answer| answer.tag);
    let [first, theirs, ghost, last] = <[_; 4]>::try_from(answers).unwrap().map(outcome);
    assert!(first.unwrap().granted() && last.unwrap().granted());
    assert_fails(theirs, PermissionDenied, "theirs");
    assert_unnamed(ghost.unwrap_err());
}

#[track_caller]
fn assert_unnamed(status: Status) {
    assert_eq!(status.code(), NotFound);
    assert!(!status.message().contains("neighbour"), "{status:?}");
}

#[tokio::test]
async fn not_found_suggests_no_name_to_a_limited_token() {
    let server = guarded();
    assert_fails(
        ask(&server, CALLER, call("ghost")).await,
        NotFound,
        "ghosts-neighbour",
    );

    let provider = String::from("ghost");
    assert_unnamed(ask(&server, MY_CALLER, call("ghost")).await.unwrap_err());
    let feedback = ReportRequest {
        provider: provider.clone(),
        ..Default::default()
    };
    assert_unnamed(report(&server, MY_CALLER, feedback).await.unwrap_err());
    let pause = signed(
        MY_ADMIN,
        PauseRequest {
            provider,
            ..Default::default()
        },
    );
    assert_unnamed(server.admin().await.pause(pause).await.unwrap_err());
    for route in [
        "POST /v1/acquire",
        "POST /v1/report",
        "POST /v1/admin/reset",
        "GET /v1/status?provider=ghost",
    ] {
        let reply = fetch_as(&server, MY_ADMIN, route, r#"{"provider":"ghost"}"#).await;
        assert_eq!(reply.status, 404);
        assert!(!reply.body.contains("neighbour"), "{reply:?}");
    }
}

#[tokio::test]
async fn a_limited_tokens_request_ids_collide_with_no_other_providers() {
    let server = guarded();
    let pause = PauseRequest {
        provider: "mine".into(),
        ..Default::default()
    };
    server
        .admin()
        .await
        .pause(signed(ADMIN, pause))
        .await
        .unwrap();
    // A waiter keeps its id for as long as the test needs.
    let id = "é".repeat(64);
    let waiting = signed(MY_CALLER, call("mine").id(&id).patient());
    let caller = server.caller().await;
    let waiter = tokio::spawn(async move { caller.try_ask(waiting).await });
    crate::support::until("a waiter", async || {
        let status = fetch_as(&server, MY_CALLER, "GET /v1/status", "").await;
        status.json()["providers"][0]["waiters"] == 1
    })
    .await;

    for (token, provider) in [(CALLER, "theirs"), (POOL_CALLER, "pool")] {
        assert!(
            ask(&server, token, call(provider).id(&id))
                .await
                .unwrap()
                .granted()
        );
    }
    let changed = call("mine").id(&id).cost("requests", 2);
    assert_fails(
        ask(&server, MY_ADMIN, changed).await,
        InvalidArgument,
        "was just used",
    );
    let too_long = call("mine").id(&format!("{id}x"));
    assert_fails(
        ask(&server, MY_CALLER, too_long).await,
        InvalidArgument,
        "request_id is 129",
    );
    waiter.abort();
}
