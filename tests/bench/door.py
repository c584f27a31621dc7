#!/usr/bin/python3
"""Compare small reads through the front door with direct ones, on one kube-apiserver. Needs wrk.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/door.py
"""
import re
import statistics
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import arguments, scratch_davit  # noqa: E402

REPEATS = 7


def rate(host, port):
    output = subprocess.run(
        ["wrk", "-t1", "-c16", "-d4s", "-H", "Authorization: Bearer secret",
         f"https://{host}:{port}/api/v1/namespaces/default"], capture_output=True, text=True).stdout
    assert "Non-2xx" not in output and "errors" not in output, output
    return float(re.search(r"Requests/sec:\s+(\S+)", output)[1])


def main(davit):
    cluster = davit.init()
    tokens = davit.write("secret,bench,1,system:masters\n")
    server = cluster.run(arguments(token_auth_file=str(tokens)), words=["--front-door"])
    flags = Path(f"/proc/{server.pid('kube-apiserver')}/cmdline").read_text()
    hosts = [re.search("--bind-address=([^\0]+)", flags)[1], "127.0.0.1"]
    samples = [[rate(host, cluster.port) for host in hosts] for _ in range(REPEATS)]
    direct, door = map(statistics.median, zip(*samples))
    print(f"direct {direct:.0f}/s, through the door {door:.0f}/s, ratio {door / direct:.2f}")


with scratch_davit() as program:
    main(program)
