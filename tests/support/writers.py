"""A client that writes all the time, and remembers what was acknowledged."""
import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import quietly, wait_for

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"


def stored_names(cluster):
    status, reply, _ = cluster.request("GET", CONFIG_MAPS, headers={
        "Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"})
    assert status == 200, reply
    return {item["metadata"]["name"] for item in reply["items"] or []}


class Writer:
    def __init__(self, cluster, pause_s):
        self.cluster, self.pause_s = cluster, pause_s
        self.acknowledged, self.done = [], threading.Event()

    def run(self):
        for number in itertools.count():
            body = {"metadata": {"name": f"n{number}"}}
            reply = quietly(lambda: self.cluster.request("POST", CONFIG_MAPS, body))()
            if reply and reply[0] == 201:
                self.acknowledged.append(body["metadata"]["name"])
            if self.done.wait(self.pause_s):
                return

    def await_more(self, count=5):
        goal = len(self.acknowledged) + count
        wait_for(lambda: len(self.acknowledged) >= goal, "more writes")


@contextlib.contextmanager
def writing(cluster, pause_s=0.02):
    writer = Writer(cluster, pause_s)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(writer.run)
        try:
            yield writer
        finally:
            writer.done.set()
    running.result()
