"""Settings that could be lost or misread with no word."""
import pytest

from harness import MASTER, apiserver, arguments, nested

ARGUMENTS = "kind: MasterConfig\nkubernetesMasterConfig:\n  apiServerArguments:\n    "


@pytest.mark.parametrize("line, fate, words", [
    ("event-ttl=2h:", "dropped", 'write `event-ttl: ["2h"]`'),
    ("--event-ttl 2h: []", "dropped", 'write `event-ttl: ["2h"]`'),
    ("feature-gates=AllBeta=false: [x]", "invalid", '`feature-gates: ["AllBeta=false"]`'),
    ("evnt-ttl: []", "dropped", "did you mean event-ttl?"),
    ('evnt-ttl: [""]', "dropped", "did you mean event-ttl?"),
    ("tls-curve-preferences: [23]", "unenforced", "only a newer kube-apiserver"),
    ("min-compatibility-version: [1.34]", "dropped", "only a newer kube-apiserver"),
])
def test_every_name_is_checked_whatever_its_value(davit, line, fate, words):
    (finding,) = davit.plan(ARGUMENTS + line).findings
    assert (finding["fate"], finding["line"]) == (fate, 4) and words in finding["message"]
    assert "newer" not in words or "no such flag" not in finding["message"]


def test_an_unset_name_that_is_known_or_takes_a_bad_one_away_is_no_finding(davit):
    assert davit.plan(MASTER, arguments(event_ttl=[], loglevel=None, cloud_config="")).fates() == []
    assert davit.plan(MASTER, arguments(evnt_ttl="2h"), arguments(evnt_ttl=None)).fates() == []
    assert davit.plan(MASTER, words=["--", "--evnt-ttl="]).fates() == ["dropped"]


@pytest.mark.parametrize("name, host, fate", [
    ("api.example.test:6443", "api.example.test", "dropped"),
    ("https://api.example.test/", "api.example.test", "dropped"),
    ("*.example.test.", "*.example.test", "dropped"),
    ("[fd00::1]:443", "fd00::1", "dropped"),
    ("API.Example.test", "api.example.test", "translated"),
    ("a.test b.test", "a.test b.test", "dropped"),
    ("fd00::1", "fd00::1", None),
])
def test_a_named_certificates_name_is_corrected_or_named(davit, name, host, fate):
    for config in (arguments(tls_sni_cert_key=f"/c,/k:{name}"),
                   nested("servingInfo.namedCertificates",
                          [{"certFile": "/c", "keyFile": "/k", "names": [name]}])):
        plan = davit.plan(MASTER, config)
        assert plan["tls-sni-cert-key"][0] == f"/c,/k:{host}"
        assert plan.fates() == [fate] * bool(fate)


def test_a_zero_is_passed_only_where_it_keeps_every_audit_log(davit):
    plan = davit.plan({**MASTER, "auditConfig": {
        "enabled": True, "maximumRetainedFiles": 0, "maximumFileRetentionDays": 0,
        "maximumFileSizeMegabytes": 0}})
    assert [plan[f"audit-log-max{what}"] for what in ("backup", "age", "size")] == [
        ["0"], ["0"], []]


@pytest.mark.parametrize("text, words", [
    ("servingInfo:\n\xa0\xa0bindAddress: 127.0.0.1:1\n", "no-break space (U+00A0)"),
    ("servingInfo:\n  certFile: a\n\xa0 keyFile: b\n  clientCA: c\n", "no-break space"),
    ("servingInfo:\n  bindAddress:\xa0127.0.0.1:1\n", "no-break space"),
    ("servingInfo:\n  certFile: a.crt\u200b\n", "zero-width space"),
    ("servingInfo:\n  certFile: \u201ca.crt\u201d\n", "curly quote"),
    ("corsAllowedOrigins:\n\u2013 a\n\u2013 b\n", "en dash"),
    ("kubernetesMasterConfig: {apiServerArguments: {'event\u2011ttl': 1h}}\n", "no-break hyphen"),
])
def test_a_character_that_only_looks_right_is_named(davit, text, words):
    assert words in davit("flags", "-c", davit.write("kind: MasterConfig\n" + text)).stderr


def test_such_a_character_inside_a_value_may_be_meant(davit):
    assert davit.plan("kind: MasterConfig\nservingInfo:\n  certFile: a\xa0b.crt\n").findings == []


def test_a_flag_that_the_command_line_takes_from_the_config_is_a_warning(davit):
    config = {**MASTER, **arguments(event_ttl="1h"), **nested("servingInfo.bindAddress", ":1")}
    plan = davit.plan(config, words=["--", "--event-ttl=2h", "--secure-port=1"])
    assert plan["event-ttl"] == ["2h"]
    assert "in OpenShift the config would win" in plan.only("dropped")["message"]


def test_assets_that_lack_the_server_are_refused_and_those_that_lack_etcd_are_named(cluster, davit):
    assets = {"KUBEBUILDER_ASSETS": str(davit.folder / "assets")}
    for result in (cluster.command("check", env=assets), davit("exec", "--", "true", env=assets)):
        assert result.returncode == 1 and "KUBEBUILDER_ASSETS" in result.stderr
        assert "assets has no kube-apiserver that can be run" in result.stderr
    (davit.folder / "assets").mkdir()
    (davit.folder / "assets/kube-apiserver").symlink_to(apiserver("1.34"))
    result = cluster.command("check", env=assets)
    assert result.returncode == 0
    assert f"assets has no etcd that can be run, so {apiserver('1.34').parent}/etcd is" in (
        result.stderr)
    whole = {"KUBEBUILDER_ASSETS": str(apiserver("1.34").parent)}
    assert cluster.command("check", words=["--strict"], env=whole).returncode == 0
