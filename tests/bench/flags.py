#!/usr/bin/python3
"""Compare a cached `davit flags` with one `kube-apiserver --help`, side by side.

    tests/bench/flags.py DAVIT KUBE_APISERVER [CONFIG]

Without CONFIG it uses the one from `davit init`, with 100 unknown feature gates and an API version
that is gone laid over it, so that the cache holds answers as it does for a real OpenShift config.
"""
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 50


def milliseconds(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1000


def default_configs(davit, folder):
    milliseconds([davit, "init", folder])
    overlay = folder / "overlay.json"
    overlay.write_text(json.dumps({"kubernetesMasterConfig": {"apiServerArguments": {
        "feature-gates": [f"OpenShiftGate{number}=true" for number in range(100)],
        "runtime-config": ["settings.k8s.io/v1alpha1=true"]}}}))
    return [folder / "master-config.yaml", overlay]


def main(davit, apiserver, *configs):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CACHE_DIRECTORY"] = folder
        flags = [davit, "flags", "--apiserver", apiserver,
                 *(f"--config={path}" for path in configs or default_configs(davit, Path(folder)))]
        cold = milliseconds(flags)
        samples = [(milliseconds(flags), milliseconds([apiserver, "--help"]))
                   for _ in range(REPEATS)]
    cached, asking = map(statistics.median, zip(*samples))
    print(f"kube-apiserver --help  {asking:7.1f} ms")
    print(f"davit flags, cached    {cached:7.1f} ms  {cached / asking:6.3f} of --help")
    print(f"davit flags, first     {cold:7.1f} ms  {cold / asking:6.3f} of --help")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
