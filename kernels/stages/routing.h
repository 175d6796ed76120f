/* How a stage with a table of filters or delays deals the table's rows to the cells of an item. */
#pragma once

#include "base/util.h"

/* Output cell c is made from input cell c / fan_out, with row c / stride % rows. */
struct routing {
    int rows, stride, fan_out;
};

/* Every row acts on every cell, and they make a new last axis. */
static inline struct routing routing_fan(int64_t rows)
{
    struct routing routing = {(int)rows, 1, (int)rows};
    return routing;
}

/* Row i serves index i of an axis whose indices are `stride` cells apart. */
static inline struct routing routing_along(int64_t rows, int64_t stride)
{
    struct routing routing = {(int)rows, (int)stride, 1};
    return routing;
}

PORTABLE int routing_row(struct routing routing, int cell)
{
    return routing.rows == 1 ? 0 : (int)((unsigned)cell / (unsigned)routing.stride % (unsigned)routing.rows);
}

PORTABLE int routing_source(struct routing routing, int cell)
{
    return routing.fan_out == 1 ? cell : (int)((unsigned)cell / (unsigned)routing.fan_out);
}
