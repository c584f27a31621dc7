/* A config, an overlay, and the content of any other file, to a plan and HAProxy's config. */
#include "launcher/prepare/planning.h"
#include "launcher/prepare/report.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "patches/front_door/haproxy.h"
#include "tests/fuzz/fuzz.h"

static const char help[] =
    "      --etcd-servers strings\n      --bind-address ip\n      --secure-port int\n"
    "      --tls-cert-file string\n      --tls-private-key-file string\n"
    "      --tls-sni-cert-key namedCertKey\n      --audit-policy-file string\n"
    "      --requestheader-username-headers strings\n      --request-timeout duration\n"
    "      --admission-control-config-file string\n      --disable-admission-plugins strings\n"
    "      --runtime-config mapStringString\n      --allow-privileged\n"
    "      --authorization-mode strings   Comma-delimited list of: RBAC,Node,Webhook.\n"
    "      --enable-admission-plugins strings   default enabled ones (PodSecurity, "
    "ValidatingAdmissionWebhook). Comma-delimited list of admission plugins: NodeRestriction, "
    "PodSecurity, ValidatingAdmissionWebhook.\n"
    "      --feature-gates mapStringBool\n   kube:WatchList=true|false (BETA - default=true)\n";

static const char *const *files;

/* The linker puts these two in the place of the real ones, so no file of this machine is read. */
bool __wrap_file_read(const char *path, struct buffer *content, struct error *err)
{
    (void)err;
    buffer_add_text(content, files[text_equal(path, "/base")   ? 0
                                   : text_equal(path, "/over") ? 1
                                                               : 2]);
    return true;
}

bool __wrap_file_is_folder(const char *path)
{
    (void)path;
    return false;
}

static void fuzz(struct arena *arena, const char *const *parts)
{
    CLEANUP(capabilities_clear) struct capabilities binary = {0};
    struct texts paths = texts_split(arena, "/base /over", " ");
    struct error err;
    assert(capabilities_parse("kube-apiserver", help, "Kubernetes v1.34.3", &binary, &err));
    files = parts;
    const struct config *config =
        config_load(arena, &paths, &(struct texts){0}, &(struct texts){0});
    for (int has_door = 0; has_door < 2; has_door++) {
        struct plan_settings settings = {.front_door = has_door};
        const struct plan *plan = plan_assemble(arena, config, &binary, &settings);
        json_decref(report_to_json(&plan->findings));
        if (findings_count(&plan->findings, FATE_INVALID) > 0)
            continue;
        struct texts arguments = plan_arguments(arena, plan, "/run");
        FOR_EACH(argument, &arguments)
            assert(text_after(*argument, "--") && strchr(*argument, '='));
        if (!has_door)
            continue;
        struct door_facts facts = {.server_name = "server", .console_url = plan->console_url};
        struct haproxy_config generated = haproxy_configure(arena, plan, &facts);
        FOR_EACH(line, &generated.lines)
            assert(!line->origin.file || !strchr(line->text, '\n'));
    }
}
