#include "slurm/site_config.h"

#include "base/process.h"
#include "slurm/commands.h"

bool slurm_read_config(struct ctx *c, const struct slurm *slurm, enum slurm_daemon daemon, json_t **values)
{
    const char *program = daemon == SLURM_CONTROLLER ? "scontrol" : "sacctmgr";
    const char *output;

    if (!slurm_run(c, slurm, ARGV(program, "show", "config"), &output))
        return false;

    /* sacctmgr first repeats a part of slurm.conf. */
    const char *text = daemon == SLURM_CONTROLLER ? output : strstr(output, "SlurmDBD configuration");
    *values = j_object(c);
    for (char **line = text_split(c, or_empty(text), '\n'); *line; line++) {
        const char *sign = strstr(*line, " = ");

        if (sign)
            j_set(*values, text_from(c, *line, strcspn(*line, " ")), text_trim(c, sign + strlen(" = ")));
    }
    return j_text(*values, "PrivateData") || fail(c, E_UNAVAILABLE, "`%s show config` lists no settings.", program);
}

bool slurm_config_has(struct ctx *c, const json_t *values, const char *name, const char *word)
{
    return j_includes(j_split(c, text_lower(c, or_empty(j_text(values, name))), ','), word);
}

bool slurm_read_clock(struct ctx *c, const struct slurm *slurm, int64_t *now)
{
    json_t *reply;

    if (!slurm_call(c, slurm, "GET", "slurm/diag", NULL, &reply))
        return false;
    *now = slurm_number(reply, "statistics.req_time");
    return *now || fail(c, E_UNAVAILABLE, "Slurm's controller does not tell its time.");
}
