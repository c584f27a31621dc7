"""What a container asks of davit, and the manifests that start one."""
import os
import re
import signal
from pathlib import Path

import pytest
import yaml

import quotas
from confinement import USER, confined
from harness import DAVIT, ROOT, Server, apiserver, script, wait_for


def processes_under(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@pytest.mark.parametrize("home", ["", "HOME=/"])
def test_it_runs_as_process_1_with_a_read_only_root_and_no_privilege(cluster, davit, home):
    davit.write({"etcdConfig": {"storageDirectory": "data/etcd"}}, "overlay.yaml")
    script(davit.folder / "orphaning-etcd", '(/bin/sleep 600 &); exec etcd "$@"')
    command = (f"exec env {home} davit run -c cluster/master-config.yaml -c overlay.yaml "
               "--etcd ./orphaning-etcd")
    server = Server(davit, confined(davit, command, "--pid", "--mount-proc", "--kill-child"))
    server.wait_ready()
    (pid,) = processes_under(server.process.pid)
    assert re.search(rf"^Uid:\t{USER}.*^NSpid:\t\d+\t1$", Path(f"/proc/{pid}/status").read_text(),
                     re.M | re.S)
    cluster.kubectl("create", "configmap", "written")

    (orphan,) = [child for child in processes_under(pid)
                 if Path(f"/proc/{child}/comm").read_text() == "sleep\n"]
    os.kill(orphan, signal.SIGKILL)
    wait_for(lambda: orphan not in processes_under(pid), "the orphan to be reaped")
    os.kill(pid, signal.SIGHUP)
    server.wait_for_log("the plan is the same")
    os.kill(pid, signal.SIGTERM)
    assert server.wait() == 0 and "davit: warning" not in server.log


def test_the_manifests_pass_a_dry_run_and_their_options_are_davits(cluster, davit):
    cluster.run(quotas.NO_SERVICE_ACCOUNTS)
    for name in ("static-pod.yaml", "hosted-deployment.yaml"):
        path = ROOT / "packaging" / name
        cluster.kubectl("create", "--dry-run=server", "--validate=strict", "-f", path)
        spec = yaml.safe_load(path.read_text())["spec"]
        (container,) = spec.get("template", {"spec": spec})["spec"]["containers"]
        words = (container["command"] + container.get("args", []))[1:]
        env = {entry["name"]: entry["value"] for entry in container["env"]}
        help_text = davit(words[0], "--help").stdout
        assert env and all(f"(${variable})" in help_text for variable in env)
        words = [re.sub("config=.*", "config=absent.yaml", word) for word in words]
        result = davit(*words, env={**env, "DAVIT_STATE_DIR": "state"})
        assert result.returncode == 1 and "absent.yaml: No such file" in result.stderr


@pytest.mark.parametrize("link, words", [
    ("hyperkube", "kube-apiserver --openshift-config={} -v2 --event-ttl 2h --logtostderr=false"),
    ("kube-apiserver", "--event-ttl=2h --openshift-config {} --restart never -v 2"),
    ("davit", "openshift-kube-apiserver --config={} --loglevel=2 -- --event-ttl=2h"),
    ("openshift-kube-apiserver", "--config {} --loglevel 2 --without=all --event-ttl=2h"),
])
def test_existing_command_lines_run(cluster, davit, link, words):
    program = davit.folder / link
    program.symlink_to(DAVIT)
    server = Server(davit, [program, *words.format(cluster.config).split()],
                    {"PATH": f"{davit.folder}:{davit.env['PATH']}"})
    server.wait_for_log("kube-apiserver: ")
    flags = Path(f"/proc/{server.pid('kube-apiserver')}/cmdline").read_text().split("\0")
    assert flags[0] == str(apiserver("1.34")) and {"--v=2", "--event-ttl=2h"} <= set(flags)
    server.stop()
