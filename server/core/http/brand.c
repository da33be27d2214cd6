#include "server/core/http/brand.h"

#include "base/file.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>

#define LEAST_CONTRAST 4.8 /* WCAG asks for 4.5 */

enum { MAX_LOGO_BYTES = 256 * 1024, WHITE = 0xffffff, BLACK = 0, DARK_CARD = 0x1a1f27, LIGHT_SUNKEN = 0xf0f2f5 };

struct brand brand;

bool setting_logo(struct ctx *c, const char *value, void *target)
{
    struct logo *logo = target;
    const char *path, *lower = text_lower(c, value);

    if (!*value)
        return true;
    logo->content_type = text_ends(lower, ".svg") ? "image/svg+xml" : text_ends(lower, ".png") ? "image/png" : NULL;
    return (logo->content_type || fail(c, E_INVALID, "must name a file that ends in .svg or .png"))
        && setting_path(c, value, (void *)&path) && file_read(c, AT_FDCWD, path, MAX_LOGO_BYTES, &logo->content);
}

bool setting_colour(struct ctx *c, const char *value, void *target)
{
    const char *digits = value + (*value == '#');

    return (!*value || (strlen(digits) == 6 && text_only(digits, DIGITS "abcdefABCDEF", 6))
            || fail(c, E_INVALID, "must be six hexadecimal digits, such as #8c1515"))
        && setting_text(c, digits, target);
}

/* So many hundredths of the way from one to the other. */
static unsigned mix(unsigned from, unsigned to, unsigned percent)
{
    unsigned mixed = 0;

    for (unsigned shift = 0; shift < 24; shift += 8)
        mixed |= (((from >> shift & 255) * (100 - percent) + (to >> shift & 255) * percent) / 100) << shift;
    return mixed;
}

/* WCAG's relative luminance, with the 0.05 that its ratio adds. */
static double luminance(unsigned colour)
{
    static const double weights[] = {0.0722, 0.7152, 0.2126};
    double sum = 0.05;

    for (unsigned i = 0; i < COUNT(weights); i++) {
        double part = (colour >> i * 8 & 255) / 255.0;

        sum += weights[i] * (part <= 0.04045 ? part / 12.92 : pow((part + 0.055) / 1.055, 2.4));
    }
    return sum;
}

static bool is_legible(unsigned text, unsigned background)
{
    return fmax(luminance(text), luminance(background)) / fmin(luminance(text), luminance(background))
        >= LEAST_CONTRAST;
}

static const char *scheme(struct ctx *c, unsigned colour, unsigned wash, unsigned background, unsigned toward)
{
    unsigned accent = colour;

    for (unsigned percent = 1; percent <= 100 && !(is_legible(accent, wash) && is_legible(accent, background));
         percent++)
        accent = mix(colour, toward, percent);
    return text_format(c, ":root { --accent: #%06x; --accent-wash: #%06x; }", accent, wash);
}

const char *brand_style(struct ctx *c)
{
    if (text_is_empty(brand.colour))
        return "";
    unsigned colour = (unsigned)strtoul(brand.colour, NULL, 16);
    return text_format(c, "%s\n@media (prefers-color-scheme: dark) { %s }\n",
                       scheme(c, colour, mix(colour, WHITE, 90), LIGHT_SUNKEN, BLACK),
                       scheme(c, colour, mix(colour, DARK_CARD, 85), DARK_CARD, WHITE));
}
