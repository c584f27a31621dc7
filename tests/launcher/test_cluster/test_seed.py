"""The seed that a test cluster starts from, and `--fast`."""
import hashlib
import json
import os
import shutil

import pytest
import yaml

from cluster_commands import assert_nothing_is_left, kubectl, launch, succeed, up
from harness import apiserver, arguments, crd, wait_for
from users import User

WIDGETS = crd("widgets.example.com", "Widget")
LOADED = "loaded a seed"
# DAVIT_FAST_STARTS=50 makes it the long form.
FAST_STARTS = int(os.environ.get("DAVIT_FAST_STARTS", 1))


@pytest.fixture
def seeds(davit):
    davit.env["XDG_CACHE_HOME"] = str(davit.folder / "cache")
    return davit.folder / "cache/davit/seeds"


def log_of_start(davit, *words, **options):
    return succeed(davit, "exec", "--strict", *words, "--", "sh", "-c",
                   f"{davit.program} logs $DAVIT_CLUSTER", **options)


def test_two_clusters_from_one_seed_share_no_credential_authority_or_namespace(davit, seeds):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"},
              "stringData": {"k": "hunter2"}}
    words = ["--openshift", "--strict", "--manifests",
             davit.write(yaml.safe_dump_all([WIDGETS, secret]))]
    found = []
    for name in ("first", "second"):
        up(davit, name, *words)
        assert (LOADED in succeed(davit, "logs", name)) == (name == "second")
        objects = json.loads(kubectl(
            davit, "get", "-A", "-o", "json", "namespaces,secrets,serviceaccounts,configmaps,"
            "validatingwebhookconfigurations,mutatingwebhookconfigurations"))["items"]
        config = yaml.safe_load(succeed(davit, "kubeconfig", name))
        found.append({*(one["metadata"]["uid"] for one in objects),
                      *(hook["clientConfig"]["caBundle"]
                        for one in objects for hook in one.get("webhooks", ())),
                      *config["users"][0]["user"].values(),
                      config["clusters"][0]["cluster"]["certificate-authority-data"]})
        assert len(kubectl(davit, "get", "scc", "-o", "name").split()) == 13
        kubectl(davit, "create", "clusterrole", "made-by-a-test", "--verb=get", "--resource=pods")
        succeed(davit, "down", name)
    assert len(found[0]) > 20 and not found[0] & found[1]
    (seed,) = seeds.iterdir()
    content = seed.read_bytes()
    assert b"customresourcedefinitions/widgets.example.com\n" in content
    for unwanted in (b"hunter2", b"PRIVATE KEY", b"-----BEGIN", b"made-by-a-test"):
        assert unwanted not in content


@pytest.mark.parametrize("version", ["1.25", "1.34"])
def test_a_fast_cluster_serves_a_user_and_a_custom_resource_at_once(davit, seeds, version):
    rights = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
              "metadata": {"name": "dev"}, "roleRef": {"kind": "ClusterRole", "name": "widgets"},
              "subjects": [{"kind": "User", "name": "dev"}]}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
            "metadata": {"name": "widgets"},
            "rules": [{"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["*"]}]}
    manifests = davit.write(yaml.safe_dump_all([WIDGETS, role, rights]))
    widget = davit.write({"apiVersion": "example.com/v1", "kind": "Widget",
                          "metadata": {"name": "w"}})
    for start in range(FAST_STARTS + 1):
        up(davit, "--fast", "--strict", "--apiserver", apiserver(version), "--manifests", manifests)
        User(davit, "--user", "dev")("create", "-f", widget)
        kubectl(davit, "get", "service/kubernetes", "priorityclass/system-node-critical")
        assert (LOADED in succeed(davit, "logs")) == (start > 0)
        succeed(davit, "down")
    assert_nothing_is_left(davit)


def test_only_a_fast_start_with_a_seed_leaves_checks_out(davit, seeds):
    def probes(*words):
        davit("exec", "--artifacts", "out", *words, "--", "false")
        events = map(json.loads, (davit.folder / "out/audit.log").read_text().splitlines())
        return {event["requestURI"] for event in events if "/readyz" in event["requestURI"]}

    assert probes("--fast") == {"/readyz"}
    assert probes() == {"/readyz"}
    narrowed = ["--manifests", davit.write({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": [],
        "metadata": {"name": "system:basic-user"}})]
    assert probes(*narrowed) == probes("--fast", *narrowed) == {"/readyz"}
    assert probes("--fast") >= {
        "/readyz?exclude=poststarthook/rbac/bootstrap-roles"
        "&exclude=poststarthook/scheduling/bootstrap-system-priority-classes"}


def test_a_stale_or_damaged_seed_is_dropped_and_fails_no_start(davit, seeds):
    assert LOADED not in log_of_start(davit)
    (seed,) = seeds.iterdir()
    good = seed.read_bytes()
    assert LOADED not in log_of_start(davit, "--", "--v=1")
    (other,) = set(seeds.iterdir()) - {seed}

    def make_folder():
        seed.unlink()
        seed.mkdir()

    for damage in (lambda: seed.write_bytes(good[:5000] + b"\xff" + good[5001:]),
                   lambda: shutil.copy(other, seed), make_folder):
        damage()
        log = log_of_start(davit, "--fast")
        assert LOADED not in log and "which is damaged" in log
    assert LOADED in log_of_start(davit)

    # One that is whole, and that the server gets stuck on.
    forged = good[:-32].replace(b"clusterroles/admin\nk8s", b"clusterroles/admin\nbad")
    seed.write_bytes(forged + hashlib.sha256(forged).digest())
    stuck = launch(davit, "up")
    wait_for(lambda: LOADED in davit("logs").stdout, "the seed")
    stuck.terminate()
    stuck.wait()
    assert not seed.exists()


def test_a_seed_that_etcd_refuses_or_a_cache_that_cannot_be_written_fails_no_start(davit, seeds):
    small = {"ETCD_MAX_TXN_OPS": "20"}
    log_of_start(davit, env=small)
    assert "going on without a seed" in log_of_start(davit, "--fast", env=small)
    shutil.rmtree(seeds)
    seeds.write_text("in the way")
    assert LOADED not in log_of_start(davit)


def test_few_seeds_are_kept_and_none_of_encrypted_data(davit, seeds):
    key = davit.init("keys", "--production").pki / "encryption.yaml"
    log_of_start(davit, "-c", davit.write(arguments(encryption_provider_config=[str(key)])))
    assert not seeds.exists()
    for age in range(12):
        os.utime(davit.write("old", f"cache/davit/seeds/{age}"), (1000 - age, 1000 - age))
    log_of_start(davit)
    assert sorted(path.name for path in seeds.iterdir() if len(path.name) < 3) == list("0123456")
