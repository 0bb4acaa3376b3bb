# Alert rules for Syphon. docs/monitoring.md describes the metrics.
# The first rule takes the scrape job to be named syphon.
groups:
  - name: syphon
    rules:
      - alert: SyphonUnreachable
        expr: up{job="syphon"} == 0 or absent(up{job="syphon"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Syphon cannot be scraped
          description: >-
            If the process is gone, changes are piling up on the source, whose writes stop once it is full.
            Start Syphon, or else follow docs/runbook.md. If it is running, check the scrape's address and token.

      - alert: SyphonPipelineDown
        expr: syphon_pipeline_up == 0 and syphon_pipeline_wanted == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} is not running for all of its targets
          description: >-
            Changes are piling up on the source. Read the cause on the pipeline's page or in the log, and mend it.
            If that will take long, follow docs/runbook.md.

      - alert: SyphonPipelineRestarting
        expr: increase(syphon_pipeline_restarts_total[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} keeps restarting
          description: Read in the log why each run ended. Make sure that no other process runs the same pipeline.

      - alert: SyphonStatusUnreadable
        expr: syphon_status_errors > 0 and on (job, instance, pipeline) syphon_pipeline_wanted == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} cannot ask its source, or target {{ $labels.target }}
          description: >-
            Other alerts may be blind meanwhile. Look at the pipeline's status for the side at fault.
            After a refused login, mend the password and restart the pipeline.

      - alert: SyphonFiguresStale
        expr: syphon_snapshot_age_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The figures of pipeline {{ $labels.pipeline }} are over ten minutes old
          description: >-
            Reading its status takes very long, as when a huge backlog must be counted.
            Check the space that is left on the source, and look there for locks.

      - alert: SyphonTableStopped
        expr: syphon_table_state{state="stopped"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Table {{ $labels.table }} of pipeline {{ $labels.pipeline }} has stopped for target {{ $labels.target }}
          description: Its message in the pipeline's status has the cause and the next step. Take that step, and resume or reload the table.

      - alert: SyphonTableRetrying
        expr: syphon_table_state{state="retrying"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Table {{ $labels.table }} of pipeline {{ $labels.pipeline }} has been retrying for 15 minutes
          description: >-
            Its message in the pipeline's status has the cause, often a transaction left open on the source or a full disk.
            Remove that, and the table goes on by itself.

      - alert: SyphonLagHigh
        expr: syphon_table_lag_seconds > 300 unless ignoring (state) syphon_table_state{state=~"new|reloading|copying|stopped"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Table {{ $labels.table }} of pipeline {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind
          description: >-
            Resume it if it is paused. If its backlog is falling, wait.
            Otherwise look for locks, missing indexes or load on target {{ $labels.target }}.

      - alert: SyphonBacklogGrowing
        expr: syphon_backlog_rows > 1000000 and delta(syphon_backlog_rows[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has a growing backlog of over a million changes for target {{ $labels.target }}
          description: It takes space on the source or in the spool. Find the table in the pipeline's status, and follow docs/runbook.md.

      - alert: SyphonLogHeld
        expr: syphon_log_held_bytes > 0 and syphon_log_warnings > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The source holds {{ $value | humanize1024 }}B of its log for pipeline {{ $labels.pipeline }}, whose status has a warning
          description: >-
            The source's writers stop when its log is full, and dumping it frees none of this.
            Read the warning, and get the pipeline going, extend the log, or follow docs/runbook.md.

      - alert: SyphonLogWarning
        expr: syphon_log_warnings > 0 unless syphon_log_held_bytes > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.pipeline }} has a warning about the source's log
          description: Read it in the pipeline's status. It says what to do, such as how to rename an active log that has grown large.

      - alert: SyphonSpoolFilling
        expr: syphon_spool_bytes / syphon_spool_limit_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The spool of pipeline {{ $labels.pipeline }} is {{ $value | humanizePercentage }} full
          description: At its limit, no more of the log is read. Get the table that is furthest behind going, or raise source.spool.limit.

      - alert: SyphonRowsSetAside
        expr: syphon_table_set_aside_rows > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Target {{ $labels.target }} has refused {{ $value }} rows of table {{ $labels.table }}
          description: Look at the rows that pipeline {{ $labels.pipeline }} has set aside, mend them or the target, and retry them.

      - alert: SyphonRowsDiffer
        expr: syphon_table_verify_unrepaired_rows > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} rows of table {{ $labels.table }} differ on target {{ $labels.target }}"
          description: Verify the table with repair, in pipeline {{ $labels.pipeline }}, and find out what else writes to the target.

      - alert: SyphonVerifyFailed
        expr: syphon_table_verify_failures > 0
        labels: {severity: warning}
        annotations:
          summary: Table {{ $labels.table }} of pipeline {{ $labels.pipeline }} could not be compared
          description: Its warning in the pipeline's status has the cause. Remove that, and verify the table.

  # Only `syphon serve` has these metrics.
  - name: syphon-server
    rules:
      - alert: SyphonControlDatabaseDown
        expr: syphon_server_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Server {{ $labels.instance }} cannot reach its control database
          description: Nobody can sign in, and no lease can be renewed. Check the database that --database names, or the disk of the state folder.

      - alert: SyphonPipelinesUnheld
        expr: max without (instance, pod) (syphon_server_pipelines_unheld) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} pipelines are held by no server"
          description: They are not running, and have no metrics of their own. Start a server on the control database, and read its log.
