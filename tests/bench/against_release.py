#!/usr/bin/python3
"""Compare the start of seeded test clusters with that under another build of davit.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/against_release.py OTHER_DAVIT
"""
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from cluster_commands import succeed  # noqa: E402
from harness import DAVIT, scratch_davit  # noqa: E402

REPEATS = 7
OTHER = Path(sys.argv[1]).absolute()
# Each is compared with the last one above it that is the other build's.
WAYS = [(OTHER,), (DAVIT,), (OTHER, "--openshift"), (DAVIT, "--openshift", "--nodes", "0"),
        (DAVIT, "--openshift")]

with scratch_davit() as davit:
    times = {way: [] for way in WAYS}
    for _ in range(1 + REPEATS):  # the first round fills the caches
        for way in WAYS:
            began = time.monotonic()
            with davit.using(way[0]):
                succeed(davit, "exec", *way[1:], "--", "true")
            times[way].append(time.monotonic() - began)
    for (program, *words), spans in times.items():
        median = statistics.median(spans[1:])
        if program == OTHER:
            base = median
        print(f"{program} exec {' '.join(words)}: {median:.2f} s, ratio {median / base:.2f}")
