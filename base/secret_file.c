#include "base/secret_file.h"

#include "base/file.h"

const char *secret_file_of(const struct setting *setting)
{
    static const char *const endings[] = {"password_file", "secret_file", "token_file", "key_file"};

    for (size_t i = 0; i < COUNT(endings) && setting->read == setting_path; i++)
        if (text_ends(setting->key, endings[i]) && !text_is_empty(*(const char **)setting->target))
            return *(const char **)setting->target;
    return NULL;
}

bool secret_file_check(struct ctx *c, const struct setting *setting, const char *owner)
{
    const char *path = secret_file_of(setting);
    struct stat status;

    if (!path)
        return true;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return fail(c, E_UNAVAILABLE, "%s cannot read %s (%m). Correct [%s] %s, or run: chown %s %s", owner, path,
                    setting->section, setting->key, owner, path);
    if (!status.st_size)
        return fail(c, E_INVALID, "%s is empty. Put the secret in it, or remove [%s] %s.", path, setting->section,
                    setting->key);
    return !(status.st_mode & (S_IROTH | S_IWOTH))
        || fail(c, E_INVALID, "Anyone can get at the secret in %s. Replace the secret, and run: chmod o= %s", path,
                path);
}
