#include "daemon/worker/cuda_gpus.h"
#include "daemon/worker/device.h"

int main(int argc, char **argv)
{
    return argc == 2 && strcmp(argv[1], "--list") == 0 ? cuda_gpus_list() : worker_main(&cuda_device);
}
