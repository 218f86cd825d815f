# Example rules for the metrics of `status -o prometheus` and `doctor -o prometheus`.
# They expect a reading at least every 15 minutes.
groups:
  - name: nodemaint
    rules:
      - alert: NodeHeldButSchedulable
        expr: nodemaint_node_verdict{verdict="exposed"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is held, and its cordon is off"
          description: "Run: kubectl nodemaint why {{ $labels.node }}"
      - alert: NodeCordonOrphaned
        expr: nodemaint_node_verdict{verdict="orphaned"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Nobody is left to uncordon {{ $labels.node }}"
          description: "Run: kubectl nodemaint reset {{ $labels.node }}"
      # A hold whose expiry lies ahead has said how long it takes.
      - alert: NodeCordonForgotten
        expr: >-
          time() - nodemaint_node_since_timestamp_seconds > 7 * 86400
          unless ignoring (holder) nodemaint_hold_expiry_timestamp_seconds > time()
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has been out of service for {{ $value | humanizeDuration }}"
          description: "Run: kubectl nodemaint why {{ $labels.node }}"
      - alert: NodeHoldExpired
        expr: time() - nodemaint_hold_expiry_timestamp_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.holder }} on {{ or $labels.node $labels.pool }} has expired"
          description: Ask its holder to release or extend it.
      - alert: RolloutAbandoned
        expr: nodemaint_rollouts{state="abandoned"} > 0
        labels: {severity: warning}
        annotations:
          summary: "The run of {{ $labels.holder }} is silent, and still holds nodes"
          description: "Run: kubectl nodemaint doctor"
      - alert: ManyGPUsOutOfService
        expr: nodemaint_gpus_out_of_service / nodemaint_gpus > 0.2
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the GPUs are on cordoned nodes"
          description: "Run: kubectl nodemaint status"
      - alert: NodeMaintenanceStuck
        expr: nodemaint_findings{severity="critical"} > 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "doctor reports {{ $labels.code }}"
          description: "Run: kubectl nodemaint doctor"
      # Without this, no news would look like good news.
      - alert: NodemaintIsNotReporting
        expr: >-
          nodemaint_status_up == 0
          or time() - nodemaint_status_timestamp_seconds > 3600
          or absent(nodemaint_status_up)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: There is no recent reading of a cluster
          description: "Run: kubectl nodemaint status"
