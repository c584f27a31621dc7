/* The plan: kube-apiserver's flags, the files that they need, and a finding for everything that was
 * not applied as written. Planning does no I/O. What it would have to ask the binary, it notes as a
 * question and takes for a yes, so that the caller can ask and plan again. */
#pragma once

#include "flags/capabilities.h"
#include "flags/config.h"
#include "lib/base/table.h"
#include "lib/net/address.h"
#include "lib/net/tls.h"

#include <time.h>

/* Stands for the private folder that `run` makes. */
#define RUNTIME_PLACEHOLDER "${RUNTIME}"

/* Whom davit's own token stands for. Anyone's certificate can have that name, but not that uid. */
#define OWN_USER "system:davit"
#define OWN_UID "davit"
#define OWN_GROUP "system:masters"

/* A higher level replaces a flag whole. */
enum level {
    LEVEL_PINNED,
    LEVEL_FIELD,
    LEVEL_ARGUMENT,
    LEVEL_COMMAND_LINE,
};

struct flag {
    const char *name;
    enum level level;
    struct origin origin;
    struct values values; /* one argument each; none means that the flag is not passed */
};

struct plan_file {
    const char *name; /* inside the runtime folder */
    const char *text;
};

struct plan_files {
    struct plan_file *items;
    size_t count;
};

enum certificate_form {
    FORM_CHAIN,  /* the first one counts */
    FORM_BUNDLE, /* of authorities */
    FORM_KUBECONFIG,
};

struct plan_certificate {
    struct value path;
    enum certificate_form form;
    time_t from;
    time_t until;
};

/* A socket of the embedded etcd. */
struct etcd_listener {
    struct address bound;
    const char *url; /* as advertised */
    struct origin origin;
};

struct etcd_flag {
    const char *name;
    struct value value;
};

/* etcd 3.4 takes no path for a Unix socket, only a name that looks like a host and a port. */
#define ETCD_SOCKET "etcd.sock:0"

struct embedded_etcd {
    bool wanted;
    struct origin origin; /* of the whole section */
    const char *version;  /* of its binary; NULL if that is not known */
    struct {
        struct etcd_flag *items;
        size_t count;
    } flags;
    struct etcd_listener clients;
    struct etcd_listener peers;
    bool has_own_certificate;  /* davit's, for a listener to which the config gives no clientCA */
    const char *socket_folder; /* or NULL; a private one, for a socket that kube-apiserver uses */
};

enum webhook_kind {
    WEBHOOK_VALIDATING,
    WEBHOOK_MUTATING,
    WEBHOOK_KINDS,
};

/* One of kube-apiserver's two webhook plugins. */
struct plan_webhook {
    bool may_call_davit;     /* it is given the client certificate for that */
    struct value kubeconfig; /* the user's, of which it is then given a copy */
};

enum companion_kind {
    COMPANION_CONTROLLERS,
    COMPANION_SCHEDULER,
    COMPANION_KINDS,
};

/* What the cluster is for. */
enum profile {
    PROFILE_LASTING,
    PROFILE_PLAIN_TESTS, /* it has no guard but those that its config names */
    PROFILE_OPENSHIFT_TESTS,
};

struct agent_rule {
    struct value regex; /* its text is NULL to match every agent */
    struct values verbs;
    struct value message;
};

struct agent_rules {
    struct agent_rule *items;
    size_t count;
};

struct door_certificate {
    struct value certificate;
    struct value key;
    struct texts names; /* none for the certificate's own */
};

enum {
    DOOR_SLOTS = 2
};

/* The part of a plan that is for the proxy in front of kube-apiserver. */
struct front_door_plan {
    bool wanted;
    struct address address; /* the config's own, which kube-apiserver gives up */
    struct origin origin;
    const char *slots[DOOR_SLOTS]; /* the private addresses that its processes take in turn */
    struct {
        struct door_certificate *items;
        size_t count;
    } certificates;               /* the default one first */
    struct value proxy_authority; /* of the config's own request-header clients */
    struct texts proxy_names;     /* none to allow any */
    struct value console_authority;
    struct value oauth_metadata;
    struct agent_rules required;
    struct agent_rules denied;
    struct value default_message;
};

/* It lives in its arena, and borrows the config and the capabilities. */
struct plan {
    struct arena *arena;
    const struct config *config;
    const struct capabilities *binary;
    const char *program;
    const struct plan *server; /* NULL, unless this is a companion's plan */
    bool wants_companion[COMPANION_KINDS];
    const struct texts *wanted_controllers;
    struct plan *companions[COMPANION_KINDS]; /* each NULL unless it runs */
    struct {
        struct flag **items;
        size_t count;
    } flags;
    struct plan_files files;
    struct embedded_etcd etcd;
    struct front_door_plan door;
    struct value user_tokens; /* the config's token file, when davit adds a token of its own */
    struct tls_policy tls;    /* for davit's own listeners */
    enum profile profile;
    int nodes; /* that a test cluster simulates */
    bool enforces_quota;
    bool validates_quotas;
    bool counts_devices;  /* as extended resources */
    bool registers_early; /* through etcd, before kube-apiserver starts; set as its files are
                             checked */
    bool refuses_expired; /* as `check` does; a server can run with such a certificate */
    const struct guard_set *guards; /* NULL if the config cannot be read */
    struct plan_webhook webhooks[WEBHOOK_KINDS];
    struct value scope_mode; /* the item of authorization-mode that asks for Scope, if one does */
    /* What the flags said, if they have been carried into a generated authorization config. */
    struct values authorization_modes;
    struct value authorizer_kubeconfig;
    const char *node_signer; /* its fingerprint, or NULL; set as its files are checked */
    const char *console_url; /* for when the cluster names none; may be NULL */
    struct {
        struct plan_certificate *items;
        size_t count;
    } certificates; /* filled in when its files are checked */
    struct findings findings;
    struct table flags_by_name;
    struct texts unlisted_flags; /* that --help does not list, and the binary was asked about */
    struct table asked;          /* the questions, as flag=value */
    struct questions questions;
};

/* An empty plan, with the findings of loading the config. */
struct plan *plan_new(struct arena *arena, const struct config *config,
                      const struct capabilities *binary);

/* Sets a flag unless it is already set at that level or a higher one; then the loser is
 * reported. So sources are added from the highest level down. Returns the flag if it was set. */
struct flag *plan_set(struct plan *plan, const char *name, enum level level, struct origin origin,
                      struct values values);
struct flag *plan_set_text(struct plan *plan, const char *name, enum level level,
                           struct origin origin, const char *text);

/* The flag, added with no values if it is not set. */
struct flag *plan_open_flag(struct plan *plan, const char *name, struct origin origin);

/* NULL if it is not set. */
struct flag *plan_flag(const struct plan *plan, const char *name);

/* The flag's last value, which is the one that counts where it takes only one; or NULL. */
const struct value *plan_value(const struct plan *plan, const char *name);
const char *plan_text(const struct plan *plan, const char *name);

/* The items of a comma-separated flag, each as a value of its own. */
struct values plan_items(struct arena *arena, const struct plan *plan, const char *name);

/* Whether a feature gate is on, for one that is off only while it is alpha. */
bool plan_gate_is_on(const struct plan *plan, const char *gate);

/* The values of these flags, which have spaces between them, but for those that davit generates. */
struct texts plan_paths(struct arena *arena, const struct plan *plan, const char *flags);

/* Adds a file to the runtime folder, and makes it the flag's only value. */
void plan_generate_file(struct plan *plan, const char *flag, struct origin origin,
                        struct plan_file file);

/* The binary's complaint about `--flag=value`, or NULL if it has none. */
const char *plan_ask(struct plan *plan, const char *flag, const char *value);

/* The flag's type, "hidden" if --help does not tell, or NULL if the binary lacks the flag. */
const char *plan_flag_type(struct plan *plan, const char *flag);

/* Whether it is for a test cluster with --openshift. */
bool plan_simulates_openshift(const struct plan *plan);

/* "kube-apiserver v1.34.3". */
const char *plan_binary_name(const struct plan *plan);

/* Sorts the flags and the files, and forgets flags with no value. */
void plan_finish(struct plan *plan);

/* The arguments, with `runtime` in place of the placeholder. */
struct texts plan_arguments(struct arena *arena, const struct plan *plan, const char *runtime);

/* The value of one of the embedded etcd's flags, or NULL. */
const struct value *plan_etcd_value(const struct plan *plan, const char *name);

int plan_secure_port(const struct plan *plan);

/* Where the API is served: by kube-apiserver, or by the front door. */
struct address plan_serving_address(const struct plan *plan);

/* Where a client on this machine reaches it. */
const char *plan_local_url(struct arena *arena, const struct plan *plan);
