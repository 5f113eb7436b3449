# Example rules for Prometheus. Adjust the thresholds to your programs.
groups:
  - name: memcensus
    rules:
      - alert: MemoryNearLimit
        expr: memcensus_footprint_bytes / memcensus_memory_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} uses {{ $value | humanizePercentage }} of its limit"

      - alert: MemoryWillReachLimit
        # The hourly minimum is what a garbage collector cannot give back.
        expr: predict_linear(min_over_time(memcensus_footprint_bytes[1h])[6h:10m], 24 * 3600) > memcensus_memory_limit_bytes
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} will reach its limit within a day"

      - alert: ProcessKilled
        expr: increase(memcensus_kills_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} lost a process; its last minutes are in the viewer"

      - alert: MemcensusCannotRecord
        expr: increase(memcensus_failures_total{kind=~"write|config"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "memcensus on {{ $labels.instance }} had a {{ $labels.kind }} failure; see its log"
