#include "launcher/envtest/parent.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <string.h>

void parent_tidy_after(const char *folder)
{
    struct error err;
    if (folder && text_after(basename(folder), "k8s_test_framework_"))
        (void)file_remove_tree(folder, &err); /* there is nobody left to tell */
}
