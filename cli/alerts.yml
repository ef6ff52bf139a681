# Prometheus alert rules for `ironbloom-cli keep --metrics` and `ironbloom-cli metrics`.
groups:
  - name: ironbloom
    rules:
      - alert: IronbloomKeeperGone
        expr: >-
          count by (key) (last_over_time(ironbloom_keep_failing[2d]))
          unless count by (key) (ironbloom_keep_failing)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No keeper reports on {{ $labels.key }}, so its lease has lapsed"
          description: "Every lookup may reach the database. Start the keeper."

      - alert: IronbloomRebuildsFailing
        expr: ironbloom_keep_failing == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot rebuild {{ $labels.key }}"
          description: "Its /health gives the cause. After twice --every, the guard lapses."

      - alert: IronbloomMissedRows
        expr: ironbloom_filter_guard_missed_rows > 0 or increase(ironbloom_keep_missed_rows_total[1h]) > 0
        labels:
          severity: critical
        annotations:
          summary: "The guard {{ $labels.key }} was rejecting real rows"
          description: "Some writer is not adding its ids. The keeper's log names a few rows."

      - alert: IronbloomGuardOftenLagging
        expr: avg_over_time(ironbloom_filter_guard_lagging[30m]) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The guard {{ $labels.key }} often lets everything through for want of proof"
          description: "See the keeper's log. Long transactions need a longer --max-lag."

      # Every filter that is named to the tool is expected to guard. Exclude others with
      # a matcher such as {key!~"seen:.*"}.
      - alert: IronbloomGuardOff
        expr: ironbloom_filter_guard_on == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The guard {{ $labels.key }} is off, so every lookup may reach the database"
          description: "`ironbloom-cli list` gives the reason. See the keeper's log, or rebuild."

      - alert: IronbloomGuardsLost
        expr: ironbloom_guards_lost > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} guards on {{ $labels.node }} have turned off and not been rebuilt"
          description: "`ironbloom-cli list` names them and gives the reason."

      - alert: IronbloomRebuildStuck
        expr: >-
          ironbloom_filter_rebuild_idle_seconds > ironbloom_filter_rebuild_lease_seconds
          or ironbloom_filter_rebuild_age_seconds > 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The rebuild of {{ $labels.key }} has lost its worker or taken over an hour"
          description: "The key holds two generations until the rebuild ends or is taken over."

      - alert: IronbloomAddsRefused
        expr: increase(ironbloom_refusals_total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "Filters on {{ $labels.node }} are refusing items"
          description: "A filter may not grow, or has reached bf-max-size or maxmemory."

      - alert: IronbloomUnreachable
        expr: ironbloom_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot read its figures, so no other alert can fire"
          description: "The tool's log gives the cause."
