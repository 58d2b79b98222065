//! Pause, Resume and Reset for one customer.

use crate::rig::*;

const CONFIG: &str = "
[providers.api]
margin = '0s'
pause_per = ['user']
limits = ['99/hour', { rate = '2/hour', per = ['user', 'model'] }]";

fn ask(user: &str, model: &str) -> Call {
    call().user(user).label("model", model)
}

#[test]
fn a_pause_holds_only_the_calls_with_its_labels_through_a_restart() {
    let mut rig = Rig::new(CONFIG);
    rig.command(call().user("ada"), Control::Pause(None))
        .unwrap();
    rig.command(ask("bo", "x"), Control::Pause(Some(MINUTE)))
        .unwrap();
    rig.compact().crash();
    assert_eq!(rig.denied(ask("ada", "y")).reason, Reason::Paused);
    assert_eq!(rig.denied_ms(ask("bo", "x")), 60_000);
    rig.granted(ask("bo", "y"));
    let waiter = rig.waiting(ask("ada", "x").wait_s(99));
    rig.at(5_000)
        .command(call().user("ada"), Control::Resume)
        .unwrap();
    assert_eq!(rig.served_at(waiter), Some(5_000));
    assert_eq!(rig.denied_ms(ask("bo", "x")), 55_000);
}

#[test]
fn a_resume_without_labels_ends_all_but_an_operators_pauses_with_labels() {
    let rule = "responses = [{ status = 402, out_of_credit = true }]";
    let mut rig = Rig::new(&format!("{CONFIG}\n{rule}"));
    let grants = ["bo", "cy"].map(|user| rig.granted(ask(user, "x")));
    rig.report(responded(&grants[0], 429, &[("retry-after", "30")]));
    rig.report(responded(&grants[1], 402, &[]));
    assert_eq!(rig.denied(ask("cy", "x")).reason, Reason::OutOfCredit);
    rig.command(call().user("ada"), Control::Pause(None))
        .unwrap();
    rig.control("api", Control::Pause(Some(MINUTE)));
    let [ada, bo] = ["ada", "bo"].map(|user| rig.waiting(ask(user, "x").wait_s(99)));
    rig.at(1_000).control("api", Control::Resume);
    assert_eq!([ada, bo].map(|it| rig.served_at(it)), [None, Some(1_000)]);
    assert_eq!(rig.crash().denied(ask("ada", "x")).reason, Reason::Paused);
    rig.compact().crash().granted(ask("cy", "x"));
    assert_eq!(rig.denied(ask("ada", "x")).reason, Reason::Paused);
    rig.command(call().user("ada"), Control::Resume).unwrap();
    rig.granted(ask("ada", "x"));
}

#[test]
fn a_pause_can_be_resumed_after_its_label_has_left_the_configuration() {
    let mut rig = Rig::new(CONFIG);
    rig.command(call().user("ada"), Control::Pause(None))
        .unwrap();
    rig.reload("providers.api.limits = ['99/hour']");
    rig.command(call().user("bo"), Control::Resume).unwrap_err();
    rig.command(call().user("ada"), Control::Resume).unwrap();
    assert_eq!(rig.status("api", &Labels::new())[0].paused_scopes, 0);
}

#[test]
fn a_label_on_a_shared_limit_is_refused_in_plain_words() {
    let result = Rig::new(CONFIG).command(call().user("ada"), set_limit("99/hour", 5, None));
    let message = result.unwrap_err().to_string();
    assert!(
        message.contains("one counter for all its calls"),
        "{message}"
    );
}

#[test]
fn a_paused_customers_waiters_stop_holding_up_others() {
    for fair_by in ["", "fair_by = 'user',"] {
        let mut rig = Rig::new(&format!(
            "providers.api = {{ {fair_by} margin = '0s', limits = ['1/10s', {{ rate = '9/s', per = ['user'] }}] }}"
        ));
        rig.granted(call().user("cy"));
        let [ada, bo] = ["ada", "bo"].map(|user| rig.waiting(call().user(user).wait_s(99)));
        rig.command(call().user("ada"), Control::Pause(Some(MINUTE)))
            .unwrap();
        rig.at(99_000);
        assert_eq!(
            [ada, bo].map(|it| rig.served_at(it)),
            [Some(60_000), Some(10_000)]
        );
    }
}

#[test]
fn resuming_a_customer_ends_only_its_own_throttle() {
    let mut rig = Rig::new(CONFIG);
    for user in ["ada", "bo"] {
        let grant = rig.granted(ask(user, "x"));
        rig.report(responded(&grant, 429, &[("retry-after", "30")]));
    }
    rig.command(call().user("ada"), Control::Resume).unwrap();
    rig.crash().granted(ask("ada", "x"));
    assert_eq!(rig.denied_ms(ask("bo", "x")), 30_000);
}

#[test]
fn a_reset_forgets_every_counter_of_the_customer_and_no_other() {
    let mut rig = Rig::new(CONFIG);
    let calls = || [ask("ada", "x"), ask("ada", "y"), ask("bo", "x")];
    assert_eq!(calls().map(|it| rig.burst(it, 9)), [2; 3]);
    rig.command(call().user("ada"), Control::Reset).unwrap();
    assert_eq!(rig.crash().used("api")[0], 6);
    assert_eq!(calls().map(|it| rig.burst(it, 9)), [2, 2, 0]);
}

#[test]
fn labels_that_pick_nothing_are_an_error_and_never_everyone() {
    let mut rig = Rig::new(CONFIG);
    rig.granted(ask("ada", "x"));
    for like in [call().label("usr", "ada"), call().user("")] {
        for control in [Control::Pause(None), Control::Resume, Control::Reset] {
            let result = rig.command(like.clone(), control);
            assert!(matches!(result, Err(CallError::Invalid(_))), "{result:?}");
        }
    }
    assert_eq!(rig.burst(ask("ada", "x"), 9), 1);
}

#[test]
fn a_throttle_pauses_only_its_customer_however_many_are_paused() {
    let mut rig = Rig::new("providers.api = { pause_per = ['user'], limits = ['1M/s'] }");
    for user in 0..10_050 {
        let grant = rig.granted(call().user(&user.to_string()));
        rig.report(responded(&grant, 429, &[("retry-after", "30")]));
    }
    rig.granted(call().user("other"));
    assert_eq!(rig.status("api", &Labels::new())[0].paused_scopes, 10_050);
}

#[test]
fn one_customer_cannot_be_reset_while_all_count_as_full() {
    let mut rig = Rig::new(CONFIG);
    rig.with(Ledger::assume_all_full);
    let error = rig.command(call().user("ada"), Control::Reset).unwrap_err();
    assert!(error.to_string().contains("without labels"), "{error}");
}
