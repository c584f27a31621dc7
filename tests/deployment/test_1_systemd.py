"""The package and the unit under a real systemd. Each test goes on from the one before."""
import json
import shutil

from harness import wait_for
from releases import released_package

PAGE = "deploy.md"
KUBECTL = "kubectl --kubeconfig /etc/davit/admin.kubeconfig"
CONFIG = "/etc/davit/master-config.yaml"


def unit(machine, name):
    return machine(f"systemctl show davit --value -p {name}")


def status(machine):
    result = machine.run("davit status -o json", check=False)
    return json.loads(result.stdout) if result.returncode == 0 else {}


def journal(machine, options=""):
    return machine(f"journalctl --sync; journalctl -u davit -o cat {options}")


def await_restart(machine, old_pid):
    wait_for(lambda: status(machine).get("pid", old_pid) != old_pid
             and unit(machine, "ActiveState") == "active", "a new davit")
    machine(f"{KUBECTL} get configmap kept")


def assert_rights_are_limited(machine):
    find = "cd /; runuser -u davit -- find /etc/davit"
    assert machine(f"{find} -writable") == ""
    assert set(machine(f"{find} ! -readable -printf '%f '").split()) >= {
        "ca.key", "etcd-ca.key", "proxy-ca.key", "admin.kubeconfig"}


def test_the_package_passes_lintian(machine):
    assert machine("lintian --fail-on error,warning build/release/davit_*.deb") == ""


def test_the_manuals_install_gives_a_service_that_serves(machine):
    assert "kube-system" in machine.follow(PAGE, "Install and start")
    assert (unit(machine, "ActiveState"), unit(machine, "StatusText")) == ("active", "ready")
    assert "serves https://api.example.com:8443 after" in journal(machine)
    machine(f"{KUBECTL} create configmap kept")


def test_a_bare_status_finds_the_service(machine):
    assert status(machine)["pid"] == int(unit(machine, "MainPID"))
    assert "asking the system service" in machine.run("davit status").stderr
    assert not machine.passes("davit backup /tmp/which.db")
    assert "verified" in machine("davit backup /tmp/backup.db --state-dir /var/lib/davit")
    said = machine.run("runuser -u nobody -- env HOME=/ davit status", check=False)
    assert "/var/lib/davit: Permission denied; run this as root" in said.stderr


def test_the_service_reads_only_what_it_serves_with_and_writes_none_of_it(machine):
    assert_rights_are_limited(machine)
    for words in ("--renew --rekey", "--rotate-authorities begin",
                  "--rotate-authorities finish --ignore-nodes"):
        machine(f"davit init /etc/davit {words}")
        assert_rights_are_limited(machine)
        machine("runuser -u davit -- davit check -c /etc/davit/master-config.yaml")
    machine(f"systemctl restart davit; {KUBECTL} get configmap kept")


def test_a_reload_applies_a_change_and_the_journal_knows_warnings(machine):
    machine(f"echo 'assetConfig: {{publicURL: x}}' >>{CONFIG}")
    before = status(machine)["children"][1]["pid"]
    machine.follow(PAGE, "Change the config")
    wait_for(lambda: (status(machine).get("lastReload") or {}).get("result") == "applied", "reload")
    assert status(machine)["children"][1]["pid"] != before
    warnings = journal(machine, "-p warning")
    assert "assetConfig" in warnings and "kube-apiserver: W" in warnings
    assert "davit: ready" not in warnings and "kube-apiserver: I" not in warnings
    assert "davit: ready" in journal(machine) and "<6>" not in journal(machine)


def test_a_crash_is_restarted(machine):
    before = status(machine)
    machine(f"kill -KILL {before['pid']}")
    await_restart(machine, before["pid"])
    assert not any(machine.passes(f"kill -0 {child['pid']}") for child in before["children"])


def test_the_watchdog_replaces_a_davit_that_stands_still(machine):
    machine.write("/etc/systemd/system/davit.service.d/soon.conf",
                  "[Service]\nWatchdogSec=8s\nTimeoutAbortSec=1s\n")
    machine("systemctl daemon-reload; systemctl restart davit")
    stuck, began = status(machine)["pid"], int(unit(machine, "ActiveEnterTimestampMonotonic"))
    wait_for(lambda: int(unit(machine, "WatchdogTimestampMonotonic")) > began + 9e6, "a ping")
    assert status(machine)["pid"] == stuck and "Watchdog timeout" not in journal(machine)
    machine(f"kill -STOP {stuck}; rm -r /etc/systemd/system/davit.service.d")
    wait_for(lambda: "Watchdog timeout" in journal(machine), "the watchdog")
    machine("systemctl daemon-reload")
    await_restart(machine, stuck)


def test_what_can_never_work_fails_once_and_says_why(machine):
    machine(f"systemctl stop davit; cp -p {CONFIG} /tmp/good.yaml")
    for fault, cause in [
            (f"sed -i s/server.crt/absent.crt/ {CONFIG}", "absent.crt"),
            (f"sed -i 's/event-ttl: .*/goaway-chance: [\"0.9\"]/' {CONFIG}", "goaway-chance"),
            ("echo DAVIT_RESTART=sometimes >/etc/default/davit", "DAVIT_RESTART")]:
        machine(fault)
        assert not machine.passes("systemctl start davit")
        assert (unit(machine, "ActiveState"), unit(machine, "NRestarts")) == ("failed", "0")
        machine("journalctl --sync")
        assert cause in machine.run("systemctl status --full davit", check=False).stdout
        assert cause in journal(machine, "-p err")
        machine(f"cp -p /tmp/good.yaml {CONFIG}; rm -f /etc/default/davit; systemctl reset-failed")


def test_a_fault_that_may_pass_is_tried_again(machine):
    machine("ip route del default")
    said = machine.run(f"davit check -c {CONFIG}", check=False)
    assert said.returncode == 1 and "no default route" in said.stderr
    assert not machine.passes("systemctl start davit")
    machine("ip route add default via 192.0.2.1")
    await_restart(machine, 0)


def test_the_manuals_restore_brings_the_service_back_from_an_archive(machine):
    assert machine("ls /var/lib/davit/etcd-backups").startswith("davit-")
    machine(f"{KUBECTL} create secret generic kept --from-literal=k=v;"
            "davit backup cluster.tar --state-dir /var/lib/davit;"
            "systemctl disable --now davit; rm -r /etc/davit /var/lib/davit")
    machine.follow(PAGE, "Restore the service")
    assert machine(f"rm cluster.tar; {KUBECTL} get secret kept -o jsonpath={{.data.k}}") == "dg=="
    assert_rights_are_limited(machine)


def test_removal_stops_it_and_a_purge_keeps_the_data_and_the_keys(machine):
    files = machine("find /etc/davit -type f | sort | xargs sha256sum")
    machine.follow(PAGE, "Remove it")
    assert unit(machine, "ActiveState") == "inactive" and not machine.passes("pgrep -u davit")
    assert machine("find /etc/systemd /usr/bin /usr/lib/systemd -name 'davit*'") == ""
    assert machine("find /etc/davit -type f | sort | xargs sha256sum") == files
    machine("apt install ./build/release/davit_*.deb")
    assert unit(machine, "ActiveState") == "inactive"
    machine(f"systemctl start davit; {KUBECTL} get configmap kept")
    machine("systemctl enable davit; dpkg --remove davit")
    assert not machine.passes("pgrep -u davit")
    machine(f"apt install ./build/release/davit_*.deb; {KUBECTL} get configmap kept")


def test_an_upgrade_restarts_it_on_its_data_but_only_if_the_new_check_passes(machine):
    shutil.copy(released_package("0.2.0"), machine.root / "srv/released.deb")
    machine("dpkg --purge davit; rm -r /etc/davit /var/lib/davit; apt install /srv/released.deb;"
            "davit init /etc/davit --data-dir /var/lib/davit/etcd --host api.example.com;"
            "chown -R davit: /etc/davit; echo 'newerField: 1' >/etc/davit/more.yaml")
    machine.write("/etc/systemd/system/davit.service.d/more.conf",
                  f"[Service]\nExecStart=\nExecStart=/usr/bin/davit run -c {CONFIG} \\\n"
                  "    -c /etc/davit/more.yaml\n")
    machine(f"systemctl daemon-reload; systemctl enable --now davit; {KUBECTL} create cm kept")
    old = status(machine)
    refused = machine.run("apt install ./build/release/davit_*.deb", check=False)
    said = refused.stdout + refused.stderr
    assert refused.returncode != 0 and "newerField: no such field" in said and "runs on" in said
    assert (status(machine)["pid"], old["version"]) == (old["pid"], "0.2.0")
    assert machine("find /run/systemd/system -name 'davit*'") == ""
    assert machine("systemctl list-units --failed -q") == ""

    machine("echo DAVIT_WITHOUT=newerField >/etc/default/davit; dpkg --configure davit")
    assert f"davit {status(machine)['version']}" == machine("davit --version")
    assert unit(machine, "UnitFileState") == "enabled"
    machine.follow(PAGE, "Upgrade")
    machine.follow(PAGE, "Use a config of your own")
    assert_rights_are_limited(machine)
    machine(f"systemctl restart davit; {KUBECTL} get configmap kept")
    machine("rm -r /etc/default/davit /etc/systemd/system/davit.service.d")
