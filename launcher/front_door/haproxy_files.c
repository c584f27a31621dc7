#include "launcher/front_door/haproxy_files.h"

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/net/pem.h"
#include "lib/net/port.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#define OWN_CERTIFICATE "davit.pem"

/* A path that is unset reads as nothing. */
static bool read_source(struct arena *arena, const struct value *path, const char **text,
                        struct error *err)
{
    *text = "";
    return !path || !path->text || file_read_text(arena, path->text, text, err) ||
           error_prefix(err, "%s", origin_format(arena, path->origin));
}

static bool add_certificates(struct arena *arena, const struct front_door_plan *door,
                             struct plan_files *files, struct error *err)
{
    for (size_t i = 0; i < door->certificates.count; i++) {
        const struct door_certificate *entry = &door->certificates.items[i];
        const char *certificate = NULL;
        const char *key = NULL;
        if (!read_source(arena, &entry->certificate, &certificate, err) ||
            !read_source(arena, &entry->key, &key, err))
            return false;
        if (!pem_key_matches(certificate, key))
            return error_set(err, "%s: %s does not match %s",
                             origin_format(arena, entry->key.origin), entry->key.text,
                             entry->certificate.text);
        LIST_APPEND(arena, files,
                    {arena_format(arena, DOOR_CERTIFICATE_PATTERN, i),
                     arena_format(arena, "%s\n%s\n", certificate,
                                  text_equal(certificate, key) ? "" : key)});
    }
    return true;
}

static bool add_authorities(struct arena *arena, const struct plan *plan, struct door_facts *facts,
                            struct plan_files *files, struct error *err)
{
    const char *clients_pem = NULL;
    const char *proxies_pem = NULL;
    if (!read_source(arena, plan_value(plan, "client-ca-file"), &clients_pem, err) ||
        !read_source(arena, &plan->door.proxy_authority, &proxies_pem, err))
        return false;
    struct authorities clients = pem_read_authorities(arena, clients_pem);
    struct authorities proxies = pem_read_authorities(arena, proxies_pem);
    struct texts anchors = {0};
    FOR_EACH(client, &clients) {
        texts_add(arena, &facts->client_issuers, client->name);
        texts_add_once(arena, &anchors, client->anchor);
    }
    FOR_EACH(proxy, &proxies) {
        if (texts_has(&facts->client_issuers, proxy->name) && !texts_has(&anchors, proxy->anchor))
            return error_set(err,
                             "%s: this authority and a different one of the client CA are both "
                             "named \"%s\", so the front door "
                             "could not tell their certificates apart; rename one",
                             origin_format(arena, plan->door.proxy_authority.origin), proxy->name);
        texts_add(arena, &facts->proxy_issuers, proxy->name);
    }
    FOR_EACH(proxy, &proxies)
        texts_add_once(arena, &anchors, proxy->anchor);
    facts->authorities_hash = text_hash(arena_format(arena, "%s\f%s", clients_pem, proxies_pem));
    LIST_APPEND(arena, files, {DOOR_CLIENT_AUTHORITIES, texts_join(arena, &anchors, "")});
    return true;
}

bool haproxy_files_make(struct arena *arena, const struct plan *plan, const struct secrets *secrets,
                        struct door_facts facts, struct haproxy_files *made, struct error *err)
{
    const struct front_door_plan *door = &plan->door;
    struct plan_files files = {0};
    const char *metadata = NULL;
    const char *console = NULL;
    if (!door->console_authority.text)
        facts.console_service.host = NULL;
    if (!add_certificates(arena, door, &files, err) ||
        !add_authorities(arena, plan, &facts, &files, err) ||
        !read_source(arena, &door->oauth_metadata, &metadata, err) ||
        !read_source(arena, facts.console_service.host ? &door->console_authority : NULL, &console,
                     err))
        return false;
    facts.server_name = OWN_SERVER_NAME;
    facts.has_ipv6 = port_has_ipv6();
    struct rlimit open_files;
    if (getrlimit(RLIMIT_NOFILE, &open_files) == 0)
        facts.descriptors = (int)MIN(open_files.rlim_max, DOOR_MAX_DESCRIPTORS);
    struct haproxy_config config = haproxy_configure(arena, plan, &facts);
    struct texts lines = values_to_texts(arena, &config.lines);
    LIST_APPEND(arena, &files, {DOOR_OAUTH_METADATA, metadata});
    LIST_APPEND(arena, &files, {DOOR_CONSOLE_AUTHORITY, console});
    LIST_APPEND(arena, &files, {DOOR_SERVER_AUTHORITY, secrets->server.certificate});
    LIST_APPEND(arena, &files, {DOOR_IDENTITY, secrets->door.identity});
    /* The companions know the server by this certificate, as davit does. */
    LIST_APPEND(arena, &files,
                {OWN_CERTIFICATE,
                 arena_format(arena, "%s%s", secrets->server.certificate, secrets->server.key)});
    LIST_APPEND(
        arena, &files,
        {DOOR_CERTIFICATE_LIST, arena_format(arena, "%s" OWN_CERTIFICATE " " OWN_SERVER_NAME "\n",
                                             config.certificate_list)});
    LIST_APPEND(arena, &files,
                {DOOR_CONFIG, arena_format(arena, "%s\n", texts_join(arena, &lines, "\n"))});
    *made = (struct haproxy_files){files, config.lines, facts.authorities_hash};
    return true;
}

bool haproxy_files_make_authorities(struct arena *arena, const struct plan *plan,
                                    const struct secrets *secrets, const char **pem,
                                    struct error *err)
{
    if (!read_source(arena, &plan->door.proxy_authority, pem, err))
        return false;
    *pem = arena_format(arena, "%s%s", secrets->door.authority, *pem);
    return true;
}

struct texts haproxy_files_sources(struct arena *arena, const struct plan *plan)
{
    const struct front_door_plan *door = &plan->door;
    const char *const others[] = {plan_text(plan, "client-ca-file"), door->proxy_authority.text,
                                  door->console_authority.text, door->oauth_metadata.text};
    struct texts paths = {0};
    FOR_EACH(entry, &door->certificates) {
        texts_add(arena, &paths, entry->certificate.text);
        texts_add(arena, &paths, entry->key.text);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i])
            texts_add(arena, &paths, others[i]);
    return paths;
}

bool haproxy_files_write(const struct haproxy_files *made, const struct runtime *folder,
                         struct error *err)
{
    FOR_EACH(file, &made->files)
        if (!runtime_write(folder, file->name, file->text, err))
            return false;
    return true;
}

bool haproxy_files_write_slot(int slot, const struct runtime *folder, struct error *err)
{
    AUTO_FREE char *text = memory_format("slot %d\ntrust own\n", slot);
    return runtime_write(folder, DOOR_SLOT_MAP, text, err);
}

static struct origin origin_of_line(const struct haproxy_files *made, long number)
{
    FOR_EACH(line, &made->lines) {
        for (const char *c = line->text; c; c = strchr(c + 1, '\n'))
            number--;
        if (number <= 0)
            return line->origin;
    }
    return (struct origin){0};
}

static bool explain(const struct haproxy_files *made, const char *output, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *alert = strstr(output, "[ALERT]");
    const char *line =
        alert ? arena_slice(&arena, alert, strcspn(alert, "\n")) : text_trim(&arena, output);
    const char *place = text_after(strstr(line, DOOR_CONFIG ":"), DOOR_CONFIG ":");
    struct origin origin =
        place ? origin_of_line(made, strtol(place, NULL, 10)) : (struct origin){0};
    const char *reason =
        place && strstr(place, " : ") ? strstr(place, " : ") + strlen(" : ") : line;
    return error_set(err, "%s: HAProxy, which must be 2.6 or later, refuses this: %.500s",
                     origin.file ? origin_format(&arena, origin) : "--front-door", reason);
}

bool haproxy_files_check(const struct haproxy_files *made, const char *haproxy,
                         struct runtime_base base, struct error *err)
{
    const int timeout_ms = 10000;
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer output = {0};
    CLEANUP(runtime_remove) struct runtime folder = {0};
    if (!runtime_create(base, &folder, err) || !haproxy_files_write(made, &folder, err) ||
        !haproxy_files_write_slot(0, &folder, err))
        return false;
    struct command_line command = {.program = haproxy,
                                   .arguments =
                                       texts_split(&arena, "-c -f " DOOR_CONFIG " -C", " "),
                                   .environment = process_environment(&arena, NULL)};
    int status = 0;
    texts_add(&arena, &command.arguments, folder.path);
    return process_capture(&command, timeout_ms, &output, &status, err) &&
           (status == 0 || explain(made, buffer_text(&output), err));
}
