"""scripts/quickstart, scripts/setup, scripts/test and `cmake --install`."""
import functools
import hashlib
import http.server
import io
import platform
import re
import shlex
import shutil
import ssl
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest

from harness import OLD_ETCD, ROOT, TOOLS, Server, script, wait_for

KUBERNETES = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"]
ETCD = ["etcd", "etcdctl", "etcdutl"]
PROGRAMS = [*ETCD, *KUBERNETES]


def test_quickstart_serves_kubectl_and_keeps_the_data(davit):
    def kubectl(server, *words):
        line = re.search(r"try: (.*) get namespaces", server.wait_ready().log)[1]
        return subprocess.check_output([*shlex.split(line), *words], env=davit.env, text=True)

    command = [ROOT / "scripts/quickstart", davit.folder / "my cluster"]
    env = {"DAVIT_TOOLS": str(TOOLS)}
    first = Server(davit, command, env)
    kubectl(first, "create", "configmap", "note", "--from-literal=text=kept")
    kubectl(first, "create", "deployment", "web", "--image=image")
    wait_for(lambda: kubectl(first, "get", "pods", "-o", "name"), "the Deployment's pod")
    first.stop()
    second = Server(davit, command, env)
    assert kubectl(second, "get", "configmap", "note", "-o", "jsonpath={.data.text}") == "kept"
    subprocess.run(["pkill", "-HUP", "--parent", str(second.process.pid), "bash"], check=True)
    assert second.wait() == 0, "closing the terminal stops it"


def test_the_installed_binary_runs(tmp_path, davit):
    build = ROOT / "build/release"
    for words in (["-S", ROOT, "-B", build, "-G", "Ninja", "-DBUILD_TESTING=OFF"],
                  ["--build", build], ["--install", build, "--prefix", tmp_path]):
        subprocess.run(["cmake", *words], check=True, capture_output=True)
    assert subprocess.check_output([tmp_path / "bin/davit", "--version"], text=True) \
        == davit("--version").stdout


def stand_in(program, version):
    """The body of a script that says what it is."""
    return f'[ $# = 0 ] && echo {program} || echo "etcd Version: {version}"'


def publish(folder):
    """Lay out small stand-in programs as the two projects lay out their releases."""
    arch = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    versions = dict(re.findall(r"^(\w+)_version=(\S+)", (ROOT / "scripts/setup").read_text(), re.M))
    binaries = folder / f"k8s/v{versions['kubernetes']}/bin/linux/{arch}"
    binaries.mkdir(parents=True)
    for name in KUBERNETES:
        content = script(binaries / name, f"echo {name}").read_bytes()
        (binaries / f"{name}.sha256").write_text(hashlib.sha256(content).hexdigest())

    name = f"etcd-v{versions['etcd']}-linux-{arch}"
    archive = folder / f"etcd/v{versions['etcd']}/{name}.tar.gz"
    archive.parent.mkdir(parents=True)
    with tarfile.open(archive, "w:gz") as tar:
        for program in ETCD:
            content = f"#!/bin/sh\n{stand_in(program, versions['etcd'])}\n".encode()
            member = tarfile.TarInfo(f"{name}/{program}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    (archive.parent / "SHA256SUMS").write_text(f"{'0' * 64}  other.zip\n{digest}  {archive.name}\n")


@pytest.fixture
def setup(davit, cluster):
    """Runs scripts/setup on a machine with no conda and no Kubernetes, against a local mirror."""
    publish(davit.folder / "mirror")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler,
                                directory=davit.folder / "mirror")
    mirror = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.pki / "server.crt", cluster.pki / "server.key")
    mirror.socket = tls.wrap_socket(mirror.socket, server_side=True)
    threading.Thread(target=mirror.serve_forever, kwargs={"poll_interval": 0.02}).start()

    path = davit.folder / "bin"
    path.mkdir()
    for program in Path("/usr/bin").iterdir():
        if program.name not in [*PROGRAMS, "apt-get", "micromamba", "mamba", "conda"]:
            (path / program.name).symlink_to(program)
    url = f"https://127.0.0.1:{mirror.server_port}"

    def run(**env):
        return subprocess.run([ROOT / "scripts/setup"], capture_output=True, text=True, env={
            "PATH": str(path), "DAVIT_TOOLS": str(davit.folder / "tools"),
            "DAVIT_KUBERNETES_MIRROR": f"{url}/k8s", "DAVIT_ETCD_MIRROR": f"{url}/etcd",
            "CURL_CA_BUNDLE": str(cluster.pki / "ca.crt"), **env})

    run.installed = lambda: sorted(file.name for file in davit.folder.glob("tools/bin/*"))
    yield run
    mirror.shutdown()
    mirror.server_close()


def test_setup_downloads_the_releases_once(davit, setup):
    assert setup().returncode == 0
    for name in PROGRAMS:
        assert subprocess.check_output(davit.folder / "tools/bin" / name, text=True) == f"{name}\n"
    again = setup()
    assert (again.returncode, again.stderr) == (0, "")


def test_setup_uses_the_programs_that_are_there(setup):
    assert setup(KUBEBUILDER_ASSETS=str(TOOLS / "1.34")).returncode == 0
    assert setup.installed() == []


def test_setup_upgrades_its_own_old_etcd_with_its_tools_and_says_to_back_up(davit, setup):
    own = davit.folder / "tools/bin"
    own.mkdir(parents=True)
    for program in ("etcd", "etcdctl"):
        (own / program).symlink_to(OLD_ETCD)
    result = setup()
    assert result.returncode == 0 and re.search("from 3.4.16 to 3.5.*back it up", result.stderr)
    assert [subprocess.check_output(own / name, text=True).strip() for name in ETCD] == ETCD
    assert "3.4.16" in subprocess.check_output([OLD_ETCD, "--version"], text=True)


def test_setup_leaves_an_old_etcd_of_the_users_own(davit, setup):
    (davit.folder / "bin/etcd").symlink_to(OLD_ETCD)
    assert setup().returncode == 0 and setup.installed() == ["etcdutl", *KUBERNETES]


def test_setup_unpacks_debians_etcd_if_the_release_is_out_of_reach(davit, setup):
    """A stand-in plays apt, as no test may reach Debian's mirror."""
    shutil.rmtree(davit.folder / "mirror/etcd")
    result = setup()
    assert result.returncode == 1 and "could not get etcd" in result.stderr

    package = davit.write("Package: etcd\nVersion: 1\nArchitecture: all\n",
                          "package/DEBIAN/control").parents[1]
    (package / "DEBIAN").chmod(0o755)
    (package / "usr/bin").mkdir(parents=True)
    for program in ETCD:
        script(package / "usr/bin" / program, stand_in(f"Debian {program}", "3.5.16"))
    script(davit.folder / "bin/apt-get", f"""case $* in
        indextargets*) echo bookworm main https://mirror.invalid/debian/ ;;
        *update) grep -q 'signed-by=.* https://mirror.invalid/debian/ trixie main' sources.list ;;
        *download*) dpkg-deb --build {package} etcd.deb ;;
        *) exit 1 ;;
        esac""")
    assert setup().returncode == 0
    for name in ETCD:
        said = subprocess.check_output(davit.folder / "tools/bin" / name, text=True)
        assert said == f"Debian {name}\n"
    assert setup().stderr == ""


@pytest.mark.parametrize("pattern, program", [("kubectl", "kubectl"), ("*.tar.gz", "etcd")])
def test_setup_refuses_a_download_that_fails_its_checksum(davit, setup, pattern, program):
    (file,) = (davit.folder / "mirror").rglob(pattern)
    file.write_bytes(file.read_bytes() + b"\0")
    result = setup()
    assert result.returncode == 1 and "does not match its published checksum" in result.stderr
    assert program not in setup.installed()


def test_setup_verifies_the_mirrors_certificate(cluster, setup):
    result = setup(CURL_CA_BUNDLE=str(cluster.pki / "etcd-ca.crt"))
    assert result.returncode == 1 and "certificate" in result.stderr
    assert setup.installed() == []


@pytest.mark.parametrize("words, status, message", [
    (["--fast"], 2, "usage: scripts/test"), (["--quick", "quota"], 2, "usage: scripts/test"),
    (["flags", "quota"], 2, "usage: scripts/test"), ([""], 2, "usage: scripts/test"),
    (["no/such/test"], 1, 'no test has "no/such/test" in its path or its name'),
], ids=["option", "option and pattern", "two patterns", "empty", "no match"])
def test_the_test_script_never_passes_by_running_nothing(davit, words, status, message):
    result = subprocess.run([ROOT / "scripts/test", *words], capture_output=True, text=True,
                            env={**davit.env, "DAVIT_TOOLS": str(TOOLS)})
    assert result.returncode == status and message in result.stderr
