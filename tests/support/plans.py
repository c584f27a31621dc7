"""Reads the plan that davit prints."""
import json


class Plan:
    """What `davit flags -o json` printed."""

    def __init__(self, result):
        self.status, self.log = result.returncode, result.stderr
        output = json.loads(result.stdout)
        self.args, self.files, self.findings = output["args"], output["files"], output["findings"]

    def __getitem__(self, flag):
        """The flag's values. A plan that failed has no flags, so it cannot show one's absence."""
        assert self.args, self.log
        return [arg.partition("=")[2] for arg in self.args if arg.startswith(f"--{flag}=")]

    def file(self, flag):
        (path,) = self[flag]
        return json.loads(self.files[path])

    def fates(self):
        return [finding["fate"] for finding in self.findings]

    def only(self, fate):
        """The one finding with this fate."""
        (finding,) = [finding for finding in self.findings if finding["fate"] == fate]
        return finding
