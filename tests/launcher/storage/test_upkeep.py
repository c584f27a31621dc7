"""A full etcd, and data that is lost, swapped, too new or encrypted."""
import contextlib
import itertools
import os
import shutil
import signal

import pytest

from faults import SMALL_QUOTA, churn, filled, small_disk
from harness import apiserver, arguments, nested, quietly, wait_for
from storage import Gateway, start_etcd
from writers import CONFIG_MAPS, stored_names

TINY_QUOTA = {"ETCD_QUOTA_BACKEND_BYTES": str(8 << 20)}


def alarms(cluster):
    return Gateway(cluster).call("maintenance/status").get("errors")


def fill(cluster):
    """Write until that fails."""
    for number in itertools.count():
        if (status := churn(cluster, number)) not in (200, 201):
            assert status == 500
            return
        assert number < 2000


def test_a_database_full_of_history_recovers_by_itself(cluster, davit):
    server = cluster.run(env=SMALL_QUOTA, status=True)
    assert "its quota is 32.0 MiB" in davit("status", env=server.env).stdout
    fill(cluster)
    assert server.status("/readyz")[0] == 503 or not alarms(cluster)
    wait_for(lambda: churn(cluster, -1) == 200 and server.snapshot()["ready"], "recovery", 30)
    assert not alarms(cluster) and "NOSPACE" in server.log and "can be skipped" not in server.log
    assert server.metric("davit_etcd_size_bytes") < 8 << 20
    assert server.metric("davit_etcd_defragmentations_total") == 1
    assert [child["restarts"] for child in server.snapshot()["children"]] == [0, 0]


def test_live_data_that_fills_it_is_named_and_a_larger_quota_mends_it(cluster):
    server = cluster.run(env=TINY_QUOTA, status=True)
    for number in itertools.count():
        assert churn(cluster, number, f"big-{number}") == 201
        if "past 80% of its quota" in server.snapshot()["storage"].get("warning", ""):
            break
    names = (f"more-{number}" for number in itertools.count())
    wait_for(lambda: churn(cluster, 0, next(names)) != 201 and "live data fills" in server.log,
             "the verdict")
    status = server.snapshot()
    assert alarms(cluster) and not status["ready"] and server.metric("davit_etcd_alarm") == 1
    assert "etcd: it has raised the alarm NOSPACE, and live data fills" in status["summary"]
    assert "past 80% of its quota" in server.log
    server.process.kill()
    server.wait()
    cluster.run(env={**server.env, **SMALL_QUOTA})
    assert not alarms(cluster) and churn(cluster, 0, "fits") == 201


def test_a_full_disk_is_named_and_room_on_it_is_enough(cluster, davit):
    with small_disk(cluster.folder / "etcd", "200m") as disk:
        server = cluster.run(env=TINY_QUOTA)
        for number in range(80):
            assert churn(cluster, number, f"big-{number}") == 201
        with filled(disk, spare=5 << 20):
            fill(cluster)
            server.wait_for_log("and its disk is full")
            assert not server.snapshot()["ready"]
        wait_for(lambda: churn(cluster, -1) == 200 and server.snapshot()["ready"], "recovery")
        server.stop()


def test_history_is_not_taken_for_data_that_needs_room(cluster):
    """A client that keeps writing raises the alarm again in the very commit that clears it."""
    with small_disk(cluster.folder / "etcd", "200m") as disk:
        server = cluster.run(env=TINY_QUOTA)
        gateway = Gateway(cluster)

        def write_until_defragmented():
            while "defragmenting" not in server.log and "its disk is full" not in server.log:
                with contextlib.suppress(AssertionError, OSError):
                    gateway.call("kv/put", key=b"/insistent", value=b"x" * 50000)

        with filled(disk, spare=11 << 20):
            write_until_defragmented()
            wait_for(lambda: churn(cluster, -1) in (200, 201) and server.snapshot()["ready"],
                     "recovery")
        assert "its disk is full" not in server.log
        server.stop()


def test_an_external_etcd_is_only_reported(cluster, davit):
    gateway = start_etcd(cluster, "--quota-backend-bytes=8388608")
    del cluster.settings["etcdConfig"]
    davit.write(cluster.settings, "cluster/master-config.yaml")
    server = cluster.run()
    fill(cluster)
    server.wait_for_log("disarm the alarm, with etcdctl")
    storage = server.snapshot()["storage"]
    assert (storage["embedded"], storage["alarm"]) == (False, True)
    assert gateway.call("kv/range", key=b"x", revision=1) and alarms(cluster)
    older = cluster.command("check", words=["--apiserver", apiserver("1.33")], env=server.env)
    assert "is a downgrade" in older.stderr


@pytest.mark.usefixtures("stand_in")
def test_require_data_refuses_an_empty_folder_of_which_nothing_is_remembered(cluster, davit):
    state = {"DAVIT_STATE_DIR": str(davit.folder / "state")}
    for result in (cluster.command("check", words=["--require-data"]).stderr,
                   cluster.start(words=["--require-data"]).failure()):
        assert "holds no etcd data" in result and "davit restore" in result
    assert not (cluster.folder / "etcd").exists()
    first = cluster.run(env=state)
    assert "starting a new, empty cluster" in first.log and "GONE" not in first.log
    first.stop()
    (cluster.folder / "etcd/member/wal").rename(davit.folder / "wal")
    assert "but not its write-ahead log" in cluster.start().failure()
    (davit.folder / "wal").rename(cluster.folder / "etcd/member/wal")

    second = cluster.run(env=state, words=["--require-data"])
    assert "empty cluster" not in second.log
    shutil.rmtree(cluster.folder / "etcd")
    os.kill(second.pid("etcd"), signal.SIGKILL)
    assert "holds no etcd data" in second.failure()


def test_the_server_is_restarted_if_etcd_comes_back_with_other_data(cluster, davit):
    data = cluster.folder / "etcd"
    server = cluster.run(nested("kubernetesMasterConfig.controllerArguments.leader-elect", "false"),
                         words=["--controllers", "serviceaccount"])
    before = [server.pid(name) for name in ("kube-apiserver", "kube-controller-manager")]
    with server.recovering():
        os.kill(server.pid("etcd"), signal.SIGKILL)
    assert server.pid("kube-apiserver") == before[0], "the same data needs no restart"

    os.kill(server.pid("etcd"), signal.SIGSTOP)
    copy = shutil.copytree(data, davit.folder / "copy")
    os.kill(server.pid("etcd"), signal.SIGCONT)
    wait_for(quietly(lambda: cluster.request(
        "POST", CONFIG_MAPS, {"metadata": {"name": "later"}})[0] == 201), "a write")
    with server.recovering():
        data.rename(davit.folder / "gone")
        copy.rename(data)
        assert "its data folder was moved or replaced" in server.snapshot()["summary"]
        os.kill(server.pid("etcd"), signal.SIGKILL)
    assert server.pid("kube-apiserver") != before[0]
    assert server.pid("kube-controller-manager") != before[1]
    assert [child["restarts"] for child in server.snapshot()["children"]][:2] == [2, 0]
    assert "later" not in stored_names(cluster)
    assert cluster.request("GET", f"{CONFIG_MAPS}/later?resourceVersion=0")[0] == 404


@pytest.mark.parametrize("version, mistakes", [("1.34", ["another key", "no key"]),
                                               ("1.25", ["another key"])])
def test_objects_that_cannot_be_decrypted_are_named(davit, version, mistakes):
    cluster = davit.init("cluster", "--production")
    common = [arguments(shutdown_delay_duration="0s", authorization_mode="RBAC"),
              nested("auditConfig.enabled", False)]
    words = ["--apiserver", apiserver(version), "--without", "all"]
    cluster.run(*common, words=words).stop()
    other = davit.init("other", "--production").pki / "encryption.yaml"
    for mistake in mistakes:
        keys = [str(other)] if mistake == "another key" else []
        server = cluster.start(*common, arguments(encryption_provider_config=keys), words=words)
        server.wait_for_log("davit: warning: kube-apiserver: stored objects cannot be decrypted")
        assert "informer-sync" not in "\n".join(server.own_lines)
        if version == "1.34":
            wait_for(lambda: "cannot be decrypted" in server.snapshot()["summary"], "the status")
        server.finish()
