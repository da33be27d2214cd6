/* /cluster. Each answer is shown only to whoever asked. */
#include "server/features/slack/slack.h"

#include "base/size.h"
#include "notify/slack.h"
#include "server/core/http/site.h"
#include "server/core/mirror/jobs.h"
#include "server/core/mirror/mirror.h"
#include "server/core/mirror/nodes.h"
#include "server/features/jobs/jobs.h"
#include "server/features/storage/storage.h"

#include <sys/param.h>

#define HELP                                                                                                           \
    "/cluster shows your jobs, your storage and the free GPUs. Add jobs, storage or gpus for one of them.\n"           \
    "/cluster cancel JOB_ID cancels a job."

enum { MAX_JOBS_SHOWN = 10 };

static void add_part(struct ctx *c, json_t *blocks, const char *title, const json_t *lines, const char *if_empty)
{
    j_push(blocks, slack_header(c, title));
    j_push(blocks, slack_section(c, json_array_size(lines) ? j_join(c, lines, "\n") : if_empty));
}

static bool show_jobs(struct ctx *c, json_t *blocks)
{
    json_t *lines = j_array(c);
    const char *explanation;
    struct jobs jobs;

    for (char **state = text_split(c, "RUNNING PENDING", ' '); *state; state++) {
        if (!jobs_list(c,
                       &(struct job_filter){.user = c->actor.name, .group = "", .state = *state, .before = INT64_MAX},
                       &jobs))
            return false;
        for (struct job *job = jobs.items; job < jobs.items + MIN(jobs.count, MAX_JOBS_SHOWN); job++) {
            if (!job_explain(c, job, &explanation))
                return false;
            j_push(lines, text_format(c, "%s  %.40s: %s", job->label, job->name, explanation));
        }
        if (jobs.count > MAX_JOBS_SHOWN)
            j_push(lines, text_format(c, "More are %s.", text_lower(c, *state)));
    }
    add_part(c, blocks, "Your jobs", lines, "Nothing is running or pending.");
    return true;
}

static bool show_gpus(struct ctx *c, json_t *blocks)
{
    json_t *lines = j_array(c);
    struct gpu_counts types;

    if (!cluster_gpus(c, "", &types))
        return false;
    EACH (type, types)
        j_push(lines, text_format(c, "%s: %" PRId64 " of %" PRId64 " free",
                                  text_is_empty(type->type) ? "GPUs" : type->type, type->free, type->total));
    add_part(c, blocks, "Free GPUs", lines, "The cluster reports no GPUs.");
    return true;
}

static bool show_storage(struct ctx *c, json_t *blocks)
{
    json_t *lines = j_array(c), *space;
    struct table spaces;
    size_t i;

    if (!storage_my_spaces(c, &spaces))
        return false;
    json_t *rows = table_to_json(c, &spaces);
    json_array_foreach (rows, i, space)
        j_push(lines,
               text_format(c, "%s: %s of %s", j_text(space, j_text(space, "path") ? "path" : "name"),
                           j_text(space, "read_at") ? size_format(c, j_int(space, "used_bytes")) : "not measured,",
                           j_int(space, "limit_bytes") ? size_format(c, j_int(space, "limit_bytes")) : "unlimited"));
    add_part(c, blocks, "Your storage", lines, "You have no home or folder here.");
    return true;
}

static const struct part {
    const char *word;
    bool (*show)(struct ctx *c, json_t *blocks);
} parts[] = {{"jobs", show_jobs}, {"storage", show_storage}, {"gpus", show_gpus}};

static bool show_overview(struct ctx *c, const char *word, json_t *blocks)
{
    struct contact contact;
    json_t *links = j_array(c);

    for (const struct part *part = parts; part < parts + COUNT(parts); part++)
        if ((!word || text_equal(word, part->word)) && !part->show(c, blocks))
            return false;
    if (!json_array_size(blocks))
        return fail(c, E_INVALID, HELP);
    if (!mirror_contact(c, &contact))
        return false;
    if (!contact.is_connected)
        j_push(blocks, slack_context(c, text_format(c, "The cluster is not connected, so this may be out of date. %s",
                                                    contact.cause)));
    j_push(links, slack_link_button(c, "Open the portal", site_link(c, "/jobs")));
    j_push(blocks, slack_actions(c, links));
    return true;
}

static bool cancel(struct ctx *c, const json_t *words, json_t *blocks)
{
    struct job job;

    if (json_array_size(words) != 2)
        return fail(c, E_INVALID, "Name one job: /cluster cancel JOB_ID");
    if (!job_find(c, json_string_value(json_array_get(words, 1)), &job) || !jobs_cancel(c, &job))
        return false;
    j_push(blocks, slack_section(c, text_format(c, "Job %s is cancelled.", job.label)));
    return true;
}

bool answer_command(struct ctx *c, struct request *r)
{
    json_t *words = j_split(c, text_lower(c, input_bytes(r, "text").data), ' '), *blocks = j_array(c);
    const char *first = json_string_value(json_array_get(words, 0));

    if (!slack_verify(c, r))
        return false;
    /* Slack shows nothing useful for an answer other than 200. */
    if (!slack_act_as(c, input_bytes(r, "user_id").data)
        || !(text_equal(first, "cancel") ? cancel(c, words, blocks) : show_overview(c, first, blocks))) {
        json_array_clear(blocks);
        j_push(blocks, slack_section(c, slack_complaint(c)));
    }
    return reply_value(r, OBJECT(c, {"response_type", J("ephemeral")}, {"text", J(slack_escape(c, site.name))},
                                 {"blocks", J(blocks)}));
}
