#include "launcher/cli/commands.h"
#include "launcher/init/renewal.h"
#include "launcher/init/scaffold.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/net/address.h"
#include "lib/net/port.h"

#include <stdio.h>
#include <sys/stat.h>

static bool check_vacant(struct arena *arena, const char *folder, const char *name,
                         struct error *err)
{
    struct stat status;
    const char *path = path_resolve(arena, folder, name);
    return lstat(path, &status) != 0 ||
           error_set(err, "%s exists, and init never overwrites; choose another folder", path);
}

/* Notes each path that it makes, for the caller to take back if a later one fails. */
static bool make_folders(struct arena *arena, const char *path, struct texts *made,
                         struct error *err)
{
    if (file_is_folder(path))
        return true;
    const char *parent = path_folder(arena, path);
    if ((!text_equal(parent, path) && !make_folders(arena, parent, made, err)) ||
        !file_make_folders(path, 0700, err))
        return false;
    texts_add(arena, made, path);
    return true;
}

static bool write_files(struct arena *arena, const char *folder, const struct scaffold *scaffold,
                        struct texts *made, struct error *err)
{

    FOR_EACH(file, scaffold)
        if (!check_vacant(arena, folder, file->name, err))
            return false;
    FOR_EACH(file, scaffold) {
        const char *path = path_resolve(arena, folder, file->name);
        if (!make_folders(arena, path_folder(arena, path), made, err) ||
            !file_create(path, file->text, file->is_secret ? 0600 : 0644, err))
            return false;
        texts_add(arena, made, path);
    }
    return true;
}

static int renew(struct arena *arena, const struct options *options)
{
    if (options->free_ports || options->data_dir) {
        log_error("--renew leaves the config alone, so it takes no --free-ports or --data-dir");
        return STATUS_USAGE;
    }
    struct texts renewed = {0};
    struct error err;
    bool has_finished = renewal_run(arena, options->operand, &options->hosts, &renewed, &err);
    FOR_EACH(path, &renewed)
        printf("Renewed %s\n", *path);
    return has_finished ? STATUS_SUCCESS : command_fail(&err);
}

static int run(struct arena *arena, const struct options *options)
{
    FOR_EACH(host, &options->hosts) {
        if (address_is_wildcard(*host) || (!address_is_ip(*host) && !address_is_name(*host))) {
            log_error("--host %s: give the name or IP address that clients use, with no port",
                      *host);
            return STATUS_USAGE;
        }
    }
    if (options->renew)
        return renew(arena, options);
    const char *folder = options->operand;
    struct scaffold_request request = {options->hosts,
                                       {8443, 4001, 7001},
                                       options->data_dir ? path_absolute(arena, options->data_dir)
                                                         : SCAFFOLD_ETCD_FOLDER};
    AUTO_FREE char *printable = text_printable(request.data_folder);
    if (!text_equal(printable, request.data_folder)) {
        log_error("--data-dir must be printable UTF-8, as it goes into the config");
        return STATUS_USAGE;
    }
    struct scaffold scaffold = {0};
    struct texts made = {0};
    struct error err;
    /* Data from an earlier cluster would be served under the new keys. */
    if (!check_vacant(arena, folder, SCAFFOLD_CONFIG, &err) ||
        !check_vacant(arena, folder, request.data_folder, &err) ||
        (options->free_ports && !port_find_free(request.ports, SCAFFOLD_PORTS, &err)) ||
        !scaffold_make(arena, &request, &scaffold, &err) ||
        !write_files(arena, folder, &scaffold, &made, &err)) {
        while (made.count > 0)
            remove(made.items[--made.count]);
        return command_fail(&err);
    }
    printf("Wrote a config, its keys and an admin's kubeconfig. Next:\n"
           "  davit run -c %s\n"
           "  kubectl --kubeconfig %s get namespaces\n",
           text_shell_quote(arena, path_resolve(arena, folder, SCAFFOLD_CONFIG)),
           text_shell_quote(arena, path_resolve(arena, folder, SCAFFOLD_KUBECONFIG)));
    return STATUS_SUCCESS;
}

const struct command command_init = {
    .name = "init",
    .summary = "write a new config, with its keys and an admin's kubeconfig",
    .operand = "DIR",
    .takes = TAKES_INIT,
    .help = "Writes master-config.yaml, pki/ and admin.kubeconfig into DIR, for a server with an\n"
            "embedded etcd. It listens on loopback unless --host is given. Never overwrites.\n"
            "With --renew, it reissues the certificates there instead, and --host adds a name.\n"
            "\n"
            "Examples:\n"
            "  davit init demo --free-ports\n"
            "  davit init /etc/davit --host api.example.com --host 192.0.2.10\n"
            "  davit init /etc/davit --renew\n",
    .run = run,
};
