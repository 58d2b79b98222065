//! Passwords, TLS and tokens: toward Redis, and between instances.

use rustix::process::Signal;

use super::{HOURLY, owner_named_by};
use crate::security::certificates::secured;
use crate::support::*;

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_redis_password_is_used_and_never_shown() {
    let valkey = Valkey::start(&["requirepass s3cret@word"]).await;
    let with =
        |password| Setup::new(HOURLY).on(&format!("redis://:{password}@{}", valkey.address()));
    let refused = run(with("s3cret-guess").serve().env("RUST_LOG", "trace")).await;
    refused.assert_complains(1, "Redis refused the login");
    let server = with("s3cret%40word").start_ready().await;
    server.caller().await.granted(call("api")).await;
    let echoing = Valkey::start(&["rename-command AUTH ''"]).await;
    let url = format!("redis://:s3cret@{}", echoing.address());
    let echoed = run(&mut Setup::new(HOURLY).on(&url).serve()).await;
    assert!(!echoed.stderr.contains("s3cret"), "{echoed:?}");
    assert!(!(refused.stderr + &server.logs()).contains("s3cret"));
}

#[tokio::test]
async fn bad_flags_are_named_and_show_no_password() {
    let setup = Setup::new(HOURLY);
    let nowhere = format!("redis://127.0.0.1:{}", Port::reserve());
    for (args, words) in [
        (&["--store", "redis://:s3cret@host:port"][..], "HOST:PORT"),
        (
            &["--store", "postgres://me:s3cret@host"],
            "give sqlite, memory",
        ),
        (
            &["--store", &nowhere, "--namespace", "a}b"],
            "ASCII letters",
        ),
        (&["--store", &nowhere, "--advertise", "pod"], "--advertise"),
        (
            &["--store", &nowhere, "--advertise", "0.0.0.0:1"],
            "can dial",
        ),
        (&["--store", &nowhere, "--sync"], "only for --store sqlite"),
        (&["--namespace", "prod"], "need --store redis"),
    ] {
        let ended = run(setup.serve().args(args)).await;
        assert!(ended.stderr.contains(words), "{ended:?}");
        assert!(!ended.stderr.contains("s3cret"), "{ended:?}");
    }
    let mut command = setup.clone().on(&nowhere).serve();
    let ended = run(command.env("QUOTA_CALLER_TOKEN", "s3cret")).await;
    ended.assert_complains(1, "set QUOTA_ADMIN_TOKEN");
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn redis_may_want_mutual_tls() {
    let (setup, port) = (secured(), Port::reserve());
    let file = |key, name| format!("{key} {}", setup.path(name).display());
    let _valkey = Valkey::start(&[
        &format!("tls-port {port}"),
        &file("tls-cert-file", "server.pem"),
        &file("tls-key-file", "server.key"),
        &file("tls-ca-cert-file", "ca.pem"),
    ])
    .await;
    let url = |ca| format!("rediss://127.0.0.1:{port}?ca={ca}&cert=client.pem&key=client.key");
    let doubting = setup.clone().on(&url("other-ca.pem")).start();
    doubting.logged("invalid peer certificate").await;
    let server = setup.on(&url("ca.pem")).start_ready().await;
    server.caller().await.granted(call("mine")).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn instances_use_mutual_tls_and_the_admin_token_and_keep_callers_to_their_roles() {
    let valkey = Valkey::start(&[]).await;
    let setup = secured().on(&valkey.url());
    let start = |who: &str, admin_token, more: &[&str]| {
        let mut command = setup.serve();
        command.envs([
            ("QUOTA_ADMIN_TOKEN", admin_token),
            ("QUOTA_CALLER_TOKEN", "caller"),
        ]);
        command.args([
            "--tls-cert",
            &format!("{who}.pem"),
            "--tls-key",
            &format!("{who}.key"),
        ]);
        command.args(["--tls-client-ca", "ca.pem"]).args(more);
        setup.start_with(command)
    };
    // Its certificate has a service's name, not the address that it advertises.
    let owner = start("elsewhere", "admin", &[]);
    owner.logged("this instance is the owner").await;
    let named = ["--peer-name", "elsewhere.invalid"];
    start("server", "admin", &[])
        .logged("not valid for name")
        .await;
    start("server", "other", &named)
        .logged("does not know the token")
        .await;
    let stranger = start("stranger", "admin", &named);
    stranger.logged("is out of reach").await;

    let follower = start("server", "admin", &named);
    follower.logged("forwarding calls").await;
    let as_caller = async |subcommand| {
        let mut command = follower.subcommand();
        command
            .env("QUOTA_TOKEN", "caller")
            .args([subcommand, "mine", "--tls-ca", "ca.pem"]);
        run(command.args(["--client-cert", "client.pem", "--client-key", "client.key"])).await
    };
    as_caller("acquire").await.assert_prints(0, "granted");
    as_caller("reset").await.assert_complains(1, "admin role");
    assert!(!stranger.logs().contains("forwarding calls"));
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn the_admin_token_is_rotated_in_any_order() {
    // Each instance gets the next list in turn. The first is the owner at the start.
    for (both, order) in [(["new", "old"], [1, 0]), (["old", "new"], [0, 1])] {
        let valkey = Valkey::start(&[]).await;
        let start = async |admins: &[&str]| {
            let setup = Setup::new(HOURLY).on(&valkey.url());
            let entry = |token| format!("[[tokens]]\ntoken = '{token}'\nrole = 'admin'\n");
            let tokens: String = admins.iter().map(entry).collect();
            std::fs::write(setup.path("tokens.toml"), tokens).unwrap();
            let server = setup.args(&["--tokens", "tokens.toml"]).start_ready().await;
            let mut status = server.subcommand();
            status.env("QUOTA_TOKEN", admins[0]).arg("status");
            run(&mut status).await.assert_prints(0, "The owner is");
            server
        };
        let mut servers = [start(&["old"]).await, start(&["old"]).await];
        for admins in [&both[..], &["new"]] {
            for index in order {
                servers[index].signal(Signal::TERM);
                servers[index].ended().await;
                servers[1 - index]
                    .logged("this instance is the owner")
                    .await;
                servers[index] = start(admins).await;
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_instance_on_every_interface_advertises_the_one_toward_redis() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(HOURLY).on(&valkey.url());
    let owner = setup.clone().args(&["--listen", "0.0.0.0:0"]).start();
    owner.logged("this instance is the owner").await;
    let named = owner_named_by(&setup.start_ready().await).await;
    assert_eq!(named, Some(owner.grpc.replace("0.0.0.0", "127.0.0.1")));
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_wrong_address_never_leads_to_another_server_s_quota() {
    let (valkey, stranger) = (Valkey::start(&[]).await, Setup::new(HOURLY).start());
    let setup = Setup::new(HOURLY).on(&valkey.url());
    let mistaken = setup.clone().args(&["--advertise", &stranger.grpc]);
    let (_owner, follower) = (mistaken.start_ready().await, setup.start());
    follower.logged("check the owner's --advertise").await;
    assert!(follower.caller().await.try_ask(call("api")).await.is_err());
}
