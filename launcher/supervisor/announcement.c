#include "launcher/supervisor/announcement.h"

#include "launcher/init/scaffold.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* A server that listens on every address is known by its public one, unless that leads elsewhere.
 */
static const char *url_of(struct arena *arena, const struct plan *plan)
{
    struct address bound = plan_serving_address(plan);
    const char *public = setting_text(config_field(plan->config, "masterPublicURL"));
    struct url url;
    if (address_is_wildcard(bound.host) && public && address_parse_url(arena, public, &url) &&
        (url.address.port ? url.address.port : 443) == bound.port)
        return arena_format(arena, "https://%s",
                            address_format(arena, (struct address){url.address.host, bound.port}));
    return plan_local_url(arena, plan);
}

void announcement_log(const struct plan *plan, int64_t elapsed_ms, bool is_first)
{
    AUTO_ARENA struct arena arena = {0};
    const char *url = url_of(&arena, plan);
    log_info("ready%s: kube-apiserver %s serves %s after %.1f s", is_first ? "" : " again",
             capabilities_version(plan->binary), url, (double)elapsed_ms / 1000);
    if (!is_first)
        return;

    /* Both `davit init` and OpenShift's installer leave one beside the config. */
    const char *kubeconfig = path_absolute(
        &arena, path_resolve(&arena, path_folder(&arena, plan->config->name), SCAFFOLD_KUBECONFIG));
    if (file_is_regular(kubeconfig))
        log_info("try: kubectl --kubeconfig %s get namespaces",
                 text_shell_quote(&arena, kubeconfig));
    else
        log_info("try, with a kubeconfig for this cluster: kubectl --server %s get namespaces",
                 text_shell_quote(&arena, url));
}
