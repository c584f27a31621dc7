"""Runs the davit under test, and real servers under it."""
import contextlib
import functools
import http.client
import itertools
import json
import os
import random
import re
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
from base64 import b64decode
from pathlib import Path

import yaml

from plans import Plan

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
DAVIT = Path(os.environ.get("DAVIT_UNDER_TEST", ROOT / "build/test/davit")).absolute()
WATCH_DRIVER = DAVIT.parent / "tests/watch_driver"
STAND_IN = ROOT / "tests/support/stand_in_apiserver.py"
TOOLS = Path(os.environ.get("DAVIT_TOOLS") or (
    "/usr/local/lib/davit" if os.geteuid() == 0 else Path.home() / ".local/share/davit"))
BINARIES = TOOLS / "1.34"
OLD_ETCD = TOOLS / "old-etcd/etcd"
VERSIONS = ["1.25", "1.29", "1.34"]
SANITIZER_STATUS = 99
SANITIZER_REPORT = re.compile(r"==\d+==ERROR: |\.[ch]:\d+:\d+: runtime error: ")
# The names that releases have published, of the hooks that are on by default. A new hook needs no
# row, because the tests compare this list with what `published_hooks` returns.
HOOKS = ["apiregistration.k8s.io-etcdprefix", "openshift.io-bootstrap", "openshift.io-apiservices",
         "openshift.io-webconsolepublicurl", "quota.openshift.io-clusterquotamapping",
         "openshift.io-guards", "security.openshift.io-allocation"]
UNGUARDED = ["--without", "all"]
QUICK_ELECTION = {"ETCD_HEARTBEAT_INTERVAL": "40", "ETCD_ELECTION_TIMEOUT": "200"}
# Each of up to ten workers has its own, below those of `davit init --free-ports` and of outgoing
# connections. The odd ones are left for the quota webhook.
FIRST_PORT = 11000 - 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
PORTS = itertools.cycle(random.sample(range(FIRST_PORT, FIRST_PORT + 1000, 2), 500))

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
MASTER = {"apiVersion": "v1", "kind": "MasterConfig"}
KUBE = {"apiVersion": "kubecontrolplane.config.openshift.io/v1", "kind": "KubeAPIServerConfig"}
FORCED_OFF = {"configuration": {"kind": "DefaultAdmissionConfig", "disable": True}}
FORCED_ON = {"configuration": {"kind": "DefaultAdmissionConfig", "disable": False}}


def apiserver(version):
    return TOOLS / version / "kube-apiserver"


def wait_for(condition, what, seconds=180, max_pause=0.25):
    """Return the condition's first true result."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, f"gave up waiting for {what}"
        # Asking less often as the wait grows leaves the CPU to what is waited for.
        time.sleep(min(0.02 + waited / 20, max_pause))
    return result


@functools.cache
def all_hooks():
    """davit lists them when it refuses a name."""
    refusal = subprocess.run([DAVIT, "run", "-c", "unread", "--skip-hook", "none-such"],
                             capture_output=True, text=True).stderr
    return re.search(r"the hooks are ([\w., -]*\w)", refusal)[1].split(", ")


def published_hooks(names):
    return [name for name in names if name in (*HOOKS, "davit-controllers")]


def quietly(attempt):
    """A condition that is false while the server that it asks is not up."""
    def condition():
        with contextlib.suppress(OSError, http.client.HTTPException):
            return attempt()
    return condition


def free_port():
    for port in PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def is_running(pid):
    """A killed process keeps its ports until its last thread has ended."""
    try:
        return any((thread / "stat").read_text().rpartition(")")[2].split()[0] != "Z"
                   for thread in Path(f"/proc/{pid}/task").iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}").exists()


@functools.lru_cache(maxsize=64)
def tls_context(authority, identity, _contents):
    tls = ssl.create_default_context(cafile=authority)
    if identity:
        tls.load_cert_chain(identity)
    return tls


def nested(path, value):
    """nested("a.b", 1) is {"a": {"b": 1}}."""
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


def arguments(**flags):
    """A MasterConfig's apiServerArguments."""
    return nested("kubernetesMasterConfig.apiServerArguments",
                  {name.replace("_", "-"): value for name, value in flags.items()})


def plugins(entries):
    return nested("admissionConfig.pluginConfig", entries)


def crd(name, kind, scope="Namespaced"):
    plural, _, group = name.partition(".")
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {"group": group, "scope": scope, "names": {"plural": plural, "kind": kind},
                     "versions": [{"name": "v1", "served": True, "storage": True,
                                   "schema": {"openAPIV3Schema": schema}}]}}


def dead_webhook(group, resource):
    """Refuses every create, because its service does not exist."""
    return {"metadata": {"name": "dead"}, "webhooks": [{
        "name": "dead.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "absent", "name": "absent"}},
        "rules": [{"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"],
                   "resources": [resource]}]}]}


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


class Davit:
    """The program, with a folder and an environment of its own."""

    def __init__(self, folder, cache):
        self.folder = folder
        self.program = DAVIT
        self.servers = []
        self.processes = []
        self.written = 0
        (folder / "tmp").mkdir()
        # Each process writes its report to a file, since nobody reads a daemon's standard error.
        # AddressSanitizer obeys LSAN_OPTIONS too, so a test may replace ASAN_OPTIONS.
        sanitizer = f"exitcode={SANITIZER_STATUS}:handle_abort=1:log_path='{folder}/sanitizer'"
        self.env = {
            "PATH": f"{BINARIES}:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "XDG_CACHE_HOME": str(cache),
            "LSAN_OPTIONS": sanitizer,
            # With the usual 256 MB, davit hardly ever reuses a page, and pays for each new one.
            "ASAN_OPTIONS": "quarantine_size_mb=32",
            "UBSAN_OPTIONS": f"{sanitizer}:print_stacktrace=1",
        }

    def __call__(self, *words, env=None, **options):
        result = subprocess.run(
            [self.program, *map(str, words)], cwd=self.folder, env={**self.env, **(env or {})},
            capture_output=True, text=True, timeout=240, **options)
        assert result.returncode in (0, 1, 2), result.stderr
        return result

    @contextlib.contextmanager
    def using(self, program):
        """Within the block, start another build of davit."""
        usual, self.program = self.program, program
        try:
            yield
        finally:
            self.program = usual

    def use_stand_in(self):
        """From now on, start the stand-in for kube-apiserver, which can serve no hook."""
        self.env.update(DAVIT_APISERVER=str(STAND_IN), REAL_APISERVER=str(apiserver("1.34")),
                        DAVIT_SKIP_HOOK=",".join(all_hooks()), DAVIT_WITHOUT="all")

    def write(self, content, name=None):
        """Write text, bytes or an object as a file, and return its path."""
        self.written += 1
        path = self.folder / (name or f"config-{self.written}.yaml")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, (str, bytes)):
            content = yaml.safe_dump(content, sort_keys=False)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def layers(self, configs):
        return [word for config in configs
                for word in ("-c", config if isinstance(config, Path) else self.write(config))]

    def plan(self, *configs, words=(), **options):
        return Plan(self("flags", "-o", "json", *self.layers(configs), *words, **options))

    def init(self, name="cluster", *words):
        result = self("init", name, *words)
        assert result.returncode == 0, result.stderr
        ports = {usual: str(free_port()) for usual in ("8443", "4001", "7001")}
        for file in ("master-config.yaml", "admin.kubeconfig"):
            path = self.folder / name / file
            path.write_text(re.sub(r"(?<=:)\d{4}\b", lambda port: ports[port[0]], path.read_text()))
        return Cluster(self, self.folder / name)

    def leftovers(self):
        return list((self.folder / "tmp").iterdir())

    def adopt(self, process):
        """Make sure that a process ends with the test."""
        self.processes.append(process)
        return process

    def descendants(self):
        """The running processes that have this test's environment, by id, with their names."""
        mark, found = f"LSAN_OPTIONS={self.env['LSAN_OPTIONS']}\0".encode(), {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if mark in Path(f"/proc/{pid}/environ").read_bytes() and is_running(pid):
                    found[int(pid)] = Path(f"/proc/{pid}/comm").read_text().strip()
        return found

    def running_davits(self):
        def is_davit(pid):
            with contextlib.suppress(OSError):
                return Path(f"/proc/{pid}/exe").readlink().name.endswith("davit")
        return list(filter(is_davit, self.descendants()))

    def assert_no_sanitizer_report(self):
        """Each report fails one test, and is then kept under another name."""
        reports = [path.rename(path.with_name(f"seen-{path.name}")).read_text()
                   for path in sorted(self.folder.glob("sanitizer.*"))]
        assert not reports, "a sanitizer reported:\n" + "\n".join(reports)

    def clean_up(self):
        """End everything. Fail if a davit ends badly, or if any process has made a report."""
        # The steps run last to first, and each runs even if another fails.
        with contextlib.ExitStack() as steps:
            steps.callback(self.assert_no_sanitizer_report)
            steps.callback(self.await_the_last_davit)
            if (self.folder / "home/.local/state/davit/clusters").exists():
                steps.callback(self.remove_test_clusters)
            for process in self.processes:
                steps.callback(process.wait)
                steps.callback(process.kill)
            for server in self.servers:
                steps.callback(server.finish)

    def await_the_last_davit(self):
        """A test cluster whose owner was killed has yet to stop, and to check for leaks."""
        try:
            wait_for(lambda: not self.running_davits(), "every davit to end", 30)
        finally:
            for pid in self.running_davits():
                os.kill(pid, signal.SIGKILL)

    def remove_test_clusters(self):
        result = self("down", "--all")
        assert result.returncode == 0, result.stderr

    def remove_etcd_logs(self):
        """Each etcd reserves 128 MB for its log, which makes gigabytes in all."""
        for log in list(self.folder.rglob("member/wal")):
            shutil.rmtree(log)


@contextlib.contextmanager
def scratch_davit():
    """For the benchmarks, which have no fixtures."""
    with tempfile.TemporaryDirectory() as folder:
        davit = Davit(Path(folder), Path(folder) / "cache")
        try:
            yield davit
        finally:
            davit.clean_up()


class Cluster:
    """A folder from `davit init`."""

    def __init__(self, davit, folder):
        self.davit, self.folder = davit, folder
        self.config = folder / "master-config.yaml"
        self.kubeconfig = folder / "admin.kubeconfig"
        self.pki = folder / "pki"
        self.settings = yaml.safe_load(self.config.read_text())
        self.port = int(self.settings["servingInfo"]["bindAddress"].rpartition(":")[2])
        admin = yaml.safe_load(self.kubeconfig.read_text())["users"][0]["user"]
        self.admin = davit.write(b64decode(admin["client-certificate-data"])
                                 + b64decode(admin["client-key-data"]), f"{folder.name}-admin.pem")

    def command(self, name, *overlays, words=(), **options):
        """Run a command that ends by itself."""
        return self.davit(name, *self.davit.layers([self.config, *overlays]), *words, **options)

    def start(self, *overlays, words=(), env=None, prefix=(), status=False):
        layers = self.davit.layers([self.config, *overlays])
        port = status and free_port()
        options = ["--status-address", f"127.0.0.1:{port}"] if status else []
        command = [*prefix, self.davit.program, "run", *layers, *options, *words]
        server = Server(self.davit, command, env)
        server.status_port = port
        return server

    def run(self, *overlays, **options):
        return self.start(*overlays, **options).wait_ready()

    def kubectl(self, *words, check=True, **options):
        result = subprocess.run(
            [BINARIES / "kubectl", "--kubeconfig", self.kubeconfig, *map(str, words)],
            env=self.davit.env, capture_output=True, text=True, timeout=60, **options)
        assert not check or result.returncode == 0, result.stderr
        return result

    def connect(self, identity="admin"):
        files = self.pki / "ca.crt", self.admin if identity == "admin" else identity
        tls = tls_context(*files, tuple(Path(file).read_bytes() for file in files if file))
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=tls, timeout=30)

    def request(self, method, path, body=None, identity="admin", headers=None, raw=False):
        """Return the status, the decoded body and the headers."""
        connection = self.connect(identity)
        kind = "merge-patch+json" if method == "PATCH" else "json"
        try:
            connection.request(method, path, body and json.dumps(body),
                               {"Content-Type": f"application/{kind}", **(headers or {})})
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        is_json = text.startswith("{") and not raw
        return response.status, json.loads(text) if is_json else text, response.headers

    def create(self, path, body, headers=None):
        status, reply, _ = self.request("POST", path, body, headers=headers)
        assert status == 201, reply
        return reply

    def change(self, method, path, body=None):
        """A PATCH, PUT or DELETE that must succeed."""
        status, reply, _ = self.request(method, path, body)
        assert status == 200, reply
        return reply


class Process(subprocess.Popen):
    """Remembers whether the test has killed it."""

    was_killed = False

    def kill(self):
        self.was_killed = self.was_killed or self.poll() is None
        super().kill()


class Server:
    """A running `davit run`. When the test ends, it is stopped and must exit with status 0.

    A test that expects another end takes the status with `wait` or `failure`, or calls
    `process.kill`.
    """

    def __init__(self, davit, command, env=None):
        self.log_file = davit.folder / f"server-{len(davit.servers)}.log"
        self.output_file = self.log_file.with_suffix(".out")
        self.davit = davit
        self.is_status_taken = False
        self.env = {**QUICK_ELECTION, **davit.env,
                    "XDG_STATE_HOME": str(self.log_file.with_suffix(".state")), **(env or {})}
        with open(self.log_file, "w") as log, open(self.output_file, "w") as output:
            self.process = Process(
                list(map(str, command)), cwd=davit.folder, env=self.env,
                stdin=subprocess.DEVNULL, stdout=output, stderr=log)
        davit.adopt(self.process)
        davit.servers.append(self)

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def own_lines(self):
        return [line for line in self.log.splitlines() if line.startswith("davit: ")]

    def wait_for_log(self, text, times=1):
        with contextlib.suppress(AssertionError):
            wait_for(lambda: self.log.count(text) >= times or self.process.poll() is not None, text)
        assert self.log.count(text) >= times, "\n".join([*self.own_lines[-20:], self.log[-3000:]])
        return self

    def wait_ready(self):
        wait_for(lambda: re.search('^davit: try|"message":"try', self.log, re.M)
                 or self.process.poll() is not None, "readiness")
        assert self.process.poll() is None, self.log[-4000:]
        return self

    def status(self, path, headers=None):
        """Ask the status address, and return the status, the body and the headers."""
        connection = http.client.HTTPConnection("127.0.0.1", self.status_port, timeout=30)
        with contextlib.closing(connection):
            connection.request("GET", path, headers=headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode(), response.headers

    def metric(self, name, label=None):
        sample = re.escape(name) + (rf'\{{\w+="{re.escape(str(label))}"\}}' if label else "")
        return int(re.search(rf"^{sample} (\d+)$", self.status("/metrics")[1], re.M)[1])

    def snapshot(self):
        """What `davit status` says."""
        return json.loads(self.davit("status", "-o", "json", env=self.env).stdout)

    @contextlib.contextmanager
    def recovering(self):
        """Wait, after the block, until davit has said once more that it is ready."""
        before = self.log.count("davit: ready")
        yield
        self.wait_for_log("davit: ready", before + 1)

    def reload(self):
        """Send SIGHUP, and return the outcome once davit is ready."""
        before = self.log.count("got SIGHUP")
        self.process.send_signal(signal.SIGHUP)
        self.wait_for_log("got SIGHUP", before + 1)
        return wait_for(lambda: (now := self.snapshot())["state"] == "ready" and now["lastReload"],
                        "the reload")

    @property
    def children(self):
        """Every process that it has started."""
        return [int(pid) for pid in re.findall(r"davit: started .*pid (\d+)\)", self.log)]

    def assert_nothing_is_left(self):
        assert not any(map(is_running, self.children))
        assert self.davit.leftovers() == []

    def pid(self, child):
        return int(re.findall(rf"started {child} \(.*pid (\d+)\)", self.log)[-1])

    def wait(self):
        status = self.process.wait(120)
        self.is_status_taken = True
        assert status != SANITIZER_STATUS, self.log[-6000:]
        return status

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        status = self.wait()
        assert status == 0, f"davit ended with status {status}:\n{self.log[-4000:]}"

    def finish(self):
        if not (self.is_status_taken or self.process.was_killed):
            self.process.terminate()
            # The test may have left a child frozen or without its etcd. After a second signal
            # davit kills the children, but still cleans up and checks for leaks.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
            self.stop()
        # A davit whose environment was rebuilt reports on standard error.
        report = SANITIZER_REPORT.search(self.log)
        assert not report, "a sanitizer reported:\n" + self.log[report.start():][:6000]

    def failure(self):
        """Wait for exit status 1, and return the last line."""
        assert self.wait() == 1, self.log[-4000:]
        return self.log.splitlines()[-1]
