/* The ends of a picture's scale of decibels, as --db-range gives them. */
#pragma once

#include <stdbool.h>

struct db_range {
    bool is_given;
    bool is_below_peak; /* the ends count from the picture's highest value */
    double low, high;
};
