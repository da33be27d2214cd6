#include "quota/backend.h"

bool tool_run(struct ctx *c, const struct quota_volume *volume, const char *const *argv, const char **output)
{
    struct bytes said = bytes_of("");
    bool ok = volume->run(c, argv, volume->timeout_seconds, &said);

    if (output)
        *output = said.data;
    return ok;
}

bool tool_misread(struct ctx *c, const char *tool, const char *output)
{
    return fail(c, E_UNAVAILABLE, "The output of %s is not in the expected form: %.200s", tool, output);
}

json_t *tool_words(struct ctx *c, const char *text)
{
    json_t *words = j_array(c);

    while (*(text += strspn(text, SPACES))) {
        size_t size = strcspn(text, SPACES);

        j_push(words, text_from(c, text, size));
        text += size;
    }
    return words;
}

const char *word_at(const json_t *words, size_t index)
{
    return or_empty(json_string_value(json_array_get(words, index)));
}

char *decimal(struct ctx *c, int64_t number)
{
    return text_of_int(c, number);
}

int64_t kibibytes(int64_t bytes)
{
    return (bytes + KIB - 1) / KIB;
}

struct quota_dir *dir_named(struct quota_dir *dirs, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(dirs[i].name, name))
            return &dirs[i];
    return NULL;
}

const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}
