"""Manifests are read as kubectl reads them, and what may be a slip is named."""
import json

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
JOINED = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: first}
apiVersion: v1
kind: ConfigMap
metadata: {name: second}
data:
  a: one
  a: two
  b:\xa0three: x
"""


def test_tags_and_keys_become_what_kubectl_makes_of_them(cluster, davit):
    path = davit.write(ODD)
    cluster.run(words=["--manifests", path])
    theirs = json.loads(cluster.kubectl("create", "--dry-run=client", "-ojson", "-f", path).stdout)
    stored = cluster.request("GET", "/api/v1/namespaces/default/configmaps/odd")[1]
    assert stored["data"] == theirs["data"] and stored["data"]["true"] == "a"


def test_a_repeated_key_is_reported_with_its_line(cluster, davit):
    path = davit.write(JOINED)
    result = cluster.command("check", words=["--manifests", path])
    assert result.returncode == 0
    for line, words in ((5, "kind is repeated, so an object is lost"), (9, "a is repeated"),
                        (10, "this line has a no-break space")):
        assert f"{path}:{line}: {words}" in result.stderr
