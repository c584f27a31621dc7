"""The limit holds with two replicas, with deletes mixed in, and with one killed mid-run."""
import collections
import contextlib
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import quotas
from harness import arguments, nested, quietly, wait_for
from namespaces import reach, two_hosts
from quotas import pod

LIMIT = 20
ROUND_S = 0.25


def count_pods(events):
    """Those that quota counts, after each event.

    A delete is two writes: the first marks the pod, and with no grace period that frees it. A
    server that is killed between the two leaves the marked pod stored.
    """
    counted = set()
    for event in events:
        metadata = event["object"]["metadata"]
        if event["type"] == "DELETED" or metadata.get("deletionGracePeriodSeconds") == 0:
            counted.discard(metadata["uid"])
        else:
            counted.add(metadata["uid"])
        yield len(counted)


def test_the_limit_is_never_passed(cluster, davit):
    def start(number):
        return cluster.start(
            quotas.NO_SERVICE_ACCOUNTS, {"etcdConfig": None, "etcdClientInfo": None},
            nested("etcdClientInfo.urls", [f"http://10.0.{number + 1}.1:2379"]),
            arguments(watch_cache_sizes="pods#0"),  # the cache would forget the early history
            prefix=hosts[number].enter, words=["--status-address", "127.0.0.1:8080"])

    def is_leader(number):
        return "davit_quota_holder 1" in hosts[number].run(
            "curl", "-fsS", "http://127.0.0.1:8080/metrics")

    hosts = two_hosts(davit)[1]
    servers = [start(0), start(1)]
    views = [reach(cluster, host) for host in hosts]
    for server in servers:
        server.wait_ready()
    paths = [quotas.namespace(views[0], f"n{n}", "pair") for n in range(8)]
    quotas.create(views[0], "pair", {"pods": str(LIMIT)})
    quotas.await_rule(views)
    since = views[0].request("GET", "/api/v1/pods")[1]["metadata"]["resourceVersion"]
    done = threading.Event()
    outcomes = []
    made = collections.deque()  # shared, or a dead replica's pods could fill the quota

    def client(number):
        view = views[number % 2]
        for count in itertools.count():
            if done.is_set():
                return
            name = f"c{number}-{count}"
            reply = quietly(lambda: view.request("POST", paths[count % 8], pod(name)))()
            outcomes.append((number % 2, reply and reply[0]))
            if reply and reply[0] == 201:
                made.append(f"{paths[count % 8]}/{name}")
                continue
            if reply and count % 2:
                with contextlib.suppress(IndexError):
                    quietly(lambda: view.request("DELETE", made.popleft()))()
            # All come back at the same moment, to race for the room that has been freed.
            done.wait(ROUND_S - time.monotonic() % ROUND_S)

    def see_progress(*numbers):
        first = len(outcomes)
        wait_for(lambda: all(outcomes[first:].count((n, 201)) >= LIMIT for n in numbers)
                 and any(status == 403 for _, status in outcomes[first:]), "admissions", 180)

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(client, number) for number in range(8)]
        try:
            see_progress(0, 1)
            (leader,) = filter(is_leader, (0, 1))
            servers[leader].process.kill()
            see_progress(1 - leader)
            wait_for(lambda: is_leader(1 - leader), "the takeover")
            servers[leader] = start(leader).wait_ready()
            see_progress(0, 1)
        finally:
            done.set()
    for future in clients:
        future.result()

    # Replays every create and delete in the order that etcd made them.
    history = views[1 - leader].request(
        "GET", f"/api/v1/pods?watch=true&timeoutSeconds=2&resourceVersion={since}", raw=True)[1]
    counts = list(count_pods(map(json.loads, history.splitlines())))
    assert history.count('"ADDED"') >= 5 * LIMIT and max(counts) == LIMIT
    for server in servers:
        server.stop()
