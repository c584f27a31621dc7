# Prometheus alert rules for davit. DavitDown expects the scrape job to be named davit.
# The manual's docs/troubleshooting.md says what to do about each alert.
groups:
- name: davit
  rules:
  - alert: DavitDown
    expr: up{job="davit"} == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "Prometheus cannot reach davit."
  - alert: DavitNotReady
    expr: davit_ready == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "davit is not ready; `davit status` says why."
  - alert: DavitEtcdDown
    expr: davit_etcd_up == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "No member of etcd serves."
  - alert: DavitEtcdAlarm
    expr: davit_etcd_alarm == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "etcd has raised an alarm, and refuses writes."
  - alert: DavitEtcdNearlyFull
    expr: davit_etcd_in_use_bytes / davit_etcd_quota_bytes > 0.8
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "etcd's data takes more than 80% of its quota."
  - alert: DavitChildRestarting
    expr: increase(davit_child_restarts_total[30m]) > 2
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.child }} keeps failing."
  - alert: DavitReloadFailed
    expr: davit_last_reload_successful == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The config on disk is not the one in force."
  - alert: DavitCertificateExpiresSoon
    expr: davit_certificate_expires_soon == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.path }} expires soon, or has expired."
  - alert: DavitHookHasBadObjects
    expr: davit_hook_bad_objects > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "Hook {{ $labels.hook }} cannot handle some objects."
  - alert: DavitBackupOverdue
    expr: time() - davit_backup_last_success_timestamp_seconds > 2 * davit_backup_interval_seconds
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "The newest backup is older than two intervals."
  - alert: DavitGuardErrors
    expr: sum without (guard, phase, result) (rate(davit_guard_decisions_total{result="error"}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "The guards refuse requests that they cannot judge."
  - alert: DavitQuotaErrors
    expr: sum without (result) (rate(davit_quota_decisions_total{result="error"}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Cluster quota refuses requests that it cannot judge."
