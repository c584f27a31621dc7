#include "patches/console.h"

#include "lib/base/document.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/address.h"

#include <ctype.h>
#include <string.h>

#define CONFIG_KEY "webconsole-config.yaml"

enum {
    MAX_URL_LENGTH = 2048
};

bool console_is_valid_url(const char *text)
{
    AUTO_ARENA struct arena arena = {0};
    struct url url;
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-._~:/?#[]@!$&'()*+,;=%", *c))
            return false;
    return strlen(text) <= MAX_URL_LENGTH && address_parse_http_url(&arena, text, &url);
}

bool console_read_url(struct arena *arena, const json_t *config_map, const char **url,
                      struct error *err)
{
    static const struct source source = {CONFIG_KEY, "/"};
    const json_t *yaml = json_object_get(json_at(config_map, "data"), CONFIG_KEY);
    struct document_text text = {&source, json_string_value(yaml), json_string_length(yaml), NULL,
                                 .spent = NULL};
    struct documents documents;
    const struct node *root = NULL;
    if (!document_parse(arena, &text, &documents, err) || !document_single(&documents, &root, err))
        return false;
    const struct node *cluster = node_get(root, "clusterInfo");
    const struct node *value = node_get(cluster, "consolePublicURL");
    const struct node *section = cluster ? cluster : root;
    if (!node_is_empty(section) && section->kind != NODE_MAPPING)
        return error_set(err,
                         CONFIG_KEY ":%d: expected a mapping, with clusterInfo.consolePublicURL",
                         section->line);
    if (!node_is_empty(value) && !(node_text(value) && console_is_valid_url(value->text)))
        return error_set(err,
                         CONFIG_KEY ":%d: clusterInfo.consolePublicURL is not a plain http or "
                                    "https URL",
                         value->line);
    *url = node_is_empty(value) ? NULL : value->text;
    return true;
}

struct address console_read_service(const json_t *service)
{
    const char *external = json_text_at(service, "spec.externalName");
    const char *host = *external ? external : json_text_at(service, "spec.clusterIP");
    struct address address = {address_is_ip(host) ? host : NULL, 443};
    size_t index = 0;
    json_t *port = NULL;
    json_array_foreach(json_at(service, "spec.ports"), index, port)
        if (index == 0 || text_equal(json_text_at(port, "name"), "https"))
            address.port = (int)json_integer_value(json_at(port, "port"));
    return address;
}

static bool names_type(const char *accept, const char *type)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts words = texts_split(&arena, accept, ",; \t");
    FOR_EACH(word, &words)
        if (text_equal_any_case(*word, type))
            return true;
    return false;
}

bool console_is_for_browser(const char *accept, const char *user_agent)
{
    return names_type(accept, "text/html") ||
           (!names_type(accept, "application/json") && text_after(user_agent, "Mozilla"));
}
