"""`davit backup FILE.tar` and `davit restore FILE.tar --into DIR`."""
import hashlib
import http.server
import io
import json
import os
import random
import shutil
import socketserver
import stat
import subprocess
import tarfile
import threading
from types import SimpleNamespace

import pytest
import yaml

import quotas
import sccs
from cluster_commands import succeed
from harness import BINARIES, Cluster, apiserver, arguments, nested, wait_for
from storage import start_etcd

MANIFEST = "davit-archive.json"
SECRET = "/api/v1/namespaces/one/secrets/s"


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def lost(module_davit):
    """All that is left of a cluster whose files were in several places."""
    davit, machine = module_davit, module_davit.folder / "machine"
    cluster = davit.init("machine/etc", "--production", "--data-dir", machine / "var/etcd")
    davit.write("hunter2", "machine/hooks/token")
    davit.write({"apiVersion": "v1", "kind": "Config", "users": [
        {"name": "*", "user": {"tokenFile": "token"}}]}, "machine/hooks/kubeconfig")
    admission = davit.write({"kind": "AdmissionConfiguration", "plugins": [
        {"name": "ValidatingAdmissionWebhook", "configuration": {
            "kubeConfigFile": str(machine / "hooks/kubeconfig")}}]}, "machine/admission.yaml")
    overlay = davit.write("\ufeff# é, kept as typed\r\n" + yaml.safe_dump({**sccs.ON, **arguments(
        shutdown_delay_duration="0s", admission_control_config_file=str(admission),
    )}).replace("\n", "\r\n"), "machine/etc/overlay.yaml")
    davit.write("mine", "machine/etc/notes/réad me")
    davit.write("a log", "machine/etc/old.log")
    (cluster.folder / "linked").symlink_to(machine)
    (cluster.folder / "dangling").symlink_to("nowhere")
    cluster.pki.symlink_to(cluster.pki.rename(machine / "keys"))
    davit.write(bytes(9 << 20), "machine/etc/program").chmod(0o755)
    server = cluster.run(overlay)
    pods = quotas.namespace(cluster, "one", "blue")
    quotas.create(cluster, "blue", {"pods": "2"})
    cluster.create(pods, sccs.pod("before"))
    cluster.create(SECRET[:-2], {"metadata": {"name": "s"}, "data": {"k": "dg=="}})
    sccs.let_everyone_make_pods(cluster)
    made = SimpleNamespace(
        archive=davit.folder / "all.tar", ranges=sccs.ranges(cluster)["one"], machine=machine,
        kubeconfig=davit.write(succeed(davit, "kubeconfig", "--dir", cluster.folder, "--user=a")),
        output=succeed(davit, "backup", "all.tar", env=server.env),
        listed=json.loads(succeed(davit, "backup", "b.db", "-o", "json", env=server.env))["keep"],
        snapshot=davit.folder / "b.db")
    server.stop()
    shutil.rmtree(machine)
    return made


def test_the_archive_alone_brings_the_cluster_back_elsewhere(lost, davit):
    assert "holds the config and the keys" in lost.output
    assert stat.S_IMODE(lost.archive.stat().st_mode) == 0o600
    folder, before = davit.folder / "a #new: placé", set(tree(davit.folder))
    env = {"XDG_CACHE_HOME": str(davit.folder / "cache")}
    output = succeed(davit, "restore", lost.archive, "--into", folder, env=env)
    assert "You can start davit now" in output and "v1.34.3" in output
    assert all(folder in (path, *path.parents) for path in set(tree(davit.folder)) - before)
    assert not lost.machine.exists() and not any(
        (folder / name).exists() for name in ("old.log", "linked", "program"))
    assert (folder / "notes/réad me").read_text() == "mine"
    assert "# é, kept as typed" in (folder / "overlay.yaml").read_text()
    assert stat.S_IMODE((folder / "pki/ca.key").stat().st_mode) == 0o600

    succeed(davit, "check", "--strict", "--controllers", "all", "-c", folder / "master-config.yaml")
    succeed(davit, "init", folder, "--renew")
    succeed(davit, "kubeconfig", "--dir", folder, "--user", "bob")
    cluster = Cluster(davit, folder)
    older = cluster.command("check", folder / "overlay.yaml",
                            words=["--apiserver", apiserver("1.33")])
    assert "a downgrade" in older.stderr
    cluster.run(folder / "overlay.yaml", words=["--require-data"])
    assert cluster.request("GET", SECRET)[1]["data"] == {"k": "dg=="}
    subprocess.run([BINARIES / "kubectl", "--kubeconfig", lost.kubeconfig, "get", "-n", "one",
                    "pod/before"], env=davit.env, check=True)
    assert [cluster.request("POST", "/api/v1/namespaces/one/pods", sccs.pod(name))[0]
            for name in ("second", "third")] == [201, 403]
    sccs.namespace(cluster, "two")
    new = wait_for(lambda: sccs.ranges(cluster)["two"], "its ranges")
    assert sccs.ranges(cluster)["one"] == lost.ranges and new[sccs.UIDS] != lost.ranges[sccs.UIDS]
    assert not lost.machine.exists()


def test_a_snapshot_lists_all_that_the_archive_holds_and_has_no_key(lost):
    with tarfile.open(lost.archive) as archive:
        names = [name.removeprefix("cluster/") for name in archive.getnames()[1:-1]]
        key = archive.extractfile("cluster/pki/ca.key").read()
    assert {".davit-format", "pki/etcd-ca.key", f"files{lost.machine}/hooks/token"} <= set(names)
    assert sorted(lost.listed) == sorted(
        name.removeprefix("files") if name.startswith("files/") else f"{lost.machine}/etc/{name}"
        for name in names)
    assert key not in lost.snapshot.read_bytes()


def test_it_overwrites_nothing_and_leaves_nothing_if_it_fails(lost, davit):
    davit.write("mine", "full/master-config.yaml")
    (davit.folder / "empty").mkdir()
    before = tree(davit.folder)
    assert "never overwrites" in davit("restore", lost.archive, "--into", "full").stderr
    for folder in ("empty", "absent"):
        result = davit("restore", lost.archive, "--into", folder, "--etcdutl", "/bin/false")
        assert result.returncode == 1
    assert "no archive" in davit("restore", lost.snapshot, "--into", "absent").stderr
    assert davit("restore", lost.archive).returncode == 2
    assert tree(davit.folder) == before


def rebuilt(change):
    """The archive after `change`, which gets its manifest and a list of [header, content]."""
    def spoil(data):
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            entries = [[each, archive.extractfile(each).read()] for each in archive]
        manifest = json.loads(entries[0][1])
        change(manifest, entries)
        entries[0][1] = json.dumps(manifest).encode()
        result = io.BytesIO()
        with tarfile.open(fileobj=result, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for header, content in entries:
                header.size = len(content)
                archive.addfile(header, io.BytesIO(content))
        return result.getvalue()
    return spoil


def adding(name, content=b"", **fields):
    def change(manifest, entries):
        header = tarfile.TarInfo(name)
        for field, value in fields.items():
            setattr(header, field, value)
        manifest["files"][name.removeprefix("cluster/")] = {
            "sha256": hashlib.sha256(content).hexdigest(), "moves": {}}
        entries.insert(1, [header, content])
    return rebuilt(change)


def without_move(manifest, _):
    moves = manifest["files"]["master-config.yaml"]["moves"]
    del moves[next(path for path, name in moves.items() if name == "etcd")]


HOSTILE = {
    "cut in a file": (lambda data: data[:data.index(b"BEGIN")], "cut off"),
    "cut in the snapshot": (lambda data: data[:-100000], "cut off"),
    "cut between entries": (rebuilt(lambda _, entries: entries.pop()), "cut off"),
    "a flipped bit in a key": (lambda data: data.replace(b"BEGIN", b"BEGIM", 1), "damaged"),
    "a flipped bit in the data": (lambda data: data.replace(b"/pods/one", b"/pods/onf"), "damaged"),
    "foreign": (lambda data: rebuilt(lambda _, entries: entries.reverse())(data), "not one that"),
    "later format": (rebuilt(lambda manifest, _: manifest.update(version=2)), "format"),
    "absolute": (adding("/tmp/x"), "not a plain file"),
    "dots": (adding("cluster/../../x"), "not a plain file"),
    "link": (adding("cluster/x", type=tarfile.SYMTYPE, linkname=".."), "not a plain file"),
    "hard link": (adding("cluster/x", type=tarfile.LNKTYPE, linkname="../x"), "not a plain file"),
    "device": (adding("cluster/x", type=tarfile.CHRTYPE), "not a plain file"),
    "huge": (adding("cluster/x", bytes(9 << 20)), "past the limits"),
    "twice": (adding("cluster/pki/ca.key"), "does not belong"),
    "data outside": (rebuilt(lambda manifest, _: manifest.update(data="../x")), "damaged"),
    "config outside": (rebuilt(lambda manifest, _: manifest.update(configs=["/x"])), "damaged"),
    "a config with its data outside": (rebuilt(without_move), "keeps etcd's data in"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_bad_archive_is_refused_with_nothing_written(lost, davit, name):
    spoil, message = HOSTILE[name]
    bad = davit.write(spoil(lost.archive.read_bytes()), "bad.tar")
    before = tree(davit.folder)
    result = davit("restore", bad, "--into", "new")
    assert result.returncode == 1 and message in result.stderr and "bad.tar" in result.stderr
    assert tree(davit.folder) == before and not lost.machine.exists()


def test_an_external_etcds_archive_has_its_files_and_names_those_it_lacks(cluster, davit):
    start_etcd(cluster).put("/some/other", b"data")
    external = davit.write({key: value for key, value in cluster.settings.items()
                            if key != "etcdConfig"}, "cluster/external.yaml")
    succeed(davit, "backup", "a.tar", "-c", external)
    assert "etcdutl snapshot restore" in succeed(davit, "restore", "a.tar", "--into", "new")
    subprocess.run([BINARIES / "etcdutl", "snapshot", "status", davit.folder / "new/snapshot.db"],
                   check=True)
    assert os.path.exists(davit.folder / "new/pki/ca.key")

    gone = nested("servingInfo.keyFile", str(davit.folder / "gone.key"))
    davit.write("lost", "cluster/1/2/3/4/5/6/7/8/9/file")
    (cluster.folder / "1/odd").symlink_to("x" * 300)
    result = davit("backup", "a.tar", *davit.layers([external, gone]))
    assert result.returncode == 1 and all(words in result.stderr for words in (
        "gone.key: No such file", "8/9 is more than 8 folders deep", "odd: File name too long"))
    shutil.rmtree(cluster.folder / "1")

    for resource, status in (("/events", 0), ("/pods", 1)):
        elsewhere = arguments(etcd_servers_overrides=f"{resource}#https://127.0.0.1:1")
        result = davit("backup", "a.tar", "-o", "json", *davit.layers([external, elsewhere]))
        assert result.returncode == status and resource in json.loads(result.stdout)["omits"]


def test_a_running_davit_that_names_no_config_gives_no_archive(davit):
    """Release 0.2.0 is such a one, and may still run when the new program is installed."""
    class Old(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")

    with socketserver.ThreadingUnixStreamServer(str(davit.folder / "status.sock"), Old) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        result = davit("backup", "a.tar", "--state-dir", davit.folder)
        server.shutdown()
    assert result.returncode == 1 and "too old" in result.stderr


def test_a_damaged_copy_of_the_database_never_crashes_the_reader(lost, cluster, davit):
    chance, whole = random.Random(1), lost.snapshot.read_bytes()[:-32]
    refused = 0
    for _ in range(12):
        damaged = bytearray(whole)
        for page in chance.sample(range(2, len(whole) // 4096), 8):
            damaged[page * 4096 + chance.randrange(8, 48)] = chance.randrange(256)
        result = davit("restore", davit.write(bytes(damaged), "db"), "--database-copy",
                       "-c", cluster.config, "--etcdutl", "/bin/false")
        assert result.returncode == 1
        refused += "damaged" in result.stderr
    assert refused > 0
