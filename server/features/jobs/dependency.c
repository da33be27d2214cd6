#include "server/features/jobs/dependency.h"

#include "db/db.h"
#include "server/core/mirror/mirror.h"
#include "slurm/sbatch.h"

#include <stdlib.h>

enum { MOST_SHOWN = 100 };

const char *dependency_as_typed(struct ctx *c, const char *reported)
{
    struct buffer typed = buffer_new(c);

    for (char **part = text_split(c, reported, ')'); *part; part++)
        buffer_add_bytes(&typed, *part, strcspn(*part, "("));
    return typed.data;
}

static json_t *conditions_in(struct ctx *c, const char *dependency)
{
    return j_split(c, dependency, strchr(dependency, '?') ? '?' : ',');
}

/* Of "12_*+5(failed)" that is "12", and of "12_3" the whole. */
static const char *label_at(struct ctx *c, const char *text)
{
    size_t size = strspn(text, DIGITS "_");

    return text_from(c, text, size - (size && text[size - 1] == '_'));
}

/* Slurm reports one job in each condition. One that the actor may not see is not named. */
static bool describe_condition(struct ctx *c, const char *condition, json_t *list)
{
    const char *colon = strchr(condition, ':'), *plus = strchr(condition, '+');
    int64_t minutes = plus ? strtoll(plus + 1, NULL, 10) : 0;
    struct job other = {0};

    if (colon && !job_find(c, label_at(c, colon + 1), &other)) {
        if (!recover_from(c, E_NOT_FOUND))
            return false;
        other = (struct job){0};
    }
    j_push(list, OBJECT(c, {"kind", J(text_from(c, condition, strcspn(condition, ":(")))}, {"id", J(other.label)},
                        {"name", J(other.name)}, {"state", J(other.state)},
                        {"delay_seconds", J(minutes > 0 && minutes <= INT32_MAX ? minutes * 60 : 0)},
                        {"can_be_met", J((bool)!strstr(condition, "(failed)"))}));
    return true;
}

bool dependency_show(struct ctx *c, const struct job *job, json_t *value)
{
    const char *dependency = text_equal(job->state, "PENDING") ? job->details->dependency : "";
    json_t *conditions = conditions_in(c, dependency), *list = j_array(c), *condition;
    size_t i;

    json_array_foreach (conditions, i, condition)
        if (i < MOST_SHOWN && !describe_condition(c, json_string_value(condition), list))
            return false;
    j_set(value, "waits_for", list);
    j_set(value, "waits_for_any", (bool)strchr(dependency, '?'));
    if (job->details->is_mine)
        j_set(value, "dependency", dependency_as_typed(c, dependency));
    return true;
}

static bool look_for_id(struct ctx *c, int64_t id, bool *is_known)
{
    return db_one(c,
                  "SELECT EXISTS (SELECT 1 FROM mirror.job WHERE base_id = :id) OR EXISTS (SELECT 1 FROM mirror.job"
                  " WHERE cluster = (SELECT cluster FROM mirror.job ORDER BY id DESC LIMIT 1) AND job_id = :id)",
                  IN(id), OUT(is_known));
}

/* Slurm takes a dependency on a job that it does not know as met, so a slip of the finger would start the job. */
static bool check_is_known(struct ctx *c, const char *label)
{
    int64_t id = strtoll(label, NULL, 10);
    bool is_known;

    if (!look_for_id(c, id, &is_known))
        return false;
    if (!is_known && id < INT32_MAX)
        mirror_reread_job(id);
    return look_for_id(c, id, &is_known) && (is_known || fail_field(c, "dependency", "There is no job %s.", label));
}

/* So it does with an index that the array does not have. */
static bool check_has_task(struct ctx *c, const char *label)
{
    struct job found;

    if (!strchr(label, '_'))
        return true;
    if (!job_find(c, text_from(c, label, strcspn(label, "_")), &found))
        return recover_from(c, E_NOT_FOUND); /* the actor may not see it */
    return job_find(c, label, &found)
        || (recover_from(c, E_NOT_FOUND) && fail_field(c, "dependency", "There is no job %s.", label));
}

/* The same holds once slurmctld has forgotten a job, however that ended. */
static bool check_can_be_met(struct ctx *c, const char *kind, const char *label)
{
    struct job other;

    if (!job_find(c, label, &other))
        return recover_from(c, E_NOT_FOUND);
    if (!other.is_over || text_has_word("REQUEUED RESIZING UNKNOWN", other.state))
        return true;
    return !text_equal(kind, text_equal(other.state, "COMPLETED") ? "afternotok" : "afterok")
        || fail_field(c, "dependency", "Job %s has ended as %s, so %s can never be met.", label, other.state, kind);
}

bool dependency_check(struct ctx *c, const char *typed)
{
    json_t *conditions = conditions_in(c, typed), *condition;
    struct sbatch_job script;
    size_t i;

    if (!*typed)
        return true;
    if (!sbatch_read(c, "#!/bin/sh\ntrue\n", &script) || !sbatch_add_option(c, &script, "dependency", typed))
        return blame_field(c, "dependency");
    if (strchr(typed, '?') && strchr(typed, ','))
        return fail_field(c, "dependency", "Join the conditions with commas (all of them) or with ? (any), not both.");

    json_array_foreach (conditions, i, condition) {
        char **words = text_split(c, json_string_value(condition), ':');

        for (char **word = words; *word; word++) {
            const char *label = label_at(c, *word);

            if (*label
                && !(check_is_known(c, label) && check_has_task(c, label)
                     && (strchr(typed, '?') || check_can_be_met(c, *words, label))))
                return false;
        }
    }
    return true;
}
