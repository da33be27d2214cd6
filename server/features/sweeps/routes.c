#include "server/core/mirror/settings.h"
#include "server/core/portal/feature.h"
#include "server/features/jobs/jobs.h"
#include "server/features/sweeps/handlers.h"
#include "server/features/sweeps/sweep.h"

static bool list_sweeps(struct ctx *c, struct request *r)
{
    struct table rows;
    int64_t before;

    return input_cursor(r, &before) && sweeps_list(c, before, &rows) && reply_list(r, rows);
}

/* This feature comes before `jobs`, whose /jobs/:id would match these too. */
static const struct route routes[] = {
    {GET, "/jobs/sweeps", SIGNED_IN, list_sweeps, "sweeps/index"},
    {GET, "/jobs/sweeps/new", SIGNED_IN, show_new_sweep, "sweeps/new", .pool = WAITS, .is_page_only = true},
    {POST, "/jobs/sweeps", SIGNED_IN, start_sweep, .form = "/jobs/sweeps/new", .scope = &jobs_scope, .pool = WAITS},
    {POST, "/jobs/sweeps/preview", SIGNED_IN, preview_sweep, "sweeps/new", .changes_nothing = true,
     .form = "/jobs/sweeps/new", .scope = &jobs_scope, .pool = WAITS},
    {GET, "/jobs/sweeps/:id", SIGNED_IN, show_sweep, "sweeps/show", .pool = WAITS},
    {GET, "/jobs/sweeps/:id/csv", SIGNED_IN, export_sweep_csv, .pool = WAITS, .is_download = true},
    {GET, "/jobs/sweeps/:id/json", SIGNED_IN, export_sweep_json, .pool = WAITS, .is_download = true,
     .is_page_only = true},
    {0},
};

static bool link_to_sweep(struct ctx *c, struct request *r, const struct job *job, json_t *value)
{
    bool is_in_sweep;

    if (!sweep_has_job(c, job, &is_in_sweep))
        return false;
    j_set(r->view, "sweep_id", is_in_sweep ? job->base_id : 0);
    return true;
}

const struct feature sweeps_feature = {
    .routes = routes,
    .retention = &(const struct retention){&mirror_config.jobs_kept_seconds, sweeps_prune},
    .job_panel = link_to_sweep,
};
