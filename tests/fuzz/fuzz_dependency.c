#include "fuzz.h"

#include "db/db.h"
#include "server/core/mirror/mirror.h"
#include "server/features/jobs/dependency.h"

/* Job 1 has failed, and job 2 is running. */
bool job_find(struct ctx *c, const char *label, struct job *job)
{
    bool has_failed = text_equal(label, "1");

    *job = (struct job){.label = label, .state = has_failed ? "FAILED" : "RUNNING", .is_over = has_failed};
    return has_failed || text_equal(label, "2") || fail(c, E_NOT_FOUND, "There is no such job.");
}

void mirror_reread_job(int64_t id)
{
}

void fuzz(struct ctx *c, struct bytes input)
{
    static struct ctx lasting;
    const char *text = text_mend(c, input.data, input.size);
    struct job_details details = {.dependency = text, .is_mine = true};
    json_t *shown = j_object(c);

    require(lasting.db
            || (db_open(&lasting, ":memory:", true)
                && db_script(&lasting,
                             "ATTACH ':memory:' AS mirror; CREATE TABLE mirror.job (id, cluster, job_id, base_id);"
                             "INSERT INTO mirror.job VALUES (1, '', 1, 1), (2, '', 2, 2)")));
    c->db = lasting.db;
    require(dependency_show(c, &(struct job){.state = "PENDING", .details = &details}, shown));
    require(!strpbrk(j_text(shown, "dependency"), "()"));
    require(dependency_check(c, text) || text_equal(c->error.field, "dependency"));
}
