/* Plays each recorded reply of slurmrestd, over HTTP, to the code that would get it, and checks what that makes of it.
 */
#include "unit.h"

#include "slurm/accounts.h"
#include "slurm/cluster.h"
#include "slurm/control.h"
#include "slurm/job.h"
#include "slurm/limits.h"
#include "slurm/splitter.h"
#include "slurm/submit.h"

#include <glob.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define FIXTURES "tests/fixtures/slurm/"

/* A server on loopback. It answers paths that hold `only` with the first reply and all others with the second. */
static struct {
    pthread_mutex_t lock;
    int listener;
    const char *only, *replies[2];
} server = {PTHREAD_MUTEX_INITIALIZER};

static void *serve(void *unused)
{
    for (int client; (client = accept(server.listener, NULL, NULL)) >= 0; close(client)) {
        char request[4096] = "";

        if (read(client, request, sizeof request - 1) <= 0)
            continue;
        pthread_mutex_lock(&server.lock);
        dprintf(client, "%s", server.replies[strstr(request, server.only) ? 0 : 1]);
        pthread_mutex_unlock(&server.lock);
        shutdown(client, SHUT_WR);
        while (read(client, request, sizeof request) > 0)
            continue;
    }
    return NULL;
}

static struct slurm start_server(void)
{
    static struct sockaddr_in address = {.sin_family = AF_INET};
    pthread_t thread;

    if (!address.sin_port) {
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        server.listener = socket(AF_INET, SOCK_STREAM, 0);
        assert_true(bind(server.listener, (struct sockaddr *)&address, sizeof address) == 0
                    && listen(server.listener, 8) == 0
                    && getsockname(server.listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0
                    && pthread_create(&thread, NULL, serve, NULL) == 0 && pthread_detach(thread) == 0);
    }
    return (struct slurm){text_format(c, "http://127.0.0.1:%d", ntohs(address.sin_port)), "sample", .user = "sample"};
}

/* A recording is named WHAT.STATUS.json, or without the status if that was 200. */
static const char *as_reply(const char *path)
{
    char **parts = text_split(c, strrchr(path, '/') + 1, '.');

    return text_format(c, "HTTP/1.0 %s Recorded\r\n\r\n%s", parts[2] ? parts[1] : "200", unit_file(path).data);
}

static void play(const char *only, const char *path, const char *otherwise)
{
    pthread_mutex_lock(&server.lock);
    server.only = only;
    server.replies[0] = as_reply(path);
    server.replies[1] = as_reply(otherwise);
    pthread_mutex_unlock(&server.lock);
}

/* Each reader makes a call and describes what it learnt. */
typedef bool reader(const struct slurm *slurm, struct buffer *out);

static bool each(const struct slurm *slurm, const char *key, bool (*describe)(struct ctx *, json_t *, void *),
                 struct buffer *out)
{
    struct splitter *splitter = splitter_new(c, key, describe, out);

    return slurm_stream(c, slurm, "slurm/list", 10, splitter_sink(splitter)) && splitter_finish(c, splitter);
}

static bool describe_job(struct slurm_job job, void *out)
{
    buffer_format(out, "%s %s %d GPUs%s%s; ", job.label, job.state, (int)job.resources.gpus,
                  *job.tasks ? " tasks " : "", job.tasks);
    return true;
}

static bool live_job(struct ctx *step, json_t *item, void *out)
{
    return describe_job(slurm_job_from_controller(step, item), out);
}

static bool past_job(struct ctx *step, json_t *item, void *out)
{
    return describe_job(slurm_job_from_accounting(step, item), out);
}

static bool job_state(struct ctx *step, json_t *item, void *out)
{
    buffer_format(out, "%s %s; ", j_text(item, "job_id"), j_join(step, j_get(item, "state"), "+"));
    return true;
}

static bool node(struct ctx *step, json_t *item, void *out)
{
    json_t *read = slurm_read_node(step, item), *gpus = json_array_get(j_get(read, "gpus"), 0);

    buffer_format(out, "%s %s %d/%d %s; ", j_text(read, "name"), j_text(read, "state"), (int)j_int(gpus, "used"),
                  (int)j_int(gpus, "total"), j_text(gpus, "type"));
    return true;
}

static bool partition(struct ctx *step, json_t *item, void *out)
{
    json_t *read = slurm_read_partition(step, item);

    buffer_format(out, "%s %d h; ", j_text(read, "name"), (int)(j_int(read, "max_seconds") / 3600));
    return true;
}

static bool reservation(struct ctx *step, json_t *item, void *out)
{
    json_t *read = slurm_read_reservation(step, item);

    buffer_format(out, "%s%s; ", j_text(read, "name"), j_bool(read, "is_maintenance") ? " for maintenance" : "");
    return j_int(read, "ends_at") > j_int(read, "starts_at");
}

static bool limits(struct ctx *step, json_t *item, void *out)
{
    json_t *read = slurm_read_limits(step, item), *limit;
    size_t i;

    json_array_foreach (read, i, limit)
        buffer_format(out, "%s %s %d", j_text(limit, "holder"), j_text(limit, "reason"), (int)j_int(limit, "amount"));
    buffer_add(out, json_array_size(read) ? "; " : "no limit; ");
    return true;
}

#define LIST_READER(name, key, describe)                                                                               \
    static bool name(const struct slurm *slurm, struct buffer *out)                                                    \
    {                                                                                                                  \
        return each(slurm, key, describe, out);                                                                        \
    }
/* clang-format off */
LIST_READER(jobs, "jobs", live_job)
LIST_READER(history, "jobs", past_job)
LIST_READER(states, "jobs", job_state)
LIST_READER(nodes, "nodes", node)
LIST_READER(partitions, "partitions", partition)
LIST_READER(reservations, "reservations", reservation)
LIST_READER(associations, "associations", limits)
LIST_READER(qos, "qos", limits)
/* clang-format on */

static bool call(const struct slurm *slurm, struct buffer *out)
{
    buffer_add(out, "done");
    return slurm_call(c, slurm, "POST", "slurmdb/change", NULL, NULL);
}

static bool submit(const struct slurm *slurm, struct buffer *out)
{
    int64_t id = 0;
    bool ok = slurm_submit(c, slurm, j_object(c), j_array(c), &id);

    buffer_format(out, ok && id > 0 ? "job %d" : "no id (%d)", (int)id);
    return ok;
}

static bool cancel(const struct slurm *slurm, struct buffer *out)
{
    buffer_add(out, "done");
    return slurm_cancel(c, slurm, "34");
}

static bool cancel_several(const struct slurm *slurm, struct buffer *out)
{
    buffer_add(out, "done");
    return slurm_cancel_each(c, slurm, j_split(c, "36 99999", ' '));
}

static bool hold(const struct slurm *slurm, struct buffer *out)
{
    buffer_add(out, "done");
    return slurm_hold(c, slurm, "34", true);
}

static bool user(const struct slurm *slurm, struct buffer *out)
{
    struct slurm_user found = {0};
    bool ok = slurm_find_user(c, slurm, "alice", &found);

    buffer_add(out, !found.exists ? "missing" : found.is_privileged ? "privileged" : "plain user");
    return ok;
}

static bool account(const struct slurm *slurm, struct buffer *out)
{
    bool exists = false, ok = slurm_find_account(c, slurm, "bio", &exists);

    buffer_add(out, exists ? "exists" : "missing");
    return ok;
}

static bool shares(const struct slurm *slurm, struct buffer *out)
{
    json_t *reply = NULL, *row;
    bool ok = slurm_call(c, slurm, "GET", "slurm/shares", NULL, &reply);
    size_t i;

    json_array_foreach (j_get(reply, "shares.shares"), i, row)
        buffer_format(out, "%s %d; ", j_text(row, "name"), (int)slurm_number(row, "shares"));
    return ok;
}

static bool version(const struct slurm *slurm, struct buffer *out)
{
    struct slurm found = *slurm;
    bool ok = slurm_negotiate(c, &found);

    buffer_add(out, found.version == slurm->version ? "its own" : "another");
    return ok;
}

static const struct rule {
    const char *names;
    reader *read;
    const char *expected; /* part of the description; or of the error's code and message */
} rules[] = {
    {"jobs", jobs, "1 RUNNING 2 GPUs; 2 PENDING 0 GPUs tasks 0-9%2; "},
    {"job", jobs, "34 RUNNING 8 GPUs; "},
    {"job_array", jobs, "137 PENDING 0 GPUs tasks 2-9%2; 137_1 RUNNING 0 GPUs; 137_0 RUNNING 0 GPUs; "},
    {"job_gpu", jobs, "141 RUNNING 6 GPUs; "},
    {"job_running", jobs, "121 RUNNING 0 GPUs; "},
    {"jobs-unchanged", jobs, "unavailable: Slurm says that nothing has changed"},
    {"jobs-state", states, "34 RUNNING; "},
    {"jobs-state-array.200", states, "_9 PENDING; "},
    {"jobs-state-array.422", states, "invalid: Slurm refused: Query empty"},
    {"db-jobs", history, "34 RUNNING 8 GPUs; "},
    {"db_job", history, "119 COMPLETED 2 GPUs; "},
    {"nodes.200", nodes, "gpu2 MIXED 8/8 a100; gpu3 DRAINED 0/8 a100; gpu4 IDLE 0/8 a100; "},
    {"nodes.json", nodes, "gpu02 MIXED 3/8 a100; gpu03 DRAINED 0/8 a100; gpu04 IDLE 0/8 a100; "},
    {"partitions.200", partitions, "gpu 48 h; debug 0 h; "},
    {"partitions.json", partitions, "compute 168 h; interactive 4 h; "},
    {"reservations", reservations, "maint for maintenance; "},
    {"associations", associations, "chem AssocGrpGRES 6"},
    {"db-assoc db_assoc", associations, "no limit; "},
    {"db-qos", qos, "no limit; "},
    {"db-users", user, "plain user"},
    {"db-accounts", account, "exists"},
    {"shares", shares, "bio 100; carol 1; physics 100; alice 1; bob 1; "},
    {"ping err-ctld-down-ping", version, "its own"},
    {"submit", submit, "job 13"},
    {"submit-simple", submit, "job 33"},
    {"submit-min", submit, "job "},
    {"submit_ok", submit, "job 1"},
    {"err-bad-account", submit, "invalid: Slurm refused: Invalid account"},
    {"err-bad-partition", submit, "invalid: Slurm refused: Invalid partition"},
    {"err-no-env", submit, "invalid: Slurm refused: "},
    {"err-bad-json", submit, "invalid: slurmrestd answered 400"},
    {"err-ctld-down-submit", submit, "unavailable: Slurm's controller does not answer"},
    {"err-ctld-down-jobs", jobs, "unavailable: Slurm's controller does not answer"},
    {"err-ctld-down-shares", shares, "Slurm's controller does not answer"},
    {"err-dbd-down", user, "unavailable: Slurm's accounting database"},
    {"err-no-job", jobs, "not_found: "},
    {"err-no-token err-token-expired err-token-garbage err-token-noexp err-token-wrongkey", jobs,
     "unavailable: Slurm does not accept"},
    {"err-token-nouser err-token-username-claim", jobs, "nothing"},
    {"err-unknown-version requeue.404", call, "malformed: slurmrestd does not speak"},
    {"cancel", cancel, "done"},
    {"cancel-bulk", cancel_several, "done"},
    {"err-cancel-denied", cancel, "forbidden: "},
    {"hold release", hold, "done"},
    {"err-hold-denied", hold, "forbidden: "},
    {"err-db-denied", call, "forbidden: "},
    /* Of these, only success matters. */
    {"account-create account-create-again account-delete assoc-delete assoc-limits user-create user-delete requeue.200 db-tres diag",
     call, "done"},
};

static const struct rule *rule_for(const char *file)
{
    char **parts = text_split(c, file, '.');

    for (const struct rule *rule = rules; rule < rules + COUNT(rules); rule++)
        if (text_has_word(rule->names, parts[0])
            || text_has_word(rule->names, text_format(c, "%s.%s", parts[0], parts[1])))
            return rule;
    return NULL;
}

static const char *outcome(const char *path, const struct rule *rule)
{
    struct slurm slurm = start_server();
    struct buffer out = buffer_new(c);

    slurm.version = (int)strtol(strstr(path, "v0.0.") + strlen("v0.0."), NULL, 10);
    if (rule->read == version)
        play(text_format(c, "/v0.0.%d/", slurm.version), path, FIXTURES "24.11/v0.0.42/err-unknown-version.404.txt");
    else /* where a denied cancel shows no sign, the job is read back, and is still running */
        play(rule->read == cancel ? "DELETE " : "", path, FIXTURES "24.11/v0.0.41/job.200.json");
    if (rule->read(&slurm, &out))
        return out.size ? out.data : "nothing";

    struct error error = recover(c);
    return text_format(c, "%s: %s", error_name(error.code), error.message);
}

static void every_recording_is_read_rightly(void **state)
{
    struct buffer faults = buffer_new(c);
    glob_t found;

    assert_int_equal(glob(FIXTURES "*/v*/*", 0, NULL, &found), 0);
    assert_true(found.gl_pathc > 170);
    for (char **path = found.gl_pathv; *path; path++) {
        const struct rule *rule = rule_for(strrchr(*path, '/') + 1);
        const char *got = rule ? outcome(*path, rule) : "there is no rule for it";

        if (!rule || !strstr(got, rule->expected))
            buffer_format(&faults, "\n%s: %s", *path + strlen(FIXTURES), got);
    }
    globfree(&found);
    assert_string_equal(faults.data, "");
}

static void a_newer_version_is_tried_when_no_known_one_is_spoken(void **state)
{
    struct slurm slurm = start_server();

    play("/v0.0.49/", FIXTURES "26.05/v0.0.45/ping.200.json", FIXTURES "26.05/v0.0.45/err-unknown-version.404.txt");
    assert_true(slurm_negotiate(c, &slurm));
    assert_int_equal(slurm.version, 49);
    play("/v0.0.37/", FIXTURES "26.05/v0.0.45/ping.200.json", FIXTURES "26.05/v0.0.45/err-unknown-version.404.txt");
    assert_refused(slurm_negotiate(c, &slurm), "no version");
}

RUN_TESTS(TEST(every_recording_is_read_rightly), TEST(a_newer_version_is_tried_when_no_known_one_is_spoken))
