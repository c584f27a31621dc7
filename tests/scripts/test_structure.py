"""The checks of the source tree's structure."""
import shutil
import subprocess

from harness import ROOT


def output(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True,
                          **options).stdout


def test_an_include_from_a_higher_folder_is_caught(davit):
    shutil.copytree(ROOT / "lib", davit.folder / "lib")
    output(ROOT / "scripts/check-includes", davit.folder)
    davit.write('#include "lib/kube/api.h"\n', "lib/net/stray.h")
    result = subprocess.run([ROOT / "scripts/check-includes", davit.folder], capture_output=True)
    assert result.returncode == 1 and b"lib/net/stray.h:1" in result.stdout
