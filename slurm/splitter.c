#include "slurm/splitter.h"

#include <strings.h>

enum { ITEM_DEPTH = 3, MAX_ITEM_BYTES = 16 << 20 };

struct splitter {
    const char *key;
    bool (*each)(struct ctx *c, json_t *item, void *state);
    void *state;

    int depth;
    bool in_string, is_escaped, in_list, saw_list;
    struct buffer last_key; /* the last string at the top level */
    struct buffer item;
};

struct splitter *splitter_new(struct ctx *c, const char *key, bool (*each)(struct ctx *c, json_t *item, void *state),
                              void *state)
{
    struct splitter *splitter = NEW(c, struct splitter, 1);

    *splitter = (struct splitter){key, each, state, .last_key = buffer_new(c), .item = buffer_new(c)};
    return splitter;
}

static bool emit(struct ctx *c, struct splitter *s)
{
    struct ctx step = ctx_child(c);
    /* Slurm passes on whatever bytes a job's name holds, and one such job must not hide the others. */
    const char *text =
        text_is_utf8(s->item.data, s->item.size) ? s->item.data : text_mend(&step, s->item.data, s->item.size);
    json_t *item = j_own(&step, json_loads(text, 0, NULL));
    bool ok = item ? s->each(&step, item, s->state) : fail(&step, E_UNAVAILABLE, "Slurm's reply is not valid JSON.");

    buffer_clear(&s->item);
    return ctx_return(c, &step, ok);
}

static void read_in_string(struct splitter *s, char byte)
{
    s->in_string = s->is_escaped || byte != '"';
    s->is_escaped = !s->is_escaped && byte == '\\';
    if (s->in_string && s->depth == 1 && s->last_key.size < 64)
        buffer_add_char(&s->last_key, byte);
}

static bool feed(struct ctx *c, void *state, struct bytes data)
{
    struct splitter *s = state;
    size_t item_start = 0;

    for (size_t i = 0; i < data.size; i++) {
        char byte = data.data[i];

        if (s->in_string) {
            read_in_string(s, byte);
        } else if (byte == '"') {
            s->in_string = true;
            buffer_clear(&s->last_key);
        } else if (byte == '{' || byte == '[') {
            if (++s->depth == ITEM_DEPTH - 1) {
                s->in_list = byte == '[' && strcasecmp(s->last_key.data, s->key) == 0; /* v0.0.38 has "QOS" */
                s->saw_list = s->saw_list || s->in_list;
            } else if (s->depth == ITEM_DEPTH) {
                item_start = i;
            }
        } else if ((byte == '}' || byte == ']') && s->depth-- == ITEM_DEPTH && s->in_list) {
            buffer_add_bytes(&s->item, data.data + item_start, i + 1 - item_start);
            if (!emit(c, s))
                return false;
        }
    }
    if (s->in_list && s->depth >= ITEM_DEPTH)
        buffer_add_bytes(&s->item, data.data + item_start, data.size - item_start);
    return s->item.size <= MAX_ITEM_BYTES || fail(c, E_UNAVAILABLE, "An item in Slurm's reply is too large.");
}

struct sink splitter_sink(struct splitter *splitter)
{
    return (struct sink){feed, splitter};
}

bool splitter_finish(struct ctx *c, const struct splitter *splitter)
{
    return (splitter->saw_list && splitter->depth == 0)
        || fail(c, E_UNAVAILABLE, "Slurm's reply was cut short or holds no list of %s.", splitter->key);
}
