#!/usr/bin/python3
"""Measure davit's peak memory in a test cluster with --openshift and 5,000 namespaces.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/many_namespaces.py
"""
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from cluster_commands import as_list, kubectl, plain, succeed  # noqa: E402
from harness import scratch_davit, wait_for  # noqa: E402

COUNT = 5000


def count(kind, name):
    return len(kubectl(davit, "get", kind, "-A", "--no-headers", "--chunk-size=0",
                       f"--field-selector=metadata.name={name}").splitlines())


with scratch_davit() as davit:
    succeed(davit, "up", "--openshift")
    kubectl(davit, "create", "--validate=false", "-f", "-",
            input=as_list([plain("Namespace", f"n{number}") for number in range(COUNT)]))
    for each in [("serviceaccounts", "deployer"), ("configmaps", "openshift-service-ca.crt")]:
        wait_for(lambda: count(*each) >= COUNT, each, 900)
    status = Path(f"/proc/{min(davit.running_davits())}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
    print(f"{COUNT} namespaces: davit's peak is {peak:.0f} MB")
