#include "server/features/submit/dstack/tree.h"

#include "base/json.h"

#include <yaml.h>

/* What a value would take up if each alias in it were a copy. */
struct weight {
    size_t values, bytes;
};

struct anchor {
    const char *name;
    const struct tree *value;
    struct weight weight;
    struct anchor *next;
};

struct reader {
    struct ctx *c;
    const char *yaml;
    yaml_parser_t parser;
    yaml_event_t event;
    struct anchor *anchors;
    struct weight weight;
};

static int line_at(const char *text, size_t offset)
{
    int line = 1;

    for (size_t i = 0; i < offset && text[i]; i++)
        line += text[i] == '\n';
    return line;
}

static bool advance(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;

    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;

    int line = parser->error == YAML_READER_ERROR ? line_at(reader->yaml, parser->problem_offset)
                                                  : (int)parser->problem_mark.line + 1;
    char **lines = text_split(reader->c, reader->yaml, '\n');
    const char *text = line <= line_at(reader->yaml, SIZE_MAX) ? lines[line - 1] : "";

    if (text[strspn(text, " ")] == '\t')
        return fail(reader->c, E_INVALID, "Line %d: YAML is indented with spaces, and this line has a tab.", line);
    if (text_starts(text, "```"))
        return fail(reader->c, E_INVALID, "Line %d: take out the ``` lines around the task.", line);

    const char *odd_space = strstr(reader->yaml, "\u00A0");
    if (odd_space && line_at(reader->yaml, (size_t)(odd_space - reader->yaml)) <= line)
        return fail(reader->c, E_INVALID, "Line %d has a no-break space. Type a plain one.",
                    line_at(reader->yaml, (size_t)(odd_space - reader->yaml)));
    return fail(reader->c, E_INVALID, "Line %d: this is not valid YAML: %s%s.", line, or_empty(parser->problem),
                parser->context
                    ? text_format(reader->c, " (%s from line %zu)", parser->context, parser->context_mark.line + 1)
                    : "");
}

static bool weigh(struct reader *reader, const struct tree *at, struct weight more)
{
    reader->weight.values += more.values;
    reader->weight.bytes += more.bytes;
    return (reader->weight.values <= TREE_MAX_VALUES && reader->weight.bytes <= TREE_MAX_BYTES)
        || tree_fail(reader->c, at, "with its aliases spelt out, the file has more than %d values or %d KiB.",
                     TREE_MAX_VALUES, TREE_MAX_BYTES >> 10);
}

static struct tree *find(const struct tree *map, const char *key)
{
    struct tree *member = map && map->kind == TREE_MAP ? map->first : NULL;

    while (member && !text_equal(member->key, key))
        member = member->next;
    return member;
}

static bool read_value(struct reader *reader, int depth, struct tree *value);

static bool read_list(struct reader *reader, int depth, struct tree *list)
{
    for (struct tree **tail = &list->first; advance(reader); tail = &(*tail)->next) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        *tail = NEW(reader->c, struct tree, 1);
        if (!read_value(reader, depth + 1, *tail))
            return false;
    }
    return false;
}

/* The map's own keys win, then those of the earlier sources. */
static bool merge(struct ctx *c, struct tree *map, struct tree **tail, const struct tree *sources)
{
    bool is_list = sources->kind == TREE_LIST;

    for (const struct tree *source = is_list ? sources->first : sources; source; source = source->next) {
        if (source->kind != TREE_MAP)
            return tree_fail(c, sources, "<< takes a map or a list of maps.");
        for (const struct tree *member = source->first; member; member = member->next) {
            if (find(map, member->key))
                continue;
            *tail = memcpy(NEW(c, struct tree, 1), member, sizeof *member);
            tail = &(*tail)->next;
            *tail = NULL;
        }
    }
    return true;
}

static bool read_map(struct reader *reader, int depth, struct tree *map)
{
    struct tree **tail = &map->first, *merged = NULL;
    struct ctx *c = reader->c;

    while (advance(reader)) {
        struct tree *key = NEW(c, struct tree, 1), *member = NEW(c, struct tree, 1);

        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return !merged || merge(c, map, tail, merged);
        if (!read_value(reader, depth + 1, key) || !advance(reader) || !read_value(reader, depth + 1, member))
            return false;
        if (key->kind != TREE_TEXT)
            return tree_fail(c, key, "a key must be a word.");
        if (find(map, key->text) || (merged && text_equal(key->text, "<<")))
            return tree_fail(c, key, "%.60s is given twice.", key->text);
        member->key = key->text;
        member->line = key->line;
        if (text_equal(key->text, "<<")) {
            merged = member;
        } else {
            *tail = member;
            tail = &member->next;
        }
    }
    return false;
}

static bool read_scalar(struct reader *reader, struct tree *value)
{
    const char *data = (const char *)reader->event.data.scalar.value;
    size_t size = reader->event.data.scalar.length;

    if (!text_is_utf8(data, size))
        return tree_fail(reader->c, value, "a value holds a NUL byte.");
    if (reader->event.data.scalar.plain_implicit && (!size || text_has_word("~ null Null NULL", data)))
        return true;
    value->kind = TREE_TEXT;
    value->text = text_from(reader->c, data, size);
    return weigh(reader, value, (struct weight){0, size});
}

/* An anchor is known only once its value has ended, so no value can hold itself. */
static bool read_alias(struct reader *reader, struct tree *value)
{
    const char *name = (const char *)reader->event.data.alias.anchor;

    for (const struct anchor *anchor = reader->anchors; anchor; anchor = anchor->next) {
        if (text_equal(anchor->name, name)) {
            *value = (struct tree){anchor->value->kind, value->line, NULL, anchor->value->text, anchor->value->first};
            return weigh(reader, value, anchor->weight);
        }
    }
    return tree_fail(reader->c, value, "*%.60s names no anchor above it.", name);
}

/* Reads the value that begins with the present event. */
static bool read_value(struct reader *reader, int depth, struct tree *value)
{
    const yaml_event_t *event = &reader->event;
    struct weight before = reader->weight;
    const yaml_char_t *anchor, *tag;
    struct ctx *c = reader->c;

    *value = (struct tree){.line = (int)event->start_mark.line + 1, .text = ""};
    if (depth > TREE_MAX_DEPTH)
        return tree_fail(c, value, "values are nested more than %d deep.", TREE_MAX_DEPTH);
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, value);
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor, tag = event->data.scalar.tag;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = event->data.sequence_start.anchor, tag = event->data.sequence_start.tag;
        value->kind = TREE_LIST;
    } else {
        anchor = event->data.mapping_start.anchor, tag = event->data.mapping_start.tag;
        value->kind = TREE_MAP;
    }
    if (tag && !text_equal((const char *)tag, YAML_STR_TAG))
        return tree_fail(c, value, "YAML reads a leading ! as a tag. Put the value in quotation marks.");

    const char *name = anchor ? text_copy(c, (const char *)anchor) : NULL;
    if (!weigh(reader, value, (struct weight){1, 0})
        || !(value->kind == TREE_LIST  ? read_list(reader, depth, value)
             : value->kind == TREE_MAP ? read_map(reader, depth, value)
                                       : read_scalar(reader, value)))
        return false;
    if (name) {
        struct weight weight = {reader->weight.values - before.values, reader->weight.bytes - before.bytes};
        struct anchor entry = {name, value, weight, reader->anchors};

        reader->anchors = memcpy(NEW(c, struct anchor, 1), &entry, sizeof entry);
    }
    return true;
}

static bool read_documents(struct reader *reader, const struct tree **root)
{
    while (advance(reader)) {
        struct tree *document = NEW(reader->c, struct tree, 1);

        if (reader->event.type == YAML_STREAM_END_EVENT)
            return *root || fail(reader->c, E_INVALID, "The file is empty.");
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (!advance(reader) || !read_value(reader, 0, document))
            return false;
        if (document->kind != TREE_NULL && *root)
            return tree_fail(reader->c, document, "a second document begins here. Send one task at a time.");
        *root = document->kind == TREE_NULL ? *root : document;
    }
    return false;
}

bool tree_read(struct ctx *c, const char *yaml, const struct tree **root)
{
    struct reader reader = {c, text_unix_lines(c, text_starts(yaml, "\uFEFF") ? yaml + 3 : yaml)};

    *root = NULL;
    if (strlen(reader.yaml) > TREE_MAX_BYTES)
        return fail(c, E_INVALID, "The file is larger than the %d KiB that a task may be.", TREE_MAX_BYTES >> 10);
    if (!yaml_parser_initialize(&reader.parser))
        return fail(c, E_INTERNAL, "libyaml has no memory");
    yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)reader.yaml, strlen(reader.yaml));

    bool ok = read_documents(&reader, root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return ok;
}

const struct tree *tree_get(const struct tree *map, const char *key)
{
    const struct tree *member = find(map, key);

    return member && member->kind != TREE_NULL ? member : NULL;
}

bool tree_is_off(struct ctx *c, const struct tree *value)
{
    return value->kind == TREE_TEXT ? text_has_word("false no off", text_lower(c, value->text)) : !value->first;
}

bool tree_has_only(struct ctx *c, const struct tree *map, const char *name, const char *keys)
{
    for (const struct tree *member = map->kind == TREE_MAP ? map->first : NULL; member; member = member->next)
        if (!text_has_word(keys, member->key))
            return tree_fail(c, member, "%s has no key %.60s. Its keys are: %s.", name, member->key,
                             j_join(c, j_split(c, keys, ' '), ", "));
    return true;
}
