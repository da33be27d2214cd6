#pragma once

/* Tells systemd, if it started this process, that start-up is over. */
void announce_ready(void);
