# Example rules for Prometheus. Adjust the thresholds to your programs.
groups:
  - name: memcensus
    rules:
      - alert: MemoryNearLimit
        # The footprint includes swapped and hugetlb pages, which the limit usually does not.
        expr: memcensus_footprint_bytes / memcensus_memory_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} uses {{ $value | humanizePercentage }} of its limit"

      - alert: MemoryWillReachLimit
        # The hourly minimum is what a garbage collector cannot give back. A warm-up or a
        # restart looks like growth while it is in the window, so the wait is longer than that.
        expr: predict_linear(min_over_time(memcensus_footprint_bytes[1h])[2h:10m], 24 * 3600) > memcensus_memory_limit_bytes
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} will reach its limit within a day"

      - alert: ProcessKilled
        # A program may get its series only by the kill, and increase cannot see a first value.
        expr: |
          increase(memcensus_kills_total[10m]) > 0
          or (
            memcensus_kills_total > 0
            unless memcensus_kills_total offset 10m
            unless on (job, instance) up offset 10m == 0
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} lost a process; its last minutes are in the viewer"

      - alert: MemcensusCannotRecord
        expr: increase(memcensus_failures_total{kind=~"write|config"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "memcensus on {{ $labels.instance }} had a {{ $labels.kind }} failure; see its log"
