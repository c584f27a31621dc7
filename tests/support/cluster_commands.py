"""Helpers for the tests of `up`, `exec` and `pool`."""
import contextlib
import json
import subprocess

from harness import BINARIES


def succeed(davit, *words, **options):
    result = davit(*words, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def up(davit, *words, **options):
    return json.loads(succeed(davit, "up", "-o", "json", *words, **options))


def listed(davit):
    return json.loads(succeed(davit, "ls", "-o", "json"))


def launch(davit, *words, **options):
    return davit.adopt(subprocess.Popen([davit.program, *map(str, words)], cwd=davit.folder,
                                        env=davit.env, text=True, **options))


def kubectl(davit, *words, **options):
    return subprocess.run([BINARIES / "kubectl", *map(str, words)], env=davit.env, check=True,
                          cwd=davit.folder, stdout=subprocess.PIPE, text=True, **options).stdout


def processes(davit):
    """By name, those that come from this test."""
    found = {}
    for pid, name in davit.descendants().items():
        found.setdefault(name, []).append(pid)
    return found


def folders(davit):
    return [*davit.folder.glob("home/.local/state/davit/*"), *davit.leftovers()]


def assert_nothing_is_left(davit):
    assert processes(davit) == {} and folders(davit) == []


def as_list(objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


def plain(kind, name, namespace=None, **fields):
    return {"apiVersion": "v1", "kind": kind, **fields, "metadata": {
        "name": name, **({"namespace": namespace} if namespace else {}),
        **fields.get("metadata", {})}}


@contextlib.contextmanager
def executing(davit, *words, status=0):
    """The block stands for the command. Its kubectl has `status` and `log` afterwards."""
    process = launch(davit, "exec", "--openshift", *words, "--",
                     "sh", "-c", f"echo $KUBECONFIG; cat; exit {status}",
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    kubeconfig = process.stdout.readline().strip()
    assert kubeconfig, process.stderr.read()

    def run(*words, **options):
        return kubectl(davit, "--kubeconfig", kubeconfig, *words, **options)

    yield run
    run.log = process.communicate(timeout=120)[1]
    run.status = process.returncode
