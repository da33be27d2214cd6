#include "unit.h"

#include "base/clock.h"
#include "server/features/notifications/wording.h"
#include "slurm/mail_call.h"

#define GIB (INT64_C(1) << 30)

static struct slurm_event read_call(const char *subject, const char *run_time)
{
    json_t *environment = OBJECT(c, {"SLURM_JOB_ID", J("518")}, {"SLURM_JOB_USER", J("kim")},
                                 {"SLURM_JOB_MAIL_TYPE", J("Failed")}, {"SLURM_JOB_EXIT_CODE2", J("0:9")},
                                 {"SLURM_JOB_NODELIST", J("(null)")}, {"SLURM_JOB_RUN_TIME", J(run_time)});
    struct slurm_event event;

    assert_true(slurm_mail_read(c, OBJECT(c, {"subject", J(subject)}, {"environment", J(environment)}), &event));
    return event;
}

static void test_a_job_is_named_by_its_subject_and_never_by_its_name(void **state)
{
    assert_string_equal(read_call("Slurm Array Task Job_id=500_17 (518) Name=a Failed", "").label, "500_17");
    assert_string_equal(read_call("Slurm Array Summary Job_id=500_* (518) Name=a_1 Failed", "").label, "500");
    assert_string_equal(read_call("Slurm Array Task Job_id=500_4294967294 (518) Name=a Failed", "").label, "500");
    assert_string_equal(read_call("Slurm Job_id=518 Name=Slurm Array Task Job_id=1_2 Failed", "").label, "518");
}

static void test_the_outcome_is_read_from_the_environment(void **state)
{
    struct slurm_event event = read_call("", "2-03:04:05");

    assert_int_equal(event.run_seconds, 2 * DAY + 3 * HOUR + 4 * MINUTE + 5);
    assert_int_equal(event.signal, 9);
    assert_string_equal(event.nodes, "");
    assert_int_equal(read_call("", "00:01:21").run_seconds, 81);
    assert_int_equal(read_call("", "INVALID").run_seconds, 0);
}

static const char *hints_for(int64_t run_hours, int64_t busy_cpus, int64_t peak_bytes)
{
    json_t *event = OBJECT(c, {"state", J("COMPLETED")}, {"limit_seconds", J(DAY)}, {"cpus", J(16)},
                           {"memory_bytes", J(64 * GIB)}, {"run_seconds", J(run_hours * HOUR)},
                           {"cpu_seconds", J(busy_cpus * run_hours * HOUR)}, {"peak_memory_bytes", J(peak_bytes)});

    return j_join(c, word_hints(c, event), " ");
}

static void test_only_far_more_than_was_used_gets_a_hint(void **state)
{
    assert_string_equal(hints_for(12, 8, 32 * GIB), "");
    assert_string_equal(hints_for(12, 0, 0), "");
    assert_non_null(strstr(hints_for(12, 8, 2 * GIB), "2 GiB of the 64 GiB"));
    assert_non_null(strstr(hints_for(12, 1, 32 * GIB), "1.0 of its 16 CPUs"));
    assert_non_null(strstr(hints_for(1, 8, 32 * GIB), "--time"));
}

RUN_TESTS(TEST(test_a_job_is_named_by_its_subject_and_never_by_its_name),
          TEST(test_the_outcome_is_read_from_the_environment), TEST(test_only_far_more_than_was_used_gets_a_hint))
