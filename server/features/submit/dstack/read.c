/* The keys of a task, a service or a dev environment. */
#include "server/features/submit/dstack/dstack.h"

#include "base/clock.h"
#include "server/features/submit/dstack/parts.h"
#include "server/features/submit/dstack/tree.h"
#include "slurm/shell.h"

enum { MAX_NODES = 10000, MAX_PORT = 65535, MAX_PORTS = 20 };

static const char *const type_names[] = {"task", "service", "dev-environment"};

/* The types that have a key. */
enum { TASKS = 1 << DSTACK_TASK, SERVICES = 1 << DSTACK_SERVICE, DEV = 1 << DSTACK_DEV_ENVIRONMENT };
enum { ALL = TASKS | SERVICES | DEV };

static const struct other_key {
    const char *keys;
    int types;
    bool is_harmless;
    const char *reason; /* NULL: nothing need be said */
} other_keys[] = {
    {"python nvcc", ALL, true, "the commands get the programs of your login environment and set-up lines"},
    {"backends backend_options regions availability_zones instance_types reservation spot_policy max_price "
     "creation_policy idle_duration termination_policy termination_idle_time pool_name instance_name",
     ALL, true, "it is for renting machines, and this runs on the cluster"},
    {"priority", ALL, true, "fair-share sets the order of jobs here"},
    {"stop_duration", ALL, true, "Slurm sets how long a job has to stop"},
    {"utilization_policy", ALL, true, "the job is not stopped for leaving its GPUs idle"},
    {"tags home_dir setup", ALL, true, "it has no meaning here"},
    {"gateway https strip_prefix", SERVICES, true, NULL},
    {"model", SERVICES, true, "there is no endpoint for all models. Call the service's own address"},
    {"probes", SERVICES, true, "the service is ready once it listens on its port"},
    {"rate_limits", SERVICES, true, "the portal does not limit the rate of a service's requests"},
    {"version", DEV, true, "the editor is the code-server that is installed"},
    {"user privileged docker", ALL, false, "A job runs as you, with no privileges."},
    {"registry_auth", ALL, false, "Sign in to the registry on the cluster, or name an image file there."},
    {"instances", ALL, false, "Slurm chooses the nodes. To name them, write a script with --nodelist."},
    {"schedule", ALL, false, "The portal does not repeat jobs."},
    {"router", SERVICES, false, "A service here is one job behind one address."},
    {"dstack", ALL, false, "There is no dstack server to reach."},
};

static bool is_true(struct ctx *c, const struct tree *value)
{
    return text_has_word("true yes on", text_lower(c, value->text));
}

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

static bool read_entrypoint(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    return read_line(c, value, &task->entrypoint);
}

static bool read_single_branch(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    task->has_single_branch = is_true(c, value);
    return task->has_single_branch || tree_is_off(c, value)
        || tree_fail(c, value, "single_branch must be true or false.");
}

static bool read_seconds(struct ctx *c, const struct tree *value, int64_t *seconds)
{
    static const char units[] = "smhdw";
    static const int64_t lengths[] = {1, MINUTE, HOUR, DAY, 7 * DAY};
    size_t digits = strspn(value->text, DIGITS);
    const char *rest = value->text + digits + strspn(value->text + digits, " ");
    const char *unit = *rest ? strchr(units, *rest) : units;
    int64_t amount;

    if (digits > 9 || !unit || strlen(rest) > 1 || !text_to_int(text_from(c, value->text, digits), &amount) || !amount
        || amount * lengths[unit - units] > 3650 * DAY)
        return tree_fail(c, value, "%s must be a time such as 90m, 12h or 3d, or a number of seconds.", value->key);
    *seconds = amount * lengths[unit - units];
    return true;
}

static bool read_duration(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    int64_t seconds = 0;

    if (value->kind == TREE_TEXT && tree_is_off(c, value))
        dstack_warn(c, task, value, "max_duration is off, so the job gets %s default time limit.",
                    task->type == DSTACK_TASK ? "its partition's" : "an app's");
    else if (!is_true(c, value) && !read_seconds(c, value, &seconds))
        return false;
    task->minutes = (seconds + MINUTE - 1) / MINUTE;
    return true;
}

/* no-capacity needs nothing: a job waits for room by itself. */
static bool read_retry(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    const struct tree *events = tree_get(value, "on_events"), *duration = tree_get(value, "duration");

    if (value->kind == TREE_TEXT && tree_is_off(c, value))
        return true;
    if (value->kind != TREE_MAP && !is_true(c, value))
        return tree_fail(c, value, "retry must be true, false, or a map with on_events and duration.");
    if (events && (events->kind != TREE_LIST || !events->first))
        return tree_fail(c, events, "on_events must be a list, such as [error, interruption].");
    task->retry.on_error = task->retry.on_interruption = !events;
    task->retry.seconds = HOUR;
    for (const struct tree *event = events ? events->first : NULL; event; event = event->next) {
        if (!text_has_word("no-capacity interruption error", event->text))
            return tree_fail(c, event, "each of on_events must be no-capacity, interruption or error.");
        task->retry.on_error |= text_equal(event->text, "error");
        task->retry.on_interruption |= text_equal(event->text, "interruption");
    }
    return tree_has_only(c, value, "retry", "on_events duration")
        && (!duration || read_seconds(c, duration, &task->retry.seconds));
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

static bool read_port(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    const struct tree *inner = tree_get(value, "container_port");
    const char *colon = strchr(value->text, ':');

    return is_port(inner   ? inner->text
                   : colon ? colon + 1
                           : value->text,
                   &task->port)
        || tree_fail(c, value, "port must be a number from 1 to %d.", MAX_PORT);
}

static bool read_auth(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    if (tree_is_off(c, value))
        dstack_warn(c, task, value, "auth stays on: a caller must be signed in, or give an API token.");
    return tree_is_off(c, value) || is_true(c, value) || tree_fail(c, value, "auth must be true or false.");
}

static bool read_replicas(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    struct dstack_range replicas;

    if (value->kind == TREE_LIST) /* an older name of groups */
        return true;
    if (!dstack_read_count(c, value, &replicas))
        return false;
    if (replicas.most > 1)
        dstack_warn(c, task, value, "replicas asks for more than one, but a service here has one at a time.");
    task->scales_to_zero = !replicas.least;
    return replicas.most || tree_fail(c, value, "replicas is 0, so there is nothing to start.");
}

static bool read_scaling(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    const struct tree *delay = tree_get(value, "scale_down_delay");

    return (value->kind == TREE_MAP || tree_fail(c, value, "scaling must be a map, with metric and target."))
        && tree_has_only(c, value, "scaling", "metric target window scale_up_delay scale_down_delay")
        && (!delay || read_seconds(c, delay, &task->idle_seconds));
}

static bool read_ide(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    if (text_has_word("cursor windsurf zed", value->text))
        dstack_warn(c, task, value,
                    "ide is %s, but VS Code opens in the browser. The app's card gives the SSH settings "
                    "for an editor on your own machine.",
                    value->text);
    task->has_ide = true;
    return text_has_word("vscode cursor windsurf zed", value->text)
        || tree_fail(c, value, "ide must be vscode, cursor, windsurf or zed.");
}

static bool read_inactivity(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    return tree_is_off(c, value) || read_seconds(c, value, &task->idle_seconds);
}

bool dstack_read_key(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    static const struct {
        const char *key;
        int types;
        bool (*read)(struct ctx *c, const struct tree *value, struct dstack_task *task);
    } readers[] = {{"name", ALL, read_name},
                   {"env", ALL, dstack_read_env},
                   {"resources", ALL, dstack_read_resources},
                   {"image", ALL, read_image},
                   {"working_dir", ALL, read_folder},
                   {"shell", ALL, read_shell},
                   {"max_duration", ALL, read_duration},
                   {"retry", ALL, read_retry},
                   {"fleets", ALL, read_fleets},
                   {"files", ALL, dstack_read_files},
                   {"repos", ALL, dstack_read_repos},
                   {"single_branch", ALL, read_single_branch},
                   {"volumes", ALL, dstack_read_volumes},
                   {"startup_order", ALL, read_startup_order},
                   {"stop_criteria", ALL, read_stop_criteria},
                   {"commands", TASKS | SERVICES, dstack_read_commands},
                   {"entrypoint", TASKS | SERVICES, read_entrypoint},
                   {"ports", TASKS | DEV, read_ports},
                   {"nodes", TASKS, read_nodes},
                   {"port", SERVICES, read_port},
                   {"auth", SERVICES, read_auth},
                   {"replicas", SERVICES, read_replicas},
                   {"scaling", SERVICES, read_scaling},
                   {"ide", DEV, read_ide},
                   {"init", DEV, dstack_read_commands},
                   {"inactivity_duration", DEV, read_inactivity}};
    int type = 1 << task->type;

    for (size_t i = 0; i < COUNT(readers); i++) {
        if (!(readers[i].types & type) || !text_equal(readers[i].key, value->key))
            continue;
        j_set(task->lines, value->key, value->line);
        return value->kind == TREE_NULL || readers[i].read(c, value, task);
    }
    for (const struct other_key *other = other_keys; other < other_keys + COUNT(other_keys); other++) {
        if (!(other->types & type) || !text_has_word(other->keys, value->key))
            continue;
        if (tree_is_off(c, value) || !other->reason)
            return true;
        if (other->is_harmless)
            dstack_warn(c, task, value, "%s is ignored: %s.", value->key, other->reason);
        return other->is_harmless || tree_fail(c, value, "%s is not supported here. %s", value->key, other->reason);
    }
    return tree_fail(c, value, "a dstack %s has no key %.60s.%s", type_names[task->type], value->key,
                     strstr(value->key, "\u00A0") ? " It holds a no-break space; type a plain one." : "");
}

const char *dstack_type_name(const struct dstack_task *task)
{
    return type_names[task->type];
}

static bool read_type(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    if (!value)
        return fail(c, E_INVALID, "A dstack file needs the line \"type: task\", or that of another type.");
    for (size_t i = 0; i < COUNT(type_names); i++) {
        if (text_equal(value->text, type_names[i])) {
            task->type = i, task->name = type_names[i], task->has_single_branch = i != DSTACK_DEV_ENVIRONMENT;
            return true;
        }
    }
    return tree_fail(c, value, "type is %.60s, but only a task, a service or a dev-environment can run as a job.",
                     value->text);
}

static bool read_keys(struct ctx *c, const struct tree *root, struct dstack_task *task)
{
    bool is_dev = task->type == DSTACK_DEV_ENVIRONMENT;
    const struct tree *setup = is_dev ? tree_get(root, "setup") : NULL; /* it runs before init, wherever it stands */
    const struct tree *groups = tree_get(root, "groups"), *replicas = tree_get(root, "replicas");

    if (setup && !dstack_read_commands(c, setup, task))
        return false;
    for (const struct tree *value = root->first; value; value = value->next)
        if (value != setup && !text_has_word(is_dev ? "type" : "type groups", value->key)
            && !dstack_read_key(c, value, task))
            return false;
    groups = !groups && replicas && replicas->kind == TREE_LIST ? replicas : groups;
    return !groups || dstack_read_groups(c, root, groups, task);
}

static bool check_is_whole(struct ctx *c, const struct dstack_task *task)
{
    if (task->type == DSTACK_SERVICE && !task->port)
        return fail(c, E_INVALID, "The service has no port. Give the one that its commands listen on.");
    return json_array_size(task->groups->commands) || task->image || task->entrypoint
        || task->type == DSTACK_DEV_ENVIRONMENT
        || fail(c, E_INVALID, "The %s has no commands.", type_names[task->type]);
}

static void warn_of_shared_installs(struct ctx *c, const struct dstack_task *task)
{
    for (size_t i = 0; task->nodes > 1 && !task->image && i < task->group_count; i++) {
        if (strstr(j_join(c, task->groups[i].commands, "\n"), "pip install")) {
            j_push(task->warnings, CONCAT(c, dstack_cite(c, &task->groups[i], "commands"),
                                          " run pip install on every node at once, and here the nodes share your "
                                          "files. It is safer to install once, beforehand."));
            return;
        }
    }
}

bool dstack_read_with(struct ctx *c, const char *yaml, const json_t *arguments, struct dstack_task *task)
{
    json_t *words = j_array(c), *word;
    const struct tree *root;
    size_t i;

    json_array_foreach (arguments, i, word)
        j_push(words, shell_quote(c, json_string_value(word)));
    *task = (struct dstack_task){.nodes = 1,
                                 .resources.gpu_names = j_array(c),
                                 .lines = j_object(c),
                                 .groups = task,
                                 .group_count = 1,
                                 .arguments = j_join(c, words, " ")};
    json_t **lists[] = {&task->commands, &task->exports, &task->open_names, &task->addresses,
                        &task->ports,    &task->fleets,  &task->warnings};
    for (i = 0; i < COUNT(lists); i++)
        *lists[i] = j_array(c);
    if (!tree_read(c, yaml, &root) || !read_type(c, tree_get(root, "type"), task) || !read_keys(c, root, task))
        return false;
    warn_of_shared_installs(c, task);
    return check_is_whole(c, task);
}

bool dstack_read(struct ctx *c, const char *yaml, struct dstack_task *task)
{
    return dstack_read_with(c, yaml, NULL, task);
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
    int64_t line = j_key_int(task->lines, key);

    return line ? text_format(c, "Line %" PRId64 ": %s", line, key) : key;
}

const char *dstack_retell(struct ctx *c, const struct dstack_task *task, const char *message)
{
    static const char *const keys[][2] = {
        {"nodes", "nodes"},          {"gpus-per-node", "resources.gpu"}, {"cpus-per-task", "resources.cpu"},
        {"mem", "resources.memory"}, {"time", "max_duration"},           {"partition", "fleets"}};
    const char *option = text_starts(message, "Line ") ? strstr(message, ": --") : NULL;

    for (size_t i = 0; option && i < COUNT(keys); i++) {
        if (!text_starts(option + 4, text_format(c, "%s ", keys[i][0])))
            continue;
        bool is_of_group = task->groups != task && !text_has_word("time partition", keys[i][0]);
        return CONCAT(c,
                      is_of_group ? CONCAT(c, dstack_cite(c, task, "groups"), ": ", keys[i][1])
                                  : dstack_cite(c, task, keys[i][1]),
                      option + 4 + strlen(keys[i][0]));
    }
    return text_starts(message, "Line ") ? text_format(c, "In the script for this task, l%s", message + 1) : message;
}
