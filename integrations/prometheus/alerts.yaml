# Sample alerts, as a Prometheus rule file. For the Prometheus Operator, put it under the `spec` of a PrometheusRule.
groups:
  - name: loam
    rules:
      - alert: LoamHasNoLeader
        expr: max(loam_leader) == 0 or absent(loam_leader)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No controller leads. Runs go on and no new one starts.}
      - alert: LoamApprovalsAreUnguarded
        expr: max(loam_approval_policy_missing) == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: The admission policy is missing. Whoever may patch a Plan may approve it.}
      - alert: LoamWorkspacesAreStalled
        expr: sum(loam_workspace_conditions{type="Stalled"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: A Workspace needs a person. See kubectl loam status -A.}
      - alert: LoamWorkspacesHaveDrifted
        expr: sum(loam_workspace_conditions{type="Drifted"}) > 0
        for: 4h
        labels: {severity: info}
        annotations: {summary: Something was changed outside loam. See kubectl loam status -A.}
      - alert: LoamRunsCannotStart
        expr: sum(loam_runs{state="stuck"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A run's Pod cannot start. Its Workspace's Ready message says why.}
      - alert: LoamRunsAreQueued
        expr: sum(loam_runs{state="queued"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: Runs have been waiting for an hour. Raise runner.maxRuns or check for drift less often.}
      - alert: LoamReconcilesFail
        expr: sum(rate(loam_reconciles_total{result="error"}[10m])) / sum(rate(loam_reconciles_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: The API server refuses or fails requests. The controller's log has the cause.}
