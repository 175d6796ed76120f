/* The GPUs that this process can see, which CUDA_VISIBLE_DEVICES may have narrowed. */
#pragma once

#include <cuda_runtime_api.h>

#include "base/error.h"
#include "base/gpu_uuid.h"

/* Runs the next CUDA call unless an earlier one has failed. */
#define THEN(status, call) ((status) = (status) ? (status) : (call))

/* The ordinal of "0", "GPU-<uuid>" or "MIG-<uuid>", or an error. */
int cuda_gpus_find(const char *name, struct error *error);

/* The same, for a process that wants no other GPU and has made no CUDA call yet. */
int cuda_gpus_take(const char *name, struct error *error);

struct gpu_uuid cuda_gpus_uuid(int ordinal);

/* Runs this process on the NUMA node nearest to the GPU, and has it prefer that node's memory. */
void cuda_gpus_move_near(int ordinal);

/* Prints a line for each GPU, or else why there are none, and returns an exit status. Between tabs, a line
 * has the GPU's two names, its free bytes, and why it cannot be opened if that is so. */
int cuda_gpus_list(void);

/* Says what went wrong in `doing`, and returns `code`; or returns 0 if nothing did. */
int cuda_check(cudaError_t status, int code, const char *doing, struct error *error);
