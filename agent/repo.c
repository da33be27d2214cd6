#include "agent/repo.h"

enum { MAX_PART_BYTES = 96, COMMIT_BYTES = 40, MAX_REVISION_BYTES = 200 };

static bool is_part(const char *part)
{
    return text_only(part, LOWER UPPER DIGITS "_-.", MAX_PART_BYTES) && !strchr("-.", *part)
        && !strchr("-.", part[strlen(part) - 1]) && !strstr(part, "--") && !strstr(part, "..");
}

bool repo_is_valid(struct ctx *c, struct repo repo)
{
    char **parts = text_split(c, or_empty(repo.name), '/');

    return (text_equal(repo.type, "model") || text_equal(repo.type, "dataset")) && is_part(parts[0])
        && (!parts[1] || (is_part(parts[1]) && !parts[2])) && !text_ends(repo.name, ".git");
}

bool repo_is_commit(const char *text)
{
    return text_only(text, DIGITS "abcdef", COMMIT_BYTES) && strlen(text) == COMMIT_BYTES;
}

bool repo_is_revision(const char *text)
{
    return text_only(text, LOWER UPPER DIGITS "_-./+", MAX_REVISION_BYTES) && !strchr("-./", *text)
        && !strstr(text, "..");
}

char *repo_folder(struct ctx *c, struct repo repo)
{
    char **parts = text_split(c, repo.name, '/');

    return text_format(c, "%ss--%s%s%s", repo.type, parts[0], parts[1] ? "--" : "", or_empty(parts[1]));
}

bool repo_of_folder(struct ctx *c, const char *folder, struct repo *repo)
{
    const char *prefix_end = strstr(folder, "s--");

    if (!prefix_end)
        return false;
    const char *name = prefix_end + strlen("s--"), *slash = strstr(name, "--");
    repo->type = text_from(c, folder, (size_t)(prefix_end - folder));
    repo->name = slash ? text_format(c, "%.*s/%s", (int)(slash - name), name, slash + 2) : name;
    return repo_is_valid(c, *repo);
}
