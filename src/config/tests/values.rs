use super::*;

fn values(texts: &[&str]) -> Values {
    texts.iter().map(|&text| text.to_owned()).collect()
}

/// Every text of up to `length` of these characters.
fn texts(alphabet: &str, length: usize) -> Vec<String> {
    let shorter = length.checked_sub(1).map(|less| texts(alphabet, less));
    let longer = shorter.into_iter().flatten();
    let longer = longer.flat_map(|text| alphabet.chars().map(move |c| format!("{text}{c}")));
    longer.chain([String::new()]).collect()
}

fn fits_by_trying_every_split(pattern: &[u8], text: &[u8]) -> bool {
    match pattern {
        [] => text.is_empty(),
        [b'*', rest @ ..] => {
            (0..=text.len()).any(|at| fits_by_trying_every_split(rest, &text[at..]))
        }
        [first, rest @ ..] => {
            text.first() == Some(first) && fits_by_trying_every_split(rest, &text[1..])
        }
    }
}

#[test]
fn a_match_takes_lists_and_stars_and_nothing_else_is_special() {
    let limit = limit("{ rate = '2/min', match.model = ['fast-*', 'o1', 4.10, 'a.?[b]'] }");
    let models = &limit.matches["model"];
    for model in ["fast-1", "fast-", "fast-é/*", "o1", "4.10", "a.?[b]"] {
        assert!(models.has(model), "{model}");
    }
    for model in ["fast", "Fast-1", "a-fast-1", "o1-mini", "4.1", "axxb", "*"] {
        assert!(!models.has(model), "{model}");
    }
}

#[test]
fn a_star_stands_for_any_text() {
    let all = texts("aé", 5);
    for pattern in texts("aé*", 5) {
        let values = values(&[&pattern]);
        for text in &all {
            let expected = fits_by_trying_every_split(pattern.as_bytes(), text.as_bytes());
            assert_eq!(values.has(text), expected, "{pattern:?} on {text:?}");
        }
    }
}

#[test]
fn patterns_overlap_and_cover_as_their_texts_do() {
    let (all, patterns) = (texts("abc", 4), texts("ab*", 3));
    let patterns = Vec::from_iter(patterns.iter().map(|it| values(&[it])));
    for one in &patterns {
        for other in &patterns {
            let mut of_other = all.iter().filter(|text| other.has(text));
            let is_shared = of_other.clone().any(|text| one.has(text));
            assert_eq!(one.overlaps(other), is_shared, "{one} and {other}");
            assert!(
                !one.covers(other) || of_other.all(|text| one.has(text)),
                "{one} over {other}"
            );
        }
    }
}

#[test]
fn the_order_and_form_of_a_list_do_not_matter() {
    let with = |plans| limit(&format!("{{ rate = '1/s', match.plan = {plans} }}"));
    assert_eq!(with("['b', 'x*', 'a', 'b']"), with("['x*', 'a', 'b']"));
    assert_eq!(with("['a']"), with("'a'"));
    assert_eq!(with("['pro', 'free']").name, "1/s for plan=free|pro");
    let many = format!("[{}]", list(20, |i| format!("'{i:02}'")));
    assert!(with(&many).name.ends_with("|07|..."));
}

#[test]
fn a_provider_or_pool_declares_its_labels() {
    let text = provider(
        "limits = []\nlabels = { plan = ['free', 'pro'] }\n[pools.q]\nproviders = 'p'\nlabels.model = 'gpt-*'",
    );
    let accounts = load(&text).unwrap().accounts;
    assert_eq!(accounts["p"].labels["plan"], values(&["free", "pro"]));
    assert_eq!(accounts["q"].labels["model"], values(&["gpt-*"]));
}

#[test]
fn bad_values_are_refused() {
    for (labels, says) in [
        ("['plan']", "write labels = { plan = ["),
        ("{ plan = [] }", "the list for \"plan\" is empty"),
        ("{ plan = ['free', ''] }", "is empty"),
        ("{ '' = 'free' }", "is empty"),
        (r#"{ plan = "a\u0000b" }"#, "NUL"),
        ("{ plan = { free = true } }", "single value"),
    ] {
        assert_refused(
            &provider(&format!("limits = []\nlabels = {labels}")),
            3,
            says,
        );
    }
}

#[test]
fn a_table_holds_a_thousand_values_over_all_its_labels() {
    let table = |count: usize| {
        format!(
            "{{ a = 'x', b = [{}] }}",
            list(count - 1, |i| i.to_string())
        )
    };
    let declared = |count| provider(&format!("limits = []\nlabels = {}", table(count)));
    let matched = |count| with_limits(&format!("{{ rate = '1/s', match = {} }}", table(count)));
    assert!(load(&declared(1_000)).is_ok() && load(&matched(1_000)).is_ok());
    assert_refused(&declared(1_001), 3, "too many values in labels");
    assert_refused(&matched(1_001), 3, "too many values in match");
}

#[test]
fn every_key_that_names_a_label_counts_towards_the_cap() {
    let per = list(MAX_LABELS, |i| format!("'l{i}'"));
    for (on_provider, on_limit) in [
        ("fair_by = 'more'", ""),
        ("labels.more = 'a'", ""),
        ("", ", overrides = { match.more = 'a', in_flight = 2 }"),
    ] {
        let keys = format!("{on_provider}\nlimits = {{ in_flight = 1, per = [{per}]{on_limit} }}");
        assert_refused(&provider(&keys), 1, "distinct labels");
    }
}
