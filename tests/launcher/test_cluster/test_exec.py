"""`davit exec`."""
import os
import pty
import re
import select
import signal
import subprocess
import sys

import pytest

from cluster_commands import assert_nothing_is_left, folders, launch, listed, processes, succeed
from confinement import confined
from harness import DAVIT, ROOT, arguments, crd, is_running, script, wait_for


@pytest.mark.smoke
def test_the_command_gets_a_ready_cluster_and_keeps_its_streams_and_status(davit):
    mine = davit.write("not: even a kubeconfig", "mine")
    manifests = davit.write(crd("widgets.example.com", "Widget"))
    process = subprocess.run(
        [DAVIT, "exec", "-c", "-", "--manifests", manifests, "--", "--event-ttl=2h", "--", "sh",
         "-ec", 'kubectl get widgets; kubectl run pod --image=image; kubectl get --raw /readyz; '
         f'grep -c -e --v=1 -e --event-ttl=2h -z /proc/$({DAVIT} logs $DAVIT_CLUSTER | '
         r'sed -n "s/.*started kube.*pid \(.*\))/\1/p")/cmdline; exit 7'],
        input=str(arguments(v=1)), env={**davit.env, "KUBECONFIG": str(mine)},
        capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (7, "pod/pod created\nok2\n"), process.stderr
    assert process.stderr == "No resources found in default namespace.\n"
    assert mine.read_text() == "not: even a kubeconfig"
    assert_nothing_is_left(davit)


@pytest.mark.parametrize("given, heartbeat, timeout", [
    ({}, "5", "25"),
    ({"ETCD_HEARTBEAT_INTERVAL": "300"}, "300", "1500"),
    ({"ETCD_ELECTION_TIMEOUT": "100"}, "5", "100")])
@pytest.mark.usefixtures("stand_in")
def test_the_short_election_fits_what_the_user_has_set(davit, given, heartbeat, timeout):
    davit.env.update(given)
    environment = succeed(
        davit, "exec", "--", "sh", "-ec", f"cat /proc/$({DAVIT} logs $DAVIT_CLUSTER | "
        r'sed -n "s/.*started etcd.*pid \(.*\))/\1/p")/environ')
    assert {f"ETCD_HEARTBEAT_INTERVAL={heartbeat}",
            f"ETCD_ELECTION_TIMEOUT={timeout}"} <= set(environment.split("\0"))


@pytest.mark.usefixtures("stand_in")
def test_a_command_that_outlives_its_cluster_has_not_passed(davit):
    process = launch(davit, "exec", "--", "sh", "-c", "echo; read -r _", stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.readline()
    (daemon,) = set(processes(davit)["davit"]) - {process.pid}
    os.kill(daemon, signal.SIGKILL)
    wait_for(lambda: not is_running(daemon) and set(processes(davit)) == {"davit", "sh"},
             "the cluster to end")
    _, said = process.communicate("\n", timeout=60)
    assert process.returncode == 1 and "killed while the command ran" in said
    assert_nothing_is_left(davit)


@pytest.mark.parametrize("number, command, status", [
    (signal.SIGTERM, "exec sleep 600", -signal.SIGTERM),
    (signal.SIGUSR1, "while sleep 0.05; do :; done", 42),
    (signal.SIGKILL, "exec sleep 600", -signal.SIGKILL),
])
@pytest.mark.usefixtures("stand_in")
def test_a_signal_reaches_the_command_and_the_cluster_goes(davit, number, command, status):
    process = launch(davit, "exec", "--", "sh", "-c", f"trap 'exit 42' USR1; echo; {command}",
                     stdout=subprocess.PIPE)
    process.stdout.readline()
    assert [one["use"] for one in listed(davit)] == ["exec"]
    process.send_signal(number)
    assert process.wait(60) == status
    if number == signal.SIGKILL:
        wait_for(lambda: not processes(davit), "every process to end")
    assert_nothing_is_left(davit)


@pytest.mark.usefixtures("stand_in")
def test_when_the_daemon_is_killed_too_the_next_command_cleans_up(davit):
    process = launch(davit, "exec", "--", "sh", "-c", "echo; exec sleep 600",
                     stdout=subprocess.PIPE)
    process.stdout.readline()
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in processes(davit)["davit"]:
            os.kill(pid, number)
    wait_for(lambda: not processes(davit), "every process to end")
    assert folders(davit) != [] and listed(davit) == []
    assert_nothing_is_left(davit)


def test_the_command_has_the_terminal_and_ctrl_c_comes_once(davit):
    def read_until(text):
        nonlocal screen
        while text not in screen:
            assert select.select([terminal], [], [], 90)[0], screen
            screen += os.read(terminal, 4096).decode()

    screen = ""
    terminal, other_end = pty.openpty()
    command = ("trap 'echo interrupted' INT; echo asking >/dev/tty; "
               'until read -r word </dev/tty; do :; done; kubectl get namespace "$word" -o name')
    process = davit.adopt(subprocess.Popen(
        ["setsid", "--ctty", DAVIT, "exec", "--", "sh", "-c", command], env=davit.env,
        stdin=other_end, stdout=other_end, stderr=other_end))
    os.close(other_end)
    read_until("asking")
    assert re.search(r"\r\x1b\[K\d\.\d s: starting", screen), "no progress was shown"
    os.write(terminal, b"\x03")
    read_until("^C")
    os.write(terminal, b"default\n")
    read_until("namespace/default")
    assert process.wait(60) == 0 and screen.count("interrupted") == 1


@pytest.mark.usefixtures("stand_in")
def test_a_command_that_cannot_run_gives_a_shells_status(davit):
    assert davit("exec", "true").returncode == 2
    assert "cannot read a pipe" in davit("exec", "--manifests", "-", "--", "true").stderr
    process = launch(davit, "exec", "--", "./absent", stderr=subprocess.PIPE)
    assert "./absent: No such file" in process.stderr.read() and process.wait() == 127
    assert_nothing_is_left(davit)


@pytest.mark.parametrize("home", ["HOME='/mnt/test/data/my home'", ""])
def test_it_needs_no_root_no_network_and_no_home(davit, home):
    script(davit.folder / "check", "unset https_proxy; kubectl get namespace default -o name")
    command = (f"export https_proxy=http://127.0.0.1:1 {home}; davit exec -- ./check; "
               "davit up --kubeconfig data/k; davit down; ls -A /tmp")
    result = subprocess.run(confined(davit, command, "--net"), cwd=davit.folder, env=davit.env,
                            capture_output=True, text=True, timeout=120)
    assert result.returncode == 0 and result.stderr == "", result.stderr
    assert re.fullmatch("namespace/default\n.*Removed cluster default.\n", result.stdout, re.S)


def test_the_manuals_pytest_fixture_works(davit):
    (fixture,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    davit.write(fixture, "suite/test_it.py")
    subprocess.run([sys.executable, "-m", "pytest", "-q", f"--basetemp={davit.folder}/base"],
                   cwd=davit.folder / "suite", check=True,
                   env={**davit.env, "PATH": f"{DAVIT.parent}:{davit.env['PATH']}"})
    assert_nothing_is_left(davit)
