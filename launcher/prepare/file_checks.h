/* Checks of the files that a config names. Each takes a path with its origin, and adds a finding
 * for what is wrong with the file. None of them quotes a file's content. */
#pragma once

#include "flags/plan.h"

void file_check_readable(struct findings *findings, const struct value *path);
/* A file or folder that a child will write to, and make if it must. */
void file_check_writable(struct findings *findings, const struct value *path);

/* Those that take the plan add each certificate to its list. */
void file_check_authorities(struct plan *plan, const struct value *path);
void file_check_private_key(struct findings *findings, const struct value *path);
void file_check_verifying_key(struct findings *findings, const struct value *path);
void file_check_kubeconfig(struct plan *plan, const struct value *path);
void file_check_pair(struct plan *plan, const struct value *certificate, const struct value *key);
