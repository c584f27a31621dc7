"""Each typed field becomes its flags, and unset ones fall through."""
import pytest

from harness import KUBE, MASTER, arguments, nested

K = "kubernetesMasterConfig"
AUDIT = {"auditConfig": {"enabled": True}}

# The MasterConfig path, the KubeAPIServerConfig path if it differs, a value, and the flags.
FIELDS = [
    ("servingInfo.bindAddress", "", "10.0.0.1:443", "bind-address=10.0.0.1 secure-port=443"),
    ("servingInfo.bindAddress", "", "[fd00::1]:443", "bind-address=fd00::1 secure-port=443"),
    ("servingInfo.bindAddress", "", ":443", "secure-port=443"),
    ("servingInfo.certFile", "", "/a", "tls-cert-file=/a"),
    ("servingInfo.keyFile", "", "/a", "tls-private-key-file=/a"),
    ("servingInfo.clientCA", "", "/a", "client-ca-file=/a"),
    ("servingInfo.cipherSuites", "", ["TLS_AES_128_GCM_SHA256", "TLS_RSA_WITH_RC4_128_SHA"],
     "tls-cipher-suites=TLS_AES_128_GCM_SHA256 tls-cipher-suites=TLS_RSA_WITH_RC4_128_SHA"),
    ("servingInfo.minTLSVersion", "", "VersionTLS13", "tls-min-version=VersionTLS13"),
    ("servingInfo.namedCertificates", "",
     [{"certFile": "/a", "keyFile": "/b", "names": ["x", "*.y"]},
      {"certFile": "/c", "keyFile": "/d"}],
     "tls-sni-cert-key=/a,/b:x,*.y tls-sni-cert-key=/c,/d"),
    ("servingInfo.maxRequestsInFlight", "", 501,
     "max-mutating-requests-inflight=250 max-requests-inflight=501"),
    ("servingInfo.maxRequestsInFlight", "", 1,
     "max-mutating-requests-inflight=1 max-requests-inflight=1"),
    ("servingInfo.maxRequestsInFlight", "", -1,
     "enable-priority-and-fairness=false max-mutating-requests-inflight=0 max-requests-inflight=0"),
    ("servingInfo.requestTimeoutSeconds", "", 3600, "min-request-timeout=3600"),
    ("corsAllowedOrigins", "", ["//a{1,3}$"], 'cors-allowed-origins="//a{1,3}$"'),
    ("etcdClientInfo.urls", "storageConfig.urls", ["https://b:1", "https://a:1"],
     "etcd-servers=https://b:1 etcd-servers=https://a:1"),
    ("etcdClientInfo.ca", "storageConfig.ca", "/a", "etcd-cafile=/a"),
    ("etcdClientInfo.certFile", "storageConfig.certFile", "/a", "etcd-certfile=/a"),
    ("etcdClientInfo.keyFile", "storageConfig.keyFile", "/a", "etcd-keyfile=/a"),
    ("etcdStorageConfig.kubernetesStoragePrefix", "storageConfig.storagePrefix", "p",
     "etcd-prefix=p"),
    ("kubeletClientInfo", "", {"ca": "/a", "certFile": "/b", "keyFile": "/c"},
     "kubelet-certificate-authority=/a kubelet-client-certificate=/b kubelet-client-key=/c"),
    ("aggregatorConfig.proxyClientInfo", "", {"certFile": "/a", "keyFile": "/b"},
     "proxy-client-cert-file=/a proxy-client-key-file=/b"),
    ("authConfig.requestHeader", "",
     {"clientCA": "/a", "clientCommonNames": ["n"], "usernameHeaders": ["u"],
      "groupHeaders": ["g"], "extraHeaderPrefixes": ["e"]},
     "requestheader-allowed-names=n requestheader-client-ca-file=/a "
     "requestheader-extra-headers-prefix=e requestheader-group-headers=g "
     "requestheader-username-headers=u"),
    ("authConfig.webhookTokenAuthenticators", "", [{"configFile": "/a", "cacheTTL": "5m"}],
     "authentication-token-webhook-cache-ttl=5m authentication-token-webhook-config-file=/a"),
    ("serviceAccountConfig.publicKeyFiles", "serviceAccountPublicKeyFiles", ["/a,b", "/c"],
     "service-account-key-file=/a,b service-account-key-file=/c"),
    ("serviceAccountConfig.privateKeyFile", None, "/a", "service-account-signing-key-file=/a"),
    (f"{K}.servicesSubnet", "servicesSubnet", "10.3.0.0/16,fd00::/112",
     "service-cluster-ip-range=10.3.0.0/16,fd00::/112"),
    ("networkConfig.serviceNetworkCIDR", None, "10.3.0.0/16",
     "service-cluster-ip-range=10.3.0.0/16"),
    (f"{K}.servicesNodePortRange", "servicesNodePortRange", "1-2", "service-node-port-range=1-2"),
    (f"{K}.masterIP", None, "10.0.0.1", "advertise-address=10.0.0.1"),
    (f"{K}.disabledAPIGroupVersions", None, {"batch": ["v1"], "autoscaling": ["*"]},
     "runtime-config=batch/v1=false runtime-config=autoscaling/v1=false "
     "runtime-config=autoscaling/v2=false runtime-config=autoscaling/v2beta1=false "
     "runtime-config=autoscaling/v2beta2=false"),
    ("masterPublicURL", None, "https://api.example.com:8443", "external-hostname=api.example.com"),
    ("auditConfig", "",
     {"enabled": True, "auditFilePath": "/a", "maximumFileRetentionDays": 1,
      "maximumRetainedFiles": 2, "maximumFileSizeMegabytes": 3, "logFormat": "json",
      "policyFile": "/p", "webHookKubeConfig": "/w", "webHookMode": "batch"},
     "audit-log-format=json audit-log-maxage=1 audit-log-maxbackup=2 audit-log-maxsize=3 "
     "audit-log-path=/a audit-policy-file=/p audit-webhook-config-file=/w "
     "audit-webhook-mode=batch"),
]


@pytest.mark.smoke
@pytest.mark.parametrize("master_path, kube_path, value, flags", FIELDS)
def test_a_field_becomes_its_flags(davit, master_path, kube_path, value, flags):
    baseline = davit.plan(MASTER).args
    configs = [{**MASTER, **nested(master_path, value)}]
    if kube_path is not None:
        configs.append({**KUBE, **nested(kube_path or master_path, value)})
    for config in configs:
        plan = davit.plan(config)
        assert [arg[2:] for arg in plan.args if arg not in baseline] == flags.split()
        assert plan.findings == []


@pytest.mark.smoke
def test_an_empty_config_gives_only_the_pinned_flags_and_davits_own(davit):
    assert davit("flags", "-c", davit.write(KUBE)).stdout.splitlines() == [
        "--admission-control-config-file=${RUNTIME}/admission.json",
        "--allow-privileged=true",
        "--authorization-mode=RBAC",
        "--authorization-mode=Node",
        "--enable-admission-plugins=NodeRestriction",
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        "--enable-admission-plugins=PodNodeSelector",
        "--enable-admission-plugins=PodTolerationRestriction",
        "--enable-logs-handler=false",
        "--etcd-prefix=kubernetes.io",
        "--kubelet-read-only-port=0",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--shutdown-watch-termination-grace-period=10s",
        "--tls-sni-cert-key=${RUNTIME}/davit.crt,${RUNTIME}/davit.key:apiserver.davit.invalid",
        "--token-auth-file=${RUNTIME}/tokens.csv",
    ]


@pytest.mark.parametrize("nothing", [None, "", []])
def test_unset_values_fall_through(davit, nothing):
    config = {**MASTER, **arguments(event_ttl=nothing, etcd_prefix=[""]),
              "servingInfo": {"certFile": nothing, "cipherSuites": nothing,
                              "maxRequestsInFlight": 0, "requestTimeoutSeconds": "0"},
              "authConfig": {"requestHeader": nothing}, "etcdConfig": nothing}
    plan = davit.plan(config)
    assert (plan.args, plan.findings) == (davit.plan(MASTER).args, [])


def test_each_level_replaces_the_one_below_whole(davit):
    typed = {**KUBE, "storageConfig": {"urls": ["https://a:1", "https://b:1"]}}
    argument = {"apiServerArguments": {"etcd-servers": ["https://c:1"]}}
    assert davit.plan(typed, argument)["etcd-servers"] == ["https://c:1"]
    plan = davit.plan(typed, argument, words=["--", "--etcd-servers", "https://d:1"])
    assert plan["etcd-servers"] == ["https://d:1"]
    assert plan.fates() == ["dropped", "dropped"]


def test_an_argument_of_zero_is_a_value(davit):
    assert davit.plan({**MASTER, **arguments(audit_log_maxage=0)})["audit-log-maxage"] == ["0"]


def test_command_line_flags_take_every_usual_form(davit):
    plan = davit.plan(MASTER, words=["--", "-v", "4", "--profiling", "--api_audiences=a",
                                     "--api-audiences=b=c"])
    assert (plan["v"], plan["profiling"], plan["api-audiences"]) == (["4"], ["true"], ["a", "b=c"])
    assert "needs a value" in davit.plan(MASTER, words=["--", "--event-ttl"]).log
    assert "not a flag" in davit.plan(MASTER, words=["--", "stray"]).log


def test_the_subnet_of_the_kubernetes_section_wins(davit):
    plan = davit.plan({**MASTER, "networkConfig": {"serviceNetworkCIDR": "10.1.0.0/16"},
                       K: {"servicesSubnet": "10.2.0.0/16"}})
    assert plan["service-cluster-ip-range"] == ["10.2.0.0/16"]


def test_authorization_config_takes_the_pinned_modes_place(davit):
    plan = davit.plan({**MASTER, **arguments(authorization_config="/a")})
    assert plan["authorization-mode"] == []


def test_paths_resolve_against_the_file_that_set_them(davit):
    base = davit.write({**MASTER, "servingInfo": {"certFile": "a.crt"},
                        **arguments(oidc_ca_file="ca.crt", cert_dir="certs", etcd_cafile="x")},
                       "one/base.yaml")
    overlay = davit.write({"servingInfo": {"keyFile": "./a.key"}}, "two/overlay.yaml")
    plan = davit.plan(base, overlay)
    assert plan["tls-cert-file"] == [f"{base.parent}/a.crt"]
    assert plan["tls-private-key-file"] == [f"{overlay.parent}/a.key"]
    assert plan["oidc-ca-file"] == [f"{base.parent}/ca.crt"]
    assert plan["cert-dir"] == [f"{base.parent}/certs"]
    assert plan["etcd-cafile"] == ["x"]
    kube = {**KUBE, "apiServerArguments": {"oidc-ca-file": "ca.crt"}}
    assert davit.plan(kube)["oidc-ca-file"] == ["ca.crt"]


def test_a_folder_of_keys_stands_for_its_files(davit):
    for name in ("keys/b.pub", "keys/a.pub", "keys/..data/a.pub", "keys/sub/c.pub"):
        davit.write("", name)
    plan = davit.plan({**KUBE, "serviceAccountPublicKeyFiles": ["keys"]})
    assert plan["service-account-key-file"] == [f"{davit.folder}/keys/{n}.pub" for n in "ab"]


@pytest.mark.parametrize("flag, value", [
    ("authentication-token-webhook-config-file", "/a"),
    ("authentication-token-webhook-cache-ttl", "1m"),
    ("authorization-mode", "Webhook"),
    ("authorization-webhook-config-file", "/a"),
    ("enable-aggregator-routing", "true"),
    ("enable-bootstrap-token-auth", "true"),
    ("oidc-issuer-url", "https://issuer.example.com"),
    ("service-account-lookup", "false"),
    ("token-auth-file", "/a"),
])
def test_flags_that_openshift_overrode_pass_through(davit, flag, value):
    plan = davit.plan({**KUBE, "kubeClientConfig": {"kubeConfig": "/k"},
                       "apiServerArguments": {flag: [value]}})
    assert (plan[flag], plan.findings) == ([value], [])


def test_audit_without_a_policy_logs_all_metadata_to_standard_output(davit):
    plan = davit.plan({**MASTER, **AUDIT})
    assert plan["audit-log-path"] == ["-"]
    assert plan.file("audit-policy-file") == {
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]}


def test_an_audit_log_path_alone_gets_the_default_policy(davit):
    for plan in (davit.plan({**MASTER, **arguments(audit_log_path="/a")}),
                 davit.plan(MASTER, words=["--", "--audit-log-path=/a"])):
        assert plan.file("audit-policy-file")["rules"] == [{"level": "Metadata"}]
    own = davit.plan({**MASTER, **arguments(audit_log_path="/a", audit_policy_file="/p")})
    assert own["audit-policy-file"] == ["/p"]


def test_audit_settings_wait_for_enabled(davit):
    plan = davit.plan({**MASTER, "auditConfig": {"auditFilePath": "/a"}})
    assert (plan["audit-log-path"], plan.fates()) == ([], ["ignored"])


@pytest.mark.parametrize("inline", [True, False])
def test_an_old_audit_policy_is_brought_up_to_date(davit, inline):
    policy = {"apiVersion": "audit.k8s.io/v1beta1", "rules": [{"level": "None"}]}
    setting = {"policyConfiguration": policy} if inline else {"policyFile": "policy.yaml"}
    davit.write(policy, "policy.yaml")
    plan = davit.plan({**MASTER, "auditConfig": {"enabled": True, **setting}})
    assert plan.file("audit-policy-file") == {
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}
    assert plan.fates() == ["translated"]
