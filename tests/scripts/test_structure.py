"""The checks of the source tree's structure."""
import shutil
import subprocess

import pytest

from harness import ROOT


def check(name, folder):
    result = subprocess.run([ROOT / "scripts" / name, folder], stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True)
    return result.returncode, result.stdout


@pytest.mark.parametrize("file, header, complaint", [
    ("lib/net/stray.h", "lib/kube/api.h", "lib/net/stray.h:1"),
    ("hooks/webhook/stray.c", "hooks/quota/rules.h", "may not include from hooks/quota/"),
    ("hooks/common/stray.c", "hooks/runner.h", "may not include from hooks/"),
    ("hooks/new/stray.c", "lib/base/log.h", "give hooks/new/ its place"),
])
def test_an_include_from_a_higher_folder_is_caught(davit, file, header, complaint):
    for folder in ("lib", "hooks"):
        shutil.copytree(ROOT / folder, davit.folder / folder)
    assert check("check-includes", davit.folder) == (0, "")
    davit.write(f'#include "{header}"\n', file)
    status, output = check("check-includes", davit.folder)
    assert status == 1 and complaint in output


def test_files_that_call_each_other_in_a_circle_are_caught(davit):
    def build(name, callee):
        code = f"void {callee}(void); void {name}(void) {{ {callee}(); }}"
        source = davit.write(code, f"{name}.c")
        subprocess.run(["cc", "-c", source, "-o", f"{source}.o"], check=True)

    assert check("check-cycles", davit.folder)[0] == 1
    for name, callee in ("ab", "bc", "cx", "da"):
        build(name, callee)
    assert check("check-cycles", davit.folder) == (0, "")
    build("c", "a")
    status, output = check("check-cycles", davit.folder)
    assert status == 1 and [name for name in "abcd" if f" {name}.c\n" in output] == list("abc")
