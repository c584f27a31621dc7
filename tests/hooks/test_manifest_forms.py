"""Manifests are read as kubectl reads them, and what may be a slip is named."""
import json

import pytest

ODD = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: odd}
data:
  text: !!binary aGVsbG8=
  bytes: !!binary |
    AAH/
    w6k=
  on: a
  "off": b
  N: c
  0x10: d
  010: e
  1.10: f
  1e3: g
  2_000: h
  0.1: i
  1.2.3: j
"""
MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: first}\n"


@pytest.fixture(scope="module")
def served(module_davit):
    cluster = module_davit.init()
    cluster.manifest = module_davit.write(ODD)
    cluster.server = cluster.run(words=["--manifests", cluster.manifest])
    return cluster


def test_tags_and_keys_become_what_kubectl_makes_of_them(served):
    theirs = served.kubectl("create", "--dry-run=client", "-ojson", "-f", "-", input=ODD).stdout
    stored = served.request("GET", "/api/v1/namespaces/default/configmaps/odd")[1]
    assert stored["data"] == json.loads(theirs)["data"] and stored["data"]["true"] == "a"


def test_a_reload_refuses_a_manifest_that_does_not_parse(served):
    children = served.server.children
    served.manifest.write_text("kind: [\n")
    assert served.server.reload()["result"] == "refused" and served.server.children == children


@pytest.mark.parametrize("text, words", [
    (MAP + MAP.replace("first", "second"), "6: metadata repeats line 3"),
    (MAP + MAP.replace("ConfigMap", "Secret"), "5: kind repeats line 2"),
    (MAP + "data: {a: b}\n" + MAP + "data: {a: c}\n", "8: data repeats line 4"),
    (MAP + "metadata: {name: second}\n", "4: metadata repeats line 3"),
    ("kind: List\nitems: [{kind: Pod}]\nitems: []\n", "3: items repeats line 2"),
    ("kind: List\nitems:\n- {kind: Pod,\n  kind: Service}\n", "4: kind repeats line 3"),
])
def test_a_repeat_that_loses_an_object_is_an_error_with_both_lines(cluster, davit, text, words):
    path = davit.write(text)
    result = cluster.command("check", words=["--manifests", path])
    assert result.returncode == 1 and f"{path}:{words}, so an object is lost" in result.stderr


@pytest.mark.parametrize("more, words", [
    ("data:\n  a: one\n  a: two\n", "6: a is repeated"),
    ("data: {kind: one, kind: two}\n", "4: kind is repeated"),
    ("kind: ConfigMap\n", "4: kind is repeated"),
    ("metadata: {name: first, labels: {a: b}}\n", "4: metadata is repeated"),
    ("data:\n  b:\xa0three: x\n", "5: this line has a no-break space"),
])
def test_a_lesser_slip_is_a_warning_with_its_line(cluster, davit, more, words):
    path = davit.write(MAP + more)
    result = cluster.command("check", words=["--manifests", path])
    assert result.returncode == 0 and f"warning: --manifests: {path}:{words}" in result.stderr


def test_check_and_a_start_refuse_a_manifest_that_does_not_parse(cluster, davit):
    path = davit.write("kind: [\n")
    words = ["--manifests", path]
    for command in ("check", "run"):
        result = cluster.command(command, words=words)
        assert result.returncode == 1 and f"{path}:" in result.stderr
    assert not (cluster.folder / "etcd").exists()
