/* Decides where a run's files, repo and volumes lie on the cluster, and writes the shell code that puts them there.
 *
 * dstack has a container's whole tree to itself. Here a fresh "run folder" stands for that tree's root, so nothing of
 * the user's is overwritten. A full path is then mounted from there, or else replaced where the file mentions it. */
#include "server/features/submit/dstack/parts.h"

#include "slurm/shell.h"

#include <ctype.h>

#define HOME_PATH "/root" /* what ~ is in dstack's container */
#define USUAL_FOLDER "/work"

/* A path of the container's, and what stands for it. */
struct dstack_place {
    const char *path, *variable;
    bool is_mounted;
    struct dstack_place *next;
};

bool dstack_is_absolute(const char *path)
{
    return *path == '/' || text_equal(path, "~") || text_starts(path, "~/");
}

/* Without dots or a slash at the end, so the root is "". It cannot lead above the root. */
static const char *full_path(struct ctx *c, const char *base, const char *path)
{
    json_t *parts = j_array(c);

    path = !dstack_is_absolute(path) ? CONCAT(c, base, "/", path)
         : *path == '~'              ? CONCAT(c, HOME_PATH, path + 1)
                                     : path;
    for (char **part = text_split(c, path, '/'); *part; part++) {
        if (text_equal(*part, ".."))
            json_array_remove(parts, json_array_size(parts) - 1);
        else if (**part && !text_equal(*part, "."))
            j_push(parts, CONCAT(c, "/", *part));
    }
    return j_join(c, parts, "");
}

/* What follows `folder` in a path that is it or lies in it; else NULL. */
static const char *rest_below(const char *folder, const char *path)
{
    return text_starts(path, folder) && strchr("/", path[strlen(folder)]) ? path + strlen(folder) : NULL;
}

static const char *below_variable(struct ctx *c, const char *variable, const char *rest)
{
    return text_format(c, "\"$%s\"%s", variable, *rest ? shell_quote(c, rest) : "");
}

static const char *cluster_path(struct ctx *c, const char *path)
{
    const char *rest = rest_below(HOME_PATH, path);

    return rest ? below_variable(c, "HOME", rest) : shell_quote(c, *path ? path : "/");
}

static bool is_volume(const struct dstack_mount *mount)
{
    return mount->kind == NAMED_VOLUME || mount->kind == PATH_VOLUME;
}

static const char *working_path(struct ctx *c, const struct dstack_task *task)
{
    return full_path(c, USUAL_FOLDER, task->folder ? task->folder : ".");
}

static const char *path_of(struct ctx *c, const struct dstack_task *task, const struct dstack_mount *mount)
{
    return full_path(c, working_path(c, task), mount->path);
}

static bool has_full_working_path(const struct dstack_task *task)
{
    return task->folder && dstack_is_absolute(task->folder);
}

/* Whether the working directory is in the run folder, because of what is put in it or around it. */
static bool works_in_run_folder(struct ctx *c, const struct dstack_task *task)
{
    const char *working = working_path(c, task);

    for (const struct dstack_mount *mount = task->mounts; mount; mount = mount->next) {
        const char *path = path_of(c, task, mount);

        if (!is_volume(mount)
            && (!has_full_working_path(task) || !dstack_is_absolute(mount->path) || rest_below(path, working)
                || (rest_below(working, path) && !text_starts(path, HOME_PATH "/."))))
            return true;
    }
    return false;
}

json_t *dstack_local_files(struct ctx *c, const struct dstack_task *task)
{
    json_t *list = j_array(c);

    for (const struct dstack_mount *mount = task->mounts; mount; mount = mount->next)
        if (mount->kind == LOCAL_FILES || mount->kind == LOCAL_REPO)
            j_push(list, OBJECT(c, {"local_path", J(mount->source)}, {"is_repo", J((bool)(mount->kind == LOCAL_REPO))},
                                {"path", J(CONCAT(c, ".", path_of(c, task, mount)))}));
    return list;
}

const char *dstack_working_folder(struct ctx *c, const struct dstack_task *task)
{
    return works_in_run_folder(c, task) ? CONCAT(c, ".", working_path(c, task)) : NULL;
}

/* The runtime mounts the real home, and can mount nothing inside that. */
static struct dstack_place *add_place(struct ctx *c, struct dstack_places *places, const char *path, const char *value)
{
    struct dstack_place *place = NEW(c, struct dstack_place, 1);

    *place = (struct dstack_place){path, text_format(c, "DSTACK_PATH_%d", ++places->count),
                                   places->can_mount && !rest_below(HOME_PATH, path), places->first};
    buffer_format(&places->setup, "%s=%s || exit\nexport %s # for %s\n", place->variable, value, place->variable, path);
    return places->first = place;
}

static void add_mounting(struct ctx *c, struct dstack_places *places, const struct dstack_place *place)
{
    const char *source = below_variable(c, place->variable, "");

    j_push(places->mounts, CONCAT(c, source, ":", place->is_mounted ? shell_quote(c, place->path) : source));
}

static void add_clone(struct ctx *c, const struct dstack_task *task, const struct dstack_mount *repo,
                      const char *folder, struct buffer *setup)
{
    bool is_single = task->has_single_branch && !*repo->hash; /* the commit may be on any branch */

    dstack_define(setup, "clone");
    buffer_format(setup, "clone %s %s %s%s-- %s || exit\n", folder, shell_quote(c, repo->hash),
                  is_single ? "--single-branch " : "",
                  *repo->branch ? CONCAT(c, "--branch=", shell_quote(c, repo->branch), " ") : "",
                  shell_quote(c, repo->source));
}

static void add_content(struct ctx *c, const struct dstack_task *task, const struct dstack_mount *mount,
                        struct dstack_places *places)
{
    const char *path = path_of(c, task, mount), *real = below_variable(c, "run_folder", path);

    if (mount->kind == REMOTE_REPO)
        add_clone(c, task, mount, real, &places->setup);
    if (mount->kind != LOCAL_FILES)
        buffer_format(&places->setup, "export DSTACK_REPO_DIR=%s\n", real);
    if (dstack_is_absolute(mount->path) || has_full_working_path(task)) {
        const struct dstack_place *place = add_place(c, places, path, real);

        if (place->is_mounted)
            add_mounting(c, places, place);
    }
    if (mount->kind == LOCAL_FILES && text_starts(path, HOME_PATH "/.")) {
        dstack_define(&places->setup, "offer_to_home");
        buffer_format(&places->setup, "chmod -R go= %s && offer_to_home %s %s || exit\n", real, real,
                      cluster_path(c, path));
    }
}

static const char *shared_folder(const struct dstack_mount *volume, const struct dstack_site *site)
{
    json_t *name, *path = NULL;
    size_t i;

    json_array_foreach (volume->names, i, name)
        path = path ? path : json_object_get(site->folders, json_string_value(name));
    return json_string_value(path);
}

const char *dstack_volume_outside_home(struct ctx *c, const struct dstack_mount *mount, const struct dstack_site *site)
{
    if (mount->kind != PATH_VOLUME)
        return mount->kind == NAMED_VOLUME ? shared_folder(mount, site) : NULL;
    return rest_below(HOME_PATH, full_path(c, "", mount->source)) ? NULL : mount->source;
}

static bool refuse_name(struct ctx *c, const struct dstack_mount *volume, const struct dstack_site *site)
{
    json_t *mine = j_array(c), *each;
    const char *name;

    json_object_foreach (site->folders, name, each)
        j_push(mine, name);
    return tree_fail(c, volume,
                     "volumes names %.100s, but you have no shared folder of that name.%s Ask for one under Storage, "
                     "or give a folder's path, as in ~/data:%.100s.",
                     volume->source, json_array_size(mine) ? CONCAT(c, " Yours are: ", j_join(c, mine, ", "), ".") : "",
                     volume->path);
}

/* A volume inside what was sent can also be reached by a relative path, which needs a link. */
static void link_volume(struct ctx *c, const struct dstack_place *volume, struct dstack_places *places)
{
    const char *link = below_variable(c, "run_folder", volume->path);

    if (volume->is_mounted) {
        buffer_format(&places->setup, "mkdir -p %s || exit\n", link);
        return;
    }
    dstack_define(&places->setup, "link_volume");
    buffer_format(&places->setup, "link_volume \"$%s\" %s || exit\n", volume->variable, link);
}

static bool lies_in_content(struct ctx *c, const struct dstack_task *task, const char *path)
{
    const char *rest = works_in_run_folder(c, task) ? rest_below(working_path(c, task), path) : NULL;

    for (const struct dstack_mount *mount = task->mounts; mount && text_is_empty(rest); mount = mount->next)
        rest = is_volume(mount) ? NULL : rest_below(path_of(c, task, mount), path);
    return !text_is_empty(rest);
}

static bool add_volume(struct ctx *c, const struct dstack_task *task, const struct dstack_site *site,
                       const struct dstack_mount *volume, struct dstack_places *places)
{
    const char *path = path_of(c, task, volume), *real;

    if (volume->kind == NAMED_VOLUME) {
        if (!shared_folder(volume, site))
            return refuse_name(c, volume, site);
        real = shell_quote(c, shared_folder(volume, site));
    } else {
        dstack_define(&places->setup, "volume_folder");
        real = text_format(c, "$(volume_folder %s)", cluster_path(c, full_path(c, "", volume->source)));
    }

    const struct dstack_place *place = add_place(c, places, path, real);
    add_mounting(c, places, place);
    if (lies_in_content(c, task, path))
        link_volume(c, place, places);
    return true;
}

static bool check_paths(struct ctx *c, const struct dstack_task *task)
{
    for (const struct dstack_mount *mount = task->mounts; mount; mount = mount->next) {
        const char *path = path_of(c, task, mount);

        if (!*path)
            return tree_fail(c, mount, "%.60s would take the place of the whole of /. Give it a folder.",
                             mount->source);
        for (const struct dstack_mount *other = task->mounts; other != mount; other = other->next)
            if ((is_volume(mount) || is_volume(other)) && text_equal(path, path_of(c, task, other)))
                return tree_fail(c, mount, "%.60s is also the path of %.60s, in line %d.", mount->path, other->source,
                                 other->line);
    }
    return true;
}

static void warn_of_unmounted(struct ctx *c, struct dstack_task *task, const struct dstack_places *places)
{
    for (const struct dstack_mount *mount = task->mounts; mount; mount = mount->next) {
        const char *path = path_of(c, task, mount);
        bool is_itself = mount->kind == PATH_VOLUME && text_equal(full_path(c, "", mount->source), path);

        if (!dstack_is_absolute(mount->path) || is_itself || (places->can_mount && !rest_below(HOME_PATH, path)))
            continue;
        dstack_warn(c, task, mount,
                    "nothing can be mounted at %.100s%s. Where this file names that path, the real one takes its "
                    "place; a path that is written in your code stays as it is.",
                    mount->path, rest_below(HOME_PATH, path) ? ", which is in your home" : " here");
    }
}

static void add_run_folder(struct ctx *c, const struct dstack_task *task, struct dstack_places *places)
{
    const char *working = working_path(c, task);

    buffer_format(&places->setup, "run_folder=$SLURM_SUBMIT_DIR%s\nmkdir -p %s || exit\n",
                  json_array_size(dstack_local_files(c, task)) ? "" : CONCAT(c, "/", task->name, "-$SLURM_JOB_ID"),
                  below_variable(c, "run_folder", works_in_run_folder(c, task) ? working : ""));
    j_push(places->mounts, "\"$run_folder:$run_folder\"");
    /* In the home, other paths below the working directory are the user's own. */
    if (has_full_working_path(task) && works_in_run_folder(c, task) && *working && !places->can_mount
        && !rest_below(HOME_PATH, working))
        add_place(c, places, working, below_variable(c, "run_folder", working));
}

static const char *working_folder(struct ctx *c, const struct dstack_task *task, struct dstack_places *places)
{
    const char *working = working_path(c, task);
    const struct dstack_place *nearest = NULL;

    if (has_full_working_path(task) && places->can_mount && !rest_below(HOME_PATH, working))
        return cluster_path(c, working);
    if (works_in_run_folder(c, task)) {
        buffer_format(&places->setup, "export DSTACK_WORKING_DIR=%s\nmkdir -p \"$DSTACK_WORKING_DIR\" || exit\n",
                      below_variable(c, "run_folder", working));
        return "\"$DSTACK_WORKING_DIR\"";
    }
    if (!has_full_working_path(task))
        return task->folder ? shell_quote(c, CONCAT(c, "./", task->folder)) : NULL;
    for (const struct dstack_place *place = places->first; place; place = place->next)
        if (rest_below(place->path, working) && (!nearest || strlen(place->path) > strlen(nearest->path)))
            nearest = place;
    if (nearest)
        return below_variable(c, nearest->variable, rest_below(nearest->path, working));
    if (*task->folder == '~')
        return below_variable(c, "HOME", task->folder + 1);
    return task->image || !rest_below(HOME_PATH, working) ? shell_quote(c, task->folder) : cluster_path(c, working);
}

bool dstack_place(struct ctx *c, struct dstack_task *task, const struct dstack_site *site, bool can_mount,
                  struct dstack_places *places)
{
    *places = (struct dstack_places){.setup = buffer_new(c), .mounts = j_array(c), .can_mount = can_mount};
    if (!check_paths(c, task))
        return false;
    if (task->mounts)
        buffer_add(&places->setup, "\n# Where files, repos and volumes are.\n");
    for (const struct dstack_mount *mount = task->mounts; mount; mount = mount->next) {
        if (is_volume(mount))
            continue;
        if (!json_array_size(places->mounts))
            add_run_folder(c, task, places);
        add_content(c, task, mount, places);
    }
    for (const struct dstack_mount *mount = task->mounts; mount; mount = mount->next)
        if (is_volume(mount) && !add_volume(c, task, site, mount, places))
            return false;
    places->working_folder = working_folder(c, task, places);
    warn_of_unmounted(c, task, places);
    return true;
}

static bool is_in_name(char character)
{
    return isalnum((unsigned char)character) || (character && strchr("_-.+@", character)) || character & 0x80;
}

/* Not the /data of "$PWD"/data, s3://data or my/data. */
static bool begins_path(const char *text, const char *at)
{
    if (at > text && strchr("\"'", at[-1]))
        at--;
    return at == text || strchr(SPACES "=:,(<>|;&[", at[-1]);
}

/* How long the mention of this place is that begins here; or 0. */
static size_t mention_length(const struct dstack_place *place, const char *at)
{
    static const char *const homes[] = {HOME_PATH, "~", "$HOME", "${HOME}", "\"$HOME\"", "\"${HOME}\""};
    const char *rest = rest_below(HOME_PATH, place->path);

    for (size_t i = 0; i < (rest ? COUNT(homes) : 1); i++) {
        const char *start = rest ? homes[i] : "", *end = rest ? rest : place->path;

        if (text_starts(at, start) && text_starts(at + strlen(start), end)
            && !is_in_name(at[strlen(start) + strlen(end)]))
            return strlen(start) + strlen(end);
    }
    return 0;
}

const char *dstack_mark_places(struct ctx *c, const struct dstack_places *places, const char *text, json_t *marks)
{
    struct buffer marked = buffer_new(c);

    for (const char *at = text; *at;) {
        const struct dstack_place *nearest = NULL;
        size_t longest = 0;

        for (const struct dstack_place *place = begins_path(text, at) ? places->first : NULL; place;
             place = place->next) {
            size_t length = mention_length(place, at);

            if (length > longest)
                nearest = place, longest = length;
        }
        if (nearest && !nearest->is_mounted) {
            buffer_format(&marked, "@%s@", nearest->variable);
            j_set(marks, nearest->variable, below_variable(c, nearest->variable, ""));
            at += longest;
        } else {
            buffer_add_char(&marked, *at++);
        }
    }
    return marked.data;
}
