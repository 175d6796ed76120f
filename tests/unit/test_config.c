#include "tests/unit/unit.h"

#include "daemon/config/config.h"

static void the_shipped_file_shows_the_defaults(void **state)
{
    (void)state;
    struct config *shipped, *defaults;
    struct error error;
    assert_int_equal(config_load(SOURCE_DIR "/config/gpudspd.yaml", &shipped, &error), 0);
    assert_int_equal(config_load(NULL, &defaults, &error), 0);
    assert_memory_equal(shipped, defaults, sizeof *shipped);
    config_destroy(shipped);
    config_destroy(defaults);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_shipped_file_shows_the_defaults)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
