/* Sorts kube-apiserver's replies by what a hook should do about them. */
#pragma once

#include "lib/kube/api.h"

enum reply_kind {
    REPLY_DONE,
    REPLY_ABSENT,
    REPLY_CONFLICT,
    REPLY_TERMINATING, /* the namespace takes no new objects */
    REPLY_REFUSED,     /* because of this object, so that others may well be accepted */
    REPLY_FORBIDDEN,   /* to davit's user */
    REPLY_BUSY,        /* the server asks for another try */
    REPLY_UNAVAILABLE, /* most often an aggregated API whose server is not up */
    REPLY_FAILED,
};

enum reply_kind reply_kind(const struct api_reply *reply);

/* Whether a write has met another's: its object exists already, has changed or is gone. */
bool reply_is_race(const struct api_reply *reply);

/* Whether the path is unknown to the server, and not only the object. */
bool reply_lacks_kind(const struct api_reply *reply);

/* Whether the server's message may hold values of the object that was sent. */
bool reply_may_quote(const struct api_reply *reply);

/* Whether a read is of an object that does not exist, or has a name that nothing can have. */
bool reply_finds_nothing(const struct api_reply *reply);
