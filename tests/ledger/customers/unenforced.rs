//! `enforce = false`.

use crate::rig::*;

#[test]
fn a_limit_on_trial_counts_and_names_itself_and_refuses_nothing() {
    let limit = "'9/min', { name = 'new', rate = '10/min', unit = 'tokens', per = ['user'], enforce = false }";
    let mut rig = Rig::new(&api(limit));
    let calls = [
        tokens(10).user("a"),
        tokens(1).user("a"),
        tokens(11).user("b"),
        tokens(1),
        call().user("c"),
    ];
    let named = calls.map(|it| rig.granted(it).would_deny.join(","));
    assert_eq!(named, ["", "new", "new", "new", "new"]);
    assert_eq!(
        rig.status("api", &Labels::new())[0].tally.would_deny["new"],
        4
    );

    rig.reload(&api(&limit.replace("false", "true")));
    assert_eq!(rig.denied(tokens(1).user("a")).limit, "new");
}

#[test]
fn a_bucket_on_trial_runs_up_no_debt() {
    let limit = "{ rate = '1/s', kind = 'bucket', burst = 5, enforce = false }";
    let mut rig = Rig::new(&api(limit));
    assert_eq!(rig.burst(call(), 500), 500);
    rig.reload(&api(&limit.replace("false", "true")));
    assert_eq!(rig.denied_ms(call()), 1_000);
}

#[test]
fn a_provider_on_trial_obeys_only_an_operators_pause() {
    let mut rig = Rig::new(
        "providers.api = { enforce = false, labels = { plan = 'pro' }, limits = ['9/s'] }",
    );
    assert_eq!(
        rig.granted(call().label("plan", "Pro")).would_deny,
        ["labels"]
    );
    let grant = rig.granted(call());
    rig.report(responded(&grant, 429, &[("retry-after", "30")]));
    assert_eq!(rig.granted(call()).would_deny, ["pause"]);
    rig.control("api", Control::Pause(Some(SECOND)));
    assert_eq!(rig.denied_ms(call()), 1_000);
}

#[test]
fn a_limit_on_trial_runs_up_no_debt_through_reports() {
    for rule in ["kind = 'bucket'", "pace = true"] {
        let limit = format!("{{ rate = '1000/min', unit = 'tokens', {rule}, enforce = false }}");
        let mut rig = Rig::new(&api(&limit));
        for step in 0..1_000 {
            let grant = rig.at(step * 10).granted(tokens(100));
            rig.report(spent(&grant, 300));
        }
        rig.reload(&api(&limit.replace("false", "true")));
        assert!(rig.denied_ms(tokens(100)) <= 60_000, "{rule}");
    }
}
