/* Which objects ask for the service CA's bundle, and where each kind gets it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Only ConfigMaps and APIServices may ask by the alpha annotation too. */
bool bundle_is_asked(const json_t *object);
bool bundle_is_asked_in_beta(const json_t *object);

/* Each changes the object in place. One that has no place for a bundle stays as it is. */
void bundle_put_in_config_map(json_t *object, const char *bundle);
void bundle_put_in_webhooks(json_t *object, const char *bundle);
void bundle_put_in_crd(json_t *object, const char *bundle);
void bundle_put_in_apiservice(json_t *object, const char *bundle);

/* The `want` of the ConfigMap that every namespace has. Its context is the bundle, or NULL if that
 * is someone else's to inject. */
json_t *bundle_want_published(const json_t *stored, void *bundle);
