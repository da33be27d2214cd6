#include "server/features/submit/plan.h"

#include "agent/client.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/mirror/mirror.h"
#include "server/core/portal/feature.h"
#include "server/features/storage/storage.h"
#include "server/features/submit/lost.h"
#include "server/features/submit/setup.h"
#include "server/features/submit/task.h"
#include "slurm/spank.h"

#include <limits.h>
#include <unistd.h>

#define LIMIT_NAMES "AS CORE CPU DATA FSIZE MEMLOCK NOFILE NPROC RSS STACK"

static struct {
    json_t *limits;
    const char *umask, *spank_options;
    bool marks_jobs;
} config;

static bool setting_limits(struct ctx *c, const char *value, void *target)
{
    json_t *limits = *(json_t **)target = j_object(c);

    for (char **item = text_split(c, value, ' '); *item; item++) {
        char **sides = text_split(c, *item, '=');
        int64_t amount = -1;

        if (!**item)
            continue;
        if (!text_has_word(LIMIT_NAMES, sides[0]) || !sides[1] || sides[2]
            || !(text_equal(sides[1], "unlimited") || text_to_int(sides[1], &amount)))
            return fail(c, E_INVALID, "must be limits such as NOFILE=4096 STACK=unlimited, from among " LIMIT_NAMES);
        j_set(limits, sides[0], amount);
    }
    return true;
}

static bool setting_umask(struct ctx *c, const char *value, void *target)
{
    return (text_only(value, "01234567", 4) || fail(c, E_INVALID, "must be an octal number such as 0022"))
        && setting_text(c, value, target);
}

const struct setting plan_settings[] = {
    {"submit", "limits", setting_limits, (void *)&config.limits, "CORE=0 NOFILE=131072"},
    {"submit", "umask", setting_umask, (void *)&config.umask, "0022"},
    {"retention", "submissions", setting_retention, &submissions_kept_seconds, "365d"},
    {"submit", "mark_jobs", setting_switch, &config.marks_jobs, "yes"},
    {"submit", "containers", setting_containers, (void *)&task_site.containers, "none"},
    {"submit", "spank_options", setting_spank_options, (void *)&config.spank_options, ""},
    {"submit", "gpu_memory", setting_gpu_memory, (void *)&task_site.gpu_memory, ""},
    {0},
};

static bool choose_group(struct ctx *c, const char *asked, const char *in_script, const char **group)
{
    const char *wanted = *asked ? text_lower(c, asked) : or_empty(in_script);

    if (in_script && strcasecmp(wanted, in_script) != 0)
        return fail_field(c, "group", "The script says --account=%s, but the group %s was chosen.", in_script, asked);
    return db_one(c,
                  "SELECT name FROM member JOIN team ON team.id = team_id WHERE person_id = :me"
                  " AND gid IS NOT NULL AND lower(?) IN ('', lower(name)) ORDER BY member.id",
                  IN(wanted), OUT(group))
        || (recover_from(c, E_NOT_FOUND)
            && fail_field(c, in_script ? "script" : "group", "You are not in %s%s.",
                          *wanted ? "the group " : "any group", wanted));
}

static struct sbatch_shell shell_in(struct ctx *c, const char *home, const char *folder)
{
    char *host = NEW(c, char, HOST_NAME_MAX + 1);

    if (text_equal(folder, "~") || text_starts(folder, "~/"))
        folder = text_format(c, "%s%s", home, folder + 1);
    else if (*folder != '/')
        folder = *folder ? text_format(c, "%s/%s", home, folder) : home;
    return (struct sbatch_shell){folder, gethostname(host, HOST_NAME_MAX) == 0 ? host : "", config.umask,
                                 config.limits};
}

/* Only a sure "no" counts: the agent gives none for a place outside its folders. */
static bool is_missing(struct ctx *c, const char *folder)
{
    json_t *arguments = OBJECT(c, {"user", J(c->actor.name)}, {"path", J(folder)}, {"limit", J(1)});
    struct buffer unused = buffer_new(c);

    return !agent_stream_files(c, "file.read", arguments, sink_into(&unused), NULL) && recover(c).code == E_NOT_FOUND;
}

static void warn_of_missing_folders(struct ctx *c, struct plan *plan)
{
    static const char *const streams[] = {"output", "error"};
    const char *start = sbatch_path(c, &plan->job, &plan->shell, "chdir"), *checked = start;

    if (!text_equal(start, plan->home) && is_missing(c, start))
        j_push(plan->job.warnings, text_format(c, "The job's working directory, %s, does not exist.", start));
    for (size_t i = 0; i < COUNT(streams); i++) {
        const char *path = sbatch_path(c, &plan->job, &plan->shell, streams[i]);
        char *folder = path ? text_from(c, path, strcspn(path, "%")) : NULL;

        if (!folder)
            continue;
        *strrchr(folder, '/') = '\0';
        if (!text_equal(folder, start) && !text_equal(folder, checked) && is_missing(c, folder))
            j_push(plan->job.warnings,
                   text_format(c, "%s is in the folder %s, which does not exist. %s",
                               sbatch_cite(c, &plan->job, streams[i]), folder,
                               plan->slurm.version < 40
                                   ? "Make it before the job starts, or the job will fail with no log."
                                   : "Slurm will try to make it."));
        checked = folder;
    }
}

bool plan_read(struct ctx *c, const struct submission *submission, struct plan *plan)
{
    struct sbatch_job *job = &plan->job;
    struct person me;

    *plan = (struct plan){.marks_job = config.marks_jobs, .must_fit = submission->must_fit};
    if (!people_me_on_cluster(c, &me) || !(sbatch_read(c, submission->script, job) || blame_field(c, "script"))
        || !choose_group(c, submission->group, j_text(job->options, "account"), &plan->group))
        return false;
    if (submission->notes)
        json_array_extend(job->warnings, submission->notes);
    if (!text_is_empty(submission->file_name) && !j_get(job->options, "job-name"))
        j_set(job->options, "job-name", submission->file_name);
    plan->arguments = submission->arguments;
    plan->home = me.home;
    plan->shell = shell_in(c, me.home, or_empty(submission->folder));
    plan->shell.variables = submission->environment;
    plan->is_group_chosen = *submission->group || j_text(job->options, "account");
    for (const struct sbatch_job *part = job; part && plan->is_group_chosen; part = part->next)
        if (part == job || !j_get(part->options, "account"))
            j_set(part->options, "account", plan->group);
    return submission->skips_setup || setup_insert(c, job, &plan->has_setup);
}

/* The portal's own reason says more than Slurm's. But if Slurm takes the job, that reason is only a warning. */
static bool fit_or_ask(struct ctx *c, struct plan *plan)
{
    if (plan_fit(c, plan))
        return true;
    if (c->error.code != E_INVALID || plan->must_fit)
        return false;
    struct error misfit = recover(c);
    if (!plan_test(c, plan) || !plan->is_tested) {
        c->error = misfit;
        return false;
    }
    plan->delay = "the site allows it";
    j_push(plan->job.warnings, text_format(c, "%s Slurm takes the job, but it may never start.", misfit.message));
    return true;
}

/* Slurm would run the job all the same, outside its container. */
static bool check_has_plugin(struct ctx *c, struct plan *plan)
{
    const struct spank_option *option = plan->job.unconfirmed;

    if (!option)
        return true;
    if (!plan_test(c, plan))
        return false;
    return plan->is_tested
        || fail_field(c, "script",
                      "%s is an option of the plugin %s, which sbatch here does not show. If the nodes have it,"
                      " ask an admin to add it to the portal's [submit] spank_options.",
                      sbatch_cite(c, &plan->job, option->name), option->plugin);
}

static bool warn_of_quota(struct ctx *c, struct plan *plan)
{
    const char *output = sbatch_path(c, &plan->job, &plan->shell, "output"), *sentence;

    if (!storage_explain_full(c, output ? output : CONCAT(c, sbatch_path(c, &plan->job, &plan->shell, "chdir"), "/"),
                              &sentence))
        return false;
    if (sentence)
        j_push(plan->job.warnings, text_format(c, "The job may be unable to write its log. %s", sentence));
    return true;
}

/* An "argv" kills the slurmrestd of 22.05. Its first word is one that the node replaces with the script's path. */
static bool add_arguments(struct ctx *c, const struct plan *plan)
{
    json_t *argv = j_split(c, "script", ' ');

    if (!plan->arguments)
        return true;
    if (plan->slurm.version < SLURM_OLDEST_VERSION)
        return fail_field(c, "arguments", "With this release of Slurm, only a shell script can take arguments.");
    json_array_extend(argv, plan->arguments);
    j_set(sbatch_request_job(plan->request), "argv", argv);
    return true;
}

bool plan_finish(struct ctx *c, struct plan *plan)
{
    struct sbatch_job *job = &plan->job;

    if (!mirror_require_cluster(c) || !agent_slurm_as(c, c->actor.name, &plan->slurm))
        return false;
    plan->needs = sbatch_needs(c, job);
    if (!sbatch_request(c, job, &plan->shell, plan->slurm.version, &plan->request)
        || (plan->slurm.is_early && !sbatch_check_early_23_11(c, job, plan->request)))
        return blame_field(c, "script");
    if (!add_arguments(c, plan) || !fit_or_ask(c, plan) || !check_has_plugin(c, plan))
        return false;
    warn_of_missing_folders(c, plan);
    return warn_of_quota(c, plan);
}
