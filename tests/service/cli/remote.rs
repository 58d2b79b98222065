//! The subcommands that call a running server.

use crate::support::{Ended, Job, ONE_SLOT, SHIPPED, Server, Setup, TENANTS, call, done, run};

const LLM: &str = "providers.llm.limits = [
    { name = 'tph', rate = '1000 tokens/hour', per = ['model'] },
]";

async fn cli(server: &Server, line: &str) -> Ended {
    run(server.subcommand().args(line.split(' '))).await
}

#[tokio::test]
async fn acquire_exits_0_with_the_provider_to_call_and_75_with_the_wait() {
    let server = Setup::new(&SHIPPED.replace("/min", "/hour")).start();
    let all_of_a = cli(&server, "acquire providerA --cost requests=5").await;
    all_of_a.assert_prints(0, "granted providerA\n");
    let denial = cli(&server, "acquire providerA").await;
    denial.assert_prints(75, "denied: 5/hour of providerA has no room; retry in ");
    let pooled = cli(&server, "acquire image --label ip=a=b").await;
    pooled.assert_prints(0, "granted providerB\n");
}

#[tokio::test]
async fn acquire_waits_on_the_server() {
    let server = Setup::new(ONE_SLOT).start();
    let caller = server.caller().await;
    let holder = caller.granted(call("api")).await;
    let impatient = cli(&server, "acquire api --wait 50ms").await;
    impatient.assert_prints(75, "denied: 1 in flight of api");

    let patient = Job::spawn(server.subcommand().args(["acquire", "api", "--wait", "1h"]));
    caller.await_waiters("api", 1).await;
    caller.report(done(&holder)).await;
    patient.end().await.assert_prints(0, "granted api");
}

#[tokio::test]
async fn acquire_with_a_priority_may_use_the_reserve() {
    let server = Setup::new("providers.api.limits = { rate = '2/hour', reserve = '50%' }").start();
    for (priority, code, words) in [(0, 0, "granted"), (-1, 75, "no room"), (1, 0, "granted")] {
        let ended = cli(&server, &format!("acquire api --priority {priority}")).await;
        ended.assert_prints(code, words);
    }
}

#[tokio::test]
async fn status_prints_a_table_or_json() {
    let server = Setup::new(LLM).start();
    for (model, tokens) in [("large", 700), ("small", 20)] {
        let line = format!("acquire llm --cost tokens={tokens} --label model={model}");
        cli(&server, &line).await.assert_prints(0, "granted");
    }
    let table = cli(&server, "status").await;
    table.assert_prints(0, "tph model=large");
    table.assert_prints(0, "700/1000");

    let json = cli(&server, "status llm --label model=small --json").await;
    let json: serde_json::Value = serde_json::from_str(&json.stdout).unwrap();
    assert_eq!(json["providers"][0]["limits"][0]["remaining"], 980);
}

#[tokio::test]
async fn pause_resume_and_reset_take_effect() {
    let server = Setup::new(ONE_SLOT).start();
    for (line, code, words) in [
        ("pause api", 0, "paused api until resumed"),
        ("acquire api", 75, "api is paused; retry in 1s"),
        ("pause api --for 90min", 0, "paused api for 1h 30min"),
        ("acquire api", 75, "api is paused; retry in 1h 2"),
        ("resume api", 0, "resumed api"),
        ("acquire api", 0, "granted"),
        ("acquire api", 75, "no room"),
        ("reset api", 0, "reset api"),
        ("acquire api", 0, "granted"),
        ("health", 0, "SERVING"),
    ] {
        cli(&server, line).await.assert_prints(code, words);
    }
}

#[tokio::test]
async fn commands_with_a_label_act_on_one_customer() {
    let server = Setup::new(TENANTS).start();
    let other = cli(
        &server,
        "acquire api --label tenant=other --cost requests=2",
    )
    .await;
    other.assert_prints(0, "granted");
    for (line, code, words) in [
        ("pause api", 0, "paused api tenant=acme until resumed"),
        ("acquire api", 75, "api is paused"),
        ("resume api", 0, "resumed api tenant=acme"),
        (
            "set-limit api each 9",
            0,
            "set each of api tenant=acme to 9 until cleared",
        ),
        ("acquire api --cost requests=7", 0, "granted"),
        ("set-limit api each 50k", 0, "to 50000 until"),
        ("set-limit api each 8 --for 7d", 0, "to 8 for 7d"),
        ("status api", 0, "7/8"),
        ("clear-limit api each", 0, "cleared each of api tenant=acme"),
        ("status api", 0, "7/2"),
        ("reset api", 0, "reset api tenant=acme"),
        ("status api", 0, "0/2"),
    ] {
        let ended = cli(&server, &format!("{line} --label tenant=acme")).await;
        ended.assert_prints(code, words);
    }
    let other = cli(&server, "acquire api --label tenant=other").await;
    other.assert_prints(75, "each of api has no room");
}

#[tokio::test]
async fn acquire_defers_and_keeps_its_notes_off_stdout() {
    let config =
        "providers.api.limits = [{ name = 'trial', rate = '1/day', enforce = false }, '2/hour']
        providers.hourly.limits = ['1/hour']";
    let server = Setup::new(config).start();
    assert_eq!(cli(&server, "acquire api").await.stderr, "");
    server.pause("api", 0).await.unwrap();
    let patient = Job::spawn(server.subcommand().args(["acquire", "api", "--wait", "1h"]));
    server.caller().await.await_waiters("api", 1).await;
    let impatient = cli(&server, "acquire api --wait 20ms").await;
    assert!(impatient.stderr.starts_with("waited "), "{impatient:?}");
    server.resume("api").await.unwrap();
    let grant = patient.end().await;
    assert_eq!((grant.code, &*grant.stdout), (Some(0), "granted api\n"));
    assert!(grant.stderr.starts_with("waited "), "{grant:?}");
    assert!(grant.stderr.ends_with("\nwould deny: trial\n"), "{grant:?}");

    let mut turns = Vec::new();
    for _ in 0..3 {
        turns.push(cli(&server, "acquire hourly --defer").await.stdout);
    }
    let is_second_turn = ["retry in 2h", "retry in 1h 59min"].map(|it| turns[2].contains(it));
    assert!(is_second_turn.contains(&true), "{turns:?}");
}

#[tokio::test]
async fn a_refused_call_exits_1_and_a_bad_command_line_exits_2() {
    let server = Setup::new(LLM).start();
    for (line, code, words) in [
        ("acquire lmm", 1, r#"the nearest name is "llm""#),
        ("status lmm", 1, "nearest"),
        ("pause lmm", 1, "nearest"),
        ("resume lmm", 1, "nearest"),
        ("reset lmm", 1, "nearest"),
        ("acquire llm --cost tokens=1", 1, r#"the label "model""#),
        ("health --addr [", 1, "HOST:PORT"),
        ("acquire", 2, "<PROVIDER>"),
        ("acquire llm --cost tokens=-1", 2, "a whole number"),
        ("acquire llm --label model", 2, "a name, then ="),
        ("acquire llm --wait 5", 2, "--wait"),
        ("pause llm --for 0", 2, "leave --for out"),
        ("pause llm --for 50d", 2, "49 days"),
        ("reset llm --label modle=a", 1, r#"no label "modle""#),
        ("reset lmm --label model=a", 1, "nearest"),
        ("pause llm --label model=", 1, "is empty"),
        ("pause llm --label model=a --label model=b", 1, "twice"),
        ("set-limit llm tph 5", 1, r#"the label "model""#),
        (
            "set-limit llm tph 5 --label model=a --burst 2",
            1,
            "no bucket",
        ),
        ("set-limit llm tph 5 --burst 0", 2, "--burst"),
        ("set-limit llm tph 5 --for 0", 2, "leave --for out"),
        ("set-limit llm tph 1.5", 2, "a whole number"),
        ("set-limit llm tph", 2, "<AMOUNT>"),
        ("clear-limit llm tpm", 1, r#"its limits are ["tph"]"#),
        ("stats", 2, "stats"),
    ] {
        cli(&server, line).await.assert_complains(code, words);
    }
    assert!(!server.caller().await.status("llm").await.paused);
}

#[tokio::test]
async fn addr_beats_its_variable_and_a_server_out_of_reach_exits_1() {
    let server = Setup::new(ONE_SLOT).start();
    // Bound and not listening, so that nobody else has the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = closed.local_addr().unwrap().to_string();
    for line in ["health", "status", "acquire api", "pause api"] {
        let unreached = cli(&server, &format!("{line} --addr {closed}")).await;
        unreached.assert_complains(1, &format!("cannot reach a server at {closed}"));
    }
    let with_scheme = cli(&server, &format!("health --addr http://{}", server.grpc)).await;
    with_scheme.assert_prints(0, "SERVING");
}
