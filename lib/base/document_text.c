#include "lib/base/document_text.h"

#include <limits.h>
#include <sys/param.h>

int document_text_line(const struct document_text *text, size_t zero_based)
{
    const struct node *container = text->container;
    int line = (int)MIN(zero_based, INT_MAX / 4) + 1;
    if (!container)
        return line;
    return container->line + (container->style == STYLE_LITERAL ? line : 0);
}
