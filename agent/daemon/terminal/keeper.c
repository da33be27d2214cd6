#include "agent/daemon/terminal/keeper.h"

#include "agent/daemon/terminal/srun.h"
#include "agent/frame.h"
#include "agent/terminal.h"
#include "base/clock.h"
#include "base/crypto.h"
#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    FRAME_BYTES = 16 * 1024,
    MAX_TYPED_BYTES = 4 << 20,
    CLIENT_SECONDS = 5,
    END_SECONDS = 10,
    MAX_SIDE = 2000,
    STALL_MS = 10000
};

/* How long it waits for a first client, or for one to see how the shell ended. */
#define UNVISITED_SECONDS DAY

static struct {
    const char *const *argv;
    const char *name; /* tells this shell from an earlier one of the same terminal */
    pid_t srun;       /* 0 until it is started */
    int pty, client;  /* -1: there is none */
    bool is_greeted, is_over;
    struct winsize size;
    int64_t written, sent, shown;   /* offsets in the output */
    int64_t shown_before, moved_ms; /* when the client last had everything, or took more */
    bool has_been_typed_in;
    size_t typed_start, typed_end;
} keeper = {.pty = -1, .client = -1, .size = {24, 80}};

static char output[TERMINAL_SCROLLBACK_BYTES], typed[MAX_TYPED_BYTES];

static void drop_client(void)
{
    if (keeper.client >= 0)
        close(keeper.client);
    keeper.client = -1;
    keeper.is_greeted = false;
}

static bool start_shell(struct ctx *c)
{
    if ((keeper.srun = forkpty(&keeper.pty, NULL, NULL, &keeper.size)) == 0) {
        closefrom(STDERR_FILENO + 1);
        if (srun_take_real_uid(c) && chdir("/") == 0)
            execvpe(keeper.argv[0], (char *const *)keeper.argv, (char *const *)srun_variables(c));
        perror(keeper.argv[0]);
        _exit(127);
    }
    if (keeper.srun < 0) {
        keeper.srun = 0;
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot start a terminal");
    }
    alarm(0);
    return fcntl(keeper.pty, F_SETFL, O_NONBLOCK) == 0 || fail_errno(c, E_UNAVAILABLE, "fcntl");
}

static bool greet(struct ctx *c, const json_t *hello)
{
    int64_t oldest = MAX(keeper.written - TERMINAL_SCROLLBACK_BYTES, 0), asked = j_int(hello, "offset");
    bool goes_on = text_equal(j_text(hello, "shell"), keeper.name) && asked >= oldest && asked <= keeper.written;

    keeper.is_greeted = true;
    keeper.moved_ms = clock_monotonic_ms();
    keeper.sent = keeper.shown = goes_on ? asked : oldest;
    json_t *answer =
        OBJECT(c, {"shell", J(keeper.name)}, {"offset", J(keeper.sent)}, {"replay", J(keeper.written - keeper.sent)});
    return (keeper.srun || start_shell(c)) && frame_write(c, keeper.client, FRAME_CALL, bytes_of(j_dump(c, answer)));
}

static bool take_message(struct ctx *c, const json_t *message)
{
    int64_t rows = j_int(message, "rows"), columns = j_int(message, "columns");

    if (j_bool(message, "end")) {
        keeper.is_over = true;
        return true;
    }
    if (rows > 0 && columns > 0) {
        keeper.size = (struct winsize){(unsigned short)MIN(rows, MAX_SIDE), (unsigned short)MIN(columns, MAX_SIDE)};
        if (keeper.pty >= 0)
            ioctl(keeper.pty, TIOCSWINSZ, &keeper.size);
    }
    keeper.shown = MAX(keeper.shown, MIN(j_int(message, "shown"), keeper.sent));
    return keeper.is_greeted || greet(c, message);
}

/* The client is always read, even while the shell takes nothing: what it has shown must get through. */
static bool read_client(struct ctx *c)
{
    struct bytes payload;
    json_t *message;
    char type;

    if (!frame_read(c, keeper.client, (char[]){FRAME_CALL, FRAME_DATA, '\0'}, &type, &payload))
        return false;
    if (type == FRAME_CALL)
        return j_parse(c, payload, &message) && take_message(c, message);
    if (payload.size > MAX_TYPED_BYTES - keeper.typed_end)
        return fail(c, E_TOO_LARGE, "That is more than the terminal can take at once. Upload it as a file.");
    memcpy(typed + keeper.typed_end, payload.data, payload.size);
    keeper.typed_end += payload.size;
    keeper.has_been_typed_in = keeper.has_been_typed_in || memchr(payload.data, '\r', payload.size)
                            || memchr(payload.data, '\n', payload.size);
    return true;
}

static size_t run_from(int64_t offset, int64_t most)
{
    return (size_t)MIN(MIN(most, FRAME_BYTES), TERMINAL_SCROLLBACK_BYTES - offset % TERMINAL_SCROLLBACK_BYTES);
}

static bool send_output(struct ctx *c)
{
    struct bytes part = {output + keeper.sent % TERMINAL_SCROLLBACK_BYTES,
                         run_from(keeper.sent, keeper.written - keeper.sent)};

    keeper.sent += (int64_t)part.size;
    return frame_write(c, keeper.client, FRAME_DATA, part);
}

static void use_pty(short events)
{
    if (events & POLLOUT) {
        ssize_t taken = write(keeper.pty, typed + keeper.typed_start, keeper.typed_end - keeper.typed_start);
        keeper.typed_start += (size_t)MAX(taken, 0);
        if (keeper.typed_start == keeper.typed_end)
            keeper.typed_start = keeper.typed_end = 0;
    }
    if (!(events & ~POLLOUT))
        return;

    ssize_t got =
        read(keeper.pty, output + keeper.written % TERMINAL_SCROLLBACK_BYTES, run_from(keeper.written, FRAME_BYTES));
    keeper.written += MAX(got, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN)) {
        close(keeper.pty);
        keeper.pty = -1;
        alarm(UNVISITED_SECONDS);
    }
}

static void take_new_client(struct ctx *c, int listener)
{
    int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    if (client < 0)
        return;
    if (keeper.client >= 0) {
        frame_set_timeout(keeper.client, 1);
        frame_write_outcome(c, keeper.client, fail(c, E_CONFLICT, "This terminal is now open in another window."),
                            NULL);
    }
    drop_client();
    frame_set_timeout(keeper.client = client, CLIENT_SECONDS);
}

static int await_srun(void)
{
    int status = 0;

    alarm(END_SECONDS);
    waitpid(keeper.srun, &status, 0);
    keeper.srun = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Without a client the shell goes on, and the oldest output is dropped. */
static void take_turn(struct ctx *c, int listener)
{
    bool has_output = keeper.is_greeted && keeper.sent < keeper.written;
    bool may_send = has_output && keeper.sent - keeper.shown < TERMINAL_WINDOW_BYTES;
    short pty_events = (short)((has_output ? 0 : POLLIN) | (keeper.typed_end ? POLLOUT : 0));
    struct pollfd fds[] = {{listener, POLLIN, 0},
                           {keeper.client, (short)(POLLIN | (may_send ? POLLOUT : 0)), 0},
                           {pty_events ? keeper.pty : -1, pty_events, 0}};

    if (keeper.is_greeted && keeper.pty < 0 && !has_output) {
        frame_write_outcome(c, keeper.client, true,
                            OBJECT(c, {"status", J(await_srun())}, {"was_used", J(keeper.has_been_typed_in)}));
        keeper.is_over = true;
        return;
    }
    if (keeper.shown != keeper.shown_before)
        keeper.moved_ms = clock_monotonic_ms();
    keeper.shown_before = keeper.shown;
    if (has_output
        && clock_monotonic_ms() - keeper.moved_ms > STALL_MS) { /* a closed laptop must not hold up what is printing */
        drop_client();
        return;
    }
    if (poll(fds, COUNT(fds), has_output ? STALL_MS / 10 : -1) <= 0)
        return;
    if (!has_output)
        keeper.moved_ms = clock_monotonic_ms();
    use_pty(fds[2].revents);
    if ((fds[1].revents & POLLOUT && !send_output(c)) || (fds[1].revents & ~POLLOUT && !read_client(c))) {
        frame_write_outcome(c, keeper.client, false, NULL);
        drop_client();
    }
    if (fds[0].revents)
        take_new_client(c, listener);
}

void keeper_run(struct ctx *c, int listener, const char *const *argv)
{
    keeper.argv = argv;
    keeper.name = text_from(c, secret_new(c), 12);
    alarm(UNVISITED_SECONDS);
    while (!keeper.is_over) {
        struct ctx step = ctx_child(c);
        take_turn(&step, listener);
        ctx_close(&step);
    }
    if (keeper.srun) { /* which then ends its step */
        kill(keeper.srun, SIGTERM);
        await_srun();
    }
}
