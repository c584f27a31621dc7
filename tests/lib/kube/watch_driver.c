/* Prints what lib/kube/watch.c tells its owner, a line each, until its standard input closes.
 * Usage: watch_driver URL PATH RENEW_SECONDS [CA_FILE CERTIFICATE_AND_KEY_FILE] */
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/watch.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void on_change(const char *key, json_t *object, void *context)
{
    (void)context;
    printf("%s %s\n", key, object ? json_text_at(object, "data.value") : "gone");
}

static void on_health(const char *failure, void *context)
{
    (void)context;
    printf("%s%s\n", failure ? "failing: " : "synced", failure ? failure : "");
}

static void on_input_closed(evutil_socket_t fd, short what, void *loop)
{
    (void)fd;
    (void)what;
    event_base_loopbreak(loop);
}

int main(int argc, char **argv)
{
    AUTO_BUFFER struct buffer authority = {0};
    AUTO_BUFFER struct buffer identity = {0};
    struct error err;
    int64_t renew_s = 0;
    if (argc < 4 || !text_parse_integer(argv[3], &renew_s) ||
        (argc == 6 &&
         !(file_read(argv[4], &authority, &err) && file_read(argv[5], &identity, &err))))
        return 2;
    setlinebuf(stdout);
    signal(SIGPIPE, SIG_IGN);

    struct event_base *loop = event_base_new();
    struct http_peer peer = {.url = argv[1],
                             .authority = authority.data,
                             .certificate = identity.data,
                             .key = identity.data};
    struct api api = {.peer = &peer};
    if (!http_client_new(loop, &api.http, &err))
        return 1;
    struct watch_spec spec = {.path = argv[2],
                              .page_size = 2,
                              .renew_s = (int)renew_s,
                              .on_change = on_change,
                              .on_health = on_health};
    struct watch *watch = watch_start(loop, api, &spec);
    event_base_once(loop, STDIN_FILENO, EV_READ, on_input_closed, loop, NULL);
    event_base_dispatch(loop);
    watch_stop(watch);
    http_client_free(api.http);
    event_base_free(loop);
    return 0;
}
