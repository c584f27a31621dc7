#!/usr/bin/python3
"""Compare the start of a test cluster with controllers and without.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/controllers.py
"""
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from cluster_commands import succeed  # noqa: E402
from harness import scratch_davit  # noqa: E402

REPEATS = 9
WAYS = [(), ("--controllers", "all"), ("--controllers", "all", "--scheduler")]

with scratch_davit() as davit:
    succeed(davit, "exec", *WAYS[-1], "--", "true")  # which caches the binaries' answers
    times = {way: [] for way in WAYS}
    for _ in range(REPEATS):
        for way in WAYS:
            began = time.monotonic()
            succeed(davit, "exec", *way, "--", "true")
            times[way].append(time.monotonic() - began)
    for way, spans in times.items():
        median = statistics.median(spans)
        print(f"exec {' '.join(way)}: {median:.2f} s,",
              f"ratio {median / statistics.median(times[()]):.2f}")
