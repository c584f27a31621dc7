"""The alert rules, under promtool. test_status.py checks their metrics against a real davit."""
import re
import subprocess

from alerts import FILE, PROMTOOL, RULES
from harness import ROOT

# For each alert: the labels that it keeps, and for each series an hour of samples that raise it,
# and an hour of samples that come close.
CASES = {
    "DavitDown": ({"job": "davit"}, {'up{job="davit"}': ("0x60", "1x59 0"),
                                     'up{job="other"}': ("0x60", "0x60")}),
    "DavitNotReady": ({}, {"davit_ready{}": ("0x60", "1x56 0x3")}),
    "DavitEtcdDown": ({}, {"davit_etcd_up{}": ("1x57 0x2", "1x59 0")}),
    "DavitEtcdAlarm": ({}, {"davit_etcd_alarm{}": ("1x60", "0x59 1")}),
    "DavitEtcdNearlyFull": ({}, {"davit_etcd_in_use_bytes{}": ("81x60", "79x60"),
                                 "davit_etcd_quota_bytes{}": ("100x60", "100x60")}),
    "DavitChildRestarting": ({"child": "etcd"}, {
        'davit_child_restarts_total{child="etcd"}': ("0x50 1 2 3x7", "7x50 8x9")}),
    "DavitReloadFailed": ({}, {"davit_last_reload_successful{}": ("0x60", "0x50 1x9")}),
    "DavitCertificateExpiresSoon": ({"path": "a.crt"}, {
        'davit_certificate_expires_soon{path="a.crt"}': ("1x60", "0x60")}),
    "DavitHookHasBadObjects": ({"hook": "h"}, {
        'davit_hook_bad_objects{hook="h"}': ("2x60", "0x40 2x19")}),
    "DavitBackupOverdue": ({}, {
        "davit_backup_last_success_timestamp_seconds{}": ("0x60", "0x60"),
        "davit_backup_interval_seconds{}": ("600x60", "1500x60")}),
    "DavitGuardErrors": ({}, {
        'davit_guard_decisions_total{guard="g",phase="mutate",result="error"}':
            ("0+1x60", "0x57 1x2"),
        'davit_guard_decisions_total{guard="g",phase="mutate",result="denied"}':
            ("0x60", "0+1x60")}),
    "DavitQuotaErrors": ({}, {
        'davit_quota_decisions_total{result="error"}': ("0+1x60", "0x57 1x2"),
        'davit_quota_decisions_total{result="denied"}': ("0x60", "0+1x60")}),
}


def promtool_test(rule):
    labels, series = CASES[rule["alert"]]
    summary = re.sub(r"{{ \$labels\.(\w+) }}", lambda found: labels[found[1]],
                     rule["annotations"]["summary"])
    return {
        "interval": "1m",
        "input_series": [{"series": name.replace("{", f'{{instance="{instance}",'), "values": text}
                         for name, both in series.items()
                         for instance, text in zip(("sick", "well"), both)],
        "alert_rule_test": [{"eval_time": "1h", "alertname": rule["alert"], "exp_alerts": [{
            "exp_labels": {"instance": "sick", **labels, **rule["labels"]},
            "exp_annotations": {"summary": summary}}]}]}


def test_each_alert_fires_for_the_sick_davit_alone(davit):
    assert [rule["alert"] for rule in RULES] == list(CASES)
    tests = davit.write({"rule_files": [str(FILE)], "tests": list(map(promtool_test, RULES))})
    result = subprocess.run([PROMTOOL, "test", "rules", tests], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_troubleshooting_page_has_a_line_for_each_alert():
    page = (ROOT / "docs/troubleshooting.md").read_text()
    assert re.findall(r"^\| `(Davit\w+)` \|", page, re.M) == [rule["alert"] for rule in RULES]
