"""`davit backup` and `davit restore`."""
import gzip
import itertools
import json
import os
import re
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

import quotas
import sccs
from cluster_commands import succeed
from faults import RENAMES, killed_at, small_disk
from harness import BINARIES, arguments, free_port, nested, script, wait_for
from storage import Gateway, start_etcd
from writers import CONFIG_MAPS, stored_names, writing


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def restore(cluster, file, *overlays, words=()):
    return cluster.command("restore", *overlays, words=[file, *words])


@pytest.fixture(scope="module")
def running(module_davit):
    """A server, and a backup that has the ConfigMap `saved`."""
    cluster = module_davit.init()
    server = cluster.run()
    cluster.create(CONFIG_MAPS, {"metadata": {"name": "saved"}})
    succeed(module_davit, "backup", "good.db", env=server.env)
    return cluster, server, module_davit.folder / "good.db"


@pytest.fixture
def good(running):
    return running[2]


def test_a_backup_under_a_writer_restores_its_writes_quota_and_ranges(davit):
    cluster = davit.init("cluster", "--production")
    quick = arguments(shutdown_delay_duration="0s")
    server = cluster.run(quick, sccs.ON)
    pods = quotas.namespace(cluster, "one", "blue")
    quotas.create(cluster, "blue", {"pods": "2"})
    cluster.create(pods, sccs.pod("before"))
    cluster.create("/api/v1/namespaces/one/secrets",
                   {"metadata": {"name": "s"}, "data": {"k": "dg=="}})
    ranges = sccs.ranges(cluster)["one"]
    with writing(cluster, 0) as writer:
        writer.await_more(20)
        before = set(writer.acknowledged)
        output = succeed(davit, "backup", "b.db", env=server.env)
        writer.await_more()
    assert "pki/encryption.yaml (the encryption key" in output.splitlines()[2]
    assert stat.S_IMODE((davit.folder / "b.db").stat().st_mode) == 0o600
    subprocess.run([BINARIES / "etcdutl", "snapshot", "status", davit.folder / "b.db"], check=True)
    cluster.create(pods, sccs.pod("after"))
    server.stop()

    result = restore(cluster, "b.db")
    assert result.returncode == 0, result.stderr
    (aside,) = cluster.folder.glob("etcd/before-restore-*")
    assert str(aside) in result.stdout and (aside / "member/snap/db").is_file()
    cluster.run(quick, sccs.ON, words=["--require-data"])
    assert before <= stored_names(cluster) and writer.acknowledged[-1] not in stored_names(cluster)
    assert cluster.request("GET", "/api/v1/namespaces/one/secrets/s")[1]["data"] == {"k": "dg=="}
    assert [cluster.request("POST", pods, sccs.pod(name))[0] for name in ("after", "third")] == [
        201, 403]
    sccs.namespace(cluster, "two")
    wait_for(lambda: sccs.ranges(cluster)["two"], "its ranges")
    now = sccs.ranges(cluster)
    assert now["one"] == ranges and now["two"][sccs.UIDS] not in [
        others.get(sccs.UIDS) for name, others in now.items() if name != "two"]


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1:]


@pytest.mark.parametrize("spoil, message", [
    (lambda data: b"", "is empty"), (lambda data: data[:-1], "cut off"),
    (lambda data: data[:-32], "cut off"), (lambda data: data[:8192 + 32], "damaged"),
    (lambda data: flip(data, len(data) // 2), "damaged"), (lambda data: data + b"\n", "cut off"),
    (gzip.compress, "unpack it"), (lambda data: b"kind: Pod\n", "no snapshot of etcd")])
def test_a_bad_file_is_refused_with_nothing_changed(cluster, davit, good, spoil, message):
    davit.write("old", "cluster/etcd/member/wal/0.wal")
    before = contents(cluster.folder)
    result = restore(cluster, davit.write(spoil(good.read_bytes()), "bad.db"))
    assert result.returncode == 1 and message in result.stderr and "bad.db" in result.stderr
    assert contents(cluster.folder) == before


def test_another_etcds_snapshot_is_saved_but_not_restored(cluster, davit, good):
    start_etcd(cluster).put("/some/other", b"data")
    dead = "https://127.0.0.1:1"
    external = davit.write({key: value for key, value in cluster.settings.items()
                            if key != "etcdConfig"}, "cluster/external.yaml")
    urls = nested("etcdClientInfo.urls", [dead, *cluster.settings["etcdClientInfo"]["urls"]])
    report = json.loads(succeed(davit, "backup", "b.db", "-o", "json",
                                *davit.layers([external, urls])))
    assert report["bytes"] == (davit.folder / "b.db").stat().st_size and report["revision"] == 2
    assert "holds no Kubernetes cluster under" in restore(cluster, "b.db").stderr
    assert "under /other/" in restore(cluster, good, arguments(etcd_prefix="other")).stderr
    assert "under /," in restore(cluster, good, arguments(etcd_prefix="/")).stderr
    assert "has no etcdConfig" in davit("restore", good, "-c", external).stderr
    assert not (cluster.folder / "etcd").exists()


def test_plain_values_need_the_identity_provider_of_their_own_resource(cluster, davit, good):
    def said(resource, *more):
        key = {"aescbc": {"keys": [{"name": "k", "secret": "A" * 43 + "="}]}}
        keys = davit.write({"kind": "EncryptionConfiguration", "resources": [
            {"resources": [resource], "providers": [key, *more]}]})
        return restore(cluster, good, arguments(encryption_provider_config=str(keys)),
                       words=["--etcdutl", "/bin/false"]).stderr

    sccs_name = "securitycontextconstraints.security.openshift.io"
    for resource in ("configmaps", sccs_name):
        assert f"needs the provider identity in the entry for {resource}," in said(resource)
    for passing in (said("pods"), said("*.*", {"identity": {}})):
        assert "/bin/false exited" in passing


def test_restore_refuses_while_davit_runs(running):
    cluster, server, good = running
    result = restore(cluster, good)
    assert result.returncode == 1 and "stop davit first" in result.stderr
    assert os.listdir(cluster.folder / "etcd") == ["member"] and server.snapshot()["ready"]


def test_a_backup_replaces_only_a_backup_and_is_never_partial(running, davit):
    cluster, server, good = running
    mine = davit.write("mine", "out/mine.txt")
    assert "is no backup" in davit("backup", mine, env=server.env).stderr
    assert "No such file" in davit("backup", "absent/b.db", env=server.env).stderr
    target = shutil.copy(good, davit.folder / "out")
    cluster.create(CONFIG_MAPS, {"metadata": {"name": "newer-than-good"}})
    for calls in ("write", "fsync", RENAMES):
        assert killed_at(davit, calls, 1, "backup", target, "-c", cluster.config)
        assert open(target, "rb").read() == good.read_bytes()
    succeed(davit, "backup", target, env=server.env)
    assert b"newer-than-good" in open(target, "rb").read()
    assert sorted(os.listdir(davit.folder / "out")) == ["good.db", "mine.txt"]
    assert mine.read_text() == "mine"


def test_a_full_disk_leaves_the_old_backup_and_the_old_data(running, cluster, davit):
    _, server, good = running
    with small_disk(davit.folder / "small", good.stat().st_size * 3 // 2) as disk:
        shutil.copy(good, disk)
        davit.write("old", "small/member/wal/0.wal")
        before = contents(disk)
        result = davit("backup", disk / "good.db", env=server.env)
        assert result.returncode == 1 and "No space left on device" in result.stderr
        result = restore(cluster, good, nested("etcdConfig.storageDirectory", str(disk)))
        assert result.returncode == 1 and "no space left on device" in result.stderr
        assert contents(disk) == before


def test_a_restore_can_be_run_again_after_a_kill(cluster, davit, good):
    data = cluster.folder / "etcd"
    refusals = 0
    for count in itertools.count(1):
        shutil.rmtree(data, ignore_errors=True)
        davit.write("old", "cluster/etcd/member/wal/0.wal")
        if not killed_at(davit, RENAMES, count, "restore", good, "-c", cluster.config):
            break
        if not (data / "member").exists():
            assert "was cut off; run `davit restore` again" in cluster.start().failure()
            refusals += 1
        assert restore(cluster, good).returncode == 0
        assert [path.read_text() for path in data.glob("before-*/member/wal/0.wal")] == ["old"]
        assert not (data / "restoring").exists()
    assert refusals == 1
    cluster.run()
    assert "saved" in stored_names(cluster)


@pytest.mark.parametrize("calls, path, advice", [
    (RENAMES, "restoring/new/member", "run `davit restore` again"),
    ("rmdir unlinkat", "restoring", "the new data is in place")])
def test_a_late_failure_says_where_the_old_data_is(cluster, davit, good, calls, path, advice):
    davit.write("old", "cluster/etcd/member/wal/0.wal")
    pattern = ",".join(f"?{call}" for call in calls.split())
    result = subprocess.run(
        ["strace", "-o", "/dev/null", "-P", cluster.folder / "etcd" / path, "-e",
         f"inject={pattern}:error=EIO", davit.program, "restore", good, "-c", cluster.config],
        capture_output=True, text=True, env={**davit.env, "ASAN_OPTIONS": "detect_leaks=0"})
    (aside,) = cluster.folder.glob("etcd/before-restore-*")
    assert result.returncode == 1 and advice in result.stderr
    assert f"the old data is in {aside}" in result.stderr and (aside / "member/wal/0.wal").exists()


def test_the_revision_is_raised_where_the_tool_can(cluster, davit, good):
    def revision():
        status = subprocess.check_output([BINARIES / "etcdutl", "snapshot", "status", "-w", "json",
                                          cluster.folder / "etcd/member/snap/db"])
        return json.loads(status)["revision"]

    older = script(davit.folder / "older", f'[ "$3" = --help ] || exec {BINARIES}/etcdutl "$@"')
    assert "restart every client" in restore(cluster, good, words=["--etcdutl", older]).stdout
    before = revision()
    assert "revision was raised" in restore(cluster, good).stdout
    assert revision() == before + 1000000000


def test_only_a_tool_that_suits_the_etcd_is_used(cluster, davit, good):
    """No etcd 3.6 is packaged, so two scripts only say that they are of it."""
    def claiming(name, line):
        return script(davit.folder / name, f'case "$1" in *version) echo "{line}"; exit;; esac; '
                      f'exec {BINARIES}/{name} "$@"')

    for etcd, tool, status in (
            ("3.6.4", "3.4.16", 1), ("3.5.16", "3.6.4", 1), ("3.6.4", "3.5.16", 0)):
        result = restore(cluster, good, words=[
            "--etcd", claiming("etcd", f"etcd Version: {etcd}"),
            "--etcdutl", claiming("etcdutl", f"etcdctl version: {tool}")])
        assert result.returncode == status == ("may not start on" in result.stderr), result.stderr
        assert (cluster.folder / "etcd").exists() == (status == 0)


def test_it_says_that_davit_can_start_only_if_the_check_passes(cluster, good):
    assert "You can start davit now" in restore(cluster, good).stdout
    (cluster.pki / "proxy-ca.crt").unlink()
    result = restore(cluster, good)
    assert result.returncode == 1 and "You can start" not in result.stdout
    assert "proxy-ca.crt" in result.stderr and "the data is restored" in result.stderr


def test_a_database_without_its_log_is_restored_by_the_command_that_check_names(cluster, davit):
    server = cluster.run()
    cluster.create(CONFIG_MAPS, {"metadata": {"name": "saved"}})
    server.stop()
    shutil.rmtree(cluster.folder / "etcd/member/wal")
    advice = cluster.command("check").stderr
    command = re.search("`davit (restore .*) -c CONFIG`", advice)[1].split()
    assert "add --database-copy" in restore(cluster, command[1]).stderr
    cut = davit.write(Path(command[1]).read_bytes()[:16384], "cut.db")
    assert "damaged or cut off" in restore(cluster, cut, words=command[2:]).stderr
    result = restore(cluster, command[1], words=command[2:])
    assert result.returncode == 0 and "lacks the writes that were only in" in result.stderr
    cluster.run()
    assert "saved" in stored_names(cluster)


def test_a_plain_http_etcd_sends_its_whole_snapshot(cluster, davit):
    """With libcurl 7.88, the end of most answers stayed in a buffer."""
    url = f"http://127.0.0.1:{free_port()}"
    gateway = start_etcd(cluster, f"--listen-client-urls={Gateway(cluster).url},{url}")
    plain = {"etcdConfig": None, "etcdClientInfo": None}, nested("etcdClientInfo.urls", [url])
    for number in range(12):
        for part in range(1 if number else 20):
            gateway.put(f"/big/{number}/{part}", bytes(900000 + 4099 * number))
        result = cluster.command("backup", *plain, words=["b.db"])
        assert result.returncode == 0, result.stderr


def test_root_restores_for_the_folders_owner(cluster, good):
    if os.geteuid() != 0:
        pytest.skip("giving files away needs root")
    os.chown(cluster.folder, 1234, 1234)
    assert restore(cluster, good).returncode == 0
    assert {path.stat().st_uid for path in cluster.folder.glob("etcd/**/*")} == {1234}
    assert (cluster.folder / "etcd").stat().st_uid == 1234
    os.chown(cluster.folder / "etcd", 0, 1234)
    assert restore(cluster, good).returncode == 0
    assert (cluster.folder / "etcd/member/snap/db").stat().st_uid == 1234


def test_a_linked_member_folder_is_refused(cluster, davit, good):
    (cluster.folder / "etcd").mkdir()
    (cluster.folder / "etcd/member").symlink_to(davit.folder)
    assert "is a link" in restore(cluster, good).stderr


def test_a_backup_says_when_etcd_is_not_running(cluster, davit):
    result = cluster.command("backup", words=["b.db"])
    assert result.returncode == 1 and "only runs under `davit run`" in result.stderr
    assert not list(davit.folder.glob("b.db*"))
    assert "no davit holds" in davit("backup", "b.db").stderr
