/* Code that loads an entry from the read-only cache. It names a commit and asks the Hub nothing, so it works offline
 * and after the branch has moved, writes nothing, and leaves the user's own cache and token alone. */
#include "server/features/models/models.h"

/* A JSON string is a Python string too. */
static const char *quoted(struct ctx *c, const char *text)
{
    return j_dump(c, j_own(c, j_new_text(text)));
}

static const char *hub_snippet(struct ctx *c, const json_t *entry, const char *cache_path)
{
    return text_format(c,
                       "from huggingface_hub import snapshot_download\n\npath = snapshot_download(\n    %s,\n%s"
                       "    revision=%s,\n    cache_dir=%s,\n    local_files_only=True,\n)\n",
                       quoted(c, j_text(entry, "repo")),
                       text_equal(j_text(entry, "type"), "dataset") ? "    repo_type=\"dataset\",\n" : "",
                       quoted(c, j_text(entry, "revision")), quoted(c, cache_path));
}

void models_add_snippets(struct ctx *c, json_t *entry, const char *cache_path)
{
    const char *folder = j_text(entry, "folder"), *revision = j_text(entry, "revision");
    const char *path = revision ? text_format(c, "%s/%s/snapshots/%s", cache_path, folder, revision) : folder;
    const char *setting = text_format(c, "path = %s\n", quoted(c, path));
    /* Another client's list of files may be unreadable, or name files that were skipped: snapshot_download fails. */
    bool can_resolve = revision && !j_bool(entry, "has_trees");
    json_t *snippets = OBJECT(c, {"python", J(can_resolve ? hub_snippet(c, entry, cache_path) : setting)});

    if (text_equal(j_text(entry, "type"), "dataset"))
        j_set(snippets, "datasets",
              text_format(c, "from datasets import load_dataset\n\n%sdataset = load_dataset(path)\n", setting));
    else
        j_set(snippets, "transformers",
              text_format(c, "from transformers import AutoModel\n\n%smodel = AutoModel.from_pretrained(path)\n",
                          setting));
    j_set(entry, "path", path);
    j_set(entry, "snippets", snippets);
    json_object_del(entry, "folder");
    json_object_del(entry, "has_trees");
}
