/* How the portal speaks with a terminal's keeper, in the frames of frame.h. The portal passes the same messages to and
 * from the browser: a DATA frame as a binary message, and a CALL frame's JSON as a text.
 *
 * To the keeper:   DATA                            what is typed
 *                  {"shell": S, "offset": N}       first: where the client's copy of the output ends, if it has one
 *                  {"rows": R, "columns": C}       the window's size
 *                  {"shown": N}                    the client has drawn the output up to there; sent as it goes
 * From the keeper: {"shell": S, "offset": N, "replay": M}   first: where the output goes on, and how much of it is old
 *                  DATA                            output
 *                  RESULT {"status": N, "was_used": B}   the shell has ended; whether a line was ever entered
 *                  ERROR                           another client has taken the terminal */
#pragma once

enum {
    TERMINAL_SCROLLBACK_BYTES = 1024 * 1024,
    TERMINAL_WINDOW_BYTES = 128 * 1024, /* so much output is sent beyond what is shown, and then the shell waits */
};
