/* The storage verbs' work. Each runs under volume_run, and its state is the `struct space` that the call names. */
#pragma once

#include "agent/daemon/storage/volume.h"

#define CLOSED_FOLDERS "closed-folders" /* a kind of record */

volume_work limit_set, space_adopt, space_scan, folder_check, folder_ensure, folder_apply_acls, folder_delete;
/* Its state is the `struct volume`. */
volume_work usage_read;

/* Adds the path to root's list of what may be adopted. Only root's word may lead here. */
MUST_USE bool space_offer(struct ctx *c, const struct space *space);
