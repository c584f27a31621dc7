/* A verified client certificate becomes request-header identity, as kube-apiserver would have read
 * it. HAProxy verifies against both of the config's bundles at once, so the issuer's name says
 * which it was. Names are compared in hexadecimal, in which any bytes are plain text. */
#include "patches/front_door/writer.h"

#include "lib/base/buffer.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_GROUPS = 32
};

/* With no texts, the list has to exist all the same. */
static void write_list(struct writer *writer, const char *name, const char *fetch,
                       const struct texts *texts, bool otherwise)
{
    FOR_EACH(text, texts)
        writer_add(writer, "  acl %s %s,hex -m str -i '%s'", name, fetch,
                   text_hexadecimal(writer->arena, *text, strlen(*text)));
    if (texts->count == 0)
        writer_add(writer, "  acl %s always_%s", name, otherwise ? "true" : "false");
}

/* A header would lose a space at either end, and "system:masters " must not become that group. */
static void write_unsafe_names(struct writer *writer)
{
    const char *const pattern = "'^20|20$|^(..)*([01].|7F)'";
    writer_add(writer, "  acl unsafe ssl_c_s_dn(CN,-1),hex -m reg %s", pattern);
    for (int i = 1; i <= MAX_GROUPS; i++)
        writer_add(writer, "  acl unsafe ssl_c_s_dn(O,%d),hex -m reg %s", i, pattern);
    writer_add(writer, "  acl unsafe ssl_c_s_dn(O,%d) -m found", MAX_GROUPS + 1);
}

void identity_write_session_rules(struct writer *writer)
{
    const struct door_facts *facts = writer->facts;
    const char *const issuer = "ssl_c_i_dn(,0,rfc2253)";
    const char *const verified =
        "{ ssl_c_used } { ssl_c_verify 0 } { ssl_c_err 0 } { ssl_c_ca_err 0 }";
    /* With one bundle there is no doubt, even about an intermediate that only the client has. */
    bool is_only_bundle = facts->proxy_issuers.count == 0;
    write_list(writer, "of_clients", issuer,
               is_only_bundle ? &facts->proxy_issuers : &facts->client_issuers, is_only_bundle);
    write_list(writer, "of_proxies", issuer, &facts->proxy_issuers, false);
    write_list(writer, "allowed_proxy", "ssl_c_s_dn(CN,-1)", &writer->plan->door.proxy_names, true);
    write_unsafe_names(writer);
    writer_add(writer,
               "  tcp-request session set-var(sess.user) bool(1) if %s of_clients !unsafe { "
               "ssl_c_s_dn(CN,-1) -m len gt 0 }",
               verified);
    writer_add(writer,
               "  tcp-request session set-var(sess.proxy) bool(1) if %s of_proxies allowed_proxy",
               verified);
    writer_add(writer, "  tcp-request session set-var(sess.until) ssl_c_notafter,bytes(0,12)");
}

static void write_removal(struct writer *writer, const char *flag, const char *method)
{
    struct values names = plan_items(writer->arena, writer->plan, flag);
    FOR_EACH(name, &names)
        /* One that davit added for its own use is not the proxy's to send. */
        writer_add(writer, "  http-request del-header %s -m %s%s", writer_quote(writer, name->text),
                   method, name->generated ? "" : " if !proxy");
}

uint64_t identity_fingerprint(const struct plan *plan, uint64_t authorities_hash)
{
    AUTO_BUFFER struct buffer rules = {0};
    FOR_EACH(flag, &plan->flags)
        FOR_EACH(value, &(*flag)->values)
            if (text_after((*flag)->name, "requestheader-"))
                buffer_format(&rules, "%s=%s\n", (*flag)->name, value->text);
    return text_hash(buffer_text(&rules)) ^ authorities_hash;
}

/* An old worker keeps its open connections and its rules. Once those are not the server's, it would
 * leave in a header that now counts, or believe an authority that no longer does. */
static void write_staleness_rule(struct writer *writer)
{
    writer_add(writer,
               "  %s hdr Retry-After 1 hdr Connection close if { ssl_c_used } !{ "
               "str(trust),map_str(" DOOR_SLOT_MAP ") -m str own %" PRIx64 " }",
               writer_refusal(writer, 429, "TooManyRequests",
                              "the rules for client certificates have changed; connect again"),
               identity_fingerprint(writer->plan, writer->facts->authorities_hash));
}

void identity_write_request_rules(struct writer *writer)
{
    struct values users = plan_items(writer->arena, writer->plan, "requestheader-username-headers");
    struct values groups = plan_items(writer->arena, writer->plan, "requestheader-group-headers");
    if (users.count == 0 || groups.count == 0)
        return;
    write_staleness_rule(writer);
    /* A connection can outlast its certificate. */
    writer_add(writer, "  acl expired date,utime(%%y%%m%%d%%H%%M%%S),sub(sess.until) -m int gt 0");
    FOR_EACH(header, &users)
        writer_add(writer, "  acl names_user req.fhdr(%s) -m len gt 0", header->text);
    writer_add(writer, "  http-request set-var(txn.proxy) bool(1) if { var(sess.proxy) -m bool } "
                       "names_user !expired");
    writer_add(writer, "  acl proxy var(txn.proxy) -m bool");
    writer_add(
        writer,
        "  http-request set-var(txn.user) bool(1) if { var(sess.user) -m bool } !proxy !expired");
    writer_add(writer, "  acl user var(txn.user) -m bool");

    writer_add(writer, "  http-request del-header x-remote- -m beg if !proxy");
    write_removal(writer, "requestheader-username-headers", "str");
    write_removal(writer, "requestheader-group-headers", "str");
    write_removal(writer, "requestheader-uid-headers", "str");
    write_removal(writer, "requestheader-extra-headers-prefix", "beg");
    writer_add(writer, "  http-request set-header %s %%[ssl_c_s_dn(CN,-1)] if user",
               users.items[0].text);
    for (int i = 1; i <= MAX_GROUPS; i++)
        writer_add(writer,
                   "  http-request add-header %s %%[ssl_c_s_dn(O,%d)] if user { ssl_c_s_dn(O,%d) "
                   "-m found }",
                   groups.items[0].text, i, i);
    /* A certificate that is no good is not the same as none, unless a token makes up for it. */
    writer_add(writer,
               "  %s if !user !proxy { ssl_c_used } !{ req.fhdr(authorization) -m beg -i 'bearer ' "
               "} !{ var(txn.console) -m bool }",
               writer_refusal(writer, 401, "Unauthorized", "Unauthorized"));
}
