//! The recipes, as the manual prints them, against mocks that answer in each provider's format.

use fastrand::Rng;

use super::Score;
use super::callers::{Callers, Reply, header};
use super::limiters::{Kind, Limiter};
use crate::rig::*;

const START_SECONDS: f64 = 1_768_518_000.0;

fn recipe(provider: &str) -> &'static str {
    let mut blocks = include_str!("../../../docs/recipes.md").split("```");
    let block = blocks.find(|block| block.contains(&format!("[providers.{provider}]")));
    block.unwrap().strip_prefix("toml").unwrap()
}

fn ask(provider: &str, label: (&str, &str), cost: &[(&str, u64)]) -> Call {
    Call {
        labels: [(label.0.into(), label.1.into())].into(),
        cost: cost
            .iter()
            .map(|&(unit, amount)| (unit.into(), amount))
            .collect(),
        ..to(provider)
    }
}

fn answered(
    rig: &mut Rig,
    call: &Call,
    status: u32,
    headers: &[(&str, &str)],
    body: &str,
) -> Reported {
    let report = responded(&rig.granted(call.clone()), status, headers);
    rig.report(Report {
        response: report.response.with_body(body.into()),
        ..report
    })
}

fn claude(model: &str) -> Call {
    ask(
        "anthropic",
        ("model", model),
        &[("input_tokens", 500), ("output_tokens", 1024)],
    )
}

#[test]
fn anthropic_is_followed_through_a_fivefold_rise_and_fall_with_no_number_written() {
    let tier = |at: f64| {
        if (1_200.0..2_400.0).contains(&at) {
            5.0
        } else {
            1.0
        }
    };
    let sizes = [
        ("requests", 1_000.0),
        ("input-tokens", 450_000.0),
        ("output-tokens", 20_000.0),
    ];
    let mut buckets = sizes.map(|(_, size)| Limiter::new(Kind::Bucket, size, 60.0, 0.0));
    let mut scores = [0.0, 1_200.0, 2_400.0].map(|from| Score::between(from, from + 1_200.0));
    let callers = Callers {
        count: 64,
        travel: 0.005..0.1,
        ..Callers::default()
    };
    callers.run(
        (recipe("anthropic"), 3_600.0),
        &mut Rng::with_seed(1),
        |_| claude("large"),
        |at, _, random| {
            let (output, mut headers, mut wait) = (random.u64(100..500), Vec::new(), None::<f64>);
            for ((bucket, (name, size)), cost) in
                buckets.iter_mut().zip(sizes).zip([1, 480, output])
            {
                bucket.resize(at, size * tier(at));
                wait = wait.or_else(|| bucket.take(at, cost as f64).err());
                let unit = if name == "requests" { 1.0 } else { 1_000.0 };
                let left = (bucket.remaining(at) / unit).round() * unit;
                headers.push(header(
                    &format!("anthropic-ratelimit-{name}-limit"),
                    bucket.amount,
                ));
                headers.push(header(
                    &format!("anthropic-ratelimit-{name}-remaining"),
                    left,
                ));
            }
            scores
                .iter_mut()
                .for_each(|score| score.add(at, output as f64, wait.is_none()));
            if let Some(wait) = wait {
                headers.push(header("retry-after", wait.ceil()));
                return Reply::new(
                    429,
                    headers,
                    r#"{"type":"error","error":{"type":"rate_limit_error"}}"#,
                );
            }
            let mut reply = Reply::new(200, headers, "").after(output as f64 / 100.0);
            reply.0.cost = [
                ("input_tokens".into(), 480),
                ("output_tokens".into(), output),
            ]
            .into();
            reply
        },
    );
    for score in &scores {
        score.assert(20_000.0 * tier(score.from) / 60.0, 0.99, 95.0);
    }
}

#[test]
fn anthropics_overload_pauses_one_model_and_its_spent_credit_stops_all() {
    let mut rig = Rig::new(recipe("anthropic"));
    let overloaded =
        r#"{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}"#;
    assert_eq!(
        answered(&mut rig, &claude("large"), 529, &[], overloaded).paused,
        SECOND
    );
    assert_eq!(
        rig.status("anthropic", &claude("large").labels)[0].adapted_scopes,
        0
    );
    let spent =
        r#"{"error":{"message":"Your credit balance is too low to access the Anthropic API."}}"#;
    answered(&mut rig, &claude("small"), 400, &[], spent);
    assert_eq!(rig.denied(claude("third")).reason, Reason::OutOfCredit);
}

fn gpt(tokens: u64) -> Call {
    ask("openai", ("model", "gpt"), &[("tokens", tokens)])
}

#[test]
fn openai_is_used_in_full_though_it_keeps_each_estimate() {
    let sizes = [("requests", 500.0), ("tokens", 30_000.0)];
    let mut buckets = sizes.map(|(_, size)| Limiter::new(Kind::Bucket, size, 60.0, 0.0));
    let mut score = Score::between(0.0, 1_200.0);
    let next_call = |random: &mut Rng| gpt(random.u64(200..1_500));
    Callers::default().run(
        (recipe("openai"), score.until),
        &mut Rng::with_seed(1),
        next_call,
        |at, call, _| {
            let (tokens, mut headers, mut is_accepted) = (call.cost["tokens"], Vec::new(), true);
            for ((bucket, (name, size)), cost) in buckets.iter_mut().zip(sizes).zip([1, tokens]) {
                is_accepted &= bucket.take(at, cost as f64).is_ok();
                let left = bucket.remaining(at);
                headers.push(header(&format!("x-ratelimit-limit-{name}"), size));
                headers.push(header(&format!("x-ratelimit-remaining-{name}"), left));
                headers.push(header(
                    &format!("x-ratelimit-reset-{name}"),
                    format!("{:.3}s", 60.0 * (1.0 - left / size)),
                ));
            }
            score.add(at, tokens as f64, is_accepted);
            let mut reply = Reply::new(if is_accepted { 200 } else { 429 }, headers, "").after(2.0);
            reply.0.cost = [("tokens".into(), tokens / 4)].into();
            reply
        },
    );
    score.assert(30_000.0 / 60.0, 0.0, 99.0);
}

#[test]
fn openais_429s_are_told_apart() {
    let mut rig = Rig::new(recipe("openai"));
    let too_large =
        r#"{"error":{"message":"Request too large for gpt","code":"rate_limit_exceeded"}}"#;
    assert_eq!(
        answered(&mut rig, &gpt(1), 429, &[], too_large).paused,
        Duration::ZERO
    );
    let quota =
        r#"{"error":{"message":"You exceeded your current quota","code":"insufficient_quota"}}"#;
    let spent_minute = answered(&mut rig, &gpt(1), 429, &[("retry-after-ms", "2500")], quota);
    assert_eq!(spent_minute.paused.as_millis(), 2_500);
    answered(rig.at(60_000), &gpt(1), 429, &[], quota);
    assert_eq!(rig.denied(gpt(1)).reason, Reason::OutOfCredit);
}

#[test]
fn geminis_minute_is_learned_and_its_spent_day_lasts_until_midnight_pacific() {
    let (mut minute, mut today) = (Limiter::new(Kind::FixedWindow, 60.0, 60.0, 0.0), 0);
    let (mut score, mut after_the_day) = (Score::between(300.0, 1_800.0), Vec::new());
    // The run starts at 15:00 Pacific time.
    let (midnight, model) = (9.0 * 3_600.0, ask("gemini", ("model", "flash"), &[]));
    Callers::default().run((recipe("gemini"), midnight + 30.0), &mut Rng::with_seed(1), |_| model.clone(), |at, _, _| {
        let refusal = match today >= 2_000 {
            true if at < midnight => Err(("PerDay", 39.0)),
            _ => minute.take(at, 1.0).map_err(|wait| ("PerMinute", wait)),
        };
        after_the_day.extend((today >= 2_000).then_some(at));
        today += u32::from(refusal.is_ok());
        score.add(at, 1.0, refusal.is_ok());
        let Err((period, wait)) = refusal else {
            return Reply::new(200, [], "");
        };
        let details = format!(r#"[{{"violations": [{{"quotaId": "GenerateRequests{period}PerProjectPerModel"}}]}}, {{"retryDelay": "{}s"}}]"#, wait.ceil());
        Reply::new(429, [], &format!(r#"{{"error": {{"status": "RESOURCE_EXHAUSTED", "details": {details}}}}}"#))
    });
    score.assert(1.0, 3.0, 70.0);
    assert!(
        (midnight..midnight + 2.0).contains(&after_the_day[1]),
        "{after_the_day:?}"
    );
}

#[test]
fn github_is_shared_with_another_user_and_its_search_quota_is_not_taken_for_ours() {
    let (mut hour, mut score) = (
        Limiter::new(Kind::WindowFromFirstCall, 5_000.0, 3_600.0, 0.0),
        Score::between(0.0, 10_800.0),
    );
    let core = ask("github", ("resource", "core"), &[]);
    let mut rig = Callers::default().run(
        (recipe("github"), score.until),
        &mut Rng::with_seed(1),
        |_| core.clone(),
        |at, _, _| {
            if hour.remaining(at) == 5_000.0 {
                hour.add(at, 1_000.0);
            }
            let is_accepted = hour.take(at, 1.0).is_ok();
            score.add(at, 1.0, is_accepted);
            let headers = [
                header("x-ratelimit-limit", 5_000),
                header("x-ratelimit-remaining", hour.remaining(at)),
                header(
                    "x-ratelimit-reset",
                    (START_SECONDS + at + hour.reset(at)).ceil(),
                ),
                header("x-ratelimit-resource", "core"),
            ];
            Reply::new(if is_accepted { 200 } else { 403 }, headers, "").after(0.2)
        },
    );
    score.assert(4_000.0 / 3_600.0, 0.3, 99.0);

    let search = [
        ("x-ratelimit-limit", "30"),
        ("x-ratelimit-remaining", "29"),
        ("x-ratelimit-resource", "search"),
    ];
    answered(rig.at(20_000_000), &core, 200, &search, "");
    let status = rig
        .status("github", &core.labels)
        .remove(0)
        .limits
        .remove(0);
    assert_eq!((status.used, status.capacity), (1, 5_000));
    let secondary = r#"{"message":"You have exceeded a secondary rate limit."}"#;
    assert_eq!(
        answered(&mut rig, &core, 403, &[], secondary).paused,
        MINUTE
    );
}

#[test]
fn each_shopify_store_gets_its_own_plans_rate() {
    for size in [40.0, 400.0] {
        let (mut bucket, mut score) = (
            Limiter::new(Kind::Bucket, size, 20.0, 0.0),
            Score::between(20.0, 200.0),
        );
        let store = ask("shopify", ("store", "acme"), &[]);
        Callers::default().run(
            (recipe("shopify"), score.until),
            &mut Rng::with_seed(1),
            |_| store.clone(),
            |at, _, _| {
                let is_accepted = bucket.take(at, 1.0).is_ok();
                score.add(at, 1.0, is_accepted);
                let used = header(
                    "X-Shopify-Shop-Api-Call-Limit",
                    format!("{}/{size}", size - bucket.remaining(at)),
                );
                match is_accepted {
                    true => Reply::new(200, [used], "").after(0.1),
                    false => Reply::new(429, [used, header("Retry-After", "2.0")], ""),
                }
            },
        );
        score.assert(size / 20.0, 0.0, 97.0);
    }
}

#[test]
fn shopifys_points_are_refunded_and_follow_the_body() {
    let (mut bucket, mut score) = (
        Limiter::new(Kind::Bucket, 2_000.0, 20.0, 0.0),
        Score::between(20.0, 300.0),
    );
    let (query, mut other_at) = (
        ask("shopify-graphql", ("store", "acme"), &[("points", 200)]),
        0.0,
    );
    Callers::default().run(
        (recipe("shopify-graphql"), score.until),
        &mut Rng::with_seed(1),
        |_| query.clone(),
        |at, _, _| {
            // Another process of the same app takes a fifth.
            bucket.add(at, 20.0 * (at - std::mem::replace(&mut other_at, at)));
            let is_accepted = bucket.take(at, 200.0).is_ok();
            score.add(at, 50.0, is_accepted);
            let mut reply = Reply::new(
                200,
                [],
                if is_accepted {
                    ""
                } else {
                    r#"{"errors":[{"extensions":{"code":"THROTTLED"}}]}"#
                },
            );
            if is_accepted {
                bucket.add(at, -150.0);
                reply.0.cost = [("points".into(), 50)].into();
            }
            reply.0.remaining = [("points".into(), bucket.remaining(at) as u64)].into();
            reply.after(0.1)
        },
    );
    score.assert(80.0, 2.5, 95.0);
}
