"""Each released davit, built from git history."""
import fcntl
import os
import shutil
import subprocess

import pytest

from harness import ROOT

# A new release is one more row.
RELEASES = {
    "0.1.0": "fc8d91b1aef004865cb66acba039f423415e8b23",
    "0.2.0": "6204099b9f49ebda83d22aa1531f4480fb4b89cb",
}


def run(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, **options)
    assert result.returncode == 0, (result.stdout + result.stderr)[-4000:].decode(errors="replace")
    return result.stdout


def is_in_history(commit):
    if not (ROOT / ".git").exists():
        return False
    result = subprocess.run(["git", "rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}"],
                            cwd=ROOT, capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr
    return result.returncode == 0


def build(commit, product, target, pattern):
    """The product appears last and in one step, so an interrupted build is made again."""
    source = product.with_name("source")
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir()
    run("tar", "-x", "-C", source, input=run("git", "archive", commit, cwd=ROOT))
    run("cmake", "-S", source, "-B", source / "build", "-G", "Ninja", "-DBUILD_TESTING=OFF",
        "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS_DEBUG=-O0")
    run("cmake", "--build", source / "build", "--target", target, "--parallel", os.cpu_count())
    next(source.glob(f"build/{pattern}")).rename(product)
    shutil.rmtree(source)


def released(version, name, target, pattern):
    """Return its path. It is built once, by the first worker to ask, and kept between runs."""
    commit = RELEASES[version]
    product = ROOT / "build/releases" / commit / name
    if not is_in_history(commit):
        pytest.skip(f"release {version} cannot be built: the git history lacks commit {commit}")
    product.parent.mkdir(parents=True, exist_ok=True)
    with open(product.with_name("lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not product.exists():
            build(commit, product, target, pattern)
    return product


def released_program(version):
    program = released(version, "davit", "davit", "davit")
    assert run(program, "--version").decode() == f"davit {version}\n"
    return program


def released_package(version):
    return released(version, "davit.deb", "package", f"davit_{version}_*.deb")
