"""The tutorials' commands, word for word, each in a network namespace as some have fixed ports."""
import re
import subprocess

import pytest

from cluster_commands import processes
from harness import DAVIT, ROOT, wait_for
from namespaces import Namespace


@pytest.mark.parametrize("title, shown", [
    ("Run your own API server",
     ["openshift.io/scc: restricted-v2", "last reload: applied", "Saved demo.tar"]),
    ("Run a hosted control plane", ["poststarthook/openshift.io-guards ok", "restricted-v2"]),
    ("Test on a throwaway cluster",
     ["kube-system", "the test failed", "security context constraint", "runAsUser",
      "STATUS: deployed", "The pool is empty"])], ids=["operator", "hosted", "ci"])
def test_a_tutorial_does_what_it_says(davit, title, shown):
    page = (ROOT / "docs/tutorials.md").read_text()
    section = page.partition(f"\n## {title}\n")[2].partition("\n## ")[0]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.S)
    (davit.folder / "empty").mkdir()
    host = Namespace(davit, ["unshare", "--map-root-user", "--net"])
    # As process 1 of a namespace, the shell takes all that it has started with it.
    shell = davit.adopt(subprocess.Popen(
        [*host.enter, "unshare", "--pid", "--kill-child", "--mount-proc", "bash", "-ec",
         "".join(blocks)], cwd=davit.folder / "empty", stdout=subprocess.PIPE, text=True,
        env={**davit.env, "PATH": f"{DAVIT.parent}:{davit.env['PATH']}"}))
    output = shell.communicate(timeout=300)[0]
    assert shell.returncode == 0 and re.search(".*".join(map(re.escape, shown)), output, re.S)
    wait_for(lambda: set(processes(davit)) == {"sleep"}, "all to end")
