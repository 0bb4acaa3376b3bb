# Run by `promtool test rules`. Each case has a series that must fire and one that must not,
# and lists all that fires.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a target that is down
    interval: 1m
    input_series:
      - {series: 'up{job="syphon", instance="down"}', values: 0x30}
      - {series: 'up{job="syphon", instance="blip"}', values: 1x28 0 0}
      - {series: 'up{job="other"}', values: 0x30}
    promql_expr_test:
      - expr: &firing count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SyphonUnreachable", job="syphon", instance="down"}', value: 1}

  - name: no target at all
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="SyphonUnreachable", job="syphon"}', value: 1}

  - name: pipelines
    interval: 1m
    input_series:
      - &scraped {series: 'up{job="syphon"}', values: 1x60}
      - {series: 'syphon_pipeline_wanted{pipeline="down"}', values: 1x30}
      - {series: 'syphon_pipeline_up{pipeline="down"}', values: 0x30}
      - {series: 'syphon_status_errors{pipeline="down", target="a"}', values: 1x30}
      - {series: 'syphon_pipeline_restarts_total{pipeline="down"}', values: 0+1x30}
      - {series: 'syphon_snapshot_age_seconds{pipeline="down"}', values: 0+60x30}
      - {series: 'syphon_pipeline_wanted{pipeline="off"}', values: 0x30}
      - {series: 'syphon_pipeline_up{pipeline="off"}', values: 0x30}
      - {series: 'syphon_status_errors{pipeline="off", target="a"}', values: 1x30}
      - {series: 'syphon_pipeline_wanted{pipeline="well"}', values: 1x30}
      - {series: 'syphon_pipeline_up{pipeline="well"}', values: 1x27 0 0 0}
      - {series: 'syphon_status_errors{pipeline="well", target="a"}', values: 0x30}
      - {series: 'syphon_pipeline_restarts_total{pipeline="well"}', values: 50x27 51 51 51}
      - {series: 'syphon_snapshot_age_seconds{pipeline="well"}', values: 15x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SyphonPipelineDown", pipeline="down"}', value: 1}
          - {labels: '{alertname="SyphonStatusUnreadable", pipeline="down", target="a"}', value: 1}
          - {labels: '{alertname="SyphonPipelineRestarting", pipeline="down"}', value: 1}
          - {labels: '{alertname="SyphonFiguresStale", pipeline="down"}', value: 1}

  - name: states and lag
    interval: 1m
    input_series:
      - *scraped
      - {series: 'syphon_table_state{pipeline="p", target="a", table="stopped", state="stopped"}', values: 1x30}
      - {series: 'syphon_table_lag_seconds{pipeline="p", target="a", table="stopped"}', values: 900x30}
      - {series: 'syphon_table_state{pipeline="p", target="a", table="stuck", state="retrying"}', values: 1x30}
      - {series: 'syphon_table_state{pipeline="p", target="a", table="blip", state="retrying"}', values: _x25 1x5}
      - {series: 'syphon_table_state{pipeline="p", target="a", table="slow", state="following"}', values: 1x30}
      - {series: 'syphon_table_lag_seconds{pipeline="p", target="a", table="slow"}', values: 900x30}
      - {series: 'syphon_table_state{pipeline="p", target="a", table="large", state="copying"}', values: 1x30}
      - {series: 'syphon_table_lag_seconds{pipeline="p", target="a", table="large"}', values: 900x30}
      - {series: 'syphon_table_lag_seconds{pipeline="p", target="a", table="well"}', values: 2x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SyphonTableStopped", pipeline="p", target="a", table="stopped", state="stopped"}', value: 1}
          - {labels: '{alertname="SyphonTableRetrying", pipeline="p", target="a", table="stuck", state="retrying"}', value: 1}
          - {labels: '{alertname="SyphonLagHigh", pipeline="p", target="a", table="slow"}', value: 1}
    alert_rule_test:
      - alertname: SyphonLagHigh
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: p, target: a, table: slow}
            exp_annotations:
              summary: Table slow of pipeline p is 15m 0s behind
              description: >-
                Resume it if it is paused. If its backlog is falling, wait.
                Otherwise look for locks, missing indexes or load on target a.

  - name: space
    interval: 1m
    input_series:
      - *scraped
      - {series: 'syphon_backlog_rows{pipeline="growing"}', values: 2000000+1000x30}
      - {series: 'syphon_backlog_rows{pipeline="draining"}', values: 2000000-1000x30}
      - {series: 'syphon_backlog_rows{pipeline="small"}', values: 0+1000x30}
      - {series: 'syphon_log_held_bytes{pipeline="held"}', values: 2147483648x30}
      - {series: 'syphon_log_warnings{pipeline="held"}', values: 1x30}
      - {series: 'syphon_spool_bytes{pipeline="held"}', values: 90x30}
      - {series: 'syphon_spool_limit_bytes{pipeline="held"}', values: 100x30}
      - {series: 'syphon_log_warnings{pipeline="anywhere"}', values: 1x30}
      - {series: 'syphon_log_held_bytes{pipeline="well"}', values: 4096x30}
      - {series: 'syphon_log_warnings{pipeline="well"}', values: 0x30}
      - {series: 'syphon_spool_bytes{pipeline="well"}', values: 70x30}
      - {series: 'syphon_spool_limit_bytes{pipeline="well"}', values: 100x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SyphonBacklogGrowing", pipeline="growing"}', value: 1}
          - {labels: '{alertname="SyphonLogHeld", pipeline="held"}', value: 1}
          - {labels: '{alertname="SyphonSpoolFilling", pipeline="held"}', value: 1}
          - {labels: '{alertname="SyphonLogWarning", pipeline="anywhere"}', value: 1}

  - name: rows
    interval: 1m
    input_series:
      - *scraped
      - {series: 'syphon_table_set_aside_rows{table="refused"}', values: 3x30}
      - {series: 'syphon_table_set_aside_rows{table="retried"}', values: 3x20 stale}
      - {series: 'syphon_table_verify_unrepaired_rows{table="wrong"}', values: 2x30}
      - {series: 'syphon_table_verify_differences{table="repaired"}', values: 2x30}
      - {series: 'syphon_table_verify_failures{table="unread"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SyphonRowsSetAside", table="refused"}', value: 1}
          - {labels: '{alertname="SyphonRowsDiffer", table="wrong"}', value: 1}
          - {labels: '{alertname="SyphonVerifyFailed", table="unread"}', value: 1}

  - name: servers
    interval: 1m
    input_series:
      - *scraped
      - {series: 'syphon_server_database_up{instance="a"}', values: 0x30}
      - {series: 'syphon_server_database_up{instance="b"}', values: 1x30}
      - {series: 'syphon_server_pipelines_unheld{job="one", instance="a"}', values: 2x30}
      - {series: 'syphon_server_pipelines_unheld{job="one", instance="b"}', values: 2x30}
      - {series: 'syphon_server_pipelines_unheld{job="takeover", instance="c"}', values: 0x29 2}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SyphonControlDatabaseDown", instance="a"}', value: 1}
          - {labels: '{alertname="SyphonPipelinesUnheld", job="one"}', value: 1}
