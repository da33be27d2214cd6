/* The most that the agent will do in one call. The portal checks the same first, to say so in the form. */
#pragma once

enum {
    MOST_EXTRA_DAYS = 30,    /* added to a job's time limit */
    MOST_RESERVED_DAYS = 90, /* a reservation's length */
    MOST_DAYS_AHEAD = 365,   /* until its start */
    MOST_REASON_BYTES = 800, /* for a drained node */
};
