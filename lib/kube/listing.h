/* Reads one collection a page at a time, or one object. Its owner says when to ask for each. */
#pragma once

#include "lib/kube/api.h"

#define LISTING_AS_TABLE "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"

/* The caller fills the first part and zeroes the rest. It must not move while in use. */
struct listing {
    struct api api;
    const char *path;
    const char *name;   /* to select a single object, or NULL */
    const char *label;  /* a selector, or NULL */
    const char *accept; /* or NULL */
    int page_size;      /* these two are 0 for the default */
    int timeout_ms;
    void (*on_page)(const struct api_reply *reply, void *context);
    void *context;

    char *continuation; /* NULL before the first page, and after the last */
    struct api_call call;
};

/* Asks for the next page, or again for one that the server did not give. */
void listing_ask(struct listing *listing);

/* Drops the request, if there is one, and goes back to the first page. */
void listing_reset(struct listing *listing);

/* Appends a page's objects to the array, each with the kind that a list leaves out. */
void listing_add_items(const json_t *page, json_t *objects);

/* The path with the selectors, ready for one more parameter. */
const char *listing_query(struct arena *arena, const struct listing *listing);
