/* The closed forms of a stage's reach. */
#include "tests/unit/unit.h"

static const char *const chains[] = {
    "conj",
    "resample up=7 down=3",
    "resample up=5 down=2 taps=1,2",
    "decimate factor=9 taps=1",
    "fir cutoff=100k width=30k | decimate factor=3 | fm_demod",
    "frame size=4 hop=11 center=true",
    "channelize size=4 depth=3 hop=3 | integrate count=37",
    "integrate count=all",
    "repeat count=5 | delay samples=-7",
    "integrate count=700 | fir taps=1,2,3 | integrate count=all",
};

static void closed_forms_agree_with_brute_force(void **state)
{
    (void)state;
    for (size_t c = 0; c < ARRAY_LENGTH(chains); c++) {
        struct plan *plan = plan_of(chains[c]);
        for (int trial = 0; trial < 2000; trial++) {
            const struct reach *reach = &plan->graph.stages[1 + trial % (plan->graph.count - 1)].reach;
            if (reach->step == ENDLESS)
                continue;
            int64_t first = random_between(0, 3000), count = random_between(1, 900),
                    inputs = random_between(0, 3000);
            assert_true(range_count(reach_input(reach, (struct range){first, first + count})) <=
                        reach_span(reach, count));
            int64_t settled = 0;
            while (settled < reach_length(reach, inputs) &&
                   reach_input(reach, (struct range){settled, settled + 1}).end <= inputs)
                settled++;
            assert_int_equal(reach_settled(reach, inputs), settled);
        }
        plan_destroy(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(closed_forms_agree_with_brute_force)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
