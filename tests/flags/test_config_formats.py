"""Files as people write them, and layers of them."""
import json
import textwrap

import pytest
import yaml

from harness import KUBE, MASTER, arguments, nested, plugins

CLEAN = """\
apiVersion: v1
kind: MasterConfig
servingInfo:
  bindAddress: 127.0.0.1:8443
  certFile: sërver.crt
  maxRequestsInFlight: 500
auditConfig:
  enabled: true
etcdClientInfo:
  urls:
  - https://etcd:2379
kubernetesMasterConfig:
  apiServerArguments:
    goaway-chance: ["0.010"]
    profiling: ["false"]
admissionConfig:
  pluginConfig:
    LimitRanger:
      configuration: {kind: DefaultAdmissionConfig, disable: true}
"""


def edited(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new)


def config_map(text, key="config.yaml"):
    return (f"apiVersion: v1\ndata:\n  other: x\n  {key}: |\n{textwrap.indent(text, '    ')}"
            "kind: ConfigMap\nmetadata:\n  name: config\n")


FORMS = {
    "json": json.dumps(yaml.safe_load(CLEAN)),
    "json with tabs": json.dumps(yaml.safe_load(CLEAN), indent="\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "document markers": f"---\n{CLEAN}---\n# the end\n",
    "merge key": edited("  maxRequestsInFlight: 500", "  <<: &limits {maxRequestsInFlight: 500}"),
    "alias": edited("enabled: true", "enabled: &t true").replace("disable: true", "disable: *t"),
    "True": edited("true", "True"),
    "yes": edited("true", "yes").replace('["false"]', "[no]"),
    "quoted boolean": edited("true", '"true"'),
    "quoted number": edited("500", '"500"'),
    "number with a point": edited("500", "500.0"),
    "bare string": edited("urls:\n  - ", "urls: "),
    "bare number": edited('["0.010"]', "0.010"),
    "bare boolean": edited('["false"]', "false"),
    "dashes": edited("profiling", "--profiling"),
    "letter case": edited("servingInfo", "ServingInfo").replace("certFile", "certfile")
    .replace("configuration", "Configuration").replace("kind: M", "Kind: M"),
    "nested plugins": edited(CLEAN[CLEAN.index("admissionConfig"):],
                             textwrap.indent(CLEAN[CLEAN.index("admissionConfig"):], "  ")),
    "ConfigMap": config_map(CLEAN),
    "ConfigMap with another key": config_map(CLEAN, "kas"),
    "ConfigMap as JSON in a List": json.dumps(
        {"kind": "List", "items": [yaml.safe_load(config_map(CLEAN))]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_plan(davit, form):
    clean, plan = davit.plan(CLEAN), davit.plan(FORMS[form])
    assert clean["goaway-chance"] == ["0.010"]
    assert (plan.args, plan.files, plan.findings) == (clean.args, clean.files, [])


def test_standard_input_is_a_config(davit):
    assert davit.plan(words=["-c", "-"], input=CLEAN).args == davit.plan(CLEAN).args


def test_lines_inside_a_config_map_are_those_of_the_file(davit):
    text = config_map(edited("500", "lots"))
    line = davit.plan(text).only("invalid")["line"]
    assert "lots" in text.splitlines()[line - 1]


@pytest.mark.parametrize("text, message", [
    (edited("  certFile", "\tcertFile"), ":5: this line is indented with a tab"),
    (CLEAN.encode("utf-16-be"), "save the file as UTF-8 text"),
    (edited("ë", "e").encode("utf-16-le"), "save the file as UTF-8 text"),
    (CLEAN + "---\nkind: MasterConfig\n", ":21: a second document"),
    (edited("auditConfig:\n  enabled: true", "auditConfig: hunter2"),
     ":7: auditConfig: is a single value; it must be a mapping"),
    (edited("500", "hunter2"), ":6: servingInfo.maxRequestsInFlight: must be a whole number"),
    (edited("500", "500.5"), ":6: servingInfo.maxRequestsInFlight: must be a whole number"),
    (edited("enabled: true", "enabled: hunter2"), ":8: auditConfig.enabled: "),
    (edited("sërver.crt", "[hunter2]"), ":5: servingInfo.certFile: is a list"),
    (edited("- https://etcd:2379", "- a: hunter2"), ":11: etcdClientInfo.urls[0]: is a mapping"),
    (edited("https://etcd", "https://me:hunter2@etcd"), ":11: etcdClientInfo.urls: not a URL"),
    (edited("sërver.crt", '"hunter2'), "not valid YAML"),
    (edited("      configuration", "      location: x\n      configuration"),
     ":18: admissionConfig.pluginConfig.LimitRanger: has both location and configuration"),
    (edited("MasterConfig\n", "MasterConfg\n"), "did you mean MasterConfig?"),
    (edited("kind: MasterConfig\n", ""), ":1: kind: missing"),
    (edited("apiVersion: v1", "apiVersion: v2"), ":1: apiVersion: for a MasterConfig it must"),
    ("- hunter2\n", ":1: the file holds a list"),
    ("# nothing\n", "the config is empty"),
    (CLEAN + "#" * (8 << 20), "limit of 8 MiB"),
], ids=lambda value: value[-30:])
def test_bad_input_is_placed_and_never_quoted(davit, text, message):
    result = davit("flags", "-c", davit.write(text, "bad.yaml"))
    assert (result.returncode, result.stdout) == (1, "")
    assert "bad.yaml" in result.stderr and message in result.stderr
    assert "hunter2" not in result.stderr


def test_a_missing_config_is_named(davit):
    result = davit("check", "-c", "absent.yaml")
    assert result.returncode == 1
    assert "absent.yaml: No such file" in result.stderr


def test_layers_merge_mappings_and_replace_the_rest(davit):
    plan = davit.plan(CLEAN, {"etcdClientInfo": {"urls": ["https://other:1"]},
                              "servingInfo": {"certFile": None}, "auditConfig": None,
                              **arguments(profiling=None, v=2)})
    assert plan["etcd-servers"] == ["https://other:1"]
    assert (plan["secure-port"], plan["goaway-chance"], plan["v"]) == (["8443"], ["0.010"], ["2"])
    assert plan["tls-cert-file"] + plan["audit-log-path"] + plan["profiling"] == []
    assert plan.findings == []


def test_layers_reach_into_a_plugins_config(davit):
    def defaults(**levels):
        return plugins({"PodSecurity": nested("configuration.defaults", levels)})

    plan = davit.plan({**MASTER, **defaults(enforce="to-be-filled", warn="baseline")},
                      defaults(enforce="restricted"))
    plugin = plan.file("admission-control-config-file")["plugins"][1]
    assert plugin["configuration"] == {"defaults": {"enforce": "restricted", "warn": "baseline"}}


def test_emptying_one_plugin_section_leaves_the_other(davit):
    other = nested("kubernetesMasterConfig.admissionConfig", None)
    assert davit.plan(CLEAN, other)["disable-admission-plugins"] == ["LimitRanger"]
    assert davit.plan(CLEAN, {**KUBE, "admission": None})["disable-admission-plugins"] == []


def test_layers_may_be_of_different_kinds(davit):
    plan = davit.plan(CLEAN, {**KUBE, "storageConfig": {"urls": ["https://other:1"]}})
    assert (plan["etcd-servers"], plan["secure-port"]) == (["https://other:1"], ["8443"])


def test_control_characters_never_reach_the_terminal(davit):
    config = davit.write({**MASTER, "bad\x1b[2J\nkey": 1})
    for command in ("flags", "explain"):
        result = davit(command, "-c", config)
        assert "bad\\x1b[2J\\x0akey" in result.stdout + result.stderr
        assert "\x1b" not in result.stdout + result.stderr
