"""`up` writes a kubeconfig wherever kubectl can."""
import os
import subprocess

import pytest

from cluster_commands import succeed
from harness import DAVIT

THEIRS = "apiVersion: v1\nkind: Config\ncontexts: [{name: prod, context: {}}]\n"


@pytest.mark.usefixtures("stand_in")
def test_a_kubeconfig_that_is_a_mount_point_is_written_in_place(davit):
    if os.geteuid() != 0:
        pytest.skip("a mount needs root")
    real, place = davit.write(THEIRS, "real"), davit.write("", "place")
    subprocess.run(["unshare", "--mount", "sh", "-ec", f"mount --bind {real} {place}; "
                    f"{DAVIT} up --kubeconfig {place}; cp {place} during; {DAVIT} down"],
                   cwd=davit.folder, env=davit.env, check=True)
    assert "davit-default" in (davit.folder / "during").read_text()
    assert "prod" in real.read_text() and "davit-default" not in real.read_text()


@pytest.mark.usefixtures("stand_in")
def test_hard_links_stay_together_and_dev_null_takes_anything(davit):
    path, link = davit.write(THEIRS, "k" * 250), davit.folder / "link"
    os.link(path, link)
    succeed(davit, "up", "a", "--kubeconfig", path)
    assert "davit-a" in link.read_text() and path.samefile(link)
    succeed(davit, "up", "b", env={"KUBECONFIG": "/dev/null"})
    assert os.path.exists("/dev/null") and not os.path.isfile("/dev/null")
