#include "agent/frame.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum { HEADER_BYTES = 5 };

static bool send_all(struct ctx *c, int socket, const char *data, size_t size)
{
    for (ssize_t sent; size; data += sent, size -= (size_t)sent)
        if ((sent = TEMP_FAILURE_RETRY(send(socket, data, size, MSG_NOSIGNAL))) < 0)
            return fail_errno(c, E_UNAVAILABLE, "The connection to the agent broke");
    return true;
}

static bool receive_all(struct ctx *c, int socket, char *data, size_t size)
{
    for (ssize_t got; size; data += got, size -= (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(recv(socket, data, size, 0))) <= 0)
            return fail(c, E_UNAVAILABLE,
                        got < 0 && errno == EAGAIN ? "The agent did not answer in time."
                                                   : "The connection to the agent ended early.");
    return true;
}

bool frame_write(struct ctx *c, int socket, enum frame_type type, struct bytes payload)
{
    char header[HEADER_BYTES] = {(char)type};

    if (payload.size > FRAME_MAX_BYTES)
        return fail(c, E_TOO_LARGE, "A message to or from the agent is too large.");
    memcpy(header + 1, &(uint32_t){htonl((uint32_t)payload.size)}, sizeof(uint32_t));
    return send_all(c, socket, header, sizeof header) && send_all(c, socket, payload.data, payload.size);
}

bool frame_read(struct ctx *c, int socket, const char *types, char *type, struct bytes *payload)
{
    char header[HEADER_BYTES];
    uint32_t size;

    if (!receive_all(c, socket, header, sizeof header))
        return false;
    memcpy(&size, header + 1, sizeof size);
    size = ntohl(size);
    *type = header[0];
    if (!*type || !strchr(types, *type) || size > FRAME_MAX_BYTES)
        return fail(c, E_MALFORMED, "A frame has an unexpected type or size.");
    char *data = NEW(c, char, size + 1);
    *payload = (struct bytes){data, size};
    return receive_all(c, socket, data, size);
}

void frame_write_outcome(struct ctx *c, int socket, bool ok, const json_t *result)
{
    struct error error = recover(c);

    if (!ok)
        result = OBJECT(c, {"code", J(error_name(error.code))}, {"message", J(error.message)});
    if (!frame_write(c, socket, ok ? FRAME_RESULT : FRAME_ERROR, bytes_of(j_dump(c, result))))
        recover(c); /* nobody is left to tell */
}

bool frame_take_outcome(struct ctx *c, char type, struct bytes payload, json_t **result)
{
    json_t *value;

    if (!j_parse(c, payload, &value))
        return false;
    if (type == FRAME_ERROR)
        return fail(c, error_named(j_text(value, "code")), "%s", or_empty(j_text(value, "message")));
    if (result)
        *result = value;
    return true;
}

bool frame_read_outcome(struct ctx *c, int socket, struct sink data, json_t **result)
{
    for (char type = FRAME_DATA; type == FRAME_DATA;) {
        struct ctx step = ctx_child(c);
        struct bytes payload;
        bool is_read = frame_read(&step, socket, data.write ? "DRE" : "RE", &type, &payload);
        bool ok = is_read
               && (type == FRAME_DATA && data.write ? data.write(c, data.state, payload)
                                                    : frame_take_outcome(c, type, payload, result));

        if (!ctx_return(c, &step, is_read) || !ok)
            return false;
    }
    return true;
}

void frame_set_timeout(int socket, int seconds)
{
    struct timeval timeout = {.tv_sec = seconds};

    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
}
