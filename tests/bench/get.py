#!/usr/bin/python3
"""Compare `davit get` over four clusters with a loop of kubectl over the same contexts.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/get.py
"""
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from cluster_commands import kubectl, succeed, up  # noqa: E402
from harness import scratch_davit  # noqa: E402

REPEATS = 30
CONTEXTS = [f"davit-{name}" for name in "abcd"]


def compare(davit, kind):
    ours, theirs = [], []
    for _ in range(REPEATS + 1):
        began = time.monotonic()
        table = succeed(davit, "get", kind, "--no-headers", "--clusters", ",".join(CONTEXTS))
        ours.append(time.monotonic() - began)
        began = time.monotonic()
        tables = [kubectl(davit, "--context", context, "get", kind, "--no-headers")
                  for context in CONTEXTS]
        theirs.append(time.monotonic() - began)
        assert table.count("\n") == "".join(tables).count("\n") > 0
    # The first pass fills kubectl's discovery cache.
    ours, theirs = statistics.median(ours[1:]), statistics.median(theirs[1:])
    print(f"{kind}: davit {ours * 1000:.0f} ms, kubectl {theirs * 1000:.0f} ms, "
          f"ratio {ours / theirs:.2f}")


with scratch_davit() as program:
    for context in CONTEXTS:
        up(program, context[-1])
        for number in range(10):
            kubectl(program, "run", f"pod-{number}", "--image=image")
    for name in ("pods", "namespaces", "priorityclasses"):
        compare(program, name)
