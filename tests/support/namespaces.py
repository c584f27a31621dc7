"""Network namespaces of a test's own."""
import copy
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BINARIES, free_port, wait_for


class Namespace:
    """A network namespace, held open by a process that sleeps in it."""

    def __init__(self, davit, create):
        self.davit = davit
        process = davit.adopt(subprocess.Popen([*create, "sleep", "infinity"], env=davit.env))
        self.pid = process.pid
        self.processes = [process]
        wait_for(lambda: process.poll() or Path(f"/proc/{self.pid}/comm").read_text() == "sleep\n",
                 "the namespace")
        if process.poll():
            pytest.skip("making a network namespace needs root here")
        self.enter = ["nsenter", f"--target={self.pid}", "--user", "--net",
                      "--preserve-credentials"]
        self.run("ip", "link", "set", "lo", "up")

    def run(self, *words, **options):
        return subprocess.run([*self.enter, *map(str, words)], env=self.davit.env, check=True,
                              stdout=subprocess.PIPE, text=True, timeout=60, **options).stdout

    def end(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def attach(self, number):
        """Return a new namespace at 10.0.NUMBER.2, wired to this one at 10.0.NUMBER.1."""
        other = Namespace(self.davit, [*self.enter, "unshare", "--net"])
        self.run("ip", "link", "add", f"v{number}", "type", "veth", "peer", "eth0",
                 "netns", other.pid)
        for side, device, host in ((self, f"v{number}", 1), (other, "eth0", 2)):
            side.run("ip", "address", "add", f"10.0.{number}.{host}/24", "dev", device)
            side.run("ip", "link", "set", device, "up")
        return other


def two_hosts(davit):
    """Return a hub that runs etcd, and two hosts that reach it at 10.0.1.1 and 10.0.2.1."""
    hub = Namespace(davit, ["unshare", "--map-root-user", "--net"])
    hosts = [hub.attach(1), hub.attach(2)]
    davit.adopt(subprocess.Popen(
        [*hub.enter, BINARIES / "etcd", "--listen-client-urls=http://0.0.0.0:2379",
         "--advertise-client-urls=http://127.0.0.1:2379"], cwd=davit.folder,
        stderr=subprocess.DEVNULL))
    return hub, hosts


# Runs inside a namespace, and joins connections from the test's own loopback to its apiserver.
RELAY = """
import contextlib, socket, sys, threading

def pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)

listener = socket.socket(fileno=int(sys.argv[1]))
while True:
    with contextlib.suppress(OSError):
        outer = listener.accept()[0]
        inner = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
        for ends in ((outer, inner), (inner, outer)):
            ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=pump, args=ends, daemon=True).start()
    outer = inner = ends = None
"""


def reach(cluster, host):
    """The cluster, as seen through one host's apiserver."""
    view = copy.copy(cluster)
    view.port = free_port()
    with socket.create_server(("127.0.0.1", view.port), backlog=128) as listener:
        cluster.davit.adopt(subprocess.Popen(
            [*host.enter, sys.executable, "-c", RELAY, str(listener.fileno()), str(cluster.port)],
            pass_fds=[listener.fileno()]))
    return view


def lend_port(host, port):
    """Make a port of the test's own loopback the same port of the host's."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        subprocess.run([*host.enter, sys.executable, "-c", (
            f"import socket; listener = socket.create_server(('127.0.0.1', {port})); "
            f"socket.send_fds(socket.socket(fileno={theirs.fileno()}), [b'.'], [listener.fileno()])"
        )], pass_fds=[theirs.fileno()], check=True)
        with socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]) as listener:
            host.processes.append(host.davit.adopt(subprocess.Popen(
                [sys.executable, "-c", RELAY, str(listener.fileno()), str(port)],
                pass_fds=[listener.fileno()])))
