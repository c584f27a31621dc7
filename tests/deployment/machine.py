"""A throwaway copy of this machine, with systemd as its process 1 and a network of its own."""
import ctypes
import os
import re
import subprocess
from pathlib import Path

from harness import ROOT, wait_for

CLONE_NEWNS = 0x20000
ADDRESS = "192.0.2.10"
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/usr/local/lib/davit/1.34", "HOME": "/root",
               "LANG": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive", "container": "davit-test",
               "TMPDIR": "/srv"}  # systemd empties /tmp as it boots
# No namespace confines what these allow.
WITHOUT_POWERS = ["setpriv", "--pdeathsig=KILL", "--bounding-set=-sys_module,-sys_time,-sys_boot,"
                  "-sys_rawio,-syslog,-audit_control,-audit_read,-mac_admin,-wake_alarm"]
# These cannot be on an overlay.
OWN_DISKS = ["var/lib/containers", "var/lib/containerd", "var/lib/kubelet"]


def host(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True,
                          **options).stdout


class Cgroups:
    """A new one in each hierarchy, below that of this process, whose limits so still apply."""

    def __init__(self):
        own = {controllers: path for _, controllers, path in (
            line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())}
        self.folders, self.mounts = [], []
        for line in Path("/proc/self/mounts").read_text().splitlines():
            _, path, kind, options = line.split()[:4]
            if kind not in ("cgroup", "cgroup2") or not path.startswith("/sys/fs/cgroup"):
                continue
            (name,) = [""] if kind == "cgroup2" else [
                name for name in own if name.split(",")[0] in options.split(",")]
            folder = Path(path + own[name]) / f"davit-test-{os.getpid()}"
            folder.mkdir()
            self.folders.append(folder)
            self.mounts.append(f"{kind} {name or 'rw'} {path}")
            for file in ("cpuset.cpus", "cpuset.mems") if name == "cpuset" else ():
                (folder / file).write_text((folder.parent / file).read_text())

    def join(self):
        for folder in self.folders:
            (folder / "cgroup.procs").write_text("0")

    def remove(self):
        for top in self.folders:
            for folder, _, _ in os.walk(top, topdown=False):
                os.rmdir(folder)


class Machine:
    def __init__(self, folder):
        """This process gets a mount namespace too, so that no mount can outlast it."""
        assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
        host("mount", "--make-rprivate", "/")
        host("mount", "-t", "tmpfs", "none", folder)
        self.root = folder / "root"
        for name in ("root", "upper", "work"):
            (folder / name).mkdir()
        host("mount", "-t", "overlay", "none", "-o",
             f"lowerdir=/,upperdir={folder}/upper,workdir={folder}/work", self.root)
        for path in ("src", "srv", "tmp", *OWN_DISKS):
            (self.root / path).mkdir(parents=True, exist_ok=True)
            host("mount", "-t", "tmpfs", "none", self.root / path)
        for path, more in (("/etc/resolv.conf", ""), ("/etc/hosts", f"{ADDRESS} api.example.com")):
            self.write(path, f"{Path(path).read_text()}\n{more}\n")
        self.processes, self.cgroups = [], None

    def write(self, path, text):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)  # a link could lead to the real machine's
        file.write_text(text)

    def unshare(self, namespaces, words, **options):
        self.processes.append(subprocess.Popen(
            [*WITHOUT_POWERS, "unshare", "--pid", "--fork", "--kill-child", "--mount", "--ipc",
             "--uts", *namespaces, ROOT / "tests/deployment/enter.sh", self.root, *words],
            stdin=subprocess.DEVNULL, **options))
        return self.processes[-1]

    def start_installing(self, script, log):
        """The script sees the same files, and has the real network, to get packages."""
        with open(log, "w") as output:
            return self.unshare([], ["sh", "-exc", script], env=ENVIRONMENT, stdout=output,
                                stderr=output)

    def boot(self):
        self.cgroups = Cgroups()
        parent = self.unshare(
            ["--net", "--cgroup"], ["/lib/systemd/systemd", "--unit=multi-user.target"],
            env={**ENVIRONMENT, "CGROUP_MOUNTS": "\n".join(self.cgroups.mounts)},
            preexec_fn=self.cgroups.join).pid
        self.pid = int(wait_for(Path(f"/proc/{parent}/task/{parent}/children").read_text, "a fork"))
        wait_for(lambda: Path(f"/proc/{self.pid}/comm").read_text() == "systemd\n"
                 and Path(f"/proc/{self.pid}/root/run/systemd/private").exists(), "systemd")
        self.run("systemctl is-system-running --wait", check=False)
        # Both ends of the wire are inside, so the default route leads nowhere.
        self("ip link add eth0 type veth peer nowhere; ip link set nowhere up; ip link set eth0 up;"
             f"ip address add {ADDRESS}/24 dev eth0; ip route add default via 192.0.2.1")

    def run(self, script, check=True):
        result = subprocess.run(
            [*WITHOUT_POWERS, "nsenter", f"--target={self.pid}", "--pid", "--mount", "--net",
             "--ipc", "--uts", "--cgroup", "sh", "-ec", f"cd /src; {script}"], env=ENVIRONMENT,
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180)
        assert not check or result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
        return result

    def __call__(self, script):
        return self.run(script).stdout.strip()

    def passes(self, script):
        return self.run(script, check=False).returncode == 0

    def follow(self, page, heading):
        """Run the commands under a heading of the manual, word for word."""
        text = (ROOT / "docs" / page).read_text()
        section = re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^## |\Z)", text, re.M | re.S)[1]
        blocks = re.findall(r"```sh\n(.*?)```", section, re.S)
        assert blocks
        return "\n".join(map(self, blocks))

    def destroy(self):
        for process in self.processes:
            process.kill()
            process.wait()
        if self.cgroups:
            wait_for(lambda: not Path(f"/proc/{self.pid}").exists(), "the machine to end")
            self.cgroups.remove()
        host("umount", "--recursive", "--lazy", self.root.parent)
