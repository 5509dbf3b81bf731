rule_files: [../../../integrations/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'loam_leader{pod="a"}', values: 1x300}
      - {series: 'loam_leader{pod="b"}', values: 0x300}
      - {series: loam_approval_policy_missing, values: 0x300}
      - {series: 'loam_workspace_conditions{type="Stalled"}', values: 1x20 0x280}
      - {series: 'loam_runs{state="queued"}', values: 5x30 0x270}
      - {series: 'loam_reconciles_total{result="ok"}', values: 0+100x300}
      - {series: 'loam_reconciles_total{result="error"}', values: 0+1x300}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[5h])', eval_time: 5h, exp_samples: []}
  - interval: 1m
    input_series:
      - {series: loam_leader, values: 0x300}
      - {series: loam_approval_policy_missing, values: 1x300}
      - {series: 'loam_workspace_conditions{type="Stalled"}', values: 1x300}
      - {series: 'loam_workspace_conditions{type="Drifted"}', values: 1x300}
      - {series: 'loam_runs{state="stuck"}', values: 1x300}
      - {series: 'loam_runs{state="queued"}', values: 1x300}
      - {series: 'loam_reconciles_total{result="error"}', values: 0+1x300}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 5h, exp_samples: [{labels: "{}", value: 7}]}
