#include "unit.h"

#include "base/process.h"
#include "slurm/hostlist.h"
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
    assert_int_equal(json_array_size(hostlist_expand(c, "n[0-999999][0-999999]")), 10000);
}

static void a_broken_connection_is_not_a_refusal(void **state)
{
    assert_true(!slurm_fail(c, 5005, "Zero Bytes were transmitted or received") && recover_from(c, E_UNCERTAIN));
    assert_true(!slurm_fail(c, 2000, "Invalid partition name specified") && recover_from(c, E_INVALID));
}

RUN_TESTS(TEST(a_list_is_split_wherever_its_chunks_end), TEST(the_controllers_jobs_read_alike_in_every_version),
          TEST(accountings_jobs_read_alike_in_every_version), TEST(each_gpu_is_counted_once),
          TEST(hostlists_are_spelt_out), TEST(a_broken_connection_is_not_a_refusal))
