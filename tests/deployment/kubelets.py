"""What a kubelet needs to run in the test's machine."""

CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:latest"
restrict_oom_score_adj = true
cni.bin_dir = "/usr/lib/cni"
"""
CONFINED = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "failSwapOn": False, "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100, "localStorageCapacityIsolation": False,
    "makeIPTablesUtilChains": False, "oomScoreAdj": 0, "resolvConf": "/dev/null"}


def start_containerd(machine):
    machine.write("/etc/containerd/config.toml", CONTAINERD)
    machine("systemctl restart containerd; ctr -n k8s.io images import /srv/pause.tar")
