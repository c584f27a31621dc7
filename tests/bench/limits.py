#!/usr/bin/python3
"""Run davit under caps on memory and time, on inputs of growing size and past its limits.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/limits.py

Needs GNU time.
"""
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import large_inputs  # noqa: E402
from harness import DAVIT, scratch_davit  # noqa: E402

CAPS = ["prlimit", f"--as={512 << 20}", "--cpu=5"]
REPEATS = 7
SIZES = [40, 400, 4000]


def cost(davit, *words):
    """The median processor time in ms and peak size in MB, and the last run's messages."""
    samples = []
    for _ in range(REPEATS):
        with subprocess.Popen(["time", "--format=%M", *CAPS, DAVIT, *words], env=davit.env,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            log = run.stderr.read()
            _, status, usage = os.wait4(run.pid, 0)
        assert os.waitstatus_to_exitcode(status) in (0, 1), log[-500:]
        assert "out of memory" not in log
        samples.append(((usage.ru_utime + usage.ru_stime) * 1000, int(log.split()[-1]) / 1024))
    return *map(statistics.median, zip(*samples)), log


def forget_answers(davit):
    shutil.rmtree(davit.env["XDG_CACHE_HOME"], ignore_errors=True)


def grow(davit, name, make, *words):
    costs = []
    forget_answers(davit)
    for size in SIZES:
        path = davit.write(make(size))
        davit(*words, path)  # kube-apiserver cannot run under the caps, so its answers are cached
        costs.append(cost(davit, *words, path))
    print(f"{name:24}", *(f"{ms:6.0f} ms {mb:4.0f} MB" for ms, mb, _ in costs),
          f"  x{costs[-1][0] / costs[-2][0]:.1f} x{costs[-1][1] / costs[-2][1]:.1f}", flush=True)


def main(davit):
    print(f"{'':24}", *(f"{size:17}" for size in SIZES), "  last step")
    for name, make in large_inputs.CONFIGS.items():
        grow(davit, name, make, "flags", "-c")
    check = ["check", "-c", davit.init().config]
    grow(davit, "manifests", large_inputs.manifests, *check, "--manifests")
    grow(davit, "APIServices", large_inputs.apiservices, *check, "--apiservices")
    grow(davit, "kubeconfig contexts", large_inputs.kubeconfig,
         "get", "pods", "--clusters", "absent", "--kubeconfig")
    for name, (make, refusal) in large_inputs.REFUSED.items():
        path = davit.write(make())
        forget_answers(davit)
        davit("flags", "-c", path)
        ms, mb, log = cost(davit, "flags", "-c", path)
        assert refusal in log, log[-500:]
        print(f"refused: {name:24} {ms:6.0f} ms {mb:4.0f} MB")


with scratch_davit() as program:
    main(program)
