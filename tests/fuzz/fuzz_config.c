#include "tests/fuzz/fuzz.h"

#include "daemon/config/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct config *config;
    struct error error;
    if (config_parse((const char *)data, size, &config, &error) == 0)
        config_destroy(config);
    return 0;
}
