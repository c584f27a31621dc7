/* What `init --production` adds to a new config. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#define PRODUCTION_ENCRYPTION_FILE "pki/encryption.yaml"

/* Lines to go below apiServerArguments, and then whole sections. Both paths are printable. */
void production_add_settings(struct buffer *config, const char *encryption_file,
                             const char *audit_log);

/* An EncryptionConfiguration with a new key. */
bool production_make_encryption(struct arena *arena, const char **text, struct error *err);
