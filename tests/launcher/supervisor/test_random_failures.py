"""A seeded mix of failures, under a writer. DAVIT_FAILURES and DAVIT_SEED choose another run."""
import itertools
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import arguments, is_running, quietly, wait_for

COUNT = int(os.environ.get("DAVIT_FAILURES", 10))
SEED = int(os.environ.get("DAVIT_SEED", 1))
CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"


class Scenario:
    def __init__(self, cluster):
        self.cluster, self.davit = cluster, cluster.davit
        self.settings = itertools.count(100)
        self.good = {}
        self.start()

    def configure(self, content):
        return self.davit.write(content, "overlay.yaml")

    def start(self):
        self.server = self.cluster.run(self.configure(self.good), env={
            "DAVIT_STATE_DIR": "state", "DAVIT_LIVENESS_TIMEOUT": "4s", "DAVIT_RESTART": "always"})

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

    def kill_davit(self):
        self.server.process.kill()
        self.server.wait()
        self.start()


FAILURES = {
    "SIGKILL of kube-apiserver": lambda scenario: scenario.signal("kube-apiserver", signal.SIGKILL),
    "SIGSTOP of kube-apiserver": lambda scenario: scenario.signal("kube-apiserver", signal.SIGSTOP),
    "SIGKILL of etcd": lambda scenario: scenario.signal("etcd", signal.SIGKILL),
    "SIGSTOP of etcd": lambda scenario: scenario.signal("etcd", signal.SIGSTOP),
    "good reload": Scenario.good_reload,
    "refused reload": lambda scenario: scenario.reload(arguments(no_such_flag="x"), "refused"),
    "rolled-back reload": lambda scenario: scenario.reload(
        arguments(goaway_chance=0.9), "rolled-back"),
    "SIGKILL of davit": Scenario.kill_davit,
}


def test_no_acknowledged_write_is_lost_and_davit_gets_ready_again(cluster, davit):
    def write():
        for number in itertools.count():
            body = {"metadata": {"name": f"n{number}"}}
            reply = quietly(lambda: cluster.request("POST", CONFIG_MAPS, body))()
            if reply and reply[0] == 201:
                acknowledged.append(body["metadata"]["name"])
            if done.wait(0.02):
                return

    seeded = random.Random(SEED)
    failures = list(itertools.islice(itertools.cycle(FAILURES), COUNT))
    seeded.shuffle(failures)
    scenario = Scenario(cluster)
    acknowledged, done = [], threading.Event()
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            for failure in failures:
                print(failure)
                FAILURES[failure](scenario)
                wait_for(lambda: scenario.server.snapshot()["ready"], f"readiness after {failure}")
                goal = len(acknowledged) + seeded.randint(1, 20)
                wait_for(lambda: len(acknowledged) >= goal, f"writes after {failure}")
        finally:
            done.set()
    writer.result()

    stored = {item["metadata"]["name"] for item in cluster.request("GET", CONFIG_MAPS)[1]["items"]}
    assert stored >= set(acknowledged)
    scenario.server.stop()
    assert not any(is_running(pid) for server in davit.servers for pid in server.children)
    assert davit.leftovers() == []
    assert sorted(os.listdir(davit.folder / "state")) == ["cache", "state-format"]
    print(f"{len(failures)} failures, {len(acknowledged)} acknowledged writes, none lost")
