//! Where tokens come from, and that they go nowhere else.

use super::certificates::{TRUSTING, secured};
use super::*;

const SECRET: &str = "s3cr3t-2f9c41d7";

fn with_file(setup: &Setup, text: impl AsRef<[u8]>) -> Command {
    std::fs::write(setup.path("tokens.toml"), text).unwrap();
    let mut command = setup.serve();
    command.env("QUOTA_TOKENS", "tokens.toml");
    command
}

#[test]
fn a_bad_tokens_file_stops_the_start_and_is_never_quoted() {
    let setup = Setup::new(CONFIG);
    let good = "[[tokens]]\ntoken = 'SECRET'\nrole = 'caller'\n";
    let cases = [
        ("", ":1: there is no token"),
        ("# token = 'SECRET'\n", ":1: there is no token"),
        ("tokens = []", ":1: there is no token"),
        ("SECRET", ":1: invalid TOML"),
        ("SECRET = 'admin'", ":1: unknown key"),
        ("[SECRET]\n[SECRET]", ":2: invalid TOML"),
        ("tokens = ['SECRET']", ":1: this entry has no keys"),
        ("[tokens.SECRET]\nrole = 'admin'", ":1: unknown key"),
        ("[[tokens]]\ntoken = SECRET", ":2: invalid TOML"),
        ("[[tokens]]\ntoken = “SECRET”", ":2: invalid TOML"),
        ("[[tokens]]\ntoken = 'SECRET'", ":1: this entry has no role"),
        ("[[tokens]]\nrole = 'admin'", ":1: this entry has no token"),
        ("[[tokens]]\ntoken = ['SECRET']", ":2: this must be text"),
        (
            "[[tokens]]\ntoken = ' '\nrole = 'admin'",
            ":2: the token is empty",
        ),
        (
            "[[tokens]]\ntoken = 'Bearer SECRET'",
            ":2: the token holds a space",
        ),
        (
            "[[tokens]]\ntoken = 'admin'\nrole = 'SECRET'",
            ":3: role is",
        ),
        (&format!("{good}provider = ['mine']"), ":4: unknown key"),
        (
            &format!("{good}provider = 'mine'"),
            ":4: unknown key (not shown) in a [[tokens]] entry; did you mean \"providers\"?",
        ),
        (&format!("{good}SECRET.SECRET = 1"), ":4: unknown key"),
        (
            &format!("{good}providers.SECRET = 1"),
            ":4: this must be text",
        ),
        (
            &format!("```\n{good}```"),
            ":1: invalid TOML; remove the ```",
        ),
        (
            &good.replace('\n', "\r"),
            ":1: invalid TOML; save the file with LF",
        ),
        (&format!("{good}providers = []"), ":4: providers is empty"),
        (
            &format!("{good}{good}"),
            ":5: the same token is given twice",
        ),
    ];
    for (text, words) in cases {
        let output = try_serve(with_file(&setup, text.replace("SECRET", SECRET)));
        let printed = assert_stops(output, &format!("tokens.toml{words}"));
        assert!(!printed.contains(SECRET), "{printed}");
    }
    assert_stops(try_serve(with_file(&setup, b"\xff\xfe[\0")), "not UTF-8");
    assert_stops(
        try_serve(with_file(&setup, "#".repeat(2 << 20))),
        "over 1 MiB",
    );
}

#[test]
fn a_tokens_file_from_windows_gives_the_same_tokens() {
    let setup = Setup::new(CONFIG);
    let text = format!(
        "\u{feff}[[tokens]] \r\ntoken = '{SECRET} '\r\nrole = 'Admin'\r\nproviders = 'mine'"
    );
    let server = setup.start_with(with_file(&setup, text));
    let token = [("QUOTA_TOKEN", SECRET)];
    assert_passes(cli(&server, &token, "reset mine"));
    assert_stops(cli(&server, &token, "reset theirs"), "may not use");
}

#[test]
fn an_empty_variable_never_means_no_authentication() {
    let setup = Setup::new(CONFIG);
    let cases = [
        (
            "QUOTA_CALLER_TOKEN",
            "",
            "bad QUOTA_CALLER_TOKEN: the token is empty",
        ),
        (
            "QUOTA_ADMIN_TOKEN",
            " \n",
            "bad QUOTA_ADMIN_TOKEN: the token is empty",
        ),
        ("QUOTA_TOKENS", "", "--tokens"),
        ("QUOTA_TLS_CERT", "", "--tls-cert"),
        ("QUOTA_TLS_CLIENT_CA", "", "--tls-client-ca"),
    ];
    for (variable, value, words) in cases {
        let mut command = setup.serve();
        command.env(variable, value);
        assert_stops(try_serve(command), words);
    }
    let mut command = setup.serve();
    command.envs([
        ("QUOTA_CALLER_TOKEN", SECRET),
        ("QUOTA_ADMIN_TOKEN", SECRET),
    ]);
    assert_stops(try_serve(command), "given twice");
}

#[test]
fn a_secret_set_in_place_of_its_path_shows_in_no_error_or_help() {
    let setup = secured();
    let key = std::fs::read_to_string(setup.path("server.key")).unwrap();
    let cases = [
        ("serve", "QUOTA_TOKENS", SECRET),
        ("serve", "QUOTA_ADMIN_TOKEN", &format!("{SECRET} {SECRET}")),
        ("serve --tls-cert server.pem", "QUOTA_TLS_KEY", &key),
        ("status", "QUOTA_TOKEN_FILE", SECRET),
        ("status", "QUOTA_TOKEN", &format!("Bearer {SECRET}")),
        ("status --client-cert client.pem", "QUOTA_CLIENT_KEY", &key),
    ];
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (words, variable, value) in cases {
        let mut command = setup.binary();
        command.args(words.split(' ')).env(variable, value);
        for own_port in ["QUOTA_ADDR", "QUOTA_LISTEN"] {
            command.env(own_port, taken.local_addr().unwrap().to_string());
        }
        let error = assert_stops(command.output().unwrap(), "error: ");
        assert!(
            !error.contains("cannot listen") && !error.contains("cannot reach"),
            "{error}"
        );
        let help = String::from_utf8(command.arg("--help").output().unwrap().stdout).unwrap();
        assert!(help.contains(variable));
        for secret in [SECRET, key.lines().nth(1).unwrap()] {
            assert!(
                !error.contains(secret) && !help.contains(secret),
                "{variable}"
            );
        }
    }
}

#[tokio::test]
async fn no_secret_reaches_the_log_at_trace_level() {
    let tokens = [CALLER, ADMIN, MY_CALLER, MY_ADMIN, POOL_CALLER, WRONG];
    for tls in [
        &[][..],
        &["--tls-cert", "server.pem", "--tls-key", "server.key"],
    ] {
        let setup = secured().args(tls);
        let mut command = guarded_command(&setup);
        command.env("RUST_LOG", "trace");
        let server = setup.start_with(command);
        let mut seen = Vec::new();
        for token in tokens {
            let mut variables = vec![("QUOTA_TOKEN", token), ("RUST_LOG", "trace")];
            variables.extend((!tls.is_empty()).then_some(TRUSTING));
            for words in ["acquire mine", "reset theirs"] {
                seen.push(format!("{:?}", cli(&server, &variables, words)));
            }
            if tls.is_empty() {
                let reply = fetch_as(&server, token, "POST /v1/acquire", "{}").await;
                seen.push(format!("{reply:?}"));
            }
        }
        server.signal(rustix::process::Signal::TERM);
        crate::support::until("the end", async || server.logs().contains(r#""stopped""#)).await;
        let seen = seen.concat() + &server.logs();
        assert!(seen.contains("TRACE") && seen.contains("granted mine"));
        let key = std::fs::read_to_string(setup.path("server.key")).unwrap();
        for secret in tokens.into_iter().chain(key.lines().nth(1)) {
            assert!(!seen.contains(secret), "{secret} was shown");
        }
    }
}
