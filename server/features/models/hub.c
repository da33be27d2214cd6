#include "server/features/models/hub.h"

#include "agent/client.h"

#include <fnmatch.h>
#include <sys/param.h>

enum { MAX_SKIPPED = 1000 };

#define MAX_FILE_BYTES ((int64_t)1 << 42) /* a larger size is not believed */
#define SHARD "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*"

/* Weights that repeat the main safetensors beside them, and folders of exports that repeat those at the top. */
#define OTHER_WEIGHTS "tf_model*.h5* *flax_model*.msgpack* rust_model.ot model*.onnx* *.tflite"
#define EXPORTS "onnx/* openvino/* coreml/* original/*.pth"
#define PICKLES "*.bin *.pt *.pth *.ckpt *.pkl *.pickle *.joblib"

/* What follows the host, or NULL if the text is not an address of the Hub. */
static const char *path_on_hub(struct ctx *c, const char *text, const char *endpoint)
{
    const char *host = strstr(text, "://") ? strstr(text, "://") + strlen("://") : text;
    size_t size = strcspn(host, "/");

    if (text_starts(text, text_format(c, "%s/", endpoint)))
        return text + strlen(endpoint);
    if (text_starts(text, "hf://"))
        return host;
    return text_has_word("huggingface.co www.huggingface.co hf.co", text_lower(c, text_from(c, host, size)))
             ? host + size
             : NULL;
}

static void read_path(struct ctx *c, const char *path, struct wish *wish)
{
    path += *path == '/';
    char **parts = text_split(c, text_from(c, path, strcspn(path, "?#")), '/');

    wish->repo.type = text_equal(*parts, "datasets") ? "dataset" : "model";
    parts += text_has_word("datasets models", *parts) && parts[1];
    struct buffer name = buffer_new(c);
    buffer_add(&name, *parts++);
    if (!text_is_empty(*parts) && !text_has_word("tree blob resolve commit", *parts))
        buffer_format(&name, "/%s", *parts++);
    if (*parts && text_has_word("tree blob resolve commit", *parts) && parts[1]) {
        if (!*wish->revision && !text_equal(parts[1], "main"))
            wish->revision = url_decode(c, parts[1], strlen(parts[1])).data;
    } else if (!text_is_empty(*parts) && !text_has_word("discussions commits viewer", *parts)) {
        buffer_format(&name, "/%s", *parts);
    }
    wish->repo.name = name.data;
}

bool hub_parse(struct ctx *c, const char *text, const char *endpoint, struct wish *wish)
{
    const char *path = path_on_hub(c, text, endpoint);

    if (path)
        read_path(c, path, wish);
    else if (strstr(text, "://"))
        return fail_field(c, "repo", "That address is not on the Hugging Face Hub.");
    else
        wish->repo.name = text_from(c, text, strlen(text) - text_ends(text, "/"));
    return (repo_is_valid(c, wish->repo) || fail_field(c, "repo", "A name on the Hub is " REPO_RULE "."))
        && (!*wish->revision || repo_is_revision(wish->revision)
            || fail_field(c, "revision", "A revision is the name of a branch or a tag, or a commit."));
}

bool hub_describe(struct ctx *c, struct repo repo, const char *revision, bool with_sizes, json_t **info)
{
    struct buffer reply = buffer_new(c);

    return agent_stream(c, "models.look_up",
                        OBJECT(c, {"type", J(repo.type)}, {"repo", J(repo.name)},
                               {"revision", J(*revision ? revision : "main")}, {"with_sizes", J(with_sizes)}),
                        sink_into(&reply), NULL)
        && j_parse(c, buffer_bytes(&reply), info);
}

bool hub_inventory(struct ctx *c, const char *type, const json_t *info, json_t **inventory)
{
    struct buffer reply = buffer_new(c);

    return agent_stream(
               c, "models.inventory",
               OBJECT(c, {"type", J(type)}, {"repo", J(j_text(info, "id"))}, {"revision", J(j_text(info, "sha"))}),
               sink_into(&reply), NULL)
        && j_parse(c, buffer_bytes(&reply), inventory);
}

const char *hub_licence(struct ctx *c, const json_t *info)
{
    json_t *licences = j_array(c), *tag;
    size_t i;

    json_array_foreach (j_get(info, "tags"), i, tag)
        if (text_starts(json_string_value(tag), "license:"))
            j_push(licences, json_string_value(tag) + strlen("license:"));
    return j_text(info, "cardData.license_name") ? j_text(info, "cardData.license_name")
         : json_array_size(licences)             ? j_join(c, licences, ", ")
                                                 : j_text(info, "cardData.license");
}

bool hub_is_gated(const json_t *info)
{
    return j_bool(info, "gated") || j_text(info, "gated");
}

static bool matches(struct ctx *c, const char *patterns, const char *name)
{
    for (char **pattern = text_split(c, patterns, ' '); *pattern; pattern++)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

static const char *folder_of(struct ctx *c, const char *path)
{
    return text_from(c, path, (size_t)(basename(path) - path));
}

/* Names a set of weights, whatever its format and shard: "a/pytorch_model.fp16-00001-of-00002.bin", its index
 * "a/pytorch_model.bin.index.fp16.json" and "a/model.fp16.safetensors" all give "a/model.fp16". */
static const char *weights_of(struct ctx *c, const char *path)
{
    const char *name = basename(path), *end = strrchr(name, '.');
    struct buffer weights = buffer_new(c);

    buffer_add(&weights, folder_of(c, path));
    for (const char *at = name + (text_starts(name, "pytorch_model") ? strlen("pytorch_") : 0); at < end;)
        if (fnmatch(SHARD, at, 0) == 0)
            at += strlen("-00001-of-00002");
        else if (text_starts(at, ".bin.index"))
            at += strlen(".bin.index");
        else
            buffer_add_char(&weights, *at++);
    return weights.data;
}

/* The sets of weights that come as safetensors, as keys. */
static json_t *find_safetensors(struct ctx *c, const json_t *files)
{
    json_t *found = j_object(c), *file;
    size_t i;

    json_array_foreach (files, i, file)
        if (text_ends(j_text(file, "rfilename"), ".safetensors"))
            j_set(found, weights_of(c, j_text(file, "rfilename")), YES);
    return found;
}

static bool has_main_weights(struct ctx *c, const json_t *safetensors, const char *folder)
{
    return json_object_get(safetensors, text_format(c, "%smodel", folder))
        || json_object_get(safetensors, text_format(c, "%sdiffusion_pytorch_model", folder));
}

static bool is_duplicate(struct ctx *c, const char *path, const json_t *safetensors)
{
    if (strpbrk(path, "*?[")) /* the client would take it for a pattern */
        return false;
    return (matches(c, OTHER_WEIGHTS, basename(path)) && has_main_weights(c, safetensors, folder_of(c, path)))
        || (matches(c, EXPORTS, path) && has_main_weights(c, safetensors, ""))
        || (matches(c, PICKLES " *.bin.index*.json", path) && json_object_get(safetensors, weights_of(c, path)));
}

struct tally {
    int64_t size_bytes, new_bytes, skipped_bytes, missing_count;
    bool lacks_sizes, has_pickle, has_code;
};

/* -1: the Hub gave none that can be believed. */
static int64_t size_of(const json_t *file)
{
    int64_t bytes = j_int(file, "size");

    return json_is_integer(j_get(file, "size")) && bytes >= 0 && bytes <= MAX_FILE_BYTES ? bytes : -1;
}

static void count_file(struct ctx *c, const json_t *file, const json_t *inventory, struct tally *tally)
{
    const char *path = or_empty(j_text(file, "rfilename"));
    const char *blob = or_empty(j_text(file, j_text(file, "lfs.sha256") ? "lfs.sha256" : "blobId"));
    int64_t bytes = MAX(size_of(file), 0);

    tally->size_bytes += bytes;
    tally->new_bytes += json_object_get(json_object_get(inventory, "blobs"), blob) ? 0 : bytes;
    tally->missing_count += !json_object_get(json_object_get(inventory, "files"), path);
    tally->lacks_sizes |= size_of(file) < 0;
    tally->has_pickle |= matches(c, PICKLES, path);
    tally->has_code |= text_ends(path, ".py");
}

json_t *hub_plan(struct ctx *c, const json_t *info, const struct wish *wish, const json_t *inventory)
{
    bool skips = !wish->wants_all_formats && text_equal(wish->repo.type, "model");
    bool is_open = json_is_false(j_get(info, "private")) && json_is_false(j_get(info, "gated"));
    json_t *files = j_get(info, "siblings"), *skipped = j_array(c), *file;
    json_t *safetensors = skips ? find_safetensors(c, files) : NULL;
    struct tally tally = {.has_code = j_includes(j_get(info, "tags"), "custom_code")};
    size_t i;

    json_array_foreach (files, i, file) {
        const char *path = or_empty(j_text(file, "rfilename"));

        if (skips && json_array_size(skipped) < MAX_SKIPPED && is_duplicate(c, path, safetensors)) {
            j_push(skipped, path);
            tally.skipped_bytes += MAX(size_of(file), 0);
        } else {
            count_file(c, file, inventory, &tally);
        }
    }
    return OBJECT(
        c, {"type", J(wish->repo.type)}, {"repo", J(j_text(info, "id"))}, {"revision", J(j_text(info, "sha"))},
        {"asked_revision", J(wish->revision)},
        {"is_main", J((bool)(!*wish->revision || text_equal(wish->revision, "main")))},
        {"size_bytes", J(tally.size_bytes)}, {"new_bytes", J(tally.new_bytes)}, {"lacks_sizes", J(tally.lacks_sizes)},
        {"file_count", J(json_array_size(files) - json_array_size(skipped))}, {"missing_count", J(tally.missing_count)},
        {"skipped", J(skipped)}, {"skipped_bytes", J(tally.skipped_bytes)}, {"licence", J(hub_licence(c, info))},
        {"is_open", J(is_open)}, {"is_gated", J(hub_is_gated(info))}, {"is_private", J(j_bool(info, "private"))},
        {"has_pickle", J(tally.has_pickle)}, {"has_code", J(tally.has_code)},
        {"accepts_licence", J(wish->accepts_licence)});
}
