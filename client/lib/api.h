/* What every public function leans on: the last error, and structs that carry their size. */
#pragma once

#include "base/error.h"
#include "gpudsp.h"

/* What gpudsp_error() gives. */
extern _Thread_local struct error last_error;

#define fail(code, ...) error_set(&last_error, code, __VA_ARGS__)
#define fail_no_memory() error_out_of_memory(&last_error)

/* What the library knows of a struct that starts with its size. */
struct sized_type {
    const char *name;
    size_t bytes;
    size_t least_bytes; /* in the release that first had it */
};

extern const struct sized_type sized_options, sized_array, sized_format, sized_gpu_memory, sized_input,
    sized_output, sized_job, sized_job_port, sized_sizes, sized_port_sizes, sized_result,
    sized_source_options;

/* Copy one from the caller, or to the caller. Fields that only one side has read as zero. */
int sized_read(const struct sized_type *type, void *ours, const void *theirs);
int sized_write(const struct sized_type *type, void *theirs, const void *ours);

/* The same for entry `index` of a list of the caller's, whose first entry has the size of each. */
int sized_read_entry(const struct sized_type *type, void *ours, const void *list, size_t index);
int sized_write_entry(const struct sized_type *type, void *list, size_t index, const void *ours);
