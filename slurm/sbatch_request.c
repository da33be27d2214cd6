/* Makes the body of a submit request, for each version of the API. */
#include "slurm/sbatch_options.h"

#include "slurm/spank.h"
#include "slurm/v38.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#define TOP_PRIORITY (UINT32_MAX - 2)
#define NO_VALUE_16 (UINT16_MAX - 1)

static char *upper(struct ctx *c, const char *text)
{
    char *copy = text_copy(c, text);

    for (char *at = copy; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return copy;
}

static json_t *number(struct ctx *c, int64_t value)
{
    return OBJECT(c, {"set", J(YES)}, {"infinite", J(NO)}, {"number", J(value)});
}

static json_t *list_of(struct ctx *c, const char *word)
{
    return j_split(c, word, ' ');
}

static void set_list(struct ctx *c, json_t *fields, const char *key, const json_t *items, const char *separator)
{
    if (json_array_size(items))
        j_set(fields, key, j_join(c, items, separator));
}

static void add_prefixed(struct ctx *c, json_t *items, const char *prefix, const char *list)
{
    for (char **item = text_split(c, or_empty(list), ','); *item; item++)
        if (**item && strcasecmp(*item, "none") != 0)
            j_push(items, text_format(c, "%s%s", prefix, *item));
}

/* Whatever each task gets is also bound to it, unless the script says how. */
static void add_task_resources(struct ctx *c, const json_t *options, int version, json_t *fields)
{
    json_t *items = j_array(c), *bindings = j_array(c), *item;
    const char *gpus = j_text(options, "gpus-per-task"), *binding = j_text(options, "tres-bind");
    char equals = version == 40 ? ':' : '=';
    size_t i;

    if (j_get(options, "cpus-per-task") && !j_get(options, "task-cpus"))
        j_push(items, text_format(c, "cpu%c%" PRId64, equals, j_int(options, "cpus-per-task")));
    if (gpus) {
        size_t type = strcspn(gpus, ":=");

        j_push(items, gpus[type] ? text_format(c, "gres/gpu:%.*s%c%s", (int)type, gpus, equals, gpus + type + 1)
                                 : text_format(c, "gres/gpu%c%s", equals, gpus));
    }
    add_prefixed(c, items, "", j_text(options, "tres-per-task"));
    set_list(c, fields, "tres_per_task", items, ",");

    if (!binding && j_get(options, "gpu-bind"))
        binding = text_format(c, "gres/gpu:%s", j_text(options, "gpu-bind"));
    if (binding)
        j_push(bindings, binding);
    json_array_foreach (items, i, item) {
        const char *text = json_string_value(item), *name = text_from(c, text, strcspn(text, ":="));
        const char *count = strrchr(text, strchr(text, '=') ? '=' : ':') + 1;

        if (text_starts(name, "gres/") && !strstr(or_empty(binding), name))
            j_push(bindings, text_format(c, "%s:per_task:%s", name, count));
    }
    set_list(c, fields, "tres_bind", bindings, "+");
}

static void add_gpus(struct ctx *c, const json_t *options, json_t *fields)
{
    static const char *const counts[][2] = {
        {"gpus", "tres_per_job"}, {"gpus-per-socket", "tres_per_socket"}, {"gpus-per-node", "tres_per_node"}};

    for (size_t i = 0; i < COUNT(counts); i++) {
        json_t *items = j_array(c);

        add_prefixed(c, items, "gres/gpu:", j_text(options, counts[i][0]));
        if (text_equal(counts[i][0], "gpus-per-node"))
            add_prefixed(c, items, "gres/", j_text(options, "gres"));
        set_list(c, fields, counts[i][1], items, ",");
    }
    if (j_get(options, "cpus-per-gpu"))
        j_set(fields, "cpus_per_tres", text_format(c, "gres/gpu:%" PRId64, j_int(options, "cpus-per-gpu")));
    if (j_get(options, "mem-per-gpu"))
        j_set(fields, "memory_per_tres", text_format(c, "gres/gpu:%" PRId64, j_int(options, "mem-per-gpu")));
    if (j_get(options, "gpu-freq"))
        j_set(fields, "tres_freq", text_format(c, "gpu:%s", j_text(options, "gpu-freq")));
}

static void add_size(const json_t *options, json_t *fields)
{
    int64_t cpus = j_int(options, "likely-tasks") * MAX(j_int(options, "cpus-per-task"), 1);

    j_set(fields, "minimum_cpus",
          j_bool(options, "overcommit") ? MAX(j_int(options, "nodes"), 1) : MIN(cpus, INT32_MAX));
    if (j_get(options, "node-sizes")) {
        j_set(fields, "nodes", j_get(options, "node-sizes"));
        return;
    }
    if (j_get(options, "nodes"))
        j_set(fields, "minimum_nodes", j_get(options, "nodes"));
    if (j_get(options, "most-nodes"))
        j_set(fields, "maximum_nodes", j_get(options, "most-nodes"));
}

static void add_numbers(struct ctx *c, const json_t *options, json_t *fields)
{
    static const char *const amounts[][2] = {{"mem", "memory_per_node"},
                                             {"mem-per-cpu", "memory_per_cpu"},
                                             {"signal-seconds", "kill_warning_delay"},
                                             {"time", "time_limit"},
                                             {"time-min", "time_minimum"}};

    for (size_t i = 0; i < COUNT(amounts); i++) {
        int64_t value = j_int(options, amounts[i][0]);
        bool is_infinite = !value && text_starts(amounts[i][0], "time");

        if (j_get(options, amounts[i][0]))
            j_set(fields, amounts[i][1],
                  is_infinite ? OBJECT(c, {"set", J(NO)}, {"infinite", J(YES)}) : number(c, value));
    }
    if (j_get(options, "switch-seconds"))
        j_set(fields, "wait_for_switch", j_get(options, "switch-seconds"));
    if (j_get(options, "wait-all-nodes"))
        j_set(fields, "wait_all_nodes", (bool)j_int(options, "wait-all-nodes"));
}

static void add_flags(struct ctx *c, const json_t *options, json_t *fields)
{
    /* An option, the value that it must have if it matters, a field, and the flag for that field. */
    static const char *const flags[][4] = {
        {"ntasks", NULL, "flags", "EXACT_TASK_COUNT_REQUESTED"},
        {"cpus-per-task", NULL, "flags", "EXACT_CPU_COUNT_REQUESTED"},
        {"spread-job", NULL, "flags", "SPREAD_JOB"},
        {"use-min-nodes", NULL, "flags", "PREFER_MINIMUM_NODE_COUNT"},
        {"stepmgr", NULL, "flags", "STEPMGR_ENABLED"},
        {"spread-segments", NULL, "flags", "SPREAD_SEGMENTS"},
        {"consolidate-segments", NULL, "flags", "CONSOLIDATE_SEGMENTS"},
        {"kill-on-invalid-dep", "yes", "flags", "KILL_INVALID_DEPENDENCY"},
        {"kill-on-invalid-dep", "no", "flags", "NO_KILL_INVALID_DEPENDENCY"},
        {"gres-flags", "enforce", "flags", "GRES_BINDING_ENFORCED"},
        {"gres-flags", "disable", "flags", "GRES_BINDING_DISABLED"},
        {"signal-to-shell", NULL, "kill_warning_flags", "BATCH_JOB"},
        {"signal-in-reservation", NULL, "kill_warning_flags", "RESERVATION_JOB"},
        {"exclusive", "exclusive", "shared", "none"},
        {"exclusive", "user", "shared", "user"},
        {"exclusive", "mcs", "shared", "mcs"},
        {"exclusive", "topo", "shared", "topo"},
        {"oversubscribe", NULL, "shared", "oversubscribe"},
        {"open-mode", "a", "open_mode", "APPEND"},
        {"open-mode", "t", "open_mode", "TRUNCATE"},
    };

    for (size_t i = 0; i < COUNT(flags); i++) {
        const json_t *value = j_get(options, flags[i][0]);

        if (!value || json_is_false(value) || (flags[i][1] && !text_starts(json_string_value(value), flags[i][1])))
            continue;
        if (!j_get(fields, flags[i][2]))
            j_set(fields, flags[i][2], j_array(c));
        j_push(j_get(fields, flags[i][2]), flags[i][3]);
    }
}

json_t *sbatch_mail_types(struct ctx *c, const json_t *options)
{
    json_t *types = j_array(c), *each;
    size_t i;

    json_array_foreach (j_get(options, "mail-type"), i, each)
        if (!j_includes(types, upper(c, json_string_value(each))))
            j_push(types, upper(c, json_string_value(each)));
    return types;
}

/* The job record has other words for some. */
static json_t *mail_flags(struct ctx *c, const json_t *options)
{
    json_t *types = sbatch_mail_types(c, options), *flags = j_array(c), *each;
    size_t i;

    json_array_foreach (types, i, each) {
        const char *type = json_string_value(each);

        if (text_starts(type, "TIME_LIMIT"))
            type = text_format(c, "TIME=%s%%", text_equal(type, "TIME_LIMIT") ? "100" : strrchr(type, '_') + 1);
        j_push(flags, text_equal(type, "INVALID_DEPEND") ? "INVALID_DEPENDENCY" : type);
    }
    return flags;
}

static void add_memory_binding(struct ctx *c, const char *binding, json_t *fields)
{
    json_t *types = j_array(c);

    for (char **word = text_split(c, text_from(c, binding, strcspn(binding, "_")), ','); *word; word++)
        if (!text_equal(*word, "quiet"))
            j_push(types, upper(c, *word));
    j_set(fields, "memory_binding_type", types);
    if (strchr(binding, ':'))
        j_set(fields, "memory_binding", strchr(binding, ':') + 1);
}

bool sbatch_survives_node_failure(const json_t *options)
{
    return j_get(options, "no-kill") && !text_has_word("off no", j_text(options, "no-kill"));
}

static void add_record_fields(struct ctx *c, const json_t *options, int version, json_t *fields)
{
    const char *profile = j_text(options, "profile");

    add_size(options, fields);
    add_gpus(c, options, fields);
    add_task_resources(c, options, version, fields);
    add_numbers(c, options, fields);
    add_flags(c, options, fields);
    if (j_get(options, "mail-type"))
        j_set(fields, "mail_type", mail_flags(c, options));
    if (j_get(options, "mem-bind"))
        add_memory_binding(c, j_text(options, "mem-bind"), fields);
    if (j_get(options, "signal"))
        j_set(fields, "kill_warning_signal", text_of_int(c, j_int(options, "signal-number")));
    if (version >= 42 && !j_get(options, "oom-kill-step")) /* left out, it is 0 rather than the site's default */
        j_set(fields, "oom_kill_step", NO_VALUE_16);
    if (sbatch_survives_node_failure(options))
        j_set(fields, "kill_on_node_fail", NO);
    if (profile)
        j_set(fields, "profile",
              text_equal(profile, "all") ? list_of(c, "ENERGY LUSTRE NETWORK TASK")
                                         : j_split(c, upper(c, profile), ','));
}

const char *sbatch_path(struct ctx *c, const struct sbatch_job *job, const struct sbatch_shell *shell,
                        const char *option)
{
    const char *folder = j_text(job->options, "chdir"), *path = j_text(job->options, option);

    if (!folder || *folder != '/')
        folder = folder ? text_format(c, "%s/%s", shell->folder, folder) : shell->folder;
    if (text_equal(option, "chdir"))
        return folder;
    if (!path || *path == '/')
        return path;
    return strcasecmp(path, "none") == 0 ? "/dev/null" : text_format(c, "%s/%s", folder, path);
}

static void add_paths(struct ctx *c, const struct sbatch_job *job, const struct sbatch_shell *shell, json_t *fields)
{
    static const char *const paths[][2] = {{"chdir", "current_working_directory"},
                                           {"input", "standard_input"},
                                           {"output", "standard_output"},
                                           {"error", "standard_error"}};

    j_set(fields, "standard_input", "/dev/null");
    for (size_t i = 0; i < COUNT(paths); i++) {
        const char *path = sbatch_path(c, job, shell, paths[i][0]);

        if (path)
            j_set(fields, paths[i][1], path);
    }
}

static bool refuse_here(struct ctx *c, const struct sbatch_job *job, const char *option, const char *form, int version)
{
    return fail(c, E_INVALID,
                "%s%s is not supported here: this cluster's REST API (v0.0.%d) cannot express it. "
                "Remove it, or send this script with sbatch.",
                sbatch_cite(c, job, option), form, version);
}

/* Some options can be expressed, but not with every value. */
static bool check_forms(struct ctx *c, const struct sbatch_job *job, int version)
{
    const json_t *options = job->options;
    const char *gres_flags = or_empty(j_text(options, "gres-flags"));

    if (text_ends(gres_flags, "sharing") || (version == 40 && text_starts(gres_flags, "disable")))
        return refuse_here(c, job, "gres-flags", text_format(c, "=%s", gres_flags), version);
    if (version <= 40 && text_equal(j_text(options, "exclusive"), "topo"))
        return refuse_here(c, job, "exclusive", "=topo", version);
    if (version == OPTIONS_VERSION && j_bool(options, "signal-to-shell"))
        return refuse_here(c, job, "signal", " with B:", version);
    if (version == OPTIONS_VERSION && j_get(options, "node-sizes"))
        return refuse_here(c, job, "nodes", " with a choice of sizes", version);
    return true;
}

static bool add_plain_fields(struct ctx *c, const struct sbatch_job *job, const json_t *options, int version,
                             json_t *fields)
{
    for (const struct sbatch_option *option = sbatch_options; option->name; option++) {
        const char *key = version == OPTIONS_VERSION ? option->old_key : option->key, *origin = option->name;

        if (!j_get(options, option->name))
            continue;
        if (text_equal(origin, "cores-per-socket") && !j_get(job->lines, origin))
            origin = j_get(options, "hint") ? "hint" : "extra-node-info";
        if (option->lacking && text_has_word(option->lacking, text_format(c, "%d", version)))
            return refuse_here(c, job, origin, origin == option->name ? "" : " with this value", version);
        if (key)
            j_set(fields, key, j_get(options, option->name));
    }
    if (j_get(options, "priority") && !j_bool(options, "hold")) {
        int64_t priority = strtoll(j_text(options, "priority"), NULL, 10);

        j_set(fields, "priority", priority ? priority : TOP_PRIORITY);
    }
    return true;
}

static json_t *assignments(struct ctx *c, json_t *variables)
{
    json_t *list = j_array(c), *value;
    const char *name;

    json_object_foreach (variables, name, value)
        j_push(list, text_format(c, "%s=%s", name, json_string_value(value)));
    return list;
}

/* Its "environment" is still an object. */
static bool describe_component(struct ctx *c, const struct sbatch_job *job, const struct sbatch_shell *shell,
                               int version, json_t *fields)
{
    json_t *options = sbatch_implied_options(c, job, version);

    if (!check_forms(c, job, version) || !add_plain_fields(c, job, options, version, fields))
        return false;
    add_paths(c, job, shell, fields);
    if (version == OPTIONS_VERSION) {
        v38_add_job_fields(c, options, fields);
    } else {
        int64_t gpu_tasks = sbatch_needs(c, job).gpu_tasks;
        if (gpu_tasks && !j_get(options, "ntasks"))
            j_set(fields, "tasks", MIN(gpu_tasks, INT32_MAX));
        add_record_fields(c, options, version, fields);
    }

    json_t *variables = sbatch_variables(c, options, fields, shell, version);
    json_t *for_prolog = spank_add_variables(c, job, variables);
    j_set(fields, "environment", variables);
    if (version != OPTIONS_VERSION && json_array_size(for_prolog))
        j_set(fields, "spank_environment", for_prolog);
    return true;
}

bool sbatch_request(struct ctx *c, const struct sbatch_job *job, const struct sbatch_shell *shell, int version,
                    json_t **request)
{
    json_t *components = j_array(c), *fields;
    bool has_parts = job->next;
    size_t i;

    for (const struct sbatch_job *component = job; component; component = component->next) {
        j_push(components, fields = OBJECT(c, {"name", J("sbatch")}));
        if (!describe_component(c, component, shell, version, fields))
            return false;
    }
    json_array_foreach (has_parts ? components : NULL, i, fields)
        sbatch_number_variables(c, j_get(fields, "environment"), i,
                                j_get(json_array_get(components, 0), "environment"));
    json_array_foreach (version == OPTIONS_VERSION ? NULL : components, i, fields)
        j_set(fields, "environment", assignments(c, j_get(fields, "environment")));
    *request = OBJECT(c, {has_parts ? "jobs" : "job", J(has_parts ? components : json_array_get(components, 0))});
    /* Until Slurm 23.11.5 the script had to stand beside the job. */
    j_set(version <= 40 ? *request : json_array_get(components, 0), "script", job->script);
    return true;
}

json_t *sbatch_request_job(const json_t *request)
{
    return j_get(request, "jobs") ? json_array_get(j_get(request, "jobs"), 0) : j_get(request, "job");
}

bool sbatch_check_early_23_11(struct ctx *c, const struct sbatch_job *job, const json_t *request)
{
    const json_t *all = j_get(request, "jobs");

    for (size_t i = 0; job; job = job->next, i++)
        if (j_get(all ? json_array_get(all, i) : j_get(request, "job"), "cores_per_socket"))
            return fail(
                c, E_INVALID,
                "%s, and what sets it, is not supported here: Slurm's REST API can express it from 23.11.5. Remove it, or send this script with sbatch.",
                sbatch_cite(c, job, "cores-per-socket"));
    return true;
}

bool sbatch_mark(json_t *request, int version, const char *mark)
{
    json_t *job = sbatch_request_job(request);
    const char *field = version != OPTIONS_VERSION && !j_get(job, "extra") ? "extra" : "comment";

    if (j_get(job, field))
        return false;
    j_set(job, field, mark);
    return true;
}
