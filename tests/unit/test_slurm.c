#include "unit.h"

#include "base/hostlist.h"
#include "base/process.h"
#include "server/core/mirror/jobs.h"
#include "server/core/mirror/store.h"
#include "server/features/jobs/jobs.h"
#include "slurm/cluster.h"
#include "slurm/control.h"
#include "slurm/job.h"
#include "slurm/splitter.h"

#include <sys/param.h>

#define RECORDINGS                                                                                                     \
    ARGV("24.11/v0.0.40", "24.11/v0.0.41", "24.11/v0.0.42", "26.05/v0.0.42", "26.05/v0.0.43", "26.05/v0.0.44",         \
         "26.05/v0.0.45")

static bool collect(struct ctx *step, json_t *item, void *items)
{
    return json_array_append(items, item) == 0;
}

static bool split(struct bytes reply, size_t chunk_bytes, json_t **items)
{
    struct splitter *splitter = splitter_new(c, "jobs", collect, *items = j_array(c));
    struct sink sink = splitter_sink(splitter);

    for (size_t done = 0; done < reply.size; done += chunk_bytes)
        if (!sink.write(c, sink.state, (struct bytes){reply.data + done, MIN(chunk_bytes, reply.size - done)}))
            return false;
    return splitter_finish(c, splitter);
}

static json_t *recorded(const char *folder, const char *name)
{
    json_t *items;

    assert_true(split(unit_file(text_format(c, "tests/fixtures/slurm/%s/%s.200.json", folder, name)), 1000, &items));
    return items;
}

static void a_list_is_split_wherever_its_chunks_end(void **state)
{
    const char *reply =
        "{\"meta\":{\"jobs\":[{}]},\"a\":\"jobs\",\"jobs\":[{\"n\":\"}\\\"]\\\\\"},{\"x\":[{}]}],\"errors\":[{}]}";
    json_t *items;

    for (size_t size = 1; size <= strlen(reply); size++) {
        assert_true(split(bytes_of(reply), size, &items));
        assert_string_equal(j_dump(c, items), "[{\"n\":\"}\\\"]\\\\\"},{\"x\":[{}]}]");
    }
    assert_refused(split((struct bytes){reply, strlen(reply) - 1}, 7, &items), "cut short");
    assert_refused(split(bytes_of("{\"errors\":[]}"), 7, &items), "no list");
}

static void the_controllers_jobs_read_alike_in_every_version(void **state)
{
    for (const char *const *folder = RECORDINGS; *folder; folder++) {
        json_t *items = recorded(*folder, "jobs");
        struct slurm_job running = slurm_job_from_controller(c, json_array_get(items, 0));
        struct slurm_job waiting = slurm_job_from_controller(c, json_array_get(items, 1));

        assert_string_equal(
            text_format(c, "%s %s %s %s", running.label, running.user, running.state, running.output_path),
            "1 alice RUNNING /tmp/slurm-1.out");
        assert_int_equal(running.resources.gpus, 2);
        assert_true(running.started_at && !running.ended_at && running.exit_code == -1 && !running.is_over);
        assert_string_equal(waiting.state, "PENDING");
        assert_true(waiting.base_id == 2 && !waiting.started_at);
    }
}

static void accountings_jobs_read_alike_in_every_version(void **state)
{
    for (const char *const *folder = RECORDINGS; *folder; folder++) {
        struct slurm_job job = slurm_job_from_accounting(c, json_array_get(recorded(*folder, "db-jobs"), 0));

        assert_string_equal(
            text_format(c, "%s %s %s %s %s", job.label, job.user, job.state, job.nodes, job.output_path),
            "34 carol RUNNING gpu2 /tmp/slurm-34.out");
        assert_int_equal(job.resources.gpus, 8);
    }
}

static void each_gpu_is_counted_once(void **state)
{
    struct tres tres = tres_from_text(c, "cpu=32,mem=1.50G,node=2,gres/gpu=4,gres/gpu:a100=4,gres/gpumem=0");

    assert_true(tres.gpus == 4 && tres.cpus == 32 && tres.nodes == 2);
    assert_int_equal(tres.memory_bytes, INT64_C(1536) << 20);
    assert_int_equal(tres_from_text(c, "cpu=8,gres/gpu:a100=2,gres/gpu:h100=1").gpus, 3);
}

static void hostlists_are_spelt_out(void **state)
{
    assert_string_equal(j_join(c, hostlist_expand(c, "gpu[08-10,7],head,r[1-2]n[1-2],odd[3-1]"), " "),
                        "gpu08 gpu09 gpu10 gpu7 head r1n1 r1n2 r2n1 r2n2 odd[3-1]");
    assert_int_equal(json_array_size(hostlist_expand(c, "")), 0);
    for (char **name = text_split(c, "gpu08 gpu10 gpu7 head r1n2 r2n1 n9 n10 n105", ' '); *name; name++)
        assert_true(hostlist_has("gpu[08-10,7],head,r[1-2]n[1-2],n[9-11],n1[05]", *name));
    for (char **name = text_split(c, "gpu8 gpu07 gpu11 gpu hea header r1n3 r1 n09 n12 n15 7 ", ' '); *name; name++)
        assert_false(hostlist_has("gpu[08-10,7],head,r[1-2]n[1-2],n[9-11],n1[05]", *name));
    assert_int_equal(json_array_size(hostlist_expand(c, "n[0-999999][0-999999]")), 10000);
}

static void a_broken_connection_is_not_a_refusal(void **state)
{
    assert_true(!slurm_fail(c, 5005, "Zero Bytes were transmitted or received") && recover_from(c, E_UNCERTAIN));
    assert_true(!slurm_fail(c, 2000, "Invalid partition name specified") && recover_from(c, E_INVALID));
}

/* Reads JSON that has ' for ". */
static json_t *json(const char *text)
{
    char *copy = text_copy(c, text);
    json_t *value;

    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    assert_true(j_parse(c, bytes_of(copy), &value));
    return value;
}

static struct slurm_job old_job(const char *state, int wait_status)
{
    return slurm_job_from_controller(
        c,
        json(text_format(c, "{'job_id':7,'job_state':'%s','exit_code':%d,'nodes':'a','start_time':5,'submit_time':4}",
                         state, wait_status)));
}

static void a_wait_status_is_an_exit_code_or_a_signal(void **state)
{
    struct slurm_job exited = old_job("FAILED", 768), killed = old_job("FAILED", 9);

    assert_true(exited.exit_code == 3 && exited.signal == -1 && exited.is_over);
    assert_true(killed.exit_code == -1 && killed.signal == 9);
}

static void tasks_are_counted_from_ranges_and_from_masks(void **state)
{
    assert_int_equal(slurm_count_tasks("1,3,5-9:2,20-29%4"), 15);
    assert_int_equal(slurm_count_tasks("0x3FC"), 8);
    assert_int_equal(slurm_count_tasks(""), 0);
    assert_true(slurm_has_task("5-9:2%8", 7) && !slurm_has_task("5-9:2%8", 8) && !slurm_has_task("5-9:2", 11));
    assert_true(slurm_has_task("0x3FC", 2) && !slurm_has_task("0x3FC", 1) && !slurm_has_task("0x3FC", 99));
}

static void a_nodes_gpus_are_read_by_type(void **state)
{
    assert_true(json_equal(tres_node_gpus(c, "gpu:a100:8(S:0,1),shard:64,gpu:h100:2", "gpu:a100:3(IDX:0,5-6),shard:0"),
                           json("[{'type':'a100','total':8,'used':3},{'type':'h100','total':2,'used':0}]")));
    assert_true(
        json_equal(tres_node_gpus(c, "gpu:4", "gpu:(null):1(IDX:0)"), json("[{'type':'','total':4,'used':1}]")));
}

static void a_powered_down_node_is_available_unless_drained(void **state)
{
    json_t *asleep = slurm_read_node(c, json("{'state':['IDLE','CLOUD','POWERED_DOWN']}"));
    json_t *drained = slurm_read_node(c, json("{'state':'idle','state_flags':['DRAIN','POWERED_DOWN']}"));

    assert_true(text_equal(j_text(asleep, "state"), "POWERED_DOWN") && j_bool(asleep, "is_available"));
    assert_true(text_equal(j_text(drained, "state"), "DRAINED") && !j_bool(drained, "is_available"));
}

static const char *state_after(const char *state, int64_t round)
{
    struct slurm_job job = old_job(state, 0);
    const char *stored = "";

    assert_true(mirror_store(c, &job, round, false) && db_one(c, "SELECT state FROM job", IN(), OUT(&stored)));
    return stored;
}

static void an_earlier_read_never_overwrites_a_later_one(void **state)
{
    assert_true(db_open(c, ":memory:", true) && db_migrate(c, ":memory:", db_mirror_migrations, false));
    assert_string_equal(state_after("RUNNING", 11), "RUNNING");
    assert_string_equal(state_after("PENDING", 10), "RUNNING");
    assert_string_equal(state_after("COMPLETED", 12), "COMPLETED");
    assert_string_equal(state_after("FAILED", 0), "COMPLETED");
}

static void running_out_of_memory_is_explained_with_the_amount(void **state)
{
    struct job job = {.state = "OUT_OF_MEMORY", .details = &(struct job_details){.memory_bytes = 4294967296}};
    const char *sentence = job_explain_outcome(c, &job);

    assert_string_equal(sentence, "Out of memory: it used more than the 4 GiB that it asked for. Raise --mem.");
}

/* 23.11 and 24.05 would otherwise list only runs that no scheduler has started. */
static void history_is_asked_for_whoever_scheduled_it(void **state)
{
    for (int version = 40; version <= 41; version++) {
        struct slurm slurm = {.version = version, .cluster = "sample"};

        assert_non_null(strstr(slurm_history_path(c, &slurm, 1, 2), "&scheduler_unset=true"));
        assert_non_null(strstr(slurm_steps_path(c, &slurm, 1, 2), "&scheduler_unset=true"));
        assert_non_null(strstr(slurm_past_job_path(c, &slurm, "5"), "&scheduler_unset=true"));
    }
}

/* Their REST would cancel the whole array. With no programs to be found, the error tells which way was taken. */
static void one_task_is_never_cancelled_through_rest_before_24_11(void **state)
{
    for (int version = 40; version <= 41; version++) {
        struct slurm slurm = {"unix:/nonexistent", "token", version, "alice", .programs = "/nonexistent"};

        assert_refused(slurm_cancel(c, &slurm, "5_3"), "scancel");
        assert_refused(slurm_cancel(c, &slurm, "5+1"), "scancel");
        assert_refused(slurm_hold(c, &slurm, "5_3", true), "scontrol");
        assert_refused(slurm_cancel(c, &slurm, "5"), "slurmrestd");
    }
}

static void a_log_cut_inside_an_escape_is_still_shown(void **state)
{
    for (const char *const *end = ARGV("\033", "\033[", "\033[3", "\033]0;title", "\033("); *end; end++)
        assert_string_equal(job_log_for_display(c, text_format(c, "1%%\r\033]8;;x\033\\éé\b\033(B%s", *end)), "é");
}

RUN_TESTS(TEST(a_wait_status_is_an_exit_code_or_a_signal), TEST(tasks_are_counted_from_ranges_and_from_masks),
          TEST(a_nodes_gpus_are_read_by_type), TEST(a_powered_down_node_is_available_unless_drained),
          TEST(an_earlier_read_never_overwrites_a_later_one), TEST(running_out_of_memory_is_explained_with_the_amount),
          TEST(a_log_cut_inside_an_escape_is_still_shown), TEST(a_list_is_split_wherever_its_chunks_end),
          TEST(the_controllers_jobs_read_alike_in_every_version), TEST(accountings_jobs_read_alike_in_every_version),
          TEST(each_gpu_is_counted_once), TEST(hostlists_are_spelt_out),
          TEST(history_is_asked_for_whoever_scheduled_it), TEST(one_task_is_never_cancelled_through_rest_before_24_11),
          TEST(a_broken_connection_is_not_a_refusal))
