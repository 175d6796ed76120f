/* What a device runs. One block of memory with no pointers: a plan's stages, and then their tables. */
#pragma once

#include "kernels/graph/graph.h"

struct plan_image {
    int64_t bytes;
    int64_t tables_offset;
    struct graph graph; /* whose `stages` is NULL here */
    struct stage stages[];
};

static inline struct graph plan_image_graph(const struct plan_image *image)
{
    struct graph graph = image->graph;
    graph.stages = (struct stage *)image->stages;
    return graph;
}

static inline const char *plan_image_tables(const struct plan_image *image)
{
    return (const char *)image + image->tables_offset;
}
