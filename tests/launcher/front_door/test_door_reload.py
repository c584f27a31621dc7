"""Reloads and crashes behind the front door, which clients must not notice."""
import contextlib
import http.client
import itertools
import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import quotas
from harness import apiserver, arguments, is_running, nested, quietly, script, wait_for
from namespaces import Namespace

CONFIG_MAPS = "/api/v1/namespaces/busy/configmaps"
ENDPOINTS = "/api/v1/namespaces/default/endpoints"


class Load:
    """Steady reads and writes, each tried once, and watches that resume from where they were."""

    def __init__(self, cluster):
        self.cluster, self.done = cluster, threading.Event()
        self.written, self.events = [], {CONFIG_MAPS: [], ENDPOINTS: []}

    def call(self, connection, method, path, body=None):
        connection.request(method, path, body and json.dumps(body),
                           {"Content-Type": "application/json"})
        response = connection.getresponse()
        reply = json.load(response)
        assert response.status < 300, reply
        return reply

    def write(self, prefix, keeps_connection):
        connection = self.cluster.connect()
        for number in itertools.count():
            name = f"{prefix}-{number}"
            self.call(connection, "POST", CONFIG_MAPS, {"metadata": {"name": name}})
            self.written.append(name)
            self.call(connection, "GET", f"{CONFIG_MAPS}/{name}")
            if not keeps_connection:
                connection.close()
            if self.done.wait(0.1):
                return

    def watch(self, path):
        version = None
        while not self.done.is_set():
            connection = self.cluster.connect()
            version = version or self.call(connection, "GET", path)["metadata"]["resourceVersion"]
            connection.request("GET", f"{path}?watch=1&timeoutSeconds=3&resourceVersion={version}")
            response = connection.getresponse()
            assert response.status == 200
            with contextlib.suppress(OSError, http.client.IncompleteRead):
                while (line := response.readline()).endswith(b"\n"):
                    event = json.loads(line)
                    self.events[path].append(event)
                    version = event["object"]["metadata"].get("resourceVersion")

    def await_event(self, path, name):
        """Change an object until its watch, which may not have begun yet, reports that."""
        wait_for(lambda: self.cluster.change("PATCH", f"{path}/{name}", {
            "metadata": {"annotations": {"n": str(time.time())}}}) and self.events[path], path)

    @contextlib.contextmanager
    def running(self):
        with ThreadPoolExecutor(4) as pool:
            tasks = [pool.submit(self.watch, path) for path in self.events]
            self.cluster.create(CONFIG_MAPS, {"metadata": {"name": "first"}})
            self.await_event(CONFIG_MAPS, "first")
            self.await_event(ENDPOINTS, "kubernetes")
            tasks += [pool.submit(self.write, "kept", True), pool.submit(self.write, "new", False)]
            try:
                yield
            finally:
                self.done.set()
        for task in tasks:
            task.result()


def test_reloads_an_upgrade_and_a_rollback_fail_no_request_and_lose_no_event(cluster, davit, heavy):
    def point_at(version):
        (davit.folder / "next").symlink_to(apiserver(version))
        return (davit.folder / "next").replace(davit.folder / "current")

    def configure(**flags):
        # Nothing dials this address; it is only published.
        return davit.write(arguments(advertise_address="192.0.2.10",
                                     endpoint_reconciler_type="lease", **flags), "overlay.yaml")

    server = cluster.run(configure(), words=["--front-door", "--apiserver", point_at("1.33")])
    quotas.namespace(cluster, "busy", "busy")
    quotas.create(cluster, "busy", {"configmaps": "1M"})
    load = Load(cluster)
    with load.running():
        # The server moves to each of its two addresses, and then to one that has just failed.
        for change, result in ((lambda: configure(v=1, event_ttl="2h"), "applied"),
                               (lambda: point_at("1.34"), "applied"),
                               (lambda: configure(goaway_chance=0.9), "rolled-back"),
                               (lambda: configure(event_ttl="3h"), "applied")):
            change()
            assert server.reload()["result"] == result
        wait_for(lambda: len(load.written) > 100, "enough writes")
    assert cluster.request("GET", "/version")[1]["minor"] == "34"
    assert server.log.count("started kube-apiserver") == 5

    events = load.events[CONFIG_MAPS]
    added = [event["object"]["metadata"]["name"] for event in events if event["type"] == "ADDED"]
    assert "ERROR" not in [event["type"] for event in events] and len(added) == len(set(added))
    assert len(load.written) > 100 and set(load.written[:-4]) <= set(added)
    assert all(event["object"].get("subsets") for event in load.events[ENDPOINTS]
               if event["type"] != "ERROR")
    assert cluster.request("GET", f"{ENDPOINTS}/kubernetes")[1]["subsets"]
    server.stop()
    server.assert_nothing_is_left()


def test_a_slow_request_is_drained_and_a_rule_changes_no_server(cluster, davit):
    audit = davit.folder / "audit.log"
    batching = {"auditConfig": {"enabled": True, "auditFilePath": str(audit)}, **arguments(
        audit_log_mode="batch", audit_log_batch_max_wait="2s", audit_log_batch_max_size=10000)}
    server = cluster.run(batching, davit.write({}, "overlay.yaml"), words=["--front-door"])
    body = json.dumps({"metadata": {"name": "slow"}}).encode()
    connection = cluster.connect()
    connection.request("POST", "/api/v1/namespaces", body[:1],
                       {"Content-Type": "application/json", "Content-Length": len(body)})

    # The request is now in a worker of HAProxy that is on its way out.
    davit.write(nested("policyConfig.userAgentMatchingConfig.deniedClients", [{"regex": "old"}]),
                "overlay.yaml")
    assert server.reload()["result"] == "applied" and len(server.children) == 3
    wait_for(lambda: cluster.request("GET", "/api/v1/pods", headers={"User-Agent": "old"})[0]
             == 403, "the rule")
    davit.write(arguments(event_ttl="2h"), "overlay.yaml")
    old = server.pid("kube-apiserver")
    with server.recovering():
        server.process.send_signal(signal.SIGHUP)
    # Longer than an idle server is kept.
    watch = "/api/v1/pods?watch=1&resourceVersion=0&timeoutSeconds=4"
    assert cluster.request("GET", watch)[0] == 200
    server.process.terminate()
    server.wait_for_log("got SIGTERM")
    assert server.pid("kube-apiserver") != old and is_running(old)
    assert "ending the old" not in server.log
    connection.send(body[1:])
    assert connection.getresponse().status == 201
    assert server.wait() == 0
    assert any('"code":201' in line for line in audit.open()
               if '"resource":"namespaces","name":"slow"' in line)


@pytest.fixture(scope="module")
def served(module_davit):
    """The tests that share it leave it ready, but for the last, which stops it."""
    davit, cluster = module_davit, module_davit.init()
    wrapper = script(davit.folder / "haproxy", '[ "$1" = -c ] && [ -e slow ] && '
                     'echo $$ >asked && exec sleep 600; exec haproxy "$@"')
    cluster.metadata, cluster.overlay = davit.write("{}", "oauth.json"), davit.write({})
    cluster.server = cluster.run(
        quotas.NO_SERVICE_ACCOUNTS, nested("authConfig.oauthMetadataFile", str(cluster.metadata)),
        cluster.overlay, davit.write({}, "rules.yaml"),
        words=["--front-door", "--haproxy", wrapper])
    return cluster


@pytest.mark.smoke
def test_requests_wait_through_a_crash_and_a_write_is_never_sent_twice(served):
    server = served.server
    pods = quotas.namespace(served, "web", "web")
    quotas.create(served, "web", {"pods": "5"})
    nameless = {**quotas.pod(""), "metadata": {"generateName": "p-"}}
    pid = server.pid("kube-apiserver")
    os.kill(pid, signal.SIGSTOP)
    sent = served.connect()
    sent.request("POST", pods, json.dumps(nameless), {"Content-Type": "application/json"})
    wait_for(lambda: has_unread_data(served.port), "the write to be sent")
    with server.recovering():
        os.kill(pid, signal.SIGKILL)
        server.wait_for_log("restarting it")
        assert served.request("POST", pods, quotas.pod("waited"))[0] == 201
    assert quietly(lambda: sent.getresponse().status)() in (None, 502)
    stored = served.request("GET", pods)[1]["items"]
    assert [pod["metadata"]["name"] for pod in stored] == ["waited"]

    with server.recovering():
        os.kill(server.pid("haproxy"), signal.SIGKILL)
    assert served.request("GET", pods)[0] == 200


def test_a_client_of_http2_is_not_told_to_send_a_cut_write_again(served, davit):
    path = "/api/v1/namespaces/default/configmaps"
    server = served.server
    assert served.request("GET", path)[0] == 200  # leaves the door a connection to the server
    pid = server.pid("kube-apiserver")
    os.kill(pid, signal.SIGSTOP)
    client = davit.adopt(subprocess.Popen(
        ["curl", "-so", "/dev/null", "-w", "%{http_version} %{http_code}", "--cert", served.admin,
         "--cacert", served.pki / "ca.crt", "-H", "Content-Type: application/json", "-d",
         json.dumps({"metadata": {"generateName": "once-"}, "data": {"a": "a" * 2000}}),
         f"https://127.0.0.1:{served.port}{path}"], env=davit.env, stdout=subprocess.PIPE))
    wait_for(lambda: has_unread_data(served.port, 2000), "the write to be sent")
    with server.recovering():
        os.kill(pid, signal.SIGKILL)
    assert client.communicate(timeout=60)[0] == b"2 502"
    assert served.request("GET", path)[1]["items"] == []


def test_a_reload_that_haproxy_fails_is_tried_again(served):
    server, davit = served.server, served.davit
    (slots,) = davit.folder.glob("tmp/*/*/slot.map")  # without which no new worker can start
    slots.rename(slots.with_name("away"))
    davit.write('{"new": 1}', served.metadata.name)
    server.wait_for_log("HAProxy could not reload")
    wait_for(lambda: "could not load its new files" in server.snapshot()["summary"], "the status")
    assert not server.snapshot()["ready"]
    slots.with_name("away").rename(slots)
    wait_for(lambda: served.request("GET", "/.well-known/oauth-authorization-server")[1]
             == {"new": 1}, "the new file")
    wait_for(lambda: server.snapshot()["ready"], "readiness")


def freeze_a_new_server(cluster, event_ttl):
    """Begin a reload, and stop the new server's process as soon as it has been started."""
    server = cluster.server
    started = server.log.count("started kube-apiserver")
    cluster.davit.write(arguments(event_ttl=event_ttl), cluster.overlay.name)
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_log("started kube-apiserver", started + 1)
    os.kill(server.pid("kube-apiserver"), signal.SIGSTOP)


def test_a_new_server_that_is_stuck_does_not_hold_up_the_old_ones_restart(served):
    server = served.server
    old = server.pid("kube-apiserver")
    freeze_a_new_server(served, "2h")
    with server.recovering():
        os.kill(old, signal.SIGKILL)
    assert server.snapshot()["lastReload"]["result"] == "rolled-back"
    assert served.request("GET", "/api")[0] == 200


def test_a_proxy_ca_that_changes_while_the_new_server_starts_reaches_it(served):
    server, davit = served.server, served.davit
    added = (davit.init("other").pki / "proxy-ca.crt").read_text()
    freeze_a_new_server(served, "3h")
    reloads = server.log.count("reloading the front door")
    with open(served.pki / "proxy-ca.crt", "a") as bundle:
        bundle.write(added)
    server.wait_for_log("reloading the front door", reloads + 1)
    os.kill(server.pid("kube-apiserver"), signal.SIGCONT)
    server.wait_for_log("the new plan is in force")
    (trusted,) = wait_for(lambda: len(files := list(davit.folder.glob(
        "tmp/*/*/request-header-ca.crt"))) == 1 and files, "the old server's files to go")
    assert added in trusted.read_text()


def test_a_slow_check_of_haproxys_config_holds_up_neither_the_webhook_nor_the_stop(served):
    server, davit = served.server, served.davit
    pods = quotas.namespace(served, "none", "none")
    quotas.create(served, "none", {"pods": "0"})
    davit.write("", "slow")
    davit.write(nested("policyConfig.userAgentMatchingConfig.deniedClients", [{"regex": "old"}]),
                "rules.yaml")
    server.process.send_signal(signal.SIGHUP)
    asked = davit.folder / "asked"
    check = int(wait_for(lambda: asked.exists() and asked.read_text(), "the check"))
    assert "exceeded quota" in served.request("POST", pods, quotas.pod("a"))[1]["message"]
    assert server.snapshot()["state"] == "reloading" and is_running(check)
    server.stop()
    wait_for(lambda: not is_running(check), "the check to end")
    server.assert_nothing_is_left()


def has_unread_data(port, least=350):
    """Whether a server on a private address has more waiting than a health check."""
    lines = subprocess.run(["ss", "-Htn", f"src 127.77.0.0/16 and sport = {port}"], text=True,
                           capture_output=True).stdout.splitlines()
    return any(int(line.split()[1]) > least for line in lines)


def test_a_wildcard_door_serves_both_families_and_the_audit_log_has_the_client(davit):
    def get(address):
        return client.run("curl", "-fsS", "--noproxy", "*", "--cacert", cluster.pki / "ca.crt",
                          "--cert", cluster.admin, f"https://{address}:{cluster.port}/api?mark")

    cluster = davit.init("c", "--host", "10.0.1.1", "--host", "fd00::1")
    host = Namespace(davit, ["unshare", "--map-root-user", "--net"])
    client = host.attach(1)
    for side, device, number in ((host, "v1", 1), (client, "eth0", 2)):
        side.run("ip", "address", "add", f"fd00::{number}/64", "dev", device, "nodad")
    audit = davit.folder / "audit.log"
    server = cluster.run({"auditConfig": {"enabled": True, "auditFilePath": str(audit)}},
                         prefix=host.enter, words=["--front-door"])
    # A request that has waited at the door keeps its client's address too.
    with server.recovering(), ThreadPoolExecutor(2) as pool:
        os.kill(server.pid("kube-apiserver"), signal.SIGKILL)
        wait_for(lambda: not server.snapshot()["ready"], "the crash")
        assert all("APIVersions" in reply for reply in pool.map(get, ("10.0.1.1", "[fd00::1]")))
    wait_for(lambda: {json.loads(line)["sourceIPs"][0] for line in audit.open() if "?mark" in line}
             == {"10.0.1.2", "fd00::2"}, "the audit events")
    server.stop()
