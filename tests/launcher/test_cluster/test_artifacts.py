"""`davit exec --artifacts`."""
import json
from base64 import b64encode

import pytest
import yaml

from cluster_commands import assert_nothing_is_left, succeed
from harness import crd, nested, script

NAMES = ["audit.log", "cluster.log", "events.yaml", "objects.yaml"]


def event(name):
    return {"apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, "reason": name,
            "involvedObject": {"kind": "Pod", "name": "p", "namespace": "default"}}


def test_a_failure_leaves_the_logs_events_and_objects_but_no_secret(davit):
    objects = davit.write(yaml.safe_dump_all([
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"},
         "stringData": {"password": "hunter2"}},
        {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}},
        event("zero"), event("after"),
        *({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"m{number}"}}
          for number in range(3))]))
    nosy = nested("auditConfig", {"enabled": True, "auditFilePath": "own.log",
                                  "policyConfiguration": {"rules": [{"level": "RequestResponse"}]}})
    tests = script(davit.folder / "tests", f"kubectl apply -f {objects} && exit 1")
    result = davit("exec", "--artifacts", "out/here", "-c", davit.write(nosy), "--manifests",
                   davit.write(crd("widgets.example.com", "Widget")), "--", tests)
    assert result.returncode == 1 and "are in out/here" in result.stderr
    files = {path.name: path.read_text() for path in (davit.folder / "out/here").iterdir()}
    assert sorted(files) == NAMES and "hunter2" in (davit.folder / "own.log").read_text()
    for text in files.values():
        assert "hunter2" not in text and b64encode(b"hunter2").decode() not in text
    dumped = {(one["kind"], one["metadata"]["name"])
              for one in yaml.safe_load_all(files["objects.yaml"])}
    assert {("Secret", "key"), ("Widget", "w"), ("ConfigMap", "m2"), ("ClusterRole", "view"),
            ("Namespace", "default")} < dumped and ("Event", "zero") not in dumped
    assert [one["reason"] for one in yaml.safe_load_all(files["events.yaml"])] == ["zero", "after"]
    assert any(json.loads(line).get("objectRef", {}).get("name") == "key"
               for line in files["audit.log"].splitlines())
    assert "kube-apiserver: " in files["cluster.log"] and "etcd: " in files["cluster.log"]
    assert_nothing_is_left(davit)


def test_a_member_of_the_pool_has_an_audit_log_and_success_leaves_nothing(davit):
    succeed(davit, "pool", "1")
    succeed(davit, "exec", "--artifacts", "out", "--", "true")
    assert not (davit.folder / "out").exists()
    result = davit("exec", "--artifacts", "out", "--", "kubectl", "get", "pod", "absent")
    assert result.returncode == 1 and "new cluster" not in result.stderr
    assert "/pods/absent" in (davit.folder / "out/audit.log").read_text()


def test_a_cluster_that_does_not_start_leaves_its_log_and_nothing_stale(davit):
    for name in NAMES:
        davit.write("stale", f"out/{name}")
    assert davit("exec", "--artifacts", "out", "--", "--goaway-chance=0.9", "--", "true").returncode
    (log,) = (davit.folder / "out").iterdir()
    assert "goaway-chance" in log.read_text()
    result = davit("exec", "--artifacts", "out/cluster.log/below", "--", "touch", "ran")
    assert "not a folder that you can write to" in result.stderr
    assert not (davit.folder / "ran").exists()


@pytest.mark.parametrize("path, holder", [("-", "cluster.log"), ("out/audit.log", "audit.log")])
def test_an_audit_log_of_the_users_is_kept_without_secrets_wherever_it_is(davit, path, holder):
    policy = davit.write({"apiVersion": "audit.k8s.io/v1", "kind": "Policy",
                          "rules": [{"level": "RequestResponse"}]})
    (davit.folder / "out").mkdir()
    davit("exec", "--artifacts", "out", "--", f"--audit-policy-file={policy}",
          f"--audit-log-path={path}", "--", "sh", "-c",
          "kubectl create secret generic key --from-literal=k=hunter2; kubectl version; false")
    text = (davit.folder / "out" / holder).read_text()
    assert '"resource":"secrets","namespace":"default","name":"key"' in text
    assert b64encode(b"hunter2").decode() not in text
