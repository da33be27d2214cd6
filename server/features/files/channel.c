#include "server/features/files/channel.h"

#include "agent/client.h"
#include "agent/frame.h"
#include "base/crypto.h"
#include "server/core/http/transfer.h"

#include <sys/param.h>

/* Each is longer than the agent's own patience, which cannot end a process that is stuck in the kernel. The first also
 * allows for its question to Slurm about the user. */
enum { FIRST_ANSWER_MS = 45000, LATER_ANSWER_MS = 310000, PART_BYTES = 128 * 1024, PART_ID_BYTES = 7 };

bool channel_open(struct ctx *c, struct request *r, const char *verb, json_t *arguments, struct channel *channel)
{
    *channel = (struct channel){r};
    j_set(arguments, "user", c->actor.name);
    return agent_open(c, verb, arguments, &channel->fd);
}

static bool fail_silent(struct ctx *c)
{
    recover(c);
    return fail(c, E_UNAVAILABLE, "The file system did not answer in time, or the agent was stopped.");
}

bool channel_next(struct ctx *c, struct channel *channel, struct bytes *data)
{
    struct pollfd agent = {channel->fd, POLLIN, 0};
    json_t *result;
    char type;

    if (!request_poll(c, channel->r, &agent, 1, channel->has_answered ? LATER_ANSWER_MS : FIRST_ANSWER_MS))
        return false;
    if (!agent.revents || !frame_read(c, channel->fd, "DRE", &type, data))
        return fail_silent(c);
    channel->has_answered = true;
    if (type == FRAME_DATA)
        return true;
    if (!frame_take_outcome(c, type, *data, &result))
        return false;
    channel->result = j_own(channel->r->c, json_incref(result));
    *data = bytes_of("");
    return true;
}

bool channel_drain(struct ctx *c, struct channel *channel, struct sink data)
{
    while (!channel->result) {
        struct ctx step = ctx_child(c);
        struct bytes part;
        if (!ctx_return(c, &step,
                        channel_next(&step, channel, &part)
                            && (!part.size || !data.write || data.write(&step, data.state, part))))
            return false;
    }
    return true;
}

bool files_call(struct ctx *c, struct request *r, const char *verb, json_t *arguments, struct sink data,
                json_t **result)
{
    struct channel channel;

    wait_begin(c);
    bool ok = channel_open(c, r, verb, arguments, &channel) && channel_drain(c, &channel, data);
    if (result)
        *result = channel.result;
    return wait_end(c, ok);
}

/* While it takes data, the agent may send signs of life, or an error. A write that fails is explained by that error. */
static bool send_part(struct ctx *c, struct channel *channel, struct bytes part)
{
    struct bytes nothing;

    for (;;) {
        struct pollfd agent = {channel->fd, POLLIN | POLLOUT, 0};
        if (!request_poll(c, channel->r, &agent, 1, LATER_ANSWER_MS))
            return false;
        if (agent.revents == POLLOUT && frame_write(c, channel->fd, FRAME_DATA, part))
            return true;
        if (!agent.revents)
            return fail_silent(c);
        if (c->error.code) {
            recover(c);
            return channel_drain(c, channel, (struct sink){0}) && fail_silent(c);
        }
        if (!channel_next(c, channel, &nothing))
            return false;
    }
}

static bool send_next(struct ctx *c, struct channel *channel, struct bytes *left, bool *is_done)
{
    struct bytes part;

    if (left) {
        part = (struct bytes){left->data, MIN(left->size, PART_BYTES)};
        *left = (struct bytes){left->data + part.size, left->size - part.size};
    } else if (!body_read(c, channel->r, &part)) {
        return false;
    }
    *is_done = !part.size;
    return send_part(c, channel, part);
}

bool files_send(struct ctx *c, struct request *r, const char *verb, json_t *arguments, const struct bytes *content,
                json_t **result)
{
    struct bytes go_on, left = content ? *content : bytes_of("");
    struct channel channel;

    wait_begin(c);
    struct ctx call = ctx_child(c); /* so that the agent learns at once of a body that was cut short */
    bool ok = channel_open(&call, r, verb, arguments, &channel) && channel_next(&call, &channel, &go_on);
    for (bool is_done = ok && channel.result; ok && !is_done;) {
        struct ctx step = ctx_child(&call);
        ok = ctx_return(&call, &step, send_next(&step, &channel, content ? &left : NULL, &is_done));
    }
    ok = ok && channel_drain(&call, &channel, (struct sink){0});
    *result = channel.result;
    return wait_end(c, ctx_return(c, &call, ok));
}

bool channel_open_file(struct ctx *c, struct request *r, const char *path, struct channel *channel, json_t **facts)
{
    struct bytes text;

    return channel_open(c, r, "files.read", OBJECT(c, {"path", J(path)}), channel) && channel_next(c, channel, &text)
        && j_parse(c, text, facts);
}

bool channel_read_file(struct ctx *c, struct channel *channel, int64_t offset, int64_t size, struct sink data)
{
    const char *range = j_dump(c, OBJECT(c, {"offset", J(offset)}, {"size", J(size)}));

    return frame_write(c, channel->fd, FRAME_CALL, bytes_of(range)) && channel_drain(c, channel, data);
}

char *new_part_id(struct ctx *c)
{
    return text_hex(c, (struct bytes){crypto_sha256(c, bytes_of(secret_new(c))).data, PART_ID_BYTES});
}
