#include "lib/base/lookalike.h"

#include "lib/base/text.h"

#include <string.h>

/* clang-format off */
#define ROW(code, name, is_blank) {0x##code, is_blank, name " (U+" #code ")"}
static const struct {
    uint32_t code;
    bool is_blank;
    const char *name;
} lookalikes[] = {
    ROW(00A0, "a no-break space", true),
    ROW(00AD, "a soft hyphen", true),
    ROW(2002, "an en space", true),
    ROW(2003, "an em space", true),
    ROW(2007, "a figure space", true),
    ROW(2009, "a thin space", true),
    ROW(200A, "a hair space", true),
    ROW(200B, "a zero-width space", true),
    ROW(200C, "a zero-width non-joiner", true),
    ROW(200D, "a zero-width joiner", true),
    ROW(200E, "a left-to-right mark", true),
    ROW(200F, "a right-to-left mark", true),
    ROW(202F, "a narrow no-break space", true),
    ROW(2060, "a word joiner", true),
    ROW(3000, "an ideographic space", true),
    ROW(FEFF, "a byte-order mark", true),
    ROW(2010, "a typographic hyphen", false),
    ROW(2011, "a no-break hyphen", false),
    ROW(2013, "an en dash", false),
    ROW(2014, "an em dash", false),
    ROW(2212, "a minus sign", false),
    ROW(2018, "a curly quote", false),
    ROW(2019, "a curly quote", false),
    ROW(201C, "a curly quote", false),
    ROW(201D, "a curly quote", false),
    ROW(FF1A, "a full-width colon", false),
};
/* clang-format on */

struct lookalike lookalike_find(const char *text, size_t length)
{
    for (size_t offset = 0; offset < length; offset++) {
        uint32_t code = 0;
        size_t size =
            (unsigned char)text[offset] > 0xc0 ? text_read_character(text + offset, &code) : 0;
        for (size_t i = 0; size > 0 && i < COUNT_OF(lookalikes); i++)
            if (lookalikes[i].code == code)
                return (struct lookalike){lookalikes[i].name, offset, size, lookalikes[i].is_blank};
    }
    return (struct lookalike){0};
}
