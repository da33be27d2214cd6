#include "slurm/v38.h"

#include "base/process.h"
#include "slurm/commands.h"
#include "slurm/control.h"
#include "slurm/sbatch_options.h"

#include <sys/wait.h>

bool v38_add_account(struct ctx *c, const struct slurm *slurm, const char *name, const char *parent, int64_t shares)
{
    return slurm_run(c, slurm,
                     ARGV("sacctmgr", "-i", "add", "account", CONCAT(c, "name=", name),
                          CONCAT(c, "cluster=", slurm->cluster), CONCAT(c, "parent=", parent),
                          text_format(c, "fairshare=%" PRId64, shares)),
                     NULL);
}

bool v38_add_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account)
{
    return slurm_run(c, slurm,
                     ARGV("sacctmgr", "-i", "add", "user", CONCAT(c, "name=", user),
                          CONCAT(c, "cluster=", slurm->cluster), CONCAT(c, "account=", account)),
                     NULL);
}

bool v38_delete_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account)
{
    return slurm_run(c, slurm,
                     ARGV("sacctmgr", "-i", "delete", "user", "where", CONCAT(c, "name=", user),
                          CONCAT(c, "cluster=", slurm->cluster), CONCAT(c, "account=", account)),
                     NULL);
}

/* sacct puts a heading and a rule before each task's script. */
const char *v38_script_from_accounting(struct ctx *c, const struct slurm *slurm, const char *label)
{
    const char *output;

    if (!slurm_run(
            c, slurm,
            ARGV("sacct", "--batch-script", "--clusters", slurm->cluster, "--user", slurm->user, "--jobs", label),
            &output))
        return NULL;
    const char *script = strstr(output, "---\n#!"), *next = script ? strstr(script, "Batch Script for ") : NULL;
    if (!script)
        return NULL;
    script += strlen("---\n");
    return next ? text_from(c, script, (size_t)(next - script)) : script;
}

const json_t *v38_upgrade_partition(struct ctx *c, const json_t *item)
{
    /* Each key, and the object and the key that later versions have in its place. */
    static const char *const moves[][3] = {
        {"state", "partition", "state"},
        {"nodes", "nodes", "configured"},
        {"total_nodes", "nodes", "total"},
        {"allowed_accounts", "accounts", "allowed"},
        {"denied_accounts", "accounts", "deny"},
        {"allowed_groups", "groups", "allowed"},
        {"qos", "qos", "assigned"},
        {"default_time_limit", "defaults", "time"},
        {"min nodes per job", "minimums", "nodes"},
        {"max_time_limit", "maximums", "time"},
        {"maximum_nodes_per_job", "maximums", "nodes"},
        {"maximum_cpus_per_node", "maximums", "cpus_per_node"},
        {"maximum_memory_per_node", "maximums", "partition_memory_per_node"},
    };

    if (!json_is_string(j_get(item, "state")))
        return item;

    json_t *later = OBJECT(c, {"name", J(j_get(item, "name"))}, {"flags", J(j_get(item, "flags"))});
    for (size_t i = 0; i < COUNT(moves); i++) {
        if (!j_get(later, moves[i][1]))
            j_set(later, moves[i][1], j_object(c));
        j_set(j_get(later, moves[i][1]), moves[i][2], j_get(item, moves[i][0]));
    }
    return later;
}

/* Its controller gives a wait status. */
const json_t *v38_upgrade_exit(struct ctx *c, const json_t *exit)
{
    int status = (int)json_integer_value(exit);

    if (!json_is_integer(exit))
        return exit;
    return OBJECT(c, {"return_code", J(WEXITSTATUS(status))}, {"signal", J(OBJECT(c, {"id", J(WTERMSIG(status))}))});
}

void v38_mend_exit_code(const json_t *item, struct slurm_job *job)
{
    if (json_is_string(j_get(item, "state.current")) && !job->exit_code && !text_equal(job->state, "COMPLETED"))
        job->exit_code = -1;
}

/* A flag is set by its mere presence, even with `false`. */
void v38_add_job_fields(struct ctx *c, const json_t *options, json_t *fields)
{
    int64_t nodes = j_int(options, "nodes"), most = j_int(options, "most-nodes");
    json_t *mail_types = sbatch_mail_types(c, options);

    if (nodes)
        j_set(fields, "nodes", text_format(c, "%" PRId64 "-%" PRId64, nodes, most));
    if (j_get(options, "requeue"))
        j_set(fields, j_bool(options, "requeue") ? "requeue" : "no_requeue", YES);
    if (j_get(options, "kill-on-invalid-dep"))
        j_set(fields, "kill_on_invalid_dependency", text_equal(j_text(options, "kill-on-invalid-dep"), "yes"));
    if (j_get(options, "delay-boot"))
        j_set(fields, "delay_boot", text_format(c, "0:%" PRId64, j_int(options, "delay-boot")));
    if (sbatch_survives_node_failure(options))
        j_set(fields, "no_kill", "set");
    if (json_array_size(mail_types))
        j_set(fields, "mail_type", j_join(c, mail_types, ","));
}
