#include "server/models/hub.h"

#include "agent/client.h"

#include <fnmatch.h>

enum { MAX_SKIPPED = 1000 };

/* Weights that repeat the safetensors beside them, and folders of exports that repeat those at the top. */
#define OTHER_WEIGHTS                                                                                                  \
    "pytorch_model*.bin* diffusion_pytorch_model*.bin* tf_model*.h5* *flax_model*.msgpack* rust_model.ot "             \
    "model*.onnx* *.tflite"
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

/* The safetensors files and their folders, as keys. An adapter's weights repeat nothing. */
static json_t *find_safetensors(struct ctx *c, const json_t *files)
{
    json_t *found = j_object(c), *file;
    size_t i;

    json_array_foreach (files, i, file) {
        const char *path = or_empty(j_text(file, "rfilename"));

        if (text_ends(path, ".safetensors") && !text_starts(basename(path), "adapter")) {
            j_set(found, path, YES);
            j_set(found, folder_of(c, path), YES);
        }
    }
    return found;
}

static bool is_duplicate(struct ctx *c, const char *path, const json_t *safetensors)
{
    if (strpbrk(path, "*?[")) /* the client would take it for a pattern */
        return false;
    return (json_object_get(safetensors, folder_of(c, path)) && matches(c, OTHER_WEIGHTS, basename(path)))
        || (json_object_get(safetensors, "") && matches(c, EXPORTS, path))
        || (matches(c, PICKLES, path)
            && json_object_get(safetensors,
                               text_format(c, "%.*s.safetensors", (int)(strrchr(path, '.') - path), path)));
}

json_t *hub_plan(struct ctx *c, const json_t *info, const struct wish *wish)
{
    bool skips = !wish->wants_all_formats && text_equal(wish->repo.type, "model");
    json_t *files = j_get(info, "siblings"), *skipped = j_array(c), *file;
    json_t *safetensors = skips ? find_safetensors(c, files) : NULL;
    int64_t size_bytes = 0, skipped_bytes = 0;
    bool has_pickle = false, has_code = j_includes(j_get(info, "tags"), "custom_code");
    size_t i;

    json_array_foreach (files, i, file) {
        const char *path = or_empty(j_text(file, "rfilename"));

        if (skips && json_array_size(skipped) < MAX_SKIPPED && is_duplicate(c, path, safetensors)) {
            j_push(skipped, path);
            skipped_bytes += j_int(file, "size");
        } else {
            size_bytes += j_int(file, "size");
            has_pickle = has_pickle || matches(c, PICKLES, path);
            has_code = has_code || text_ends(path, ".py");
        }
    }
    return OBJECT(c, {"type", J(wish->repo.type)}, {"repo", J(j_text(info, "id"))},
                  {"revision", J(j_text(info, "sha"))}, {"asked_revision", J(wish->revision)},
                  {"is_main", J((bool)(!*wish->revision || text_equal(wish->revision, "main")))},
                  {"size_bytes", J(size_bytes)}, {"file_count", J(json_array_size(files) - json_array_size(skipped))},
                  {"skipped", J(skipped)}, {"skipped_bytes", J(skipped_bytes)}, {"licence", J(hub_licence(c, info))},
                  {"is_gated", J(hub_is_gated(info))}, {"is_private", J(j_bool(info, "private"))},
                  {"has_pickle", J(has_pickle)}, {"has_code", J(has_code)},
                  {"accepts_licence", J(wish->accepts_licence)});
}
