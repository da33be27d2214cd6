/* Reads one SSH public key as people bring it: on one line or wrapped by a terminal, or as PuTTY saves it. */
#include "server/features/keys/keys.h"

#include "base/crypto.h"
#include "base/json.h"

#define LIBSSH_LEGACY_0_4 /* leaves out its old names, one of which is buffer_new */
#include <libssh/libssh.h>

#define BASE64_ALPHABET LOWER UPPER DIGITS "+/="
#define NEW_PAIR "Make a new pair with ssh-keygen -t ed25519"

enum {
    MAX_INPUT_BYTES = 16 * 1024,
    MAX_COMMENT_BYTES = 200,
    MIN_RSA_BITS = 2048,
    MAX_RSA_BITS = 16384,
    MAX_FIELDS = 4
};

/* A blob is a row of fields, each with its length in front. The first is the type's name. */
static const struct key_type {
    const char *name;
    size_t field_count;
    int64_t bits;      /* 0: those of the modulus */
    const char *curve; /* the second field */
} types[] = {
    {"ssh-ed25519", 2, 256},
    {"ssh-rsa", 3},
    {"ecdsa-sha2-nistp256", 3, 256, "nistp256"},
    {"ecdsa-sha2-nistp384", 3, 384, "nistp384"},
    {"ecdsa-sha2-nistp521", 3, 521, "nistp521"},
    {"sk-ssh-ed25519@openssh.com", 3, 256},
    {"sk-ecdsa-sha2-nistp256@openssh.com", 4, 256, "nistp256"},
};

struct blob {
    struct bytes whole, fields[MAX_FIELDS];
    size_t field_count, spare_bytes;
    const struct key_type *type;
};

static bool damaged(struct ctx *c)
{
    return fail(c, E_INVALID,
                "This key is damaged: its data is not that of a key of its type. Copy the .pub file again.");
}

static bool find_type(struct ctx *c, const char *name, const struct key_type **type)
{
    for (*type = types; *type < types + COUNT(types); ++*type)
        if (text_equal((*type)->name, name))
            return true;
    if (strstr(name, "-cert-"))
        return fail(c, E_INVALID, "This is a certificate, not a key. Use the .pub file without \"-cert\" in its name.");
    if (text_equal(name, "ssh-dss"))
        return fail(c, E_INVALID, "DSA keys are too weak, and OpenSSH no longer accepts them. " NEW_PAIR ".");
    return fail(c, E_INVALID, "This type of key is not accepted. Use Ed25519, ECDSA, RSA or a security key.");
}

static bool is_type_word(const char *word)
{
    return text_starts(word, "ssh-") || text_starts(word, "ecdsa-sha2-") || text_starts(word, "sk-");
}

static bool take_field(struct ctx *c, struct bytes *rest, struct bytes *field)
{
    const unsigned char *at = (const unsigned char *)rest->data;
    size_t size = rest->size < 4 ? 0 : (size_t)at[0] << 24 | (size_t)at[1] << 16 | (size_t)at[2] << 8 | at[3];

    if (rest->size < 4 || size > rest->size - 4)
        return false;
    *field = (struct bytes){text_from(c, rest->data + 4, size), size};
    *rest = (struct bytes){rest->data + 4 + size, rest->size - 4 - size};
    return true;
}

/* Reads as many fields as are there. */
static bool read_fields(struct ctx *c, struct bytes data, struct blob *blob)
{
    *blob = (struct blob){.whole = data};
    if (!take_field(c, &data, &blob->fields[0]))
        return true;
    if (!is_type_word(blob->fields[0].data))
        return damaged(c);
    if (!find_type(c, blob->fields[0].data, &blob->type))
        return false;
    for (blob->field_count = 1; blob->field_count < blob->type->field_count; blob->field_count++)
        if (!take_field(c, &data, &blob->fields[blob->field_count]))
            break;
    blob->spare_bytes = data.size;
    return true;
}

/* Joins words until they make a whole key, which is how a wrapped blob is told from its comment. */
static bool join_blob(struct ctx *c, char ***words, struct blob *blob)
{
    struct buffer encoded = buffer_new(c);
    struct bytes data;

    for (int count = 0; count < 200 && text_only(**words, BASE64_ALPHABET, MAX_INPUT_BYTES); count++) {
        buffer_add(&encoded, *(*words)++);
        if (!base64_decode(c, encoded.data, &data))
            continue;
        if (!read_fields(c, data, blob))
            return false;
        if (blob->type && blob->field_count == blob->type->field_count) {
            while (text_only(**words, "=", 2))
                ++*words;
            return !blob->spare_bytes || damaged(c);
        }
    }
    return fail(c, E_INVALID, "This key is cut off or damaged. Copy the whole of the .pub file again.");
}

static bool check_rsa(struct ctx *c, const struct blob *blob, int64_t *bits)
{
    struct bytes exponent = blob->fields[1], modulus = blob->fields[2];

    if (!exponent.size || exponent.size > 8 || modulus.size > MAX_RSA_BITS / 8 + 1
        || !(exponent.data[exponent.size - 1] & 1) || (exponent.size == 1 && exponent.data[0] == 1))
        return damaged(c);
    *bits = 8 * (int64_t)modulus.size;
    for (size_t bit = 0; *bits && !(modulus.data[bit / 8] & (0x80 >> bit % 8)); bit++)
        --*bits;
    if (*bits < MIN_RSA_BITS)
        return fail(c, E_INVALID, "This RSA key has %" PRId64 " bits, and %d is the least that is safe. " NEW_PAIR ".",
                    *bits, MIN_RSA_BITS);
    return *bits <= MAX_RSA_BITS || fail(c, E_INVALID, "OpenSSH accepts RSA keys of up to %d bits.", MAX_RSA_BITS);
}

/* libssh checks the mathematics, but forgives much else, so the key must also come back from it unchanged. */
static bool survives_libssh(const struct public_key *key)
{
    ssh_key imported = NULL;
    char *exported = NULL;
    bool is_same = ssh_pki_import_pubkey_base64(key->blob, ssh_key_type_from_name(key->type), &imported) == SSH_OK
                && ssh_pki_export_pubkey_base64(imported, &exported) == SSH_OK && text_equal(exported, key->blob);

    ssh_string_free_char(exported);
    ssh_key_free(imported);
    return is_same;
}

static bool describe(struct ctx *c, const struct blob *blob, const char *label, struct public_key *key)
{
    key->type = blob->type->name;
    key->bits = blob->type->bits;
    key->blob = base64_encode(c, blob->whole, BASE64);
    key->fingerprint = text_format(c, "SHA256:%s", base64_encode(c, crypto_sha256(c, blob->whole), BASE64_UNPADDED));
    if ((label && !text_equal(label, key->type))
        || (blob->type->curve && !text_equal(blob->fields[1].data, blob->type->curve)))
        return damaged(c);
    return (key->bits || check_rsa(c, blob, &key->bits)) && (survives_libssh(key) || damaged(c));
}

/* Chat programs and web pages put no-break and zero-width spaces into what is copied from them. */
static char **split_words(struct ctx *c, const char *text)
{
    struct buffer plain = buffer_new(c);
    size_t count = 0;

    for (; *text; text++) {
        if (text_starts(text, "\u200B") || text_starts(text, "\uFEFF")) {
            text += 2;
        } else if (text_starts(text, "\u00A0")) {
            buffer_add_char(&plain, ' ');
            text++;
        } else {
            buffer_add_char(&plain, (char)((unsigned char)*text < ' ' ? ' ' : *text));
        }
    }

    char **words = text_split(c, plain.data, ' ');
    for (char **word = words; *word; word++)
        if (**word)
            words[count++] = *word;
    words[count] = NULL;
    return words;
}

static bool read_comment(struct ctx *c, char **words, const char **comment)
{
    struct buffer joined = buffer_new(c);

    for (; *words; words++) {
        if ((is_type_word(words[0]) && text_starts(words[1], "AAAA"))
            || (text_equal(words[0], "BEGIN") && text_equal(words[1], "SSH2")))
            return fail(c, E_INVALID, "There is more than one key here. Add them one at a time.");
        buffer_format(&joined, "%s%s", joined.size ? " " : "", *words);
    }
    size_t size = joined.size > MAX_COMMENT_BYTES
                    ? MAX_COMMENT_BYTES - text_partial_tail(joined.data, MAX_COMMENT_BYTES)
                    : joined.size;
    *comment = text_from(c, joined.data, size);
    return !text_has_control(*comment, "") || fail(c, E_INVALID, "The key's comment holds a control character.");
}

static bool refuse_start(struct ctx *c, char **words)
{
    for (; *words; words++)
        if (is_type_word(words[0]) && text_starts(words[1], "AAAA"))
            return fail(c, E_INVALID,
                        "There are options or other text in front of the key. Remove all that comes before its"
                        " type, such as ssh-ed25519.");
    return fail(c, E_INVALID,
                "This is not an SSH public key. One starts with its type, such as ssh-ed25519, and is in a file"
                " that ends in .pub.");
}

static bool parse_line(struct ctx *c, const char *text, struct public_key *key)
{
    char **words = split_words(c, text);
    const char *label = is_type_word(*words) ? *words++ : NULL;
    const struct key_type *type;
    struct blob blob;

    if (!label && !text_starts(*words, "AAAA"))
        return refuse_start(c, words);
    return (!label || find_type(c, label, &type)) && join_blob(c, &words, &blob) && describe(c, &blob, label, key)
        && read_comment(c, words, &key->comment);
}

/* RFC 4716: a line of dashes, headers that a backslash continues, the blob, and another line of dashes. */
static bool parse_rfc4716(struct ctx *c, const char *text, struct public_key *key)
{
    struct buffer blob = buffer_new(c), header = buffer_new(c);
    const char *comment = "";

    if (strstr(strstr(text, "BEGIN SSH2") + 1, "BEGIN SSH2"))
        return fail(c, E_INVALID, "There is more than one key here. Add them one at a time.");
    for (char **each = text_split(c, text, '\n'); *each; each++) {
        const char *line = text_trim(c, *each);

        if (strstr(line, "SSH2 PUBLIC KEY") && !header.size)
            continue;
        if (!header.size && !strchr(line, ':')) {
            buffer_add(&blob, line);
            continue;
        }
        buffer_add_bytes(&header, line, strlen(line) - text_ends(line, "\\"));
        if (text_ends(line, "\\"))
            continue;
        if (text_starts(text_lower(c, header.data), "comment:"))
            comment = text_trim(c, header.data + strlen("comment:"));
        buffer_clear(&header);
    }
    if (strlen(comment) >= 2 && *comment == '"' && text_ends(comment, "\""))
        comment = text_from(c, comment + 1, strlen(comment) - 2);
    return parse_line(c, text_format(c, "%s %s", blob.data, comment), key);
}

bool key_parse(struct ctx *c, struct bytes input, struct public_key *key)
{
    const char *text;

    if (input.size > MAX_INPUT_BYTES && !secret_is_private_key(text_from(c, input.data, input.size)))
        return fail(c, E_INVALID, "This is far too long for a public key. Use the file that ends in .pub.");
    if (!text_decode_file(c, input, &text))
        return reword(c, "%s Use the file that ends in .pub.", c->error.message);
    if (secret_is_private_key(text))
        return fail(c, E_INVALID,
                    "This is your private key, which must never leave your computer. It was not saved. " NEW_PAIR
                    " and paste the .pub file.");
    text = text_trim(c, text_unix_lines(c, text));
    if (!*text)
        return fail(c, E_INVALID, "Paste your public key, or choose its file.");
    if (strstr(text, "BEGIN SSH2 PUBLIC KEY"))
        return parse_rfc4716(c, text, key);
    if (strstr(text, "-----BEGIN"))
        return fail(c, E_INVALID, "This is in PEM format, not SSH's. Convert it with ssh-keygen -i -m PKCS8 -f FILE.");
    /* echo in Windows' cmd keeps the quotation marks. */
    if (strlen(text) > 2 && strchr("\"'`", *text) && text[strlen(text) - 1] == *text)
        text = text_from(c, text + 1, strlen(text) - 2);
    return parse_line(c, text, key);
}
