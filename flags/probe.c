#include "flags/probe.h"

#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/kube/fatal_line.h"
#include "lib/net/address.h"
#include "lib/net/pki.h"
#include "lib/net/port.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ETCD_VERSION_LABEL "etcd Version:"

enum {
    RUN_TIMEOUT_MS = 60000,
    BUCKETS = 1 << 16,
    KEY_BYTES = sizeof(uint32_t),
};

/* One way of asking: the arguments that go with the questions, and how "yes" sounds. */
struct probe {
    struct arena *arena;
    const char *binary;
    struct capabilities *capabilities;
    struct texts frame;
    const char *acceptance; /* the complaint that means yes; NULL if that is a clean exit */
    int *runs_left;
    size_t answered;
};

static bool run(struct arena *arena, const char *binary, struct texts arguments,
                struct buffer *output, int *status, struct error *err)
{
    struct command_line command = {
        .program = binary, .arguments = arguments, .environment = process_environment(arena, NULL)};
    return process_capture(&command, RUN_TIMEOUT_MS, output, status, err);
}

static struct fatal_line find_complaint(struct arena *arena, const struct buffer *output)
{
    struct fatal_line words = {0};
    struct texts lines = texts_split(arena, buffer_text(output), "\n");
    FOR_EACH(line, &lines)
        fatal_line_scan(&words, *line);
    return words;
}

static bool run_alone(const char *binary, const char *argument, struct buffer *output,
                      struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    int status = 0;
    if (!run(&arena, binary, texts_of(&arena, argument), output, &status, err))
        return false;
    AUTO_FREE char *end = process_describe_end(status);
    struct fatal_line words = find_complaint(&arena, output);
    return status == 0 || error_set(err, "`%s %s` %s%s%s", binary, argument, end,
                                    *words.text ? ": " : "", words.text);
}

/* It gets no ETCD_ variable, as it takes each for a flag, and refuses a bad one. */
static bool describe_etcd(const char *binary, struct capabilities *capabilities, struct error *err)
{
    const int timeout_ms = 10000;
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer output = {0};
    struct texts hidden = texts_of(&arena, "ETCD_");
    struct command_line command = {.program = binary,
                                   .arguments = texts_of(&arena, "--version"),
                                   .environment = process_environment(&arena, &hidden)};
    int status = 0;
    if (!process_capture(&command, timeout_ms, &output, &status, err))
        return false;
    const char *line = strstr(buffer_text(&output), ETCD_VERSION_LABEL);
    struct texts words = texts_split(&arena, text_after(line, ETCD_VERSION_LABEL), " \n");
    if (words.count == 0)
        return error_set(err, "`%s --version` names no version of etcd", binary);
    capabilities->facts =
        json_pack("{s:o, s:{}}", "version", json_printable(words.items[0]), "answers");
    return true;
}

bool probe_describe(const char *program, const char *binary, struct capabilities *capabilities,
                    struct error *err)
{
    if (text_equal(program, "etcd"))
        return describe_etcd(binary, capabilities, err);
    AUTO_BUFFER struct buffer help = {0};
    AUTO_BUFFER struct buffer version = {0};
    if (!run_alone(binary, "--help", &help, err) || !run_alone(binary, "--version", &version, err))
        return false;
    return capabilities_parse(program, buffer_text(&help), buffer_text(&version), capabilities,
                              err) ||
           error_prefix(err, "%s", binary);
}

static void learn(struct probe *probe, struct question question, const char *answer)
{
    capabilities_learn(probe->capabilities, question, answer);
    probe->answered++;
}

/* The word by which a complaint would point at the question. */
static const char *subject_of(struct arena *arena, struct question question)
{
    if (!text_equal(question.flag, "feature-gates") && !text_equal(question.flag, "runtime-config"))
        return question.flag;
    return arena_slice(arena, question.value, strcspn(question.value, "="));
}

static struct question *find_refused(struct arena *arena, struct questions batch,
                                     const char *complaint)
{
    if (batch.count == 1)
        return batch.items;
    struct question *refused = NULL;
    FOR_EACH(question, &batch) {
        if (!text_has_word(complaint, subject_of(arena, *question)))
            continue;
        if (refused)
            return NULL;
        refused = question;
    }
    return refused;
}

/* Sets `*complaint` to "" if the binary takes the whole batch. False if it did not say. */
static bool put_batch(struct probe *probe, struct questions batch, const char **complaint)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts arguments = {0};
    FOR_EACH(question, &batch) {
        if (question->context)
            texts_add_once(&arena, &arguments, question->context);
        texts_add_once(&arena, &arguments,
                       arena_format(&arena, "--%s=%s", question->flag, question->value));
    }
    FOR_EACH(argument, &probe->frame)
        texts_add(&arena, &arguments, *argument);

    AUTO_BUFFER struct buffer output = {0};
    struct error err;
    int status = 0;
    if ((*probe->runs_left)-- <= 0 ||
        !run(&arena, probe->binary, arguments, &output, &status, &err))
        return false;
    struct fatal_line words = find_complaint(&arena, &output);
    bool accepted = probe->acceptance ? strstr(words.text, probe->acceptance) != NULL : status == 0;
    *complaint = accepted ? "" : arena_copy(probe->arena, words.text);
    if (!accepted && probe->acceptance)
        return strstr(words.text, "not been registered") ||
               strstr(words.text, "unknown api group") || strstr(words.text, "runtime-config");
    return accepted || words.rank == LINE_FATAL;
}

/* A flag that the binary lacks answers every question about it at once. */
static bool answer_if_unknown(struct probe *probe, struct questions *batch, const char *complaint)
{
    const char *const lead = "unknown flag: --";
    const char *flag = text_after(strstr(complaint, lead), lead);
    size_t count = batch->count;
    batch->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (text_equal(batch->items[i].flag, flag))
            learn(probe, batch->items[i], complaint);
        else
            batch->items[batch->count++] = batch->items[i];
    }
    return batch->count < count;
}

/* The binary reports one problem a run. Take out the question that it names and ask again; if it
 * names none clearly, ask each half. */
static void ask(struct probe *probe, struct questions batch)
{
    const char *complaint = NULL;
    while (batch.count > 0 && put_batch(probe, batch, &complaint)) {
        if (*complaint == '\0') {
            FOR_EACH(question, &batch)
                learn(probe, *question, "");
            return;
        }
        if (answer_if_unknown(probe, &batch, complaint))
            continue;
        struct question *refused = find_refused(probe->arena, batch, complaint);
        if (!refused) {
            size_t half = batch.count / 2;
            ask(probe, (struct questions){batch.items + half, batch.count - half});
            batch.count = half;
            continue;
        }
        learn(probe, *refused, complaint);
        *refused = batch.items[--batch.count];
    }
}

/* --version ends before API versions are looked at. So set up a server with throwaway keys and no
 * storage, and let it fail at the next step, on an empty egress config. It connects to nothing. */
static void ask_about_apis(struct probe *probe, struct questions batch)
{
    struct arena *arena = probe->arena;
    struct identity identity;
    struct error err;
    int port = 0;
    struct certificate_request request = {.common_name = "probe", .uses = USE_SERVER, .days = 1};
    AUTO_CLOSE int keys = memfd_create("probe", MFD_CLOEXEC);
    if (keys < 0 || !pki_issue(arena, &request, &identity, &err) || !port_find_free(&port, 1, &err))
        return;
    const char *pem = arena_format(arena, "%s%s", identity.key, identity.certificate);
    if (!file_write_all(keys, pem, strlen(pem)))
        return;
    const char *path = arena_format(arena, "/proc/%d/fd/%d", getpid(), keys);
    const char *frame = arena_format(
        arena,
        "--egress-selector-config-file=/dev/null --etcd-servers=unix:///dev/null "
        "--service-account-issuer=https://probe.invalid --service-account-key-file=%s "
        "--service-account-signing-key-file=%s --tls-cert-file=%s --tls-private-key-file=%s "
        "--advertise-address=192.0.2.1 --external-hostname=probe.invalid "
        "--bind-address=127.0.0.1 --secure-port=%d",
        path, path, path, path, port);
    probe->frame = texts_split(arena, frame, " ");
    probe->acceptance = "egress selector";
    ask(probe, batch);
}

struct needle {
    const char *text;
    size_t length;
    bool found;
    struct needle *next; /* in its bucket */
};

static size_t bucket_of(const char *bytes)
{
    uint32_t key = 0;
    memcpy(&key, bytes, sizeof key);
    return (key * 0x9e3779b1U) >> 16;
}

/* memmem for each name would read the file a hundred times, which takes seconds. */
static void search(const char *bytes, size_t length, struct needle *needles, size_t count)
{
    AUTO_FREE struct needle **buckets = memory_alloc(BUCKETS * sizeof(struct needle *));
    for (struct needle *needle = needles; needle < needles + count; needle++) {
        needle->found = needle->length < KEY_BYTES;
        if (!needle->found) {
            needle->next = buckets[bucket_of(needle->text)];
            buckets[bucket_of(needle->text)] = needle;
        }
    }
    for (size_t i = 0; i + KEY_BYTES <= length; i++)
        for (struct needle *needle = buckets[bucket_of(bytes + i)]; needle; needle = needle->next)
            if (bytes[i] == needle->text[0] && needle->length <= length - i &&
                memcmp(bytes + i, needle->text, needle->length) == 0)
                needle->found = true;
}

/* Those of `names` that the binary surely lacks. None if it is a script or a packed copy. */
static struct texts find_absent_names(struct arena *arena, const char *binary,
                                      const struct texts *names)
{
    static const char proof[] = "unrecognized feature gate"; /* that this is the program itself */
    struct texts absent = {0};
    struct stat status;
    AUTO_CLOSE int fd = names->count > 0 ? open(binary, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || fstat(fd, &status) != 0)
        return absent;
    size_t length = (size_t)status.st_size;
    char *bytes = mmap(NULL, length, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return absent;

    AUTO_FREE struct needle *needles = memory_alloc((names->count + 1) * sizeof *needles);
    for (size_t i = 0; i <= names->count; i++) {
        needles[i].text = i < names->count ? names->items[i] : proof;
        needles[i].length = strlen(needles[i].text);
    }
    search(bytes, length, needles, names->count + 1);
    munmap(bytes, length);
    for (size_t i = 0; i < names->count && needles[names->count].found; i++)
        if (!needles[i].found)
            texts_add(arena, &absent, needles[i].text);
    return absent;
}

/* OpenShift sets about a hundred gates of its own, and the binary would report one a run. A name
 * that is nowhere in its file cannot be a gate, and one pass over that takes as long as one run. */
static struct texts find_absent_gates(const struct probe *probe, const struct questions *questions)
{
    struct arena *arena = probe->arena;
    struct texts listed = capabilities_list(arena, probe->capabilities, "gates");
    struct texts unlisted = {0};
    FOR_EACH(question, questions)
        if (text_equal(question->flag, "feature-gates") &&
            !texts_has(&listed, subject_of(arena, *question)))
            texts_add(arena, &unlisted, subject_of(arena, *question));
    return find_absent_names(arena, probe->binary, &unlisted);
}

size_t probe_answer(const char *binary, const struct questions *questions,
                    struct capabilities *capabilities, int *runs_left)
{
    AUTO_ARENA struct arena arena = {0};
    struct probe probe = {.arena = &arena, .binary = binary, .capabilities = capabilities};
    probe.runs_left = runs_left;
    struct texts absent_gates = find_absent_gates(&probe, questions);
    struct questions about_apis = {0};
    struct questions others = {0};
    FOR_EACH(question, questions) {
        if (text_equal(question->flag, "feature-gates") &&
            texts_has(&absent_gates, subject_of(&arena, *question)))
            learn(&probe, *question, "unrecognized feature gate");
        else if (text_equal(question->flag, "runtime-config"))
            LIST_APPEND(&arena, &about_apis, *question);
        else
            LIST_APPEND(&arena, &others, *question);
    }
    texts_add(&arena, &probe.frame, "--version");
    ask(&probe, others);
    if (about_apis.count > 0)
        ask_about_apis(&probe, about_apis);
    return probe.answered;
}
