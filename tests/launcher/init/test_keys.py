"""Users' kubeconfigs, and the replacement of keys."""
import datetime
import itertools
import json
import shutil
import subprocess
from base64 import b64decode

import pytest
import yaml
from cryptography import x509

from cluster_commands import succeed, up
from faults import RENAMES, killed_at
from harness import Cluster, nested, wait_for
from users import User
from writers import CONFIG_MAPS, writing

BEGIN, FINISH = ["--rotate-authorities", "begin"], ["--rotate-authorities", "finish"]
OFFLINE_FINISH = [*FINISH, "--ignore-nodes"]


def certificate_of(user):
    data = yaml.safe_load(user.kubeconfig.read_text())["users"][0]["user"]
    return x509.load_pem_x509_certificate(b64decode(data["client-certificate-data"]))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


def new_token(cluster):
    cluster.kubectl("create", "serviceaccount", "a", check=False)
    return cluster.kubectl("create", "token", "a").stdout.strip()


def status_with(cluster, token):
    return cluster.request("GET", "/api", identity=None,
                           headers={"Authorization": f"Bearer {token}"})[0]


@pytest.mark.parametrize("words, days", [([], 90), (["--days", "2"], 2)])
def test_a_users_certificate_has_the_names_as_typed(cluster, davit, words, days):
    before = contents(cluster.folder)
    certificate = certificate_of(User(davit, "--dir", cluster.folder, "--user", "é/O=x, y: z",
                                      "--group", "a,b", "--group", "c", *words))
    assert sorted(part.value for part in certificate.subject) == ["a,b", "c", "é/O=x, y: z"]
    left = certificate.not_valid_after - datetime.datetime.utcnow()
    assert round(left / datetime.timedelta(days=1)) == days
    assert contents(cluster.folder) == before


@pytest.mark.parametrize("words, message", [
    (["kubeconfig", "--dir", "cluster", "--group", "g"], "need --user"),
    (["kubeconfig", "web", "--dir", "cluster"], "not both"),
    (["kubeconfig", "--dir", "cluster", "--user", "a\nb"], "printable"),
    (["kubeconfig", "--dir", "cluster", "--user", ""], "--user"),
    (["kubeconfig", "--dir", "cluster", "--user", "a", "--days", "0"], "--days"),
    (["kubeconfig", "--dir", ".", "--user", "a"], "a folder that `davit init` made"),
    (["init", "cluster", "--renew", "--ignore-nodes"], "goes with --rotate-authorities finish"),
    (["init", "cluster", "--rekey"], "goes with --renew"),
    (["init", "cluster", "--rotate-authorities", "finish"], "no rotation has begun")])
def test_misuse_is_named(cluster, davit, words, message):
    result = davit(*words)
    assert result.returncode != 0 and message in result.stderr and not result.stdout


def test_a_test_clusters_user_has_no_rights(davit):
    up(davit, "web")
    ann = User(davit, "web", "--user", "ann", "--group", "dev")
    assert json.loads(ann("auth", "whoami", "-o", "json").stdout)["status"]["userInfo"][
        "groups"] == ["dev", "system:authenticated"]
    assert "forbidden" in ann("get", "pods", check=False).stderr


@pytest.mark.parametrize("name", ["ca.key", "etcd-ca.key", "server.key"])
def test_renewal_fails_on_a_missing_key_and_names_it(cluster, davit, name):
    (cluster.pki / name).unlink()
    before = contents(cluster.folder)
    result = davit("init", "cluster", "--renew")
    assert (result.returncode, result.stdout) == (1, "") and f"pki/{name}: No such" in result.stderr
    assert contents(cluster.folder) == before


def test_rekeying_replaces_every_key_and_old_tokens_still_work(cluster, davit):
    server = cluster.run()
    token, before = new_token(cluster), contents(cluster.pki)
    assert "Reload" in succeed(davit, "init", "cluster", "--renew", "--rekey")
    assert {str(name) for name, text in contents(cluster.pki).items()
            if name.suffix == ".key" and text == before[name]} == {
        "ca.key", "etcd-ca.key", "proxy-ca.key", "node-signer.key"}
    for key in cluster.pki.glob("*ca.key"):
        key.unlink()
    assert server.reload()["result"] == "applied"
    newer = new_token(cluster)
    assert newer.split(".")[0] != token.split(".")[0], "the key's id is in the header"
    assert [status_with(cluster, each) for each in (token, newer)] == [200, 200]


def test_a_rotation_loses_no_write_and_shuts_the_old_credentials_out(cluster, davit):
    def step(name):
        succeed(davit, "init", "cluster", "--rotate-authorities", name)
        assert server.reload()["result"] == "applied"
        writer.await_more()

    server = cluster.run(nested("kubernetesMasterConfig.controllerArguments.leader-elect", "false"),
                         words=["--controllers", "csrsigning,root-ca-cert-publisher"])
    old_token, old_admin = new_token(cluster), shutil.copy(cluster.admin, davit.folder / "old.pem")
    with writing(cluster, 0.1) as writer:
        step("begin")
        assert status_with(cluster, old_token) == 200
        wait_for(lambda: cluster.request("GET", f"{CONFIG_MAPS}/kube-root-ca.crt")[1].get(
            "data") == {"ca.crt": (cluster.pki / "ca.crt").read_text()}, "pods' new trust")
        writer.cluster = Cluster(davit, cluster.folder)
        handed_out = User(davit, "--dir", cluster.folder)
        token = new_token(writer.cluster)
        step("finish")
    stored = json.loads(handed_out("get", "--raw", CONFIG_MAPS).stdout)["items"]
    assert {item["metadata"]["name"] for item in stored} >= set(writer.acknowledged)
    assert cluster.request("GET", CONFIG_MAPS, identity=old_admin)[0] == 401
    assert [status_with(cluster, each) for each in (old_token, token)] == [401, 200]
    assert cluster.command("check", words=["--strict"]).returncode == 0
    assert [child["restarts"] for child in server.snapshot()["children"]] == [0, 0, 0]
    published = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
    cluster.change("DELETE", published)
    wait_for(lambda: cluster.request("GET", published)[1].get("data", {}).get(
        "client-ca-file") == (cluster.pki / "client-ca.crt").read_text(), "the new ones alone")


def test_a_rotation_survives_a_lost_key_and_another_current_context(cluster, davit):
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    for kind, body in (("cluster", {"server": "https://127.0.0.1:9"}), ("user", {"token": "x"}),
                       ("context", {"cluster": "other", "user": "other"})):
        config[f"{kind}s"].append({"name": "other", kind: body})
    davit.write({**config, "current-context": "other"}, "cluster/admin.kubeconfig")
    succeed(davit, "init", "cluster", "--rotate-authorities", "begin")
    (cluster.pki / "ca.key").unlink()
    assert "ca.key" in davit("init", "cluster", "--rotate-authorities", "finish").stderr
    for step in (BEGIN, OFFLINE_FINISH):
        result = davit("init", "cluster", *step)
        assert (result.returncode, result.stderr) == (0, "")
    assert (cluster.pki / "ca.crt").read_text().count("BEGIN") == 1
    assert (cluster.pki / "service-accounts.pub").read_text().count("BEGIN") == 1
    authority = x509.load_pem_x509_certificate((cluster.pki / "ca.crt").read_bytes())
    assert certificate_of(cluster).issuer == authority.subject
    assert f":{cluster.port}" in succeed(davit, "kubeconfig", "--dir", "cluster", "--user", "ann")


@pytest.mark.parametrize("earlier, words", [
    ([], ["--renew", "--rekey"]), ([], BEGIN), (BEGIN, OFFLINE_FINISH)])
def test_each_step_can_be_run_again_after_a_kill(cluster, davit, earlier, words):
    if earlier:
        succeed(davit, "init", "cluster", *earlier)
    cut_off = 0
    for count in itertools.count(1):
        folder = shutil.copytree(cluster.folder, davit.folder / f"copy-{count}")
        if not killed_at(davit, RENAMES, count, "init", folder, *words):
            break
        if (folder / "pki/.journal").exists():
            result = davit("check", "-c", folder / "master-config.yaml")
            assert result.returncode == 1 and "run that command again" in result.stderr
            cut_off += 1
        succeed(davit, "init", folder, *words)
        succeed(davit, "check", "--strict", "-c", folder / "master-config.yaml")
        assert (folder / "pki/ca.crt").read_text().count("BEGIN") == 1 + ("begin" in words)
        added = set(contents(folder)) - set(contents(cluster.folder))
        assert {path.name for path in added} <= {".rotation"}
    assert count > 5 and cut_off > 0


@pytest.mark.parametrize("steps", [
    [["--renew"]], [["--renew", "--rekey"]], [BEGIN, OFFLINE_FINISH]])
def test_an_external_etcds_own_certificates_are_left_alone(cluster, davit, steps):
    def make(name, *words):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                        f"/CN=their-{name}", "-keyout", f"{name}.key", "-out", f"{name}.crt",
                        *words], cwd=cluster.pki, check=True, capture_output=True)

    make("etcd-ca")
    make("etcd-client", "-CA", "etcd-ca.crt", "-CAkey", "etcd-ca.key")
    (cluster.pki / "etcd-ca.key").unlink()
    before = contents(cluster.pki)
    results = [davit("init", "cluster", *words) for words in steps]
    assert {result.returncode for result in results} == {0}
    assert "davit did not make" in results[0].stderr and "etcd-ca.crt" in results[0].stderr
    changed = {str(name) for name, text in contents(cluster.pki).items()
               if text != before.get(name)}
    assert "server.crt" in changed and not [name for name in changed if name.startswith("etcd")]


def test_an_etcd_of_another_davits_folder_keeps_its_certificates(cluster, davit):
    theirs = davit.init("other").pki
    names = ("etcd-ca.crt", "etcd-client.crt", "etcd-client.key")
    for name in names:
        shutil.copy(theirs / name, cluster.pki)
    for step in (BEGIN, OFFLINE_FINISH):
        succeed(davit, "init", "cluster", *step)
    assert all((cluster.pki / name).read_text() == (theirs / name).read_text() for name in names)
