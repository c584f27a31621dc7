#include "lib/base/embedded.h"

#include "lib/base/document.h"

#include <assert.h>
#include <string.h>

json_t *embedded_parse(const char *yaml)
{
    static const struct source source = {"embedded", "/"};
    AUTO_ARENA struct arena arena = {0};
    struct document_text text = {.source = &source, .bytes = yaml, .length = strlen(yaml)};
    struct documents documents = {0};
    struct error err;
    bool is_parsed = document_parse(&arena, &text, &documents, &err);
    assert(is_parsed && documents.repeats.count == 0);
    json_t *objects = json_array();
    FOR_EACH(root, &documents.roots)
        json_array_append_new(objects, node_to_json(*root));
    return objects;
}
