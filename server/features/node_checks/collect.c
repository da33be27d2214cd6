/* Turns the logs of finished jobs into results, and compares each node with its peers. */
#include "server/features/node_checks/checks.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/core/mirror/jobs.h"
#include "server/features/jobs/jobs.h"
#include "server/features/node_checks/readers.h"
#include "server/features/node_checks/verdicts.h"

/* A shared file system may show the end of a log late. */
#define LOG_DELAY_SECONDS MINUTE
#define PATIENCE_SECONDS DAY

/* A test that could not run does not hide what an earlier one found. */
static bool add_result(struct ctx *c, int64_t check_id, const json_t *result)
{
    const char *node = j_text(result, "node"), *test = j_text(result, "test"), *state = j_text(result, "state");
    const json_t *peak = j_get(result, "peak_gbps"), *average = j_get(result, "average_gbps");

    return db_run(c,
                  "UPDATE node_result SET is_latest = 0 WHERE is_latest AND node = :node AND test = :test"
                  " AND (:state <> 'skipped' OR state = 'skipped')",
                  IN(node, test, state))
        && db_run(c,
                  "INSERT INTO node_result (check_id, node, test, partner, state, summary, kind, peak_gbps,"
                  " average_gbps, rows_json, output, is_latest) VALUES (:check_id, :node, :test, :partner, :state,"
                  " :summary, :kind, nullif(:peak_gbps, -1), nullif(:average_gbps, -1), :rows_json, :output,"
                  " :node <> '' AND NOT EXISTS (SELECT 1 FROM node_result WHERE is_latest AND node = :node"
                  " AND test = :test))",
                  IN(check_id, node, test, j_text(result, "partner"), state, j_text(result, "summary"),
                     j_text(result, "kind"), NAMED(peak_gbps, peak ? json_number_value(peak) : -1.0),
                     NAMED(average_gbps, average ? json_number_value(average) : -1.0),
                     NAMED(rows_json, j_dump(c, j_get(result, "rows"))), j_text(result, "output")));
}

static bool compare_peers(struct ctx *c, const char *test, const char *kind)
{
    json_t *ids, *peaks, *id;
    size_t i;

    if (!db_column(c, "SELECT id FROM measured_result WHERE test = :test AND kind = :kind ORDER BY peak_gbps, id",
                   IN(test, kind), &ids)
        || !db_column(
            c, "SELECT peak_gbps FROM measured_result WHERE test = :test AND kind = :kind ORDER BY peak_gbps, id",
            IN(test, kind), &peaks))
        return false;
    json_array_foreach (ids, i, id)
        if (!db_run(c,
                    "UPDATE node_result SET peer_gbps = nullif(:median, 0),"
                    " state = iif(peak_gbps * 100 < :median * :slow_percent, 'slow', 'passed') WHERE id = :id",
                    IN(NAMED(median, json_array_size(ids) > 1 ? peer_median(peaks, i) : 0.0),
                       node_check_config.slow_percent, NAMED(id, json_integer_value(id)))))
            return false;
    return true;
}

static bool finish(struct ctx *c, int64_t id, const json_t *results, const char *problem)
{
    json_t *groups, *each;
    size_t i;

    json_array_foreach (results, i, each)
        if (!add_result(c, id, each))
            return false;
    if (!db_rows(c, "SELECT DISTINCT test, kind FROM node_result WHERE check_id = ? AND peak_gbps IS NOT NULL", IN(id),
                 &groups))
        return false;
    json_array_foreach (groups, i, each)
        if (!compare_peers(c, j_text(each, "test"), j_text(each, "kind")))
            return false;
    return db_run(c, "UPDATE node_check SET state = :state, problem = :problem, ended_at = :now WHERE id = :id",
                  IN(NAMED(state, problem ? "failed" : "done"), problem, id));
}

static bool end_check(struct ctx *c, const json_t *check, const json_t *results, const char *problem)
{
    return tx_begin(c) && tx_end(c, finish(c, j_int(check, "id"), results, problem));
}

static bool is_older(int64_t time, int64_t seconds)
{
    return clock_now() - time > seconds;
}

static bool read_log(struct ctx *c, const json_t *check, struct job *job)
{
    struct bytes log = bytes_of("");
    const char *cause = NULL;
    json_t *file;
    bool is_whole;

    if (job->details->started_at && !(job_log_file(c, job, false, &file) && job_log_bytes(c, file, 0, &log))) {
        struct error error = recover(c);

        if ((error.code == E_UNAVAILABLE || error.code == E_UNCERTAIN)
            && !is_older(job->details->ended_at, PATIENCE_SECONDS))
            return true;
        cause = error.message;
        log = bytes_of("");
    }

    json_t *sections = check_log_read(c, text_mend(c, log.data, log.size), &is_whole);
    bool is_completed = text_equal(job->state, "COMPLETED");
    if (!is_whole && is_completed && !is_older(job->details->ended_at, LOG_DELAY_SECONDS))
        return true;
    const char *outcome;
    if (!job_explain(c, job, &outcome))
        return false;
    return end_check(c, check, verdicts_of(c, sections, j_get(check, "gpus")),
                     is_whole        ? NULL
                     : !is_completed ? text_format(c, "The job did not finish. %s", outcome)
                     : cause         ? text_format(c, "The job's log could not be read. %s", cause)
                                     : "The job's log is cut short.");
}

/* As the job's owner, who alone may read its log. */
static bool follow(struct ctx *c, const json_t *check)
{
    struct job job;

    c->actor = (struct actor){j_int(check, "runner_id"), j_text(check, "username")};

    bool is_found = job_find(c, j_text(check, "label"), &job);
    if (!is_found && !recover_from(c, E_NOT_FOUND))
        return false;
    if (!is_found || !job.details->is_mine || !text_equal(job.name, "node-check"))
        return !is_older(j_int(check, "created"), PATIENCE_SECONDS)
            || end_check(c, check, NULL, "Slurm no longer knows the job.");
    if (job.is_over)
        return read_log(c, check, &job);
    return text_equal(job.state, "PENDING") || text_equal(j_text(check, "state"), "running")
        || db_run(c, "UPDATE node_check SET state = 'running' WHERE id = ?", IN(j_int(check, "id")));
}

static bool follow_all(struct ctx *c, void *state)
{
    json_t *checks, *check;
    bool ok = true;
    size_t i;

    if (!db_rows(c,
                 "SELECT node_check.id, runner_id, username, CAST(job_id AS TEXT) AS label, gpus_json,"
                 " node_check.state, node_check.created_at AS created FROM node_check"
                 " JOIN person ON person.id = runner_id WHERE ended_at IS NULL ORDER BY node_check.id",
                 IN(), &checks))
        return false;
    json_array_foreach (checks, i, check) {
        struct ctx step = ctx_child(c);

        ok &= ctx_return(c, &step, follow(&step, check));
    }
    return ok;
}

struct worker node_check_collector = WORKER(.round = follow_all, .period_ms = 1000);
