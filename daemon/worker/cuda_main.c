#include "daemon/worker/cuda_gpus.h"
#include "daemon/worker/cuda_precompile.h"
#include "daemon/worker/device.h"

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], PRECOMPILE_FLAG) == 0)
        return precompile_main(argv[2], argv[3]);
    return argc == 2 && strcmp(argv[1], "--list") == 0 ? cuda_gpus_list() : worker_main(&cuda_device);
}
