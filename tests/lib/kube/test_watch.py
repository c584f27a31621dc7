"""List-and-watch, against a scripted server for failures, and a real one for compaction."""
import json
import signal
import socket
import subprocess
import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import WATCH_DRIVER, arguments, wait_for
from storage import Gateway


class Driver:
    def __init__(self, davit, *words):
        self.output = davit.folder / "watch.out"
        self.seen = 0
        with open(self.output, "w") as output:
            self.process = davit.adopt(subprocess.Popen(
                [WATCH_DRIVER, *map(str, words)], stdin=subprocess.PIPE, stdout=output,
                env=davit.env))

    def unread(self):
        return self.output.read_text().splitlines()[self.seen:]

    def expect(self, *lines):
        wait_for(lambda: len(self.unread()) >= len(lines), lines)
        assert self.unread()[:len(lines)] == list(lines)
        self.seen += len(lines)

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(30) == 0
        assert self.unread() == []


def thing(name, version, value="v"):
    return {"metadata": {"name": name, "resourceVersion": str(version)}, "data": {"value": value}}


def event(kind, body):
    return json.dumps({"type": kind, "object": body}).encode() + b"\n"


class Exchange:
    """One request, which the test answers as it likes."""

    def __init__(self, listener):
        self.connection = listener.accept()[0]
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self.connection.makefile() as lines:
            self.query = dict(parse_qsl(urlsplit(lines.readline().split()[1]).query))
            while lines.readline().strip():
                pass
        self.arrived = time.monotonic()

    def begin(self, status=200, headers=""):
        self.send(f"HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}\r\n".encode())
        return self

    def send(self, data):
        self.connection.sendall(data)

    def answer(self, body, status=200, headers=""):
        self.begin(status, headers).send(json.dumps(body).encode())
        self.connection.close()

    def page(self, version, *items, more=""):
        assert "watch" not in self.query
        self.answer({"metadata": {"resourceVersion": str(version), "continue": more},
                     "items": items})

    def stream(self, version):
        assert (self.query["watch"], self.query["resourceVersion"]) == ("true", str(version))
        return self.begin()


@pytest.fixture
def scripted(davit):
    """Gives a function that starts the driver, and returns it and a way to take requests."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        drivers = []
        exchanges = []  # held, so that no connection closes before the test says so

        def request():
            exchanges.append(Exchange(listener))
            return exchanges[-1]

        def start(renew_s=600):
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            drivers.append(Driver(davit, url, "/things", renew_s))
            return drivers[0], request

        yield start
        drivers[0].finish()
        for exchange in exchanges:
            exchange.connection.close()


def test_a_list_comes_in_pages_and_the_watch_starts_at_its_version(scripted):
    driver, request = scripted()
    first = request()
    assert first.query == {"limit": "2"}
    first.page(7, thing("a", 1), thing("b", 2), more="x/y+z=&")
    second = request()
    assert second.query == {"limit": "2", "continue": "x/y+z=&"}
    second.page(7, thing("c", 3))
    driver.expect("a v", "b v", "c v", "synced")
    assert request().stream(7).query["allowWatchBookmarks"] == "true"


def test_an_event_split_across_reads_is_put_together(scripted):
    driver, request = scripted()
    request().page(1)
    stream = request().stream(1)
    long = event("MODIFIED", thing("a", 3, "é" * 100000))
    stream.send(event("ADDED", thing("a", 2)) + long[:70])
    driver.expect("synced", "a v")  # so the first part has been read by itself
    stream.send(long[70:] + event("DELETED", thing("a", 4)))
    driver.expect("a " + "é" * 100000, "a gone")


def test_a_broken_stream_resumes_from_the_last_bookmark(scripted):
    driver, request = scripted()
    request().page(1)
    stream = request().stream(1)
    stream.send(event("BOOKMARK", {"metadata": {"resourceVersion": "50"}}) + b'{"type": "ADD')
    stream.connection.close()
    stream = request().stream(50)
    stream.send(event("ADDED", thing("a", 51)))
    driver.expect("synced", "a v")


@pytest.mark.parametrize("expire", [
    lambda exchange: exchange.answer({"kind": "Status", "code": 410}, 410),
    lambda exchange: exchange.begin().send(event("ERROR", {"code": 410, "message": "too old"})),
    lambda exchange: exchange.begin().send(b"<html>\n"),
], ids=["status", "event", "nonsense"])
def test_after_410_a_new_list_tells_only_what_changed_or_went(scripted, expire):
    driver, request = scripted()
    request().page(3, thing("same", 1), thing("changed", 2), thing("deleted", 3))
    driver.expect("same v", "changed v", "deleted v", "synced")
    expired = request()
    expire(expired)
    request().page(9, thing("same", 1), thing("changed", 8, "new"), thing("added", 9))
    driver.expect("changed new", "added v", "deleted gone")
    request().stream(9)


def test_a_list_that_expires_between_pages_starts_over(scripted):
    driver, request = scripted()
    request().page(1, thing("a", 1), more="next")
    request().answer({"code": 410}, 410)
    again = request()
    assert "continue" not in again.query
    again.page(5, thing("b", 5))
    driver.expect("a v", "b v", "a gone", "synced")


def test_429_is_waited_out_for_as_long_as_the_server_says(scripted):
    driver, request = scripted()
    for succeed in (lambda exchange: exchange.page(1), lambda exchange: exchange.stream(1)):
        throttled = request()
        throttled.answer({"message": "slow down"}, 429, "Retry-After: 1\r\n")
        retry = request()
        assert retry.arrived - throttled.arrived >= 0.99 and retry.query == throttled.query
        succeed(retry)
    driver.expect("synced")


def test_a_connection_that_goes_silent_is_given_up(scripted):
    driver, request = scripted(renew_s=2)
    request().page(1)
    silent = request().stream(1)
    silent.send(event("ADDED", thing("a", 2)))
    assert silent.query["timeoutSeconds"] == "2"
    request().stream(2)
    assert silent.connection.recv(1) == b""
    driver.expect("synced", "a v")


def test_a_collection_that_does_not_exist_is_empty_until_it_does(scripted):
    driver, request = scripted()
    request().answer({}, 404)
    driver.expect("synced")
    request().page(1, thing("a", 1))
    driver.expect("a v")


def test_the_real_server_across_a_compaction(cluster, davit):
    path = "/api/v1/namespaces/default/configmaps"

    def audited(stage, query):
        return server.output_file.read_text().count(f'"{stage}","requestURI":"{path}?{query}')

    server = cluster.run(arguments(watch_cache=False), {"auditConfig": {"enabled": True}})
    for name in "abc":
        cluster.create(path, {"metadata": {"name": name}, "data": {"value": "old"}})
    driver = Driver(davit, f"https://127.0.0.1:{cluster.port}", path, 2, cluster.pki / "ca.crt",
                    cluster.admin)
    driver.expect("default/a old", "default/b old", "default/c old", "synced")

    wait_for(lambda: audited("ResponseStarted", "watch"), "the watch")
    driver.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: audited("ResponseComplete", "watch") == audited("RequestReceived", "watch"),
             "the server to end the watch")
    cluster.change("DELETE", f"{path}/a")
    cluster.change("PATCH", f"{path}/b", {"data": {"value": "new"}})
    cluster.create(path, {"metadata": {"name": "d"}, "data": {"value": "new"}})
    etcd = Gateway(cluster)
    etcd.call("kv/compaction", revision=etcd.revision(), physical=True)
    driver.process.send_signal(signal.SIGCONT)

    def changes():
        return [line for line in driver.unread() if line.startswith("default/")]

    wait_for(lambda: len(changes()) == 3 and audited("ResponseComplete", 'limit=2"') == 2,
             "a second list")
    assert changes() == ["default/b new", "default/d new", "default/a gone"]
