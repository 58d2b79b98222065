//! A limit with `per` nears its cap on counters.

use tonic::Code;

use super::{config, fill, user, warnings};
use crate::support::{Server, Setup, assert_fails, until};

const LIMITS: &str = "api.limits = [{ name = 'by-user', rate = '5/h', per = ['user'] }]";
const CAP: usize = 1_000;

async fn await_warnings(server: &Server, count: usize) {
    let found = || warnings(server, &["label combinations", "by-user"]);
    until("a warning", async || found() >= count).await;
    assert_eq!(found(), count, "{}", server.logs());
}

#[tokio::test]
async fn there_is_a_warning_at_four_fifths_of_the_cap_and_another_at_the_cap() {
    let setup = Setup::new(&config(LIMITS)).args(&["--max-counters", &CAP.to_string()]);
    let server = setup.start();
    fill(&server, CAP * 4 / 5, |number| user("api", number)).await;
    await_warnings(&server, 1).await;

    fill(&server, CAP, |number| user("api", number)).await;
    let caller = server.caller().await;
    for number in CAP..CAP + 20 {
        let answer = caller.try_ask(user("api", number)).await;
        assert_fails(answer, Code::ResourceExhausted, "label combinations");
    }
    await_warnings(&server, 2).await;
    caller.granted(user("api", 0)).await;
}
