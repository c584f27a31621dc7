#include "launcher/test_cluster/egress.h"

#include "hooks/nodes/simulation.h"
#include "hooks/openshift/description.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/net/local.h"

#include <fcntl.h>
#include <unistd.h>

#define FLAG "egress-selector-config-file"

enum {
    KUBELET_PORT = 10250
};

/* The way through /proc fits in a socket's address, however long the folder's own path is. */
bool egress_listen(struct egress *egress, const char *folder, struct error *err)
{
    egress->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    egress->path =
        arena_format(&egress->arena, "/proc/%d/fd/%d/nodes.sock", getpid(), egress->folder);
    egress->socket = local_listen(egress->path);
    return egress->socket >= 0 ||
           error_system(err, "listen on %s, for the simulated nodes", egress->path);
}

void egress_adjust_plan(const struct egress *egress, struct plan *plan)
{
    const struct value *own = plan_value(plan, FLAG);
    if (!egress->path)
        return;
    if (own) {
        findings_add(
            &plan->findings, FATE_INVALID, own->origin,
            "simulated nodes need an egress selector of davit's; take this out, or add --nodes 0");
        return;
    }
    json_auto_t *config = json_pack(
        "{s:s, s:s, s:[{s:s, s:{s:s, s:{s:{s:s}}}}]}", "apiVersion", "apiserver.k8s.io/v1beta1",
        "kind", "EgressSelectorConfiguration", "egressSelections", "name", "cluster", "connection",
        "proxyProtocol", "HTTPConnect", "transport", "uds", "udsName", egress->path);
    plan_generate_file(plan, FLAG, (struct origin){.path = "test cluster: for --nodes"},
                       (struct plan_file){"egress.json", json_to_pretty(plan->arena, config)});
}

/* A name is not looked up, since it may be that of a simulated Service. */
static const char *judge(struct address target, void *context)
{
    const struct egress *egress = context;
    struct in6_addr address;
    bool is_address = network_parse_address(target.host, &address);
    bool is_simulated = is_address ? networks_contain(&egress->simulated, address)
                                   : simulation_node_index(target.host, egress->nodes) >= 0;
    if (is_simulated && target.port == KUBELET_PORT)
        return "davit only simulates this node: no container runs, so there are no logs, and "
               "nothing to exec in or forward to";
    if (is_simulated)
        return NOTHING_ANSWERS;
    return is_address ? NULL
                      : "a cluster with simulated nodes looks up no name but localhost; give an IP "
                        "address, or add --nodes 0";
}

static void add_networks(struct egress *egress, struct texts texts)
{
    struct network network;
    FOR_EACH(text, &texts)
        if (network_parse(*text, &network))
            LIST_APPEND(&egress->arena, &egress->simulated, network);
}

void egress_serve(struct egress *egress, struct event_base *loop, const struct plan *plan)
{
    if (!egress->path)
        return;
    struct description description = description_read(&egress->arena, plan);
    add_networks(egress, description.pod_networks);
    add_networks(egress, description.service_networks);
    add_networks(egress, texts_split(&egress->arena, NODE_NETWORK " " LOAD_BALANCER_NETWORK, " "));
    egress->nodes = plan->nodes;
    egress->relay = relay_serve_tunnels(loop, egress->socket, judge, egress);
    egress->socket = -1;
}

void egress_close(struct egress *egress)
{
    if (!egress->path)
        return;
    relay_stop(&egress->relay);
    file_close(&egress->socket);
    file_close(&egress->folder);
    arena_clear(&egress->arena);
    *egress = (struct egress){0};
}
