/* Tells whether a secret is the one that kube-apiserver encrypted a value with. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `provider` starts with the provider's name and a colon, and `secret` is in base64. `bytes` follow
 * the value's prefix. Only their start is decrypted, to see whether it is an object's. It is true
 * for a provider whose secrets davit does not have. */
bool decryption_works(const char *provider, const char *secret, const char *bytes, size_t length);
