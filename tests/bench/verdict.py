#!/usr/bin/python3
"""Compare `davit exec --openshift` of a chart with ten workloads, with its verdict and without.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/verdict.py
"""
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from cluster_commands import succeed  # noqa: E402
from harness import scratch_davit  # noqa: E402
from sccs import pod, workload  # noqa: E402

REPEATS = 11
KINDS = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"]
WAYS = {"without": ["--allow-refused"], "with": []}

with scratch_davit() as davit:
    davit.write({"apiVersion": "v2", "name": "c", "version": "1.0.0"}, "c/Chart.yaml")
    for number in range(10):
        davit.write(workload(KINDS[number % 5], f"w{number}", pod()["spec"]),
                    f"c/templates/{number}.yaml")
    times = {way: [] for way in WAYS}
    for _ in range(1 + REPEATS):  # the first round fills the caches
        for way, words in WAYS.items():
            began = time.monotonic()
            succeed(davit, "exec", "--openshift", *words, "--", "helm", "install", "c", "./c")
            times[way].append(time.monotonic() - began)
    medians = {way: statistics.median(spans[1:]) for way, spans in times.items()}
    for way, median in medians.items():
        print(f"{way} the verdict: {median:.2f} s, ratio {median / medians['without']:.3f}")
