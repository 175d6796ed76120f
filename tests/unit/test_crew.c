/* Copies that threads share. */
#include "tests/unit/unit.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/crew.h"

#define ROOM (6 * MIB)

static char source[ROOM];

static int start(void **crew)
{
    for (int64_t i = 0; i < ROOM; i++)
        source[i] = (char)random_between(1, 127);
    setenv("GPUDSP_COPY_THREADS", "5", 1);
    return (*crew = crew_create()) == NULL;
}

static int end(void **crew)
{
    crew_destroy(*crew);
    return 0;
}

/* Whether just those bytes arrive. */
static bool copies(struct crew *crew, int64_t to, int64_t from, int64_t bytes)
{
    char *target = calloc(1, ROOM);
    crew_copy(crew, target + to, source + from, (size_t)bytes);
    crew_populate(crew, target + to, (size_t)bytes);
    bool is_right = memcmp(target + to, source + from, (size_t)bytes) == 0 && target[to - 1] == 0 &&
                    target[to + bytes] == 0;
    free(target);
    return is_right;
}

static void any_length_at_any_alignment(void **crew)
{
    for (int i = 0; i < 60; i++) {
        int64_t bytes = i < 20 ? (i % 2 ? 2 * MIB : 256 * KIB) - 10 + i : random_between(0, 5 * MIB);
        assert_true(copies(*crew, random_between(1, 200), random_between(0, 200), bytes));
    }
    assert_true(copies(NULL, 1, 2, 3 * MIB));
}

static void *copy_often(void *crew)
{
    bool is_right = true;
    for (int i = 0; i < 20; i++)
        is_right &= copies(crew, 1 + i, i, 3 * MIB + i);
    return is_right ? crew : NULL;
}

static void threads_may_ask_at_once(void **crew)
{
    pthread_t threads[3];
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, copy_often, *crew), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++) {
        void *outcome;
        pthread_join(threads[i], &outcome);
        assert_non_null(outcome);
    }
}

static int fail_at(void *place, int64_t first, int64_t bytes)
{
    return first <= *(int64_t *)place && *(int64_t *)place < first + bytes ? EIO : 0;
}

static void any_pieces_failure_is_given_and_then_forgotten(void **crew)
{
    for (int64_t place = 0; place <= ROOM; place += ROOM / 16)
        assert_int_equal(crew_run(*crew, ROOM, fail_at, &place), place < ROOM ? EIO : 0);
}

static void a_forked_child_works_alone(void **crew)
{
    int status;
    assert_true(copies(*crew, 1, 0, 4 * MIB) && crew_has_helpers(*crew));
    pid_t child = fork();
    if (child == 0) {
        bool is_right = !crew_has_helpers(*crew) && copies(*crew, 1, 0, 4 * MIB);
        crew_destroy(*crew);
        _exit(!is_right);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_length_at_any_alignment),
                                       cmocka_unit_test(threads_may_ask_at_once),
                                       cmocka_unit_test(any_pieces_failure_is_given_and_then_forgotten),
                                       cmocka_unit_test(a_forked_child_works_alone)};
    return cmocka_run_group_tests(tests, start, end);
}
