#include "daemon/worker/device.h"

int main(void)
{
    return worker_main(&cpu_device);
}
