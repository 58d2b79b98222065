//! Released instances and new ones on one Redis.

use rustix::process::Signal;

use super::load::{CONFIG, Load};
use super::{Build, THIS_BUILD, releases};
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by tests/compatibility/check"]
async fn three_instances_are_upgraded_and_rolled_back_under_load_with_the_owner_last() {
    for release in releases() {
        upgrade_and_roll_back(&release.build, false).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by tests/compatibility/check"]
async fn three_instances_are_upgraded_and_rolled_back_under_load_with_the_owner_first() {
    for release in releases() {
        upgrade_and_roll_back(&release.build, true).await;
    }
}

async fn upgrade_and_roll_back(released: &Build, owner_first: bool) {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(CONFIG).on(&valkey.url());
    let (mut servers, mut load) = (Vec::new(), Load::default());
    for _ in 0..3 {
        let server = released.on(&setup).start_ready().await;
        load.add(&server).await;
        servers.push(server);
    }
    for build in [&THIS_BUILD, released] {
        let mut outgoing = std::mem::take(&mut servers);
        while !outgoing.is_empty() {
            let owner = owner(&outgoing[0]).await;
            outgoing.sort_by_key(|server| (server.grpc == owner) != owner_first);
            let mut old = outgoing.remove(0);
            // Its callers are still calling when the signal comes.
            old.signal(Signal::TERM);
            load.remove(&old).await;
            assert!(old.ended().await.success(), "{}", old.logs());
            let new = build.on(&setup).start_ready().await;
            load.add(&new).await;
            servers.push(new);
        }
    }
    load.finish(&servers).await;
}

async fn owner(server: &Server) -> String {
    let status = server.fetch("GET /v1/status", "").await.json();
    status["owner"].as_str().unwrap().to_owned()
}

#[tokio::test]
#[ignore = "run by tests/compatibility/check"]
async fn each_build_s_commands_work_through_a_follower_of_the_other_build_with_tokens() {
    for release in releases() {
        commands_through_a_follower(&release.build, &THIS_BUILD).await;
        commands_through_a_follower(&THIS_BUILD, &release.build).await;
    }
}

async fn commands_through_a_follower(owner_build: &Build, follower_build: &Build) {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new("providers.api.limits = ['1/hour']").on(&valkey.url());
    let start = async |build: &Build| {
        let setup = build.on(&setup);
        let mut command = setup.serve();
        command.env("QUOTA_ADMIN_TOKEN", "admin");
        let server = setup.start_with(command);
        server
            .becomes(tonic_health::pb::health_check_response::ServingStatus::Serving)
            .await;
        server
    };
    let owner = start(owner_build).await;
    let follower = start(follower_build).await;
    let steps = [
        ("acquire", 0),
        ("acquire", 75),
        ("reset", 0),
        ("pause", 0),
        ("acquire", 75),
        ("resume", 0),
        ("acquire", 0),
        ("status", 0),
    ];
    for (subcommand, code) in steps {
        let mut command = owner.setup.binary();
        command.envs([("QUOTA_ADDR", &*follower.grpc), ("QUOTA_TOKEN", "admin")]);
        let ended = run(command.args([subcommand, "api"])).await;
        assert_eq!(ended.code, Some(code), "{subcommand}: {ended:?}");
    }
}

#[tokio::test]
#[ignore = "run by tests/compatibility/check"]
async fn a_reset_of_one_customer_is_refused_wherever_the_first_release_is_on_its_way() {
    let first = &releases()[0].build;
    for (owner, follower) in [(first, &THIS_BUILD), (&THIS_BUILD, first)] {
        let valkey = Valkey::start(&[]).await;
        let setup = Setup::new(TENANTS).on(&valkey.url());
        let owner = owner.on(&setup).start_ready().await;
        let follower = follower.on(&setup).start_ready().await;
        let caller = owner.caller().await;
        caller.granted(tenant("other")).await;
        let words = [
            "reset",
            "api",
            "--label",
            "tenant=acme",
            "--addr",
            &follower.grpc,
        ];
        let refusal = run(setup.binary().args(words)).await;
        refusal.assert_complains(1, "does not know --label");
        assert_eq!(caller.used("api").await, [1]);
    }
}
