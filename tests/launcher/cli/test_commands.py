"""Usage, and finding binaries."""
import json
import re
import subprocess

import pytest

from harness import DAVIT, MASTER, ROOT, TOOLS, apiserver, script

ALIASES = ["kube-apiserver", "openshift-kube-apiserver", "watch-termination"]
INTERNAL = ["envtest-apiserver", "envtest-etcd"]


def groups(davit):
    """The commands that the help lists, under each title."""
    found = re.findall(r"^(\w.*):\n((?:  [a-z-]+  .*\n)+)", davit("--help").stdout, re.M)
    return {title: re.findall(r"^  (\S+)", rows, re.M) for title, rows in found}


def test_the_help_groups_the_commands_by_task_and_fits_a_terminal(davit):
    assert groups(davit) == {
        "Run a server": ["init", "check", "run", "status", "kubeconfig", "node"],
        "Understand a config": ["explain", "flags"],
        "Look after the data": ["backup", "restore", "migrate-apiservices"],
        "Test against a throwaway cluster": ["exec", "up", "down", "ls", "logs", "pool", "envtest"],
        "Inspect clusters and manifests": ["get", "admit"],
    }
    assert max(map(len, davit("--help").stdout.splitlines())) <= 80
    manual = (ROOT / "docs/commands.md").read_text()
    assert all(f"\n## {title}\n" in manual for title in groups(davit))


def test_every_command_has_help_with_examples_even_if_it_is_not_listed(davit):
    for command in sum(groups(davit).values(), ALIASES + INTERNAL):
        result = davit(command, "--help")
        assert result.returncode == 0
        assert f"davit {command} " in result.stdout.partition("Examples:")[2]


def test_the_shells_offer_the_listed_commands_and_the_man_page_has_the_aliases_too(davit):
    def output(*words):
        return subprocess.run(words, check=True, capture_output=True, text=True).stdout

    made = DAVIT.parent / "packaging"
    listed = sum(groups(davit).values(), [])
    bash = 'source "$0"; COMP_WORDS=(davit ""); COMP_CWORD=1; _davit; echo "${COMPREPLY[@]}"'
    assert output("bash", "-c", bash, made / "davit.bash").split() == [
        *listed, "--help", "--version"]
    zsh = '_describe() { print -rl -- ${names%%:*} }; CURRENT=2; source "$0"'
    assert output("zsh", "-fc", zsh, made / "davit.zsh").split() == listed
    manual = output("zcat", made / "davit.1.gz").replace("\\-", "-")
    assert re.findall(r"^\.SS \\&(?:davit )?(\S+)", manual, re.M) == listed + ALIASES


def test_version(davit):
    assert re.fullmatch(r"davit \d+\.\d+\.\d+\n", davit("--version").stdout)


@pytest.mark.parametrize("words, message", [
    ([], "Usage:"),
    (["flag"], "did you mean flags?"),
    (["run"], "needs -c FILE"),
    (["run", "a.yaml"], "name the config with -c"),
    (["run", "-c"], "missing argument"),
    (["run", "-c", ""], "--config is empty"),
    (["run", "--confg=a"], "did you mean --config?"),
    (["run", "-c", "a", "--event-ttl=3h"], "go after --"),
    (["flags", "-c", "a", "-o", "xml"], "text or json"),
    (["run", "-c", "a", "--skip-hook", "openshift.io-bootstrp"], "did you mean openshift.io-boot"),
    (["run", "-c", "a", "--status-address", "8080"], "an IP address and a port"),
    (["migrate-apiservices", "-c", "a", "--prune", "--reverse"], "do not go together"),
    (["init"], "needs DIR"),
    (["init", "a", "b"], "unexpected argument"),
    (["init", "a", "--host", "a\nkind: x"], "--host"),
])
def test_wrong_usage_exits_2(davit, words, message):
    result = davit(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_binaries_are_looked_for_in_order(davit):
    config = davit.write({**MASTER, "kubernetesMasterConfig": {"apiServerArguments": {"x": "y"}}})

    def version(*words, **env):
        return re.search(r"v(1\.\d+)", davit("flags", "-c", config, *words, env=env).stderr)[1]

    assets = {"KUBEBUILDER_ASSETS": str(TOOLS / "1.29")}
    asset = {**assets, "TEST_ASSET_KUBE_APISERVER": str(apiserver("1.25"))}
    assert version() == "1.34"
    assert version(**assets) == "1.29"
    assert version(**asset) == "1.25"
    assert version(**asset, DAVIT_APISERVER=str(apiserver("1.29"))) == "1.29"
    assert version("--apiserver", apiserver("1.34"), DAVIT_APISERVER="/absent") == "1.34"


def test_davit_never_picks_itself(davit):
    link = davit.folder / "kube-apiserver"
    link.symlink_to(DAVIT)
    assert davit.plan(MASTER, env={"PATH": f"{davit.folder}:{davit.env['PATH']}"}).status == 0
    result = davit("flags", "-c", davit.write(MASTER), "--apiserver", link)
    assert "is davit itself" in result.stderr


@pytest.mark.parametrize("body, message", [
    ("echo hello", "not that of a kube-apiserver"),
    ("echo broken >&2; exit 3", "exited with status 3: broken"),
])
def test_another_program_is_not_taken_for_the_apiserver(davit, body, message):
    program = script(davit.folder / "other", body)
    result = davit("flags", "-c", davit.write(MASTER), "--apiserver", program)
    assert result.returncode == 1 and message in result.stderr


def test_explain_has_json_too(cluster):
    output = json.loads(cluster.command("explain", words=["-o", "json"]).stdout)
    (port,) = [row for row in output["flags"] if row["flag"] == "secure-port"]
    assert port["value"] == str(cluster.port) and port["from"].endswith("servingInfo.bindAddress")
    assert "data-dir" in [row["flag"] for row in output["etcdFlags"]]
