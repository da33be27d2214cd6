/* What the backends share. */
#pragma once

#include "base/json.h"
#include "quota/quota.h"

enum { KIB = 1024 };

extern const struct quota_backend btrfs_backend, xfs_backend, ext4_backend, weka_backend, lustre_backend,
    cephfs_backend, gpfs_backend, zfs_backend, command_backend, none_backend;

/* `output` is optional, and is set even when the tool fails. */
MUST_USE bool tool_run(struct ctx *c, const struct quota_volume *volume, const char *const *argv, const char **output);
/* Records that the tool's output makes no sense. False. */
bool tool_misread(struct ctx *c, const char *tool, const char *output);
/* The parts of a text between white space, as an array. */
json_t *tool_words(struct ctx *c, const char *text);
const char *word_at(const json_t *words, size_t index);

char *decimal(struct ctx *c, int64_t number);
/* Rounds up, so that a small limit never becomes 0, which is none. */
int64_t kibibytes(int64_t bytes);
/* NULL if there is none. */
struct quota_dir *dir_named(struct quota_dir *dirs, size_t count, const char *name);
const char *last_component(const char *path);
