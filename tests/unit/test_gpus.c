/* Which GPU and which cores a CUDA worker takes, on a made-up host: one with MIG slices under a driver before
 * 570, and two NUMA nodes that hold the even and the odd cores. The linker sends the calls here. */
#include "tests/unit/unit.h"

#include <sched.h>
#include <string.h>

#include "daemon/worker/cuda_gpus.h"

#define SECOND_SLICE "MIG-11111111-2222-3333-4444-555555555555"
#define GPU_NODE 1

static cpu_set_t own_cores;
static int preferred_node;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
/* With nothing named, such a driver shows the first slice alone. */
cudaError_t __wrap_cudaGetDeviceCount(int *count)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    *count = !visible || strcmp(visible, SECOND_SLICE) == 0;
    return *count ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t __wrap_cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    assert_true(attribute == cudaDevAttrHostNumaId && device == 0);
    *value = GPU_NODE;
    return cudaSuccess;
}

int __wrap_numa_available(void)
{
    return 0;
}

int __wrap_numa_max_node(void)
{
    return 1;
}

int __wrap_numa_node_of_cpu(int core)
{
    return core % 2;
}

void __wrap_numa_set_preferred(int node)
{
    preferred_node = node;
}

int __wrap_sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *cores)
{
    assert_true(pid == 0 && bytes == sizeof own_cores);
    *cores = own_cores;
    return 0;
}

int __wrap_sched_setaffinity(pid_t pid, size_t bytes, const cpu_set_t *cores)
{
    assert_true(pid == 0 && bytes == sizeof own_cores);
    own_cores = *cores;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void a_slice_is_named_to_the_driver(void **state)
{
    (void)state;
    struct error error;
    assert_int_equal(cuda_gpus_take(SECOND_SLICE, &error), 0);
    assert_string_equal(getenv("CUDA_VISIBLE_DEVICES"), SECOND_SLICE);
    assert_int_equal(cuda_gpus_take("MIG-0", &error), -ENODEV);
    assert_string_equal(error.text, "there is no GPU MIG-0");
}

/* Each is a mask of the first eight cores. */
static unsigned cores_after_moving(unsigned given)
{
    CPU_ZERO(&own_cores);
    for (int core = 0; core < 8; core++)
        if (given >> core & 1)
            CPU_SET(core, &own_cores);
    preferred_node = -1;
    cuda_gpus_move_near(0);
    unsigned taken = 0;
    for (int core = 0; core < 8; core++)
        taken |= (unsigned)CPU_ISSET(core, &own_cores) << core;
    return taken;
}

static void a_worker_keeps_to_the_cores_that_it_was_given(void **state)
{
    (void)state;
    assert_int_equal(cores_after_moving(0xff), 0xaa);
    assert_int_equal(cores_after_moving(0x0f), 0x0a);
    assert_int_equal(preferred_node, GPU_NODE);
    assert_int_equal(cores_after_moving(0x05), 0x05);
    assert_int_equal(preferred_node, -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_slice_is_named_to_the_driver),
                                       cmocka_unit_test(a_worker_keeps_to_the_cores_that_it_was_given)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
