/* Decides how a simulated pod's containers behave once they start. */
#pragma once

#include "hooks/nodes/pod_obstacles.h"

#define COURSE_ANNOTATION "davit-simulate"

enum pod_course {
    COURSE_RUN,
    COURSE_SUCCEED,
    COURSE_FAIL,
    COURSE_CRASH,
    COURSE_UNREADY,
    COURSE_MISSPELT, /* the annotation names none of those above */
    COURSE_TEST,     /* of Helm's, which fails, as a pass would prove nothing */
    COURSE_KILLED,
};

enum pod_course pod_course_decide(struct pod_facts *facts);

/* The name of the Job that made the pod, or NULL. */
const char *pod_course_find_job(const json_t *pod);
