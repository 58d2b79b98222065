# Each alert, beside a series or a moment that must not fire it.
rule_files: [alerts.yml]

tests:
  - name: a failing scrape, and a target that is gone
    interval: 1m
    input_series:
      - { series: 'up{job="quota-arbiter", instance="a"}', values: 1 0 1 0 0 0 stale }
      - { series: 'up{job="other", instance="b"}', values: 0+0x10 }
    alert_rule_test:
      - { alertname: QuotaArbiterDown, eval_time: 4m }
      - alertname: QuotaArbiterDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, job: quota-arbiter, instance: a }
            exp_annotations: { summary: quota-arbiter cannot be scraped }
      - alertname: QuotaArbiterDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, job: quota-arbiter }
            exp_annotations: { summary: quota-arbiter cannot be scraped }

  - name: an instance's faults count once they last
    interval: 1m
    input_series:
      - { series: 'quota_serving{instance="a"}', values: 1 1 0 0 }
      - { series: 'quota_serving{instance="b"}', values: 1 1 1 0 }
      - { series: 'quota_config_ok{instance="a"}', values: 1 1 0 0 }
      - { series: 'quota_config_ok{instance="b"}', values: 1 0 0 0 }
    alert_rule_test:
      - alertname: QuotaArbiterNotServing
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: a refuses every call }
      - alertname: QuotaArbiterConfigBroken
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations:
              summary: b cannot load its configuration, and would not start again

  - name: two owners, but not a handover or another deployment
    interval: 1m
    input_series:
      - { series: 'quota_owner{namespace="split", instance="a"}', values: 1+0x6 }
      - { series: 'quota_owner{namespace="split", instance="b"}', values: 1+0x6 }
      - { series: 'quota_owner{namespace="fine", instance="c"}', values: 1+0x6 }
      - { series: 'quota_owner{namespace="fine", instance="d"}', values: 0+0x5 1 }
    alert_rule_test:
      - alertname: QuotaArbiterSeveralOwners
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: split }
            exp_annotations: { summary: 2 instances each act as the owner }

  - name: one journal failure or late grant fires, and is then forgotten
    interval: 1m
    input_series:
      - { series: quota_journal_failures_total, values: 0 0 1+0x20 }
      - { series: 'quota_late_grants_total{provider="a"}', values: 0 0 1+0x20 }
      - { series: 'quota_late_grants_total{provider="restarted"}', values: 7 7 0+0x20 }
    alert_rule_test:
      - alertname: QuotaArbiterJournalFailures
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: The journal could not be written }
      - alertname: QuotaArbiterLateGrants
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, provider: a }
            exp_annotations: { summary: Grants for a waited longer for the journal than their margin }
      - { alertname: QuotaArbiterJournalFailures, eval_time: 15m }
      - { alertname: QuotaArbiterLateGrants, eval_time: 15m }

  - name: throttles and errors count when they go on
    interval: 1m
    input_series:
      - { series: 'quota_throttles_total{provider="a"}', values: 0+1x20 }
      - { series: 'quota_throttles_total{provider="once"}', values: 0+0x10 1+0x9 }
      - { series: 'quota_errors_total{reason="unknown_provider"}', values: 0+1x20 }
      - { series: 'quota_errors_total{provider="once", reason="invalid"}', values: 0+0x18 1 1 }
    alert_rule_test:
      - alertname: QuotaArbiterProviderThrottles
        eval_time: 19m
        exp_alerts:
          - exp_labels: { severity: warning, provider: a }
            exp_annotations: { summary: a keeps throttling granted calls }
      - alertname: QuotaArbiterCallErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, reason: unknown_provider }
            exp_annotations: { summary: Calls keep failing as unknown_provider }

  - name: counters are compared with their own instance's cap
    interval: 1m
    input_series:
      - { series: 'quota_max_counters{instance="a"}', values: 1000x2 }
      - { series: 'quota_max_counters{instance="b"}', values: 10x2 }
      - { series: 'quota_limit_counters{instance="a", provider="p", limit="ip", unit="requests"}', values: 799 800 }
    alert_rule_test:
      - { alertname: QuotaArbiterManyCounters, eval_time: 0m }
      - alertname: QuotaArbiterManyCounters
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, provider: p, limit: ip, unit: requests }
            exp_annotations: { summary: The limit ip of p is near its cap on counters }

  - name: denials of every kind add up
    interval: 1m
    input_series:
      - { series: 'quota_decisions_total{provider="a", reason="granted"}', values: 0+5x20 }
      - { series: 'quota_decisions_total{provider="a", reason="rate_limit"}', values: 0+3x20 }
      - { series: 'quota_decisions_total{provider="a", reason="queued"}', values: 0+3x20 }
      - { series: 'quota_decisions_total{provider="b", reason="granted"}', values: 0+5x20 }
      - { series: 'quota_decisions_total{provider="b", reason="rate_limit"}', values: 0+4x20 }
      - { series: 'quota_decisions_total{provider="idle", reason="rate_limit"}', values: 9+0x20 }
    alert_rule_test:
      - { alertname: QuotaArbiterMostlyDenied, eval_time: 10m }
      - alertname: QuotaArbiterMostlyDenied
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, provider: a }
            exp_annotations: { summary: Most calls for a are denied }

  - name: a pause is timed across a change of owner
    interval: 1m
    input_series:
      - { series: 'quota_paused{provider="a", instance="old"}', values: 1+0x15 stale }
      - { series: 'quota_paused{provider="a", instance="new"}', values: _x16 1+0x15 }
      - { series: 'quota_paused{provider="b", instance="new"}', values: 0+0x15 1+0x15 }
    alert_rule_test:
      - alertname: QuotaArbiterLongPause
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: warning, provider: a }
            exp_annotations: { summary: a has been paused for 30 minutes }
