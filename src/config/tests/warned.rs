//! Configurations that look right and are not, each beside its sound form.

use super::*;

const PAUSES_ON_ERRORS: &str = "responses = [{ status = '5xx', pause = '5s' }]";

/// One warning for each of `says`, and no other.
#[track_caller]
fn assert_warns(keys: &str, says: &[&str]) {
    let found = Vec::from_iter(warnings(&load(&provider(keys)).unwrap()));
    let agrees = found.iter().zip(says).all(|(it, says)| it.contains(says));
    assert!(
        agrees && found.len() == says.len(),
        "wanted {says:?}: {found:#?}"
    );
}

#[track_caller]
fn assert_quiet(keys: &str) {
    assert_warns(keys, &[]);
}

#[test]
fn a_burst_too_small_for_its_rate() {
    let bucket = |keys: &str| format!("limits = {{ rate = '50/s', kind = 'bucket', {keys} }}");
    assert_warns(&bucket("burst = 1"), &["gives only 29% of its rate"]);
    assert_warns(&bucket("burst = 1"), &["set pace = true"]);
    assert_quiet(&bucket("burst = 4"));
    assert_quiet(&bucket("pace = true"));

    let raised = |more| {
        bucket(&format!(
            "burst = 4, per = 'a', overrides = {{ match.a = 1, rate = '500/s'{more} }}"
        )) + "\npause_per = []"
    };
    assert_warns(&raised(""), &["override 1 of limit"]);
    assert_quiet(&raised(", burst = 40"));
}

#[test]
fn a_refund_that_no_limit_takes() {
    let keys = "limits = ['1/s']\nresponses = [{ status = 500, refund = true }]";
    assert_warns(keys, &["none of its limits has"]);
}

#[test]
fn a_value_that_meets_no_limit() {
    let plans =
        "limits = [{ rate = '1/s', match.plan = 'free' }, { rate = '9/s', match.plan = 'pro' }]";
    assert_warns(
        plans,
        &["another \"plan\", such as a mistyped one, meets no limit"],
    );
    assert_quiet(&format!("{plans}\nlabels.plan = ['free', 'pro']"));
    assert_warns(
        &format!("{plans}\nlabels.plan = ['free', 'pro', 'team']"),
        &["\"team\" meets no limit"],
    );

    let model = |it| format!("limits = {{ rate = '1/s', match.model = '{it}' }}");
    assert_warns(&model("gpt-4o"), &["meets no limit"]);
    assert_warns(&model("gpt-4o*"), &["meets no limit"]);
    assert_warns(
        &(model("gpt-4o") + "\nlabels.model = 'gpt-4o*'"),
        &["meets no limit"],
    );
    assert_quiet(&(model("gpt-*") + "\nlabels.model = ['gpt-4o*', 'gpt-5']"));
    assert_quiet(&model("*"));
}

#[test]
fn a_combination_of_values_that_meets_no_limit() {
    let keys = |limits: &[&str]| {
        let limits = list(limits.len(), |i| {
            format!("{{ rate = '1/s', match = {{ {} }} }}", limits[i])
        });
        format!("labels = {{ model = ['a', 'b'], plan = ['free', 'pro'] }}\nlimits = [{limits}]")
    };
    let says = ["with the \"model\" \"b\" and the \"plan\" \"pro\" meets no limit"];
    assert_warns(&keys(&["model = 'a'", "plan = 'free'"]), &says);
    assert_warns(&keys(&["model = 'a'", "model = 'b', plan = 'free'"]), &says);
    assert_quiet(&keys(&["model = 'a'", "model = 'b'", "plan = 'free'"]));
    assert_quiet(&keys(&[
        "model = 'a'",
        "plan = 'free'",
        "model = 'b', plan = 'pro'",
    ]));
}

#[test]
fn a_value_that_meets_only_the_common_limit() {
    let free = "'99/s', { rate = '1/s', match.plan = 'free' }";
    let both = format!("limits = [{free}, {{ rate = '9/s', match.plan = 'pro' }}]");
    assert_warns(&both, &["meets none of the limits that match on it"]);
    assert_quiet(&format!("{both}\nlabels.plan = ['free', 'pro', 'staff']"));
    assert_quiet(&format!("limits = [{free}]"));
}

#[test]
fn a_value_that_no_call_can_have() {
    let declared = |keys| format!("labels.plan = ['free', 'pro-*']\n{keys}");
    for keys in [
        "limits = ['9/s', { rate = '1/s', match.plan = ['free', 'Pro'] }]",
        "limits = { in_flight = 1, per = 't', overrides = { match.plan = 'Pro', in_flight = 2 } }",
        "limits = '9/s'\nfair_by = 'plan'\nweights.Pro = 2",
    ] {
        assert_warns(
            &declared(keys.to_owned()),
            &["can have \"Pro\" as its \"plan\""],
        );
        assert_quiet(&declared(keys.replace("Pro", "pro-1")));
    }
}

#[test]
fn a_change_of_plan_that_forgets_usage() {
    let keys = |limits: &str| {
        format!("labels.plan = ['free', 'pro']\npause_per = []\nlimits = [{limits}]")
    };
    let apart = "{ rate = '10/day', per = ['user'], match.plan = 'free' },
                 { rate = '20/day', per = ['user'], match.plan = 'pro' }";
    assert_warns(
        &keys(apart),
        &["starts with no usage; use one limit with overrides"],
    );
    assert_quiet(&keys(&apart.replace("['user']", "['user', 'plan']")));
    assert_quiet(&keys(
        "{ rate = '10/day', per = 'user', overrides = { match.plan = 'pro', rate = '20/day' } }",
    ));
}

#[test]
fn overrides_on_a_shared_counter_or_under_a_header() {
    let keys = |more| {
        let overrides = "overrides = { match.plan = 'pro', rate = '9/s' }";
        format!("pause_per = []\nlimits = {{ rate = '1/s', {overrides}{more} }}")
    };
    assert_warns(&keys(""), &["has overrides and no per"]);
    assert_warns(
        &keys(", per = 't', limit_header = 'x'"),
        &["has overrides and a limit_header"],
    );
    assert_quiet(&keys(", per = 't'"));
}

#[test]
fn one_customers_throttle_that_pauses_all() {
    let stores = "limits = [{ rate = '2/s', per = 'store' }, { in_flight = 50 }]";
    assert_warns(stores, &["add pause_per = [\"store\"]"]);
    assert_warns(&format!("{stores}\napi = 'openai'"), &["pauses all"]);
    assert_quiet(&format!("{stores}\npause_per = 'store'"));
    assert_quiet(&format!("{stores}\npause_per = []"));
    assert_quiet("limits = ['50/s', { rate = '2/s', per = 'store' }]");
    assert_quiet("limits = []\n[pools.q]\nproviders = 'p'\nlimits = { rate = '2/s', per = 'ip' }");
}

#[test]
fn fair_shares_of_nothing_or_of_bursts() {
    let fair = |limits| format!("fair_by = 't'\npause_per = 't'\nlimits = [{limits}]");
    assert_warns(
        &fair("{ rate = '5/s', per = 't' }"),
        &["fair_by does nothing"],
    );
    assert_warns(&fair("'600/min'"), &["set pace = true on it, or kind"]);
    for limits in [
        "'5/s'",
        "{ in_flight = 50 }",
        "{ rate = '600/min', kind = 'bucket' }",
        "{ rate = '600/min', pace = true }, '10000/day'",
    ] {
        assert_quiet(&fair(limits));
    }
    assert_quiet("fair_by = 't'\nadapt = true\nlimits = []");

    let pool = |limit| format!("limits = [{limit}]\n[pools.q]\nproviders = 'p'\nfair_by = 't'");
    assert_warns(&pool("'600/min'"), &["fair_by on \"q\""]);
    assert_quiet(&pool("{ rate = '600/min', pace = true }"));
}

#[test]
fn a_reserve_that_rounds_to_nothing() {
    let slots = |count| format!("limits = {{ in_flight = {count}, reserve = '20%' }}");
    assert_warns(&slots(4), &["20% of 4 is less than 1"]);
    assert_quiet(&slots(5));
    let lowered = "limits = { in_flight = 5, per = 'a', reserve = '20%', overrides = { match.a = 1, in_flight = 3 } }";
    assert_warns(lowered, &["20% of 3"]);
}

/// `p` and then `last`.
fn pool(first: &str, last: &str, own: &str) -> String {
    format!(
        "limits = []\n{first}\n[providers.last]\nlimits = []\n{last}
         [pools.q]\nproviders = ['p', 'last']\n{own}"
    )
}

#[test]
fn a_pool_that_keeps_calling_a_failing_member() {
    let spread = "strategy = 'spread'";
    assert_warns(&pool("", "", ""), &["keeps calling \"p\""]);
    assert_warns(
        &pool("responses = { status = 529, pause = '1s' }", "", ""),
        &["keeps calling \"p\""],
    );
    for rules in [
        "{ status = 503, body = 'overloaded', pause = '1s' }",
        "{ status = 503, ignore = true }, { status = '5xx', pause = '1s' }",
    ] {
        assert_warns(
            &pool(&format!("responses = [{rules}]"), "", ""),
            &["keeps calling"],
        );
    }
    assert_quiet(&pool(PAUSES_ON_ERRORS, "", ""));
    assert_warns(
        &pool(PAUSES_ON_ERRORS, "", spread),
        &["keeps calling \"last\""],
    );
    assert_quiet(&pool(PAUSES_ON_ERRORS, PAUSES_ON_ERRORS, spread));
}

#[test]
fn a_profile_alone_is_sound() {
    for api in ["anthropic", "gemini", "openai"] {
        assert_quiet(&format!("api = '{api}'"));
        assert_quiet(&format!("api = '{api}'\nfair_by = 'tenant'"));
    }
}
