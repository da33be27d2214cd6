/* From the mirror's rows and Slurm's mails to messages, in cases that take days or an outage to bring about. */
#include "unit.h"

#include "server/core/http/site.h"
#include "server/core/messages/recipient.h"
#include "server/core/portal/portal.h"
#include "server/features/notifications/events.h"
#include "server/features/notifications/routing.h"
#include "server/features/notifications/settings.h"
#include "server/features/notifications/workers.h"

#include <stdlib.h>
#include <unistd.h>

static void run(const char *sql)
{
    assert_string_equal(db_script(c, sql) ? "" : c->error.message, "");
}

/* Kim has chosen to hear of everything. */
static void open_portal(void)
{
    char path[] = "/tmp/gatehouse-mirror-XXXXXX";
    struct ctx mirror = ctx_child(c);

    site = (struct site){.name = "Sample", .url = "https://example.org"};
    notification_config =
        (struct notification_config){.allowed_domains = "", .recipients_per_day = 20, .messages_per_hour = 100};
    close(mkstemp(path));
    assert_true(db_open(&mirror, ":memory:", true) && db_migrate(&mirror, ":memory:", db_mirror_migrations, false)
                && db_run(&mirror, "VACUUM INTO ?", IN(path)));
    ctx_close(&mirror);
    assert_true(db_open(c, ":memory:", true) && db_migrate(c, ":memory:", db_migrations, false));
    run(text_format(c, "ATTACH '%s' AS mirror; PRAGMA mirror.journal_mode = MEMORY", path));
    unlink(path);
    assert_true(portal_add_views(c));
    run("UPDATE mirror_cursor SET began_at = 1;"
        "INSERT INTO person (id, username, full_name, email, state, uid, created_at)"
        " VALUES (1, 'kim', 'Kim', 'kim@example.org', 'active', 1000, 0);"
        "INSERT INTO notification_choice VALUES (1, '" EVENT_CHOICES "', 'email', 0, 0)");
}

/* A run as accounting without a restart count has it. It starts at once, and if it is over it took 10 seconds. */
static void import(const char *label, const char *state, int64_t age)
{
    assert_true(db_run(c,
                       "INSERT INTO mirror.job (cluster, job_id, base_id, label, is_array, state, is_over,"
                       " submitted_at, started_at, ended_at, name, username, account, partition, reason, nodes,"
                       " node_count, cpus, gpus, memory_bytes, limit_seconds, folder, output_path, error_path,"
                       " seen_round) VALUES ('sample', CAST(:label AS INTEGER), CAST(:label AS INTEGER), :label,"
                       " instr(:label, '_') > 0, :state, :state <> 'RUNNING', :at, :at, iif(:state = 'RUNNING', NULL,"
                       " :at + 10), 'train', 'kim', 'lab', 'main', '', 'gpu1', 1, 1, 0, 1, 1000, '/', '', '', 0)",
                       IN(label, state, NAMED(at, clock_now() - age))));
}

/* A job, or with `task` of 0 or more a task in an array of one. */
static void mail(int64_t id, int64_t task, const char *kind, int64_t run_number, const char *state, int64_t age)
{
    struct event event = {
        .slurm = {.kind = kind,
                  .job_id = id,
                  .base_id = id,
                  .task = task,
                  .task_count = task >= 0,
                  .is_array = task >= 0,
                  .label = task < 0 ? text_of_int(c, id) : text_format(c, "%" PRId64 "_%" PRId64, id, task),
                  .run = run_number,
                  .user = "kim",
                  .account = "lab",
                  .name = "train",
                  .state = state,
                  .nodes = "gpu1",
                  .occurred_at = clock_now() - age}};

    assert_true(route_by_script(c, &event, "kim"));
}

static const char *events(void)
{
    json_t *rows = NULL;

    assert_true(follow_mirror(c)
                && db_column(c, "SELECT kind || run FROM job_event JOIN notice ON event_id = job_event.id ORDER BY 1",
                             IN(), &rows));
    return j_join(c, rows, " ");
}

/* The subjects of all messages, after a lull. */
static const char *subjects(void)
{
    json_t *rows = NULL;

    run("UPDATE job_array SET touched_at = touched_at - 5; UPDATE job_event SET due_at = due_at - 10");
    assert_true(compose_digests(c) && compose_notices(c)
                && db_column(c, "SELECT replace(subject, '[Sample] ', '') FROM message ORDER BY id", IN(), &rows));
    return j_join(c, rows, "; ");
}

static int64_t rows_in(const char *table)
{
    int64_t count = -1;

    assert_true(db_execute(c, text_format(c, "SELECT count(*) FROM %s", table), IN(),
                           (struct db_result){.variables = OUT(&count)}));
    return count;
}

static void test_runs_that_passed_in_an_outage_are_each_told_once(void **state)
{
    open_portal();
    mail(7, -1, "end", 2, "FAILED", 90);
    import("7", "REQUEUED", 300);
    import("7", "NODE_FAIL", 200);
    import("7", "FAILED", 100);
    assert_string_equal(events(), "end2 requeue0 requeue1 start0 start1 start2");
}

static void test_a_reused_id_is_no_requeue(void **state)
{
    open_portal();
    import("7", "COMPLETED", DAY);
    import("7", "COMPLETED", 100);
    assert_string_equal(events(), "end0 end0 start0 start0");
}

static void test_the_time_limit_is_warned_of_only_for_a_job_seen_running(void **state)
{
    open_portal();
    import("7", "RUNNING", 910);
    run("UPDATE contact SET error = NULL, read_at = (SELECT started_at + 899 FROM job)");
    assert_true(warn_of_limits(c));
    run("UPDATE contact SET error = 'No answer.', read_at = unixepoch()");
    assert_true(warn_of_limits(c));
    run("UPDATE contact SET error = NULL; UPDATE job SET is_lost = 1");
    assert_true(warn_of_limits(c));
    assert_string_equal(events(), "start0");
    run("UPDATE job SET is_lost = 0");
    assert_true(warn_of_limits(c));
    assert_string_equal(events(), "limit_900 start0");
}

static void test_an_array_with_a_reused_id_has_its_own_digest(void **state)
{
    open_portal();
    mail(7, 0, "end", 0, "FAILED", DAY);
    mail(7, 1, "end", 0, "COMPLETED", 0);
    assert_string_equal(subjects(), "Job array 7 (train) ended: 0 completed, 1 failed: 0; "
                                    "Job array 7 (train) ended: 1 completed");
}

static void test_only_a_finished_array_is_replaced(void **state)
{
    open_portal();
    import("7_0", "RUNNING", DAY);
    assert_true(follow_mirror(c));
    mail(7, 0, "end", 0, "FAILED", HOUR);
    mail(7, 0, "end", 1, "COMPLETED", 30 * MINUTE);
    assert_int_equal(rows_in("job_array"), 1);
    import("7_1", "RUNNING", 0);
    assert_true(follow_mirror(c));
    assert_int_equal(rows_in("job_array"), 2);
}

static void test_arrays_keep_to_the_budget_and_none_is_lost(void **state)
{
    open_portal();
    for (int64_t id = 1; id <= 300; id++)
        mail(id, 0, "end", 0, id > 298 ? "FAILED" : "COMPLETED", 0);
    assert_string_equal(subjects(), "Summary of job arrays: 298 ended, 2 ended with problems");
    assert_int_equal(rows_in("message WHERE instr(body, 'Job array 300 (train) ended: 0 completed, 1 failed: 0')"), 1);

    notification_config.messages_per_hour = 1;
    mail(301, 0, "end", 0, "COMPLETED", 0);
    run("UPDATE message SET created_at = created_at - 120");
    assert_null(strstr(subjects(), "301"));
    run("UPDATE message SET created_at = created_at - 600");
    assert_non_null(strstr(subjects(), "Job array 301 (train) ended"));
}

static void test_an_old_message_goes_with_its_task_though_it_was_never_sent(void **state)
{
    open_portal();
    mail(7, -1, "end", 0, "FAILED", 0);
    mail(8, -1, "end", 0, "FAILED", 0);
    assert_string_equal(subjects(), "Job 7 (train) failed; Job 8 (train) failed");
    run("UPDATE task SET state = 'failed'; UPDATE message SET created_at = created_at - 31 * 86400 WHERE id = 1");
    assert_true(forget_old(c));
    assert_string_equal(subjects(), "Job 8 (train) failed");
    assert_int_equal(rows_in("task"), 1);
    assert_int_equal(rows_in("task WHERE subject_id = 2"), 1);
}

static void test_jobs_are_told_of_though_the_clock_was_ahead_when_the_site_began(void **state)
{
    open_portal();
    run("UPDATE mirror_cursor SET began_at = unixepoch() + 86400");
    assert_string_equal(events(), "");
    import("7", "RUNNING", 0);
    assert_string_equal(events(), "start0");
}

RUN_TESTS(TEST(test_runs_that_passed_in_an_outage_are_each_told_once), TEST(test_a_reused_id_is_no_requeue),
          TEST(test_the_time_limit_is_warned_of_only_for_a_job_seen_running),
          TEST(test_an_array_with_a_reused_id_has_its_own_digest), TEST(test_only_a_finished_array_is_replaced),
          TEST(test_arrays_keep_to_the_budget_and_none_is_lost),
          TEST(test_an_old_message_goes_with_its_task_though_it_was_never_sent),
          TEST(test_jobs_are_told_of_though_the_clock_was_ahead_when_the_site_began))
