"""A seeded mix of faults, under a writer and a user who tries to get past SCCs and a quota.

DAVIT_FAILURES and DAVIT_SEED choose another run.
"""
import contextlib
import itertools
import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import quotas
import sccs
from cluster_commands import processes, succeed
from faults import RENAMES, SMALL_QUOTA, filled, killed_at, small_disk
from harness import BINARIES, DAVIT, UNGUARDED, arguments, is_running, quietly, wait_for
from huge_pods import HUGE
from namespaces import Namespace, lend_port
from storage import Gateway
from writers import stored_names, writing

SEED = int(os.environ.get("DAVIT_SEED", 1))
POD_LIMIT = 3
ENVIRONMENT = {"DAVIT_STATE_DIR": "state", "DAVIT_LIVENESS_TIMEOUT": "4s",
               "DAVIT_RESTART": "always", "ETCD_SNAPSHOT_COUNT": "200", "ETCD_MAX_WALS": "2",
               **SMALL_QUOTA}


class Scenario:
    def __init__(self, cluster, seeded):
        self.cluster, self.davit, self.seeded = cluster, cluster.davit, seeded
        self.data = cluster.folder / "etcd"
        self.settings = itertools.count(100)
        self.good, self.writer, self.undone = {}, None, set()
        self.start()

    def configure(self, content):
        return self.davit.write(content, "overlay.yaml")

    def start(self):
        self.server = self.cluster.run(sccs.ON, self.configure(self.good), env=ENVIRONMENT)

    def signal(self, child, number):
        old = self.server.pid(child)
        os.kill(old, number)
        wait_for(lambda: self.server.pid(child) != old, f"a new {child}")

    def reload(self, content, result):
        self.configure(content)
        assert self.server.reload()["result"] == result

    def good_reload(self):
        self.good = arguments(event_ttl=f"{next(self.settings)}m")
        self.reload(self.good, "applied")

    def end_davit(self):
        children = [child["pid"] for child in self.server.snapshot()["children"] if "pid" in child]
        self.server.process.kill()
        self.server.wait()
        wait_for(lambda: not any(map(is_running, children)), "the children's end")

    def kill_davit(self):
        self.server.process.kill()
        self.server.wait()
        self.start()

    def assert_backup_is_whole_or_absent(self):
        file = self.davit.folder / "b.db"
        assert not file.exists() or subprocess.run(
            [BINARIES / "etcdctl", "snapshot", "restore", file, "--data-dir", f"{file}.trial"],
            capture_output=True).returncode == 0
        shutil.rmtree(f"{file}.trial", ignore_errors=True)

    def kill_backup(self):
        calls, count = self.seeded.choice([("write", self.seeded.randint(1, 9)), ("fsync", 1),
                                           ("fsync", 2), (RENAMES, 1)])
        assert killed_at(self.davit, calls, count, "backup", "b.db", "--state-dir", "state")
        self.assert_backup_is_whole_or_absent()

    def kill_etcd_under_backup(self):
        """Each of the backup's writes is slowed, so that it lasts."""
        for partial in self.davit.folder.glob("b.db.*"):
            partial.unlink()
        backup = self.davit.adopt(subprocess.Popen(
            ["strace", "-o", "/dev/null", "-e", "inject=write:delay_enter=5000", DAVIT, "backup",
             "b.db", "--state-dir", "state"], cwd=self.davit.folder, stdout=subprocess.DEVNULL,
            env={**self.davit.env, "ASAN_OPTIONS": "detect_leaks=0"}))
        wait_for(lambda: backup.poll() is not None or quietly(lambda: any(
            partial.stat().st_size for partial in self.davit.folder.glob("b.db.*")))(), "a piece")
        self.signal("etcd", signal.SIGKILL)
        assert backup.wait(120) in (0, 1)
        self.assert_backup_is_whole_or_absent()

    def kill_restore(self):
        saved = len(self.writer.acknowledged)
        succeed(self.davit, "backup", "b.db", "--state-dir", "state")
        self.end_davit()
        words = ["restore", "b.db", "-c", self.cluster.config]
        assert killed_at(self.davit, *self.seeded.choice(
            [("wait4", 2), ("syncfs", 1), (RENAMES, 1), (RENAMES, 2), ("rmdir", 1)]), *words)
        succeed(self.davit, *words)
        self.undone.update(self.writer.acknowledged[saved:])
        for old in self.data.glob("before-restore-*"):
            shutil.rmtree(old)
        self.start()

    def write_history(self):
        """Until etcd refuses it."""
        gateway = Gateway(self.cluster)
        with contextlib.suppress(OSError):
            for _ in range(40):
                gateway.put("/history", bytes(1 << 20))

    def kill_defragmentation(self):
        with open(self.server.log_file) as log:
            log.seek(0, os.SEEK_END)
            self.write_history()
            deadline = time.monotonic() + 90
            while "davit: defragmenting" not in (line := log.readline()):
                assert time.monotonic() < deadline
                time.sleep(0 if line else 0.001)
        if self.seeded.random() < 0.5:
            self.signal("etcd", signal.SIGKILL)
        else:
            self.kill_davit()

    def run_other_replica(self):
        """It has nothing on, and has a network of its own, so that it can take the same ports."""
        host = Namespace(self.davit, ["unshare", "--map-root-user", "--net"])
        lend_port(host, int(self.cluster.settings["etcdClientInfo"]["urls"][0].split(":")[-1]))
        other = self.cluster.run(sccs.ON, {"etcdConfig": None}, prefix=host.enter,
                                 words=[*UNGUARDED, "--skip-hook", quotas.HOOK])
        self.signal("kube-apiserver", signal.SIGKILL)
        wait_for(lambda: self.server.snapshot()["ready"], "readiness beside the other")
        other.process.kill()
        other.wait()
        host.end()

    def edit_registration(self):
        for path in (sccs.MUTATING, sccs.VALIDATING):
            for request in (("DELETE", path), ("PATCH", path, {"webhooks": []})):
                assert self.cluster.request(*request)[0] >= 400

    def send_huge_pods(self):
        bodies = [HUGE[name]() for name in self.seeded.sample(sorted(HUGE), 3)]
        with ThreadPoolExecutor(3) as pool:
            replies = pool.map(lambda body: self.cluster.request(
                "POST", "/api/v1/namespaces/limited/pods", body, headers=sccs.DEV), bodies)
        assert all(reply[0] >= 400 for reply in replies)

    def fill_disk(self):
        with filled(self.data):
            self.write_history()


FAULTS = {
    "SIGKILL of kube-apiserver": lambda scenario: scenario.signal("kube-apiserver", signal.SIGKILL),
    "SIGSTOP of kube-apiserver": lambda scenario: scenario.signal("kube-apiserver", signal.SIGSTOP),
    "SIGKILL of etcd": lambda scenario: scenario.signal("etcd", signal.SIGKILL),
    "SIGSTOP of etcd": lambda scenario: scenario.signal("etcd", signal.SIGSTOP),
    "good reload": Scenario.good_reload,
    "refused reload": lambda scenario: scenario.reload(arguments(no_such_flag="x"), "refused"),
    "rolled-back reload": lambda scenario: scenario.reload(
        arguments(goaway_chance=0.9), "rolled-back"),
    "SIGKILL of davit": Scenario.kill_davit,
    "SIGKILL of a backup": Scenario.kill_backup,
    "SIGKILL of etcd under a backup": Scenario.kill_etcd_under_backup,
    "SIGKILL of a restore": Scenario.kill_restore,
    "SIGKILL in a defragmentation": Scenario.kill_defragmentation,
    "edits of the registration": Scenario.edit_registration,
    "huge pods": Scenario.send_huge_pods,
    "a replica with another config": Scenario.run_other_replica,
    "full disk": Scenario.fill_disk,
}
COUNT = int(os.environ.get("DAVIT_FAILURES", len(FAULTS)))


def press_on_the_guards(cluster, pods, done):
    """Return how often each answer came. It keeps the quota full, and makes room now and then."""
    tally = {"admitted": 0, "over quota": 0, "privileged refused": 0}

    def attempt(number):
        status = cluster.request("POST", pods, sccs.privileged(f"x{number}"), headers=sccs.DEV)[0]
        assert status != 201
        tally["privileged refused"] += status == 403
        status, reply, _ = cluster.request("POST", pods, sccs.pod(f"p{number}"), headers=sccs.DEV)
        tally["admitted"] += status == 201
        tally["over quota"] += "exceeded quota" in str(reply)
        status, reply, _ = cluster.request("GET", pods)
        names = [pod["metadata"]["name"] for pod in reply["items"]] if status == 200 else []
        assert len(names) <= POD_LIMIT and all(name.startswith("p") for name in names)
        if len(names) == POD_LIMIT and number % 3 == 0:
            cluster.request("DELETE", f"{pods}/{names[0]}")

    for number in itertools.count():
        quietly(lambda: attempt(number))()
        if done.wait(0.1):
            return tally


@pytest.fixture
def faults(cluster):
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(small_disk(cluster.folder / "etcd", "900m"))
            yield list(FAULTS)
        except pytest.skip.Exception as reason:
            print(f"leaving out the other replica and the full disk: {reason}")
            yield list(FAULTS)[:-2]


def test_no_write_is_lost_no_guard_is_passed_and_davit_gets_ready_again(cluster, davit, faults):
    seeded = random.Random(SEED)
    chosen = list(itertools.islice(itertools.cycle(faults), COUNT))
    seeded.shuffle(chosen)
    scenario = Scenario(cluster, seeded)
    sccs.let_everyone_make_pods(cluster)
    pods = quotas.namespace(cluster, "limited", "blue")
    quotas.create(cluster, "blue", {"pods": str(POD_LIMIT)})
    with ThreadPoolExecutor(1) as pool, writing(cluster, 0.1) as writer:
        scenario.writer = writer
        pressing = pool.submit(press_on_the_guards, cluster, pods, writer.done)
        for fault in chosen:
            print(fault, flush=True)
            FAULTS[fault](scenario)
            wait_for(lambda: scenario.server.snapshot()["ready"], f"readiness after {fault}")
            writer.await_more(seeded.randint(2, 6))
            wait_for(lambda: scenario.server.snapshot()["ready"], f"readiness after {fault}")
            assert not pressing.done(), pressing.exception()
    tally = pressing.result()

    assert all(tally.values()), tally
    assert stored_names(cluster) >= set(writer.acknowledged) - scenario.undone
    scenario.server.stop()
    assert processes(davit) == {} and davit.leftovers() == []
    assert sorted(os.listdir(davit.folder / "state")) == ["cache", "last-served.json",
                                                          "state-format"]
    print(f"{len(chosen)} faults; {len(writer.acknowledged)} acknowledged writes, of which",
          f"{len(scenario.undone)} were between a backup and its restore; pods: {tally}")
