/* The keys of a task. */
#include "server/features/submit/dstack/dstack.h"

#include "base/clock.h"
#include "server/features/submit/dstack/parts.h"
#include "server/features/submit/dstack/tree.h"

enum { MAX_NODES = 10000, MAX_PORT = 65535, MAX_PORTS = 20 };

static const struct other_key {
    const char *keys;
    bool is_harmless;
    const char *reason;
} other_keys[] = {
    {"python nvcc", true, "the commands get the programs of your login environment and set-up lines"},
    {"backends backend_options regions availability_zones instance_types reservation spot_policy max_price "
     "creation_policy idle_duration termination_policy termination_idle_time pool_name instance_name",
     true, "it is for renting machines, and the task runs on this cluster"},
    {"priority", true, "fair-share sets the order of jobs here"},
    {"retry", true, "the job waits for room by itself, and is not run again if its commands fail"},
    {"stop_duration", true, "Slurm sets how long a job has to stop"},
    {"utilization_policy", true, "the job is not stopped for leaving its GPUs idle"},
    {"tags single_branch home_dir setup", true, "it has no meaning here"},
    {"repos files", false, "The portal copies nothing to the cluster. Put the files there, or clone them in commands."},
    {"volumes", false,
     "Use your home or a shared folder. In an image, only the folders that the site binds are there."},
    {"user privileged docker", false, "A job runs as you, with no privileges."},
    {"registry_auth", false, "Sign in to the registry on the cluster, or name an image file there."},
    {"entrypoint", false, "Put the whole command under commands."},
    {"groups", false, "Every node of a job gets the same commands and resources. Use nodes."},
    {"instances", false, "Slurm chooses the nodes. To name them, write a script with --nodelist."},
    {"schedule", false, "The portal does not repeat jobs."},
    {"dstack", false, "There is no dstack server to reach."},
};

static bool read_line(struct ctx *c, const struct tree *value, const char **text)
{
    *text = value->text;
    return (*value->text && strlen(value->text) <= 1000 && !text_has_control(value->text, ""))
        || tree_fail(c, value, "%s must be one line of text.", value->key);
}

static bool read_name(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    task->name = value->text;
    return text_only(value->text, LOWER UPPER DIGITS "-_.", 100)
        || tree_fail(c, value, "name may have only letters, digits, dashes, dots and underscores.");
}

static bool read_nodes(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    return (text_to_int(value->text, &task->nodes) && task->nodes >= 1 && task->nodes <= MAX_NODES)
        || tree_fail(c, value, "nodes must be a whole number from 1 to %d.", MAX_NODES);
}

static bool read_image(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    task->image = value->text;
    return (text_only(value->text, LOWER UPPER DIGITS "-_./:@+", 500) && *value->text != '-')
        || tree_fail(c, value, "image must be a name such as ubuntu:24.04, or the full path of an image file.");
}

static bool read_folder(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    return read_line(c, value, &task->folder);
}

static bool read_shell(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    if (!read_line(c, value, &task->shell))
        return false;
    if (*task->shell != '/' && !text_has_word("sh bash", task->shell))
        return tree_fail(c, value, "shell must be sh, bash or a full path.");
    task->shell = *task->shell == '/' ? task->shell : text_format(c, "/bin/%s", task->shell);
    return true;
}

static bool read_duration(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    static const char units[] = "smhdw";
    static const int64_t seconds[] = {1, MINUTE, HOUR, DAY, 7 * DAY};
    size_t digits = strspn(value->text, DIGITS);
    const char *rest = value->text + digits + strspn(value->text + digits, " ");
    const char *unit = *rest ? strchr(units, *rest) : units;
    int64_t amount;

    if (value->kind == TREE_TEXT && tree_is_off(c, value)) {
        dstack_warn(c, task, value, "max_duration is off, so the job gets its partition's default time limit.");
        return true;
    }
    if (text_has_word("true yes on", text_lower(c, value->text)))
        return true;
    if (digits > 9 || !unit || strlen(rest) > 1 || !text_to_int(text_from(c, value->text, digits), &amount) || !amount
        || amount * seconds[unit - units] > 3650 * DAY)
        return tree_fail(c, value, "max_duration must be a time such as 90m, 12h or 3d, a number of seconds, or off.");
    task->minutes = (amount * seconds[unit - units] + MINUTE - 1) / MINUTE;
    return true;
}

static bool is_port(const char *text, int64_t *port)
{
    return text_to_int(text, port) && *port >= 1 && *port <= MAX_PORT;
}

static bool read_ports(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    if (value->kind != TREE_LIST)
        return tree_fail(c, value, "ports must be a list, such as [8080].");
    for (const struct tree *item = value->first; item; item = item->next) {
        const struct tree *inner = tree_get(item, "container_port"), *outer = tree_get(item, "local_port");
        const char *colon = strchr(item->text, ':'), *remote = inner ? inner->text : colon ? colon + 1 : item->text;
        const char *local = outer ? outer->text : colon ? text_split(c, item->text, ':')[0] : "*";
        int64_t local_port, remote_port;

        if (!is_port(remote, &remote_port) || !is_port(text_equal(local, "*") ? remote : local, &local_port))
            return tree_fail(c, item, "each of ports must be a number from 1 to %d, or two as 80:8080.", MAX_PORT);
        if (json_array_size(task->ports) == MAX_PORTS)
            return tree_fail(c, item, "ports may list at most %d.", MAX_PORTS);
        j_push(task->ports, OBJECT(c, {"local", J(local_port)}, {"remote", J(remote_port)}));
    }
    if (value->first)
        dstack_warn(c, task, value,
                    "ports are not forwarded for you: the job's log gives the ssh command that does it. "
                    "Other users of the cluster can reach them too.");
    return true;
}

static bool read_fleets(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    for (const struct tree *item = value->first; item; item = item->next)
        j_push(task->fleets, (tree_get(item, "name") ? tree_get(item, "name") : item)->text);
    return value->kind == TREE_LIST || tree_fail(c, value, "fleets must be a list of names.");
}

static bool read_startup_order(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    if (text_has_word("master-first workers-first", value->text))
        dstack_warn(c, task, value, "startup_order is ignored: every node is ready before any command runs.");
    return text_has_word("any master-first workers-first", value->text)
        || tree_fail(c, value, "startup_order must be any, master-first or workers-first.");
}

static bool read_stop_criteria(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    task->ends_with_master = text_equal(value->text, "master-done");
    return task->ends_with_master || text_equal(value->text, "all-done")
        || tree_fail(c, value, "stop_criteria must be all-done or master-done.");
}

static bool read_key(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    static const struct {
        const char *key;
        bool (*read)(struct ctx *c, const struct tree *value, struct dstack_task *task);
    } readers[] = {{"name", read_name},
                   {"nodes", read_nodes},
                   {"commands", dstack_read_commands},
                   {"env", dstack_read_env},
                   {"resources", dstack_read_resources},
                   {"image", read_image},
                   {"working_dir", read_folder},
                   {"shell", read_shell},
                   {"max_duration", read_duration},
                   {"ports", read_ports},
                   {"fleets", read_fleets},
                   {"startup_order", read_startup_order},
                   {"stop_criteria", read_stop_criteria}};

    for (size_t i = 0; i < COUNT(readers); i++) {
        if (!text_equal(readers[i].key, value->key))
            continue;
        j_set(task->lines, value->key, value->line);
        return value->kind == TREE_NULL || readers[i].read(c, value, task);
    }
    for (const struct other_key *other = other_keys; other < other_keys + COUNT(other_keys); other++) {
        if (!text_has_word(other->keys, value->key))
            continue;
        if (tree_is_off(c, value))
            return true;
        if (other->is_harmless)
            dstack_warn(c, task, value, "%s is ignored: %s.", value->key, other->reason);
        return other->is_harmless || tree_fail(c, value, "%s is not supported here. %s", value->key, other->reason);
    }
    return tree_fail(c, value, "a dstack task has no key %.60s.%s", value->key,
                     strstr(value->key, "\u00A0") ? " It holds a no-break space; type a plain one." : "");
}

bool dstack_read(struct ctx *c, const char *yaml, struct dstack_task *task)
{
    const struct tree *root;

    *task = (struct dstack_task){.name = "task", .nodes = 1, .resources.gpu_names = j_array(c), .lines = j_object(c)};
    json_t **lists[] = {&task->commands, &task->exports, &task->open_names,
                        &task->ports,    &task->fleets,  &task->warnings};
    for (size_t i = 0; i < COUNT(lists); i++)
        *lists[i] = j_array(c);
    if (!tree_read(c, yaml, &root))
        return false;

    const struct tree *type = tree_get(root, "type");
    if (!type)
        return fail(c, E_INVALID, "A dstack task file needs the line \"type: task\".");
    if (!text_equal(type->text, "task"))
        return tree_fail(c, type, "type is %.60s, but only \"type: task\" can run as a job.%s", type->text,
                         text_has_word("dev-environment service", type->text) ? " Start that under Apps." : "");
    for (const struct tree *value = root->first; value; value = value->next)
        if (value != type && !read_key(c, value, task))
            return false;
    if (task->nodes > 1 && !task->image && strstr(j_join(c, task->commands, "\n"), "pip install"))
        dstack_warn(c, task, tree_get(root, "commands"),
                    "commands run pip install on every node at once, and here the nodes share your files. "
                    "It is safer to install once, beforehand.");
    return json_array_size(task->commands)
        || fail(c, E_INVALID, "The task has no commands.%s", task->image ? " An image's own command is not run." : "");
}

bool dstack_is_task(struct ctx *c, const char *text)
{
    text += text_starts(text, "\uFEFF") ? 3 : 0;
    if (text_starts(text, "#!") || text_starts(text, "#SBATCH") || strstr(text, "\n#SBATCH"))
        return false;
    for (char **line = text_split(c, text_unix_lines(c, text), '\n'); *line; line++) {
        const char *key = *line + strspn(*line, " \t{\"'"), *end = key + strspn(key, LOWER);

        if (end[strspn(end, " \"'")] == ':' && text_has_word("type commands", text_from(c, key, (size_t)(end - key))))
            return true;
    }
    return false;
}

const char *dstack_cite(struct ctx *c, const struct dstack_task *task, const char *key)
{
    int64_t line = json_integer_value(json_object_get(task->lines, key));

    return line ? text_format(c, "Line %" PRId64 ": %s", line, key) : key;
}

const char *dstack_retell(struct ctx *c, const struct dstack_task *task, const char *message)
{
    static const char *const keys[][2] = {
        {"nodes", "nodes"},          {"gpus-per-node", "resources.gpu"}, {"cpus-per-task", "resources.cpu"},
        {"mem", "resources.memory"}, {"time", "max_duration"},           {"partition", "fleets"}};
    const char *option = text_starts(message, "Line ") ? strstr(message, ": --") : NULL;

    for (size_t i = 0; option && i < COUNT(keys); i++)
        if (text_starts(option + 4, text_format(c, "%s ", keys[i][0])))
            return text_format(c, "%s%s", dstack_cite(c, task, keys[i][1]), option + 4 + strlen(keys[i][0]));
    return text_starts(message, "Line ") ? text_format(c, "In the script for this task, l%s", message + 1) : message;
}
