# Scrape every instance, in a job named quota-arbiter. Instances with the same `job` and `namespace`
# labels count as one deployment. docs/operations.md says what to do about each alert.
groups:
  - name: quota-arbiter
    rules:
      - alert: QuotaArbiterDown
        expr: up{job="quota-arbiter"} == 0 or absent(up{job="quota-arbiter"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: quota-arbiter cannot be scraped

      - alert: QuotaArbiterNotServing
        expr: quota_serving == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses every call"

      - alert: QuotaArbiterSeveralOwners
        expr: sum by (job, namespace) (quota_owner) > 1
        # A change of owner between two scrapes shows both for a moment.
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} instances each act as the owner"

      - alert: QuotaArbiterJournalFailures
        expr: sum by (job, namespace) (increase(quota_journal_failures_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: The journal could not be written

      - alert: QuotaArbiterConfigBroken
        expr: quota_config_ok == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot load its configuration, and would not start again"

      - alert: QuotaArbiterLateGrants
        expr: sum by (job, namespace, provider) (increase(quota_late_grants_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Grants for {{ $labels.provider }} waited longer for the journal than their margin

      - alert: QuotaArbiterProviderThrottles
        expr: sum by (job, namespace, provider) (increase(quota_throttles_total[10m])) > 0
        # Longer than the range, so that one 429 alone does not fire it.
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.provider }} keeps throttling granted calls"

      - alert: QuotaArbiterMostlyDenied
        expr: |
          sum by (job, namespace, provider) (rate(quota_decisions_total{reason!="granted"}[5m]))
            / sum by (job, namespace, provider) (rate(quota_decisions_total[5m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Most calls for {{ $labels.provider }} are denied

      - alert: QuotaArbiterLongPause
        expr: max by (job, namespace, provider) (quota_paused) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.provider }} has been paused for 30 minutes"

      - alert: QuotaArbiterManyCounters
        expr: |
          quota_limit_counters / ignoring (provider, limit, unit) group_left quota_max_counters >= 0.8
        labels: { severity: warning }
        annotations:
          summary: The limit {{ $labels.limit }} of {{ $labels.provider }} is near its cap on counters

      - alert: QuotaArbiterCallErrors
        expr: sum by (job, namespace, provider, reason) (rate(quota_errors_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Calls keep failing as {{ $labels.reason }}
