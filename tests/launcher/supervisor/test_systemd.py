"""The notification protocol, and the unit."""
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import quotas
from harness import UNGUARDED, DAVIT, ROOT, arguments
from webhooks import SECRET

UNIT = ROOT / "packaging/davit.service"


class Manager:
    """The receiving end of NOTIFY_SOCKET."""

    def __init__(self, name):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(name.replace("@", "\0"))
        self.socket.settimeout(90)
        self.received = []

    def receive(self, start):
        """Return the next message that starts so. Pings alone must not keep it waiting."""
        deadline = time.monotonic() + 90
        while True:
            assert time.monotonic() < deadline, f"no {start} after {self.received[-5:]}"
            self.received.append(self.socket.recv(4096).decode())
            if self.received[-1].startswith(start):
                return self.received[-1]


def test_a_reload_ends_for_the_manager_even_if_the_server_stays_unhealthy(cluster, davit):
    manager = Manager(f"@davit-unhealthy-{os.getpid()}")
    server = cluster.start(env={"NOTIFY_SOCKET": f"@davit-unhealthy-{os.getpid()}"})
    manager.receive("READY=1")
    os.kill(server.pid("etcd"), signal.SIGSTOP)
    manager.receive("STATUS=degraded")
    server.process.send_signal(signal.SIGHUP)
    manager.receive("RELOADING")
    manager.receive("READY=1")
    assert not server.snapshot()["ready"]


def test_the_manager_is_notified_of_every_stage_and_only_from_davit(cluster, davit):
    """This socket has a path, and that of the test above has an abstract name."""
    name = str(davit.folder / "n")
    manager = Manager(name)
    overlay = davit.write({})
    # A hook that cannot read the webhook's certificate keeps davit from being ready.
    earlier = cluster.run(words=["--skip-hook", quotas.HOOK, *UNGUARDED])
    collection, _, secret = SECRET.rpartition("/")
    cluster.create(collection, {"metadata": {"name": secret}})
    earlier.stop()
    server = cluster.start(overlay, env={"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "900000"})
    manager.receive("STATUS=starting")
    assert "Secret kube-system/" in manager.receive("STATUS=starting; hook davit-registration")
    manager.receive("WATCHDOG=1")
    assert not any("READY=1" in message for message in manager.received)
    cluster.change("DELETE", SECRET)
    manager.receive("READY=1")
    assert server.snapshot()["ready"]
    for pid in server.children:
        assert not re.search("NOTIFY_|WATCHDOG_", Path(f"/proc/{pid}/environ").read_text())

    davit.write(arguments(shutdown_delay_duration="1s", request_timeout="5m"), overlay.name)
    server.process.send_signal(signal.SIGHUP)
    assert re.fullmatch(r"RELOADING=1\nMONOTONIC_USEC=\d+", manager.receive("RELOADING"))
    manager.receive("READY=1")
    assert len(server.children) == 3 and server.snapshot()["state"] == "ready"

    davit.write(arguments(**{"x\nREADY=1": "y"}), overlay.name)
    server.process.send_signal(signal.SIGHUP)
    assert "\n" not in manager.receive("STATUS=ready; the last reload failed: ")
    manager.receive("READY=1")

    server.process.terminate()
    assert int(manager.receive("STOPPING=1\nEXTEND_TIMEOUT_USEC=").rpartition("=")[2]) > 301e6
    assert server.wait() == 0


def test_the_unit_is_valid_and_hardened(davit):
    unit = davit.write(UNIT.read_text().replace("/usr/bin/davit", str(DAVIT)), UNIT.name)
    for words in (["verify", "--man=no"], ["security", "--offline=true", "--threshold=20"]):
        result = subprocess.run(["systemd-analyze", *words, unit], capture_output=True, text=True)
        assert result.returncode == 0 and UNIT.name not in result.stderr, result
