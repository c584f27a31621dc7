#include "launcher/supervisor/announcement.h"

#include "launcher/init/scaffold.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

void announcement_log(const struct plan *plan, int64_t elapsed_ms, bool is_first)
{
    AUTO_ARENA struct arena arena = {0};
    const char *url = plan_local_url(&arena, plan);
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
