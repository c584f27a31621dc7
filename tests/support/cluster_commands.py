"""Helpers for the tests of `up`, `exec` and `pool`."""
import contextlib
import json
import subprocess
from pathlib import Path

from harness import BINARIES, DAVIT, is_running


def succeed(davit, *words, **options):
    result = davit(*words, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def up(davit, *words, **options):
    return json.loads(succeed(davit, "up", "-o", "json", *words, **options))


def listed(davit):
    return json.loads(succeed(davit, "ls", "-o", "json"))


def launch(davit, *words, **options):
    return davit.adopt(subprocess.Popen([DAVIT, *map(str, words)], cwd=davit.folder,
                                        env=davit.env, text=True, **options))


def kubectl(davit, *words, **options):
    return subprocess.run([BINARIES / "kubectl", *map(str, words)], env=davit.env, check=True,
                          cwd=davit.folder, stdout=subprocess.PIPE, text=True, **options).stdout


def processes(davit):
    """By name, those that have this test's home folder, and so come from it."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"HOME={davit.env['HOME']}\0".encode() in (folder / "environ").read_bytes() \
                    and is_running(folder.name):
                name = (folder / "comm").read_text().strip()
                found.setdefault(name, []).append(int(folder.name))
    return found


def folders(davit):
    return [*davit.folder.glob("home/.local/state/davit/*"), *davit.leftovers()]


def assert_nothing_is_left(davit):
    assert processes(davit) == {} and folders(davit) == []
