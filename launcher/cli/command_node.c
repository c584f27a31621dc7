#include "launcher/cli/commands.h"
#include "launcher/init/node_signer.h"
#include "launcher/init/scaffold.h"
#include "launcher/node/join.h"
#include "launcher/node/roster.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/net/address.h"
#include "lib/net/network.h"

#include <arpa/inet.h>
#include <string.h>

#define DEFAULT_FOLDER "/etc/davit"

enum {
    DEFAULT_TOKEN_LIFE_S = 3600
};

/* Multicast, broadcast and link-local addresses. */
static bool is_for_no_one_host(const char *text)
{
    static const char *const ranges[] = {"224.0.0.0/4", "255.255.255.255/32", "169.254.0.0/16",
                                         "ff00::/8", "fe80::/10"};
    struct network networks[COUNT_OF(ranges)];
    struct in6_addr address;
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        (void)network_parse(ranges[i], &networks[i]);
    return network_parse_address(text, &address) &&
           networks_contain(&(struct networks){networks, COUNT_OF(ranges)}, address);
}

/* Gives each in the form in which the approver compares it. */
static bool read_addresses(struct arena *arena, const struct texts *given, struct texts *addresses,
                           struct error *err)
{
    bool has_family[2] = {false, false};
    FOR_EACH(text, given) {
        bool is_v6 = strchr(*text, ':') != NULL;
        int family = is_v6 ? AF_INET6 : AF_INET;
        struct in6_addr bytes = {0};
        char usual[INET6_ADDRSTRLEN];
        if (inet_pton(family, *text, &bytes) != 1 || (is_v6 && IN6_IS_ADDR_V4MAPPED(&bytes)) ||
            !inet_ntop(family, &bytes, usual, sizeof usual) || address_is_loopback(usual) ||
            address_is_wildcard(usual) || is_for_no_one_host(usual))
            return error_set(
                err, "--address %s: give the IP address at which other machines reach the node",
                *text);
        if (has_family[is_v6])
            return error_set(
                err, "--address %s: a kubelet takes at most one IPv4 and one IPv6 address", *text);
        has_family[is_v6] = true;
        texts_add(arena, addresses, arena_copy(arena, usual));
    }
    return true;
}

static bool check_usage(const struct options *options, struct error *err)
{
    const char *action = options->operand;
    const char *name = options->second_operand;
    bool adds = text_equal(action, "add");
    bool prepares = text_equal(action, "prepare");
    if (!adds && !prepares && !text_equal(action, "remove"))
        return error_set(err, "node %s: the actions are add, remove and prepare", action);
    if (!adds && (options->addresses.count > 0 || options->into || options->token_life_ms >= 0))
        return error_set(err, "--address, --into and --token-life go with `node add`");
    if (options->token_life_ms == 0)
        return error_set(err, "--token-life must be from 1s to 24h, as a token must expire");
    if (prepares)
        return !name || error_set(err, "node prepare takes no name; give the folder with --dir");
    if (!name)
        return error_set(err, "node %s needs the node's name", action);
    return node_record_is_name(name) ||
           error_set(err, "%s: a node's name is a DNS name in lower case, of at most 63 characters",
                     name);
}

static bool add(struct arena *arena, const struct change_set *set, const char *folder,
                const struct roster_addition *addition, struct error *err)
{
    if (!change_set_has(set, SCAFFOLD_NODE_SIGNER ".crt")) {
        fputs(scaffold_worker_settings, stderr);
        return error_set(err,
                         "%s has no signer for nodes; make one with `davit node prepare --dir %s`, "
                         "and merge the settings above into " SCAFFOLD_CONFIG,
                         folder, text_shell_quote(arena, folder));
    }
    if (!roster_add(arena, set, addition, err))
        return false;
    const char *files = text_shell_quote(arena, addition->folder);
    printf("Wrote %s, whose token works until %s. Move it to node %s, and run there:\n"
           "  install -D -m 600 -t " JOIN_FOLDER " %s/*\n"
           "  install -m 644 %s/kubelet.service /etc/systemd/system\n"
           "  systemctl enable kubelet && systemctl restart kubelet\n"
           "  rm -r %s\n",
           files, clock_date(addition->token_until).text, addition->name, files, files, files);
    return true;
}

static bool remove_node(struct arena *arena, const struct change_set *set, const char *name,
                        struct error *err)
{
    if (!roster_remove(arena, set, name, err))
        return false;
    printf("Removed node %s. It gets no more certificates, but those that it has work until they "
           "expire.\nStop its kubelet, and delete /var/lib/kubelet/pki there.\n",
           name);
    return true;
}

/* Only the settings go to standard output, so that they can be saved as a layer of the config. */
static bool prepare(struct arena *arena, struct change_set *set, struct error *err)
{
    struct texts written = {0};
    if (!node_signer_add(arena, set, err) || !change_set_commit(set, &written, err))
        return false;
    FOR_EACH(path, &written)
        log_info("wrote %s", *path);
    printf("# Merge these into " SCAFFOLD_CONFIG ", and restart davit with --controllers all.\n%s",
           scaffold_worker_settings);
    return true;
}

static int run(struct arena *arena, const struct options *options)
{
    AUTO_CHANGE_SET struct change_set *set = NULL;
    const char *folder = options->folder ? options->folder : DEFAULT_FOLDER;
    const char *name = options->second_operand;
    time_t life_s =
        options->token_life_ms > 0 ? options->token_life_ms / 1000 : DEFAULT_TOKEN_LIFE_S;
    struct roster_addition addition = {.name = name,
                                       .folder = options->into ? options->into : name,
                                       .token_until = time(NULL) + life_s};
    struct error err;
    if (!check_usage(options, &err) ||
        !read_addresses(arena, &options->addresses, &addition.addresses, &err)) {
        log_error("%s", err.text);
        return STATUS_USAGE;
    }
    bool is_done = change_set_open(arena, folder, &set, &err) &&
                   (text_equal(options->operand, "add") ? add(arena, set, folder, &addition, &err)
                    : name                              ? remove_node(arena, set, name, &err)
                                                        : prepare(arena, set, &err));
    return is_done ? STATUS_SUCCESS : command_fail(&err);
}

const struct command command_node = {
    .name = "node",
    .group = GROUP_SERVER,
    .summary = "add a worker to a running cluster, or remove one",
    .operand = "add|remove|prepare [NAME]",
    .takes = TAKES_NODE,
    .help = "`add` allows a node's name and address, and writes its kubelet's files, with a\n"
            "short-lived token. Run it again to give a node new files, as after a rotation.\n"
            "davit must run with --controllers all. `remove` takes that back.\n"
            "`prepare` gives an older folder the nodes' signer, and prints the config's part.\n"
            "\n"
            "Examples:\n"
            "  davit node add worker-1 --address 192.0.2.21\n"
            "  davit node remove worker-1\n"
            "  davit node prepare --dir /etc/davit\n",
    .run = run,
};
