#include "fuzz.h"

#include "agent/frame.h"
#include "base/file.h"
#include <sys/socket.h>

void fuzz(struct ctx *c, struct bytes input)
{
    struct buffer data = buffer_new(c);
    json_t *result;
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    require(write(ends[0], input.data, input.size) == (ssize_t)input.size && close(ends[0]) == 0);
    if (frame_read_outcome(c, file_own(c, ends[1]), sink_into(&data), &result))
        require(data.size < input.size);
    recover(c); /* the peer's message may be empty */
}
