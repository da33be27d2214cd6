#include "slurm/sbatch_options.h"

#define GRES_ALPHABET LOWER UPPER DIGITS "_.:-"

static json_t *number(struct ctx *c, int64_t value)
{
    return OBJECT(c, {"set", J(YES)}, {"infinite", J(NO)}, {"number", J(value)});
}

static bool set_text(struct ctx *c, const struct sbatch_option *option, const char *value, struct description *into)
{
    if (!*value || strlen(value) > 1000 || text_has_control(value, ""))
        return fail(c, E_INVALID, "needs a value of up to 1,000 printable characters");
    j_set(into->job, option->key, value);
    return true;
}

static bool read_count(const char *text, int64_t *count)
{
    return text_to_int(text, count) && *count >= 1 && *count <= 65000;
}

static bool set_count(struct ctx *c, const struct sbatch_option *option, const char *value, struct description *into)
{
    int64_t count;

    if (!read_count(value, &count))
        return fail(c, E_INVALID, "needs a whole number from 1 to 65,000");
    j_set(into->job, option->key, count);
    return true;
}

static bool set_nodes(struct ctx *c, const struct sbatch_option *option, const char *value, struct description *into)
{
    char **range = text_split(c, value, '-');
    int64_t least, most;

    if (!read_count(range[0], &least) || !read_count(range[1] ? range[1] : range[0], &most) || (range[1] && range[2])
        || most < least)
        return fail(c, E_INVALID, "needs a number of nodes such as 2, or a range such as 2-4");
    j_set(into->job, "minimum_nodes", least);
    j_set(into->job, "maximum_nodes", most);
    return true;
}

static bool set_resources(struct ctx *c, const char *key, const char *prefix, const char *list,
                          struct description *into)
{
    json_t *resources = j_array(c);

    for (char **item = text_split(c, list, ','); *item; item++) {
        if (!text_only(*item, GRES_ALPHABET, 100))
            return false;
        j_push(resources, text_format(c, "%s%s", prefix, *item));
    }
    j_set(into->job, key, j_join(c, resources, ","));
    return true;
}

static bool set_gpus(struct ctx *c, const struct sbatch_option *option, const char *value, struct description *into)
{
    return set_resources(c, option->key, "gres/gpu:", value, into)
        || fail(c, E_INVALID, "needs a number of GPUs such as 2, or a type and a number such as a100:2");
}

static bool set_gres(struct ctx *c, const struct sbatch_option *option, const char *value, struct description *into)
{
    return set_resources(c, option->key, "gres/", value, into)
        || fail(c, E_INVALID, "needs a resource such as gpu:2 or gpu:a100:2");
}

static bool set_memory(struct ctx *c, const struct sbatch_option *option, const char *value, struct description *into)
{
    static const char units[] = "kmgt";
    size_t digits = strspn(value, DIGITS);
    const char *unit = value[digits] ? text_lower(c, value + digits) : "m", *scale = strchr(units, unit[0]);
    int64_t kibibytes;

    if (digits > 9 || !text_to_int(text_from(c, value, digits), &kibibytes) || !scale
        || (unit[1] && !text_equal(unit + 1, "b")))
        return fail(c, E_INVALID, "needs a whole number and K, M, G or T, such as 1500M or 64G");
    kibibytes <<= 10 * (scale - units);
    j_set(into->job, option->key, number(c, (kibibytes + 1023) / 1024));
    return true;
}

/* Without days the forms are M, M:S and H:M:S; with them, D-H, D-H:M and D-H:M:S. */
static bool read_seconds(struct ctx *c, const char *value, int64_t *seconds)
{
    const char *dash = strchr(value, '-');
    char **parts = text_split(c, dash ? dash + 1 : value, ':');
    int64_t days = 0, amount;

    if ((dash && !text_to_int(text_from(c, value, (size_t)(dash - value)), &days)) || days > 100000)
        return false;
    *seconds = days * 86400;
    for (int64_t unit = dash || (parts[1] && parts[2]) ? 3600 : 60; *parts; parts++, unit /= 60) {
        if (!unit || !text_to_int(*parts, &amount) || amount > 10000000)
            return false;
        *seconds += amount * unit;
    }
    return true;
}

static bool set_time(struct ctx *c, const struct sbatch_option *option, const char *value, struct description *into)
{
    int64_t seconds = 0;

    if (!text_has_word("unlimited infinite -1", text_lower(c, value)) && !read_seconds(c, value, &seconds))
        return fail(c, E_INVALID, "needs minutes (90), hours:minutes:seconds (1:30:00) or days-hours (2-12)");
    j_set(into->job, option->key,
          seconds ? number(c, (seconds + 59) / 60) : OBJECT(c, {"set", J(NO)}, {"infinite", J(YES)}));
    return true;
}

const struct sbatch_option sbatch_options[] = {
    {"account", 'A', set_text, "account", NULL},
    {"chdir", 'D', set_text, "current_working_directory", NULL},
    {"cpus-per-task", 'c', set_count, "cpus_per_task", "SLURM_CPUS_PER_TASK"},
    {"error", 'e', set_text, "standard_error", NULL},
    {"gpus", 'G', set_gpus, "tres_per_job", "SLURM_GPUS"},
    {"gpus-per-node", 0, set_gpus, "tres_per_node", "SLURM_GPUS_PER_NODE"},
    {"gres", 0, set_gres, "tres_per_node", NULL},
    {"job-name", 'J', set_text, "name", NULL},
    {"mem", 0, set_memory, "memory_per_node", NULL},
    {"mem-per-cpu", 0, set_memory, "memory_per_cpu", NULL},
    {"nodes", 'N', set_nodes, NULL, NULL},
    {"ntasks", 'n', set_count, "tasks", "SLURM_NTASKS"},
    {"ntasks-per-node", 0, set_count, "tasks_per_node", "SLURM_NTASKS_PER_NODE"},
    {"tasks-per-node", 0, set_count, "tasks_per_node", "SLURM_NTASKS_PER_NODE"},
    {"output", 'o', set_text, "standard_output", NULL},
    {"partition", 'p', set_text, "partition", NULL},
    {"time", 't', set_time, "time_limit", NULL},
    {"acctg-freq"},
    {"array", 'a'},
    {"batch"},
    {"bb"},
    {"bbf"},
    {"begin", 'b'},
    {"cluster-constraint"},
    {"clusters", 'M'},
    {"comment"},
    {"constraint", 'C'},
    {"container"},
    {"container-id"},
    {"contiguous"},
    {"core-spec", 'S'},
    {"cores-per-socket"},
    {"cpu-freq"},
    {"cpus-per-gpu"},
    {"deadline"},
    {"delay-boot"},
    {"dependency", 'd'},
    {"distribution", 'm'},
    {"exclude", 'x'},
    {"exclusive"},
    {"export"},
    {"export-file"},
    {"extra"},
    {"extra-node-info", 'B'},
    {"get-user-env"},
    {"gid"},
    {"gpu-bind"},
    {"gpu-freq"},
    {"gpus-per-socket"},
    {"gpus-per-task"},
    {"gres-flags"},
    {"help", 'h'},
    {"hint"},
    {"hold", 'H'},
    {"ignore-pbs"},
    {"input", 'i'},
    {"kill-on-invalid-dep"},
    {"licenses", 'L'},
    {"mail-type"},
    {"mail-user"},
    {"mcs-label"},
    {"mem-bind"},
    {"mem-per-gpu"},
    {"mincpus"},
    {"network"},
    {"nice"},
    {"no-kill", 'k'},
    {"no-requeue"},
    {"nodefile", 'F'},
    {"nodelist", 'w'},
    {"ntasks-per-core"},
    {"ntasks-per-gpu"},
    {"ntasks-per-socket"},
    {"oom-kill-step"},
    {"open-mode"},
    {"overcommit", 'O'},
    {"oversubscribe", 's'},
    {"parsable"},
    {"prefer"},
    {"priority"},
    {"profile"},
    {"propagate"},
    {"qos", 'q'},
    {"quiet", 'Q'},
    {"reboot"},
    {"requeue"},
    {"reservation"},
    {"resv-ports"},
    {"segment"},
    {"signal"},
    {"sockets-per-node"},
    {"spread-job"},
    {"stepmgr"},
    {"switches"},
    {"test-only"},
    {"thread-spec"},
    {"threads-per-core"},
    {"time-min"},
    {"tmp"},
    {"tres-bind"},
    {"tres-per-task"},
    {"uid"},
    {"usage"},
    {"use-min-nodes"},
    {"verbose", 'v'},
    {"version", 'V'},
    {"wait", 'W'},
    {"wait-all-nodes"},
    {"wckey"},
    {"wrap"},
    {0},
};
