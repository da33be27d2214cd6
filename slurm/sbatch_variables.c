/* The variables that sbatch gives a job. Over REST nothing is inherited, and Slurm sets only some of them. */
#include "slurm/rest.h"
#include "slurm/sbatch_options.h"

#include <strings.h>

static void copy(struct ctx *c, json_t *variables, const char *name, const json_t *value)
{
    if (value)
        j_set(variables, name, json_is_string(value) ? json_string_value(value) : j_dump(c, value));
}

/* Each NAME=value of --export. A comma between quotation marks is part of the value. */
static void add_exported(struct ctx *c, const char *list, json_t *variables)
{
    for (const char *at = list, *start = at; *start; start = at += *at == ',') {
        for (char quote = '\0'; *at && (quote || *at != ','); at++)
            if (quote ? *at == quote : *at == '"' || *at == '\'')
                quote = (char)(quote ? '\0' : *at);

        const char *equals = memchr(start, '=', (size_t)(at - start));
        if (equals && equals > start)
            j_set(variables, text_from(c, start, (size_t)(equals - start)),
                  text_from(c, equals + 1, (size_t)(at - equals - 1)));
    }
}

/* The node lowers each to its own hard limit. */
static void add_limits(struct ctx *c, const char *propagated, json_t *limits, json_t *variables)
{
    bool is_all = !propagated || text_has_word("propagate all", propagated);
    const char *name;
    json_t *value;

    json_object_foreach (limits, name, value)
        if (is_all || j_includes(j_split(c, propagated, ','), text_lower(c, name)))
            j_set(variables, text_format(c, "SLURM_RLIMIT_%s", name),
                  text_format(c, "%" PRIu64, (uint64_t)json_integer_value(value)));
}

/* Since 23.11, these make the launchers of MPI libraries start their daemons through srun. */
static void add_launchers(json_t *variables)
{
    j_set(variables, "OMPI_MCA_plm_slurm_args", "--external-launcher");
    j_set(variables, "PRTE_MCA_plm_slurm_args", "--external-launcher");
    j_set(variables, "HYDRA_BOOTSTRAP", "slurm");
    j_set(variables, "HYDRA_LAUNCHER_EXTRA_ARGS", "--external-launcher");
    j_set(variables, "I_MPI_HYDRA_BOOTSTRAP", "slurm");
    j_set(variables, "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "--external-launcher");
}

/* What srun reads, to place and bind its tasks as the header says. */
static void add_placement(struct ctx *c, const json_t *options, const json_t *fields, json_t *variables)
{
    const char *distribution = j_text(options, "distribution"), *memory = j_text(options, "mem-bind");

    copy(c, variables, "SLURM_NPROCS", j_get(options, "ntasks"));
    copy(c, variables, "SLURM_TRES_PER_TASK", j_get(fields, "tres_per_task"));
    copy(c, variables, "SLURM_TRES_BIND", j_get(fields, "tres_bind"));
    /* These two are for v0.0.38 alone: a later srun refuses them beside the two above. */
    copy(c, variables, "SLURM_GPUS_PER_TASK", j_get(fields, "gpus_per_task"));
    copy(c, variables, "SLURM_GPU_BIND", j_get(fields, "gpu_binding"));
    if (distribution)
        j_set(variables, "SLURM_DISTRIBUTION", text_from(c, distribution, strcspn(distribution, "=")));
    if (text_starts(distribution, "plane="))
        j_set(variables, "SLURM_DIST_PLANESIZE", distribution + strlen("plane="));
    if (text_equal(distribution, "arbitrary"))
        copy(c, variables, "SLURM_ARBITRARY_NODELIST", j_get(options, "nodelist"));
    if (memory) {
        j_set(variables, "SLURM_MEM_BIND", memory);
        j_set(variables, "SLURM_MEM_BIND_VERBOSE", strstr(memory, "verbose") ? "verbose" : "quiet");
    }
}

json_t *sbatch_variables(struct ctx *c, const json_t *options, const json_t *fields, const struct sbatch_shell *shell,
                         int version)
{
    const char *exported = j_text(options, "export");
    json_t *variables = j_object(c);

    add_exported(c, or_empty(exported), variables);
    if (exported && strcasecmp(exported, "ALL") != 0)
        j_set(variables, "SLURM_EXPORT_ENV", exported);
    if (strcasecmp(or_empty(exported), "NIL") != 0) /* has the node read the user's login environment */
        j_set(variables, "SLURM_GET_USER_ENV", "1");
    if (shell->variables)
        json_object_update(variables, shell->variables);
    j_set(variables, "SLURM_SUBMIT_DIR", shell->folder);
    j_set(variables, "SLURM_SUBMIT_HOST", shell->host);
    j_set(variables, "SLURM_UMASK", shell->umask);
    j_set(variables, "SLURM_PRIO_PROCESS", "0");
    add_limits(c, j_text(options, "propagate"), shell->limits, variables);
    for (const struct sbatch_option *option = sbatch_options; option->name; option++)
        if (option->variable)
            copy(c, variables, option->variable, j_get(options, option->name));
    add_placement(c, options, fields, variables);
    if (version != OPTIONS_VERSION)
        add_launchers(variables);
    if (version != OPTIONS_VERSION && version < SLURM_24_11_VERSION) { /* whose slurmrestd does not set these */
        copy(c, variables, "SLURM_JOB_NAME", j_get(fields, "name"));
        if (j_text(options, "open-mode"))
            j_set(variables, "SLURM_OPEN_MODE", text_from(c, j_text(options, "open-mode"), 1));
    }
    return variables;
}

void sbatch_number_variables(struct ctx *c, json_t *variables, size_t number, json_t *of_first)
{
    static const char *const starts[] = {"SLURM_CPUS_PER_",   "SLURM_DIST",   "SLURM_GPU",    "SLURM_MEM_BIND",
                                         "SLURM_MEM_PER_GPU", "SLURM_NPROCS", "SLURM_NTASKS", "SLURM_THREADS_PER_CORE",
                                         "SLURM_TRES_"};
    json_t *before = j_own(c, json_copy(variables)), *value;
    const char *name;

    json_object_foreach (before, name, value) {
        for (size_t i = 0; i < COUNT(starts); i++) {
            if (text_starts(name, starts[i])) {
                j_set(of_first, text_format(c, "%s_HET_GROUP_%zu", name, number), value);
                j_set(of_first, text_format(c, "%s_PACK_GROUP_%zu", name, number), value); /* as sbatch does too */
                json_object_del(variables, name);
            }
        }
    }
}
