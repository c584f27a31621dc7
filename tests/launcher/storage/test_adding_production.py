"""The manual's steps that add the audit log and the encryption of `--production` to a folder."""
import re
import subprocess
from base64 import b64decode

import yaml

from harness import DAVIT, ROOT, wait_for
from storage import Gateway

SECRETS = "/api/v1/namespaces/default/secrets"


def test_the_steps_encrypt_what_was_stored_and_start_the_audit_log(cluster, davit):
    def follow(block):
        return subprocess.run(["sh", "-ec", block], cwd=cluster.folder, capture_output=True,
                              text=True, env={**davit.env, "log": str(davit.folder / "audit"),
                                              "PATH": f"{DAVIT.parent}:{davit.env['PATH']}"})

    def stored():
        reply = Gateway(cluster).call("kv/range", key=b"/kubernetes.io/secrets/",
                                      range_end=b"/kubernetes.io/secrets0")
        return [b64decode(pair["value"]).startswith(b"k8s:enc:secretbox:") for pair in reply["kvs"]]

    section = (ROOT / "docs/upgrade.md").read_text().partition("## Adding audit and encryption")[2]
    _, change, rewrite = re.findall(r"```sh\n(.*?)```", section, re.S)
    server = cluster.run()
    cluster.create(SECRETS, {"metadata": {"name": "old"}, "immutable": True, "data": {"k": "YQ=="}})
    assert (result := follow(change)).returncode == 0, result.stderr
    server.stop()
    cluster.run(env={"XDG_STATE_HOME": server.env["XDG_STATE_HOME"]})
    assert not any(stored())
    assert (result := follow(rewrite)).returncode == 0, result.stderr
    assert len(stored()) > 1 and all(stored())
    assert cluster.request("GET", f"{SECRETS}/old")[1]["data"] == {"k": "YQ=="}
    wait_for(lambda: '"name":"old"' in (davit.folder / "audit").read_text(), "the audit log")
    wanted = davit.init("model", "--production").settings["auditConfig"]["policyConfiguration"]
    added = yaml.safe_load(cluster.config.read_text())["auditConfig"]
    assert added["policyConfiguration"] == wanted

    key = (cluster.pki / "encryption.yaml").read_text()
    follow(change)
    assert (cluster.pki / "encryption.yaml").read_text() == key, "a second run keeps the key"
