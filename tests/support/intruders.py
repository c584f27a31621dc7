"""Clients that keep sending pods which must be refused."""
import collections
import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import quotas
import sccs
from harness import quietly, wait_for

CLIENTS = 3


def forbidden_pod(name):
    """Not even an administrator may make it, so it can be sent to a cluster with no roles yet."""
    return sccs.pod(name, {"privileged": True}, {"openshift.io/required-scc": "restricted-v2"})


@contextlib.contextmanager
def intruding(cluster, namespace, make_pod=forbidden_pod):
    """Sends the pods during the block, and on until one is refused. Fails if any gets in."""
    def send():
        while not done.wait(0.005):
            reply = quietly(lambda: cluster.request("POST", pods, make_pod(f"x{next(numbers)}")))()
            if reply and reply[0] == 404:
                quietly(lambda: cluster.request("POST", "/api/v1/namespaces",
                                                {"metadata": {"name": namespace}}))()
            statuses[reply and reply[0]] += 1

    pods = f"/api/v1/namespaces/{namespace}/pods"
    done, numbers, statuses = threading.Event(), itertools.count(), collections.Counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        tasks = [pool.submit(send) for _ in range(CLIENTS)]
        try:
            yield
            before = statuses[403]
            wait_for(lambda: statuses[201] or statuses[403] > before, "a refusal")
        finally:
            done.set()
    for task in tasks:
        task.result()
    assert statuses[201] == 0, statuses


def close_namespace(cluster, name):
    """Makes a namespace whose cluster quota has no room for any pod."""
    quotas.namespace(cluster, name, name)
    quotas.create(cluster, name, {"pods": "0"})
