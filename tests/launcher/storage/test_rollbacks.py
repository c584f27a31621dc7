"""No restore, reload or rollback leaves a cluster without the keys that its data needs."""
import os
import signal
from base64 import b64encode

import pytest

from cluster_commands import succeed
from harness import BINARIES, OLD_ETCD, arguments, wait_for
from sharing import SharedCluster

SECRETS = "/api/v1/namespaces/kube-system/secrets"


def write_keys(cluster, resource="secrets", **secrets):
    keys = [{"name": name, "secret": b64encode(secret.encode() * 32).decode()}
            for name, secret in secrets.items()]
    return arguments(encryption_provider_config=str(cluster.davit.write({
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
        "resources": [{"resources": [resource], "providers": [{"secretbox": {"keys": keys}}]}],
    }, "encryption.yaml")))


@pytest.fixture
def encrypted(davit):
    cluster = SharedCluster(davit)
    cluster.layer = write_keys(cluster, old="a")
    cluster.serve(cluster.layer)
    cluster.create(SECRETS, {"metadata": {"name": "s"}})
    return cluster


def test_a_key_goes_only_once_no_current_value_names_it(encrypted, davit):
    cluster, server = encrypted, encrypted.server
    succeed(davit, "backup", "early.db", env=server.env)
    for keys in ({"old": "b"}, {"new": "b"}):
        write_keys(cluster, **keys)
        outcome = server.reload()
        assert outcome["result"] == "refused" and 'the secretbox key "old"' in outcome["reason"]
    write_keys(cluster, "configmaps", old="a")
    for said in (server.reload()["reason"], davit("backup", "a.tar", env=server.env).stderr):
        assert 'the secretbox key "old" in the entry for secrets,' in said
        assert "the provider identity in the entry for configmaps," in said
    assert len(server.children) == 2

    write_keys(cluster, new="b", old="a")
    assert server.reload()["result"] == "applied"
    cluster.change("DELETE", f"{SECRETS}/s")
    cluster.kubectl("annotate", "-n", "kube-system", "secrets", "--all", "rewritten=yes")
    write_keys(cluster, new="b")
    assert server.reload()["result"] == "applied"
    succeed(davit, "backup", "late.db", env=server.env)
    server.stop()

    assert b"secretbox:v1:old:" in (davit.folder / "late.db").read_bytes(), "in its history"
    assert cluster.command("restore", cluster.layer, words=["late.db"]).returncode == 0
    for layers in ([cluster.layer], []):
        result = cluster.command("restore", *layers, words=["early.db"])
        assert result.returncode == 1 and 'the secretbox key "old"' in result.stderr
    assert len(list(cluster.folder.glob("etcd/before-restore-*"))) == 1
    result = cluster.command("restore", cluster.layer, words=["early.db", "--allow-missing-keys"])
    assert "Restored" in result.stdout and "You can start" not in result.stdout


def test_a_key_of_the_right_name_and_the_wrong_secret_passes_nowhere(encrypted, davit):
    cluster, server = encrypted, encrypted.server
    providers = {"aescbc": "c", "aesgcm": "g", "secretbox": "a"}

    def write(first, wrong=None):
        davit.write({
            "apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
            "resources": [{"resources": ["secrets"], "providers": [{name: {"keys": [{
                "name": "old",
                "secret": b64encode((b"x" if name == wrong else providers[name].encode()) * 32
                                    ).decode()}]}}
                for name in sorted(providers, key=lambda name: name != first)]}]},
            "encryption.yaml")

    for name in ("aescbc", "aesgcm"):
        write(name)
        assert server.reload()["result"] == "applied"
        cluster.create(SECRETS, {"metadata": {"name": name}})
    succeed(davit, "backup", "good.tar", env=server.env)
    good = (davit.folder / "good.tar").read_bytes()
    for name in providers:
        write(name, wrong=name)
        for result in (davit("backup", "good.tar", env=server.env),
                       cluster.command("restore", cluster.layer, words=["good.tar"])):
            assert result.returncode == 1
            assert f'the {name} key "old" with another secret' in result.stderr
    assert (davit.folder / "good.tar").read_bytes() == good
    davit.write("resources: [", "encryption.yaml")
    said = cluster.command("restore", cluster.layer, words=["good.tar"]).stderr
    assert "is of no use" in said and "encryption.yaml:" in said


def test_a_rollback_gets_a_webhooks_last_good_kubeconfig_with_its_relative_paths(cluster, davit):
    good = {"apiVersion": "v1", "kind": "Config", "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:9",
                                                   "certificate-authority": "cluster/pki/ca.crt"}}]}
    path = davit.write(good, "webhook.yaml")
    server = cluster.run(arguments(authentication_token_webhook_config_file=str(path)))
    davit.write({**good, "current-context": "typo"}, path.name)
    assert server.reload()["result"] == "rolled-back" and server.snapshot()["ready"]


def test_starts_that_fail_after_an_upgrade_of_etcd_keep_the_first_copy(cluster):
    cluster.run(words=["--etcd", OLD_ETCD]).stop()
    for is_first in (True, False):
        server = cluster.start(arguments(goaway_chance=0.9))
        server.failure()
        assert ("-before-upgrade.db" in server.log) == is_first
        assert "downgrade" in cluster.command("check", words=["--etcd", OLD_ETCD]).stderr


def test_a_rollback_uses_the_last_good_content_and_a_reload_retries_a_broken_child(encrypted):
    cluster, server = encrypted, encrypted.server
    write_keys(cluster, too_long="xx", old="a")
    assert server.reload()["result"] == "rolled-back"
    assert cluster.request("GET", f"{SECRETS}/s")[0] == 200
    write_keys(cluster, old="a")
    assert server.reload()["result"] == "unchanged"

    write_keys(cluster, old="b")
    os.kill(server.pid("kube-apiserver"), signal.SIGKILL)
    wait_for(lambda: "cannot be decrypted" in str(server.snapshot()), "the diagnosis")
    write_keys(cluster, old="a")
    server.reload()
    assert "gets another try" in server.log and cluster.request("GET", f"{SECRETS}/s")[0] == 200


def test_a_rollback_keeps_an_etcd_that_has_upgraded_the_data(cluster, davit):
    link, overlay = davit.folder / "etcd", davit.write({})
    link.symlink_to(OLD_ETCD)
    server = cluster.run(overlay, words=["--etcd", link])
    link.unlink()
    link.symlink_to(BINARIES / "etcd")
    davit.write(arguments(goaway_chance=0.9), overlay.name)
    assert server.reload()["result"] == "rolled-back"
    assert os.readlink(f"/proc/{server.pid('etcd')}/exe") == str((BINARIES / "etcd").resolve())
    wait_for(lambda: '"3.5.' in (cluster.folder / "etcd/member/last-served.json").read_text(),
             "the record")
