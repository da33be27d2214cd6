#include "slurm/mail_call.h"

#include "base/clock.h"

#include <stdlib.h>

enum { MAX_VALUE_BYTES = 2048 };

#define ARRAY_TASK "Slurm Array Task Job_id="
#define ARRAY_SUMMARY "Slurm Array Summary Job_id="
#define NO_TASK INT64_C(4294967294)

static const char *const variables[] = {
    "SLURM_JOB_ID",         "SLURM_JOB_MAIL_TYPE",     "SLURM_JOB_USER",         "SLURM_JOB_ACCOUNT",
    "SLURM_JOB_NAME",       "SLURM_JOB_STATE",         "SLURM_JOB_NODELIST",     "SLURM_JOB_RUN_TIME",
    "SLURM_JOB_EXIT_CODE2", "SLURM_JOB_RESTART_COUNT", "SLURM_ARRAY_TASK_COUNT",
};

static const struct {
    const char *type, *kind;
} kinds[] = {
    {"Began", "start"},
    {"Ended", "end"},
    {"Failed", "end"},
    {"Requeued", "requeue"},
    {"Reached 50% of time limit", "limit_50"},
    {"Reached 80% of time limit", "limit_80"},
    {"Reached 90% of time limit", "limit_90"},
    {"Reached time limit", "limit_100"},
    {"Invalid dependency", "invalid_dependency"},
    {"StageOut/Teardown", "stage_out"},
};

static const char *bounded(struct ctx *c, const char *text)
{
    return text_mend(c, text, strnlen(text, MAX_VALUE_BYTES));
}

json_t *slurm_mail_call(struct ctx *c, const char *subject, const char *recipients)
{
    json_t *environment = j_object(c);

    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *value = getenv(variables[i]);

        if (value)
            j_set(environment, variables[i], bounded(c, value));
    }
    return OBJECT(c, {"subject", J(bounded(c, subject))}, {"recipients", J(bounded(c, recipients))},
                  {"time", J(clock_now())}, {"environment", J(environment)});
}

static const char *variable(const json_t *call, const char *name)
{
    const char *value = j_text(j_get(call, "environment"), name);

    return !value || text_equal(value, "(null)") ? "" : value;
}

/* The digits at the start. Slurm's numbers have 32 bits. */
static int64_t number(const char *text)
{
    return strspn(text, DIGITS) ? (uint32_t)strtoull(text, NULL, 10) : 0;
}

static const char *after(const char *text, char separator)
{
    const char *found = strchr(text, separator);

    return found ? found + 1 : "";
}

/* [days-]hours:minutes:seconds */
static int64_t seconds_of(const char *text)
{
    bool has_days = strchr(text, '-');
    const char *hours = has_days ? after(text, '-') : text, *minutes = after(hours, ':');

    return (has_days ? number(text) * DAY : 0) + number(hours) * HOUR + number(minutes) * MINUTE
         + number(after(minutes, ':'));
}

/* The environment of an array's first mail does not say that it is one. The subject does, before the job's name. */
static void read_identity(struct ctx *c, const char *subject, struct slurm_event *event)
{
    const char *id = after(subject, '='), *index = after(id, '_');

    event->is_summary = text_starts(subject, ARRAY_SUMMARY);
    event->is_array = event->is_summary || text_starts(subject, ARRAY_TASK);
    event->base_id = event->is_array ? number(id) : event->job_id;
    event->task = event->is_array && strspn(index, DIGITS) && number(index) != NO_TASK ? number(index) : -1;
    event->label = event->task < 0 ? text_of_int(c, event->base_id)
                                   : text_format(c, "%" PRId64 "_%" PRId64, event->base_id, event->task);
}

bool slurm_mail_read(struct ctx *c, const json_t *call, struct slurm_event *event)
{
    const char *type = variable(call, "SLURM_JOB_MAIL_TYPE"), *outcome = variable(call, "SLURM_JOB_EXIT_CODE2");

    *event = (struct slurm_event){
        .job_id = number(variable(call, "SLURM_JOB_ID")),
        .task_count = number(variable(call, "SLURM_ARRAY_TASK_COUNT")),
        .run = number(variable(call, "SLURM_JOB_RESTART_COUNT")),
        .user = variable(call, "SLURM_JOB_USER"),
        .account = variable(call, "SLURM_JOB_ACCOUNT"),
        .name = variable(call, "SLURM_JOB_NAME"),
        .state = variable(call, "SLURM_JOB_STATE"),
        .nodes = variable(call, "SLURM_JOB_NODELIST"),
        .exit_code = number(outcome),
        .signal = number(after(outcome, ':')),
        .run_seconds = seconds_of(variable(call, "SLURM_JOB_RUN_TIME")),
        .occurred_at = (uint32_t)j_int(call, "time"),
    };
    read_identity(c, or_empty(j_text(call, "subject")), event);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (text_equal(type, kinds[i].type))
            event->kind = kinds[i].kind;
    return ((event->base_id && *event->user)
            || fail(c, E_INVALID, "SLURM_JOB_ID and SLURM_JOB_USER must be set, as slurmctld sets them."))
        && (event->kind || fail(c, E_INVALID, "SLURM_JOB_MAIL_TYPE is \"%.50s\", which is not a known event.", type));
}
