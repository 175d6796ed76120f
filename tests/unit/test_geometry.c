/* Properties of the geometry, and of jobs whose shards finish in any order. */
#include "tests/unit/unit.h"

#include "daemon/schedule/job.h"

static const char *const chains[] = {
    "conj",
    "resample up=7 down=3",
    "resample up=5 down=2 taps=1,2",
    "decimate factor=9 taps=1",
    "fir cutoff=100k width=30k | decimate factor=3 | fm_demod",
    "frame size=4 hop=11 center=true",
    "channelize size=4 depth=3 hop=3 | integrate count=37",
    "integrate count=all",
    "integrate count=700 | fir taps=1,2,3 | integrate count=all",
};

static void closed_forms_agree_with_brute_force(void **state)
{
    (void)state;
    for (size_t c = 0; c < ARRAY_LENGTH(chains); c++) {
        struct plan *plan = plan_of(chains[c]);
        for (int trial = 0; trial < 2000; trial++) {
            const struct reach *reach = &plan->stages[trial % plan->stage_count].reach;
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

#define IN_FLIGHT 6
#define MOST_SLOTS 65536

/* Each slot of each ring holds the position of the item that was last written to it. */
struct model {
    struct job job;
    int64_t slots[8][MOST_SLOTS];
    struct shard shards[IN_FLIGHT];
    bool flying[IN_FLIGHT];
    int64_t fed, consumed, total;
};

static int64_t *slot(struct model *model, int ring, int64_t position)
{
    assert_in_range(model->job.rings[ring].capacity, 1, MOST_SLOTS);
    return &model->slots[ring][position % model->job.rings[ring].capacity];
}

/* A device may read and write at any time before it reports, so this is checked at both ends of a flight. */
static void touch(struct model *model, const struct shard *shard)
{
    const struct segment *segment = &model->job.segments[shard->segment];
    const struct worker_shard *order = &shard->order;
    int64_t record = model->job.extent.records == 1
                         ? 0
                         : shard->cut / range_count(segment->folds ? segment->in : segment->out);
    int64_t first = record * range_count(segment->in) + order->in_range.first - segment->in.first;
    for (int64_t i = 0; i < order->records * range_count(order->in_range); i++)
        assert_int_equal(*slot(model, shard->segment, first + i), first + i);
    for (int64_t i = 0; i < order->records * range_count(order->out_range); i++)
        *slot(model, shard->segment + 1, shard->written + i) = shard->written + i;
}

/* Does one thing at random, and returns whether it could be done. */
static bool act(struct model *model, int64_t choice)
{
    struct job *job = &model->job;
    struct error error;
    if (choice < IN_FLIGHT) {
        struct shard *shard = &model->shards[choice];
        if (!model->flying[choice] && !job_cut(job, shard))
            return false;
        touch(model, shard);
        if (model->flying[choice])
            job_complete(job, shard);
        model->flying[choice] ^= true;
        return true;
    }
    int64_t room = min64(ring_free(job->rings) + job->rings->capacity, model->total) - model->fed;
    int64_t ready = job_output_valid(job) - model->consumed;
    bool finishes = model->fed == model->total && !job->finished;
    for (int64_t n = choice == IN_FLIGHT ? random_between(room > 0, room) : 0; n > 0; n--, model->fed++)
        *slot(model, 0, model->fed) = model->fed;
    for (int64_t n = choice > IN_FLIGHT ? random_between(ready > 0, ready) : 0; n > 0; n--, model->consumed++)
        assert_int_equal(*slot(model, job->segment_count, model->consumed), model->consumed);
    assert_int_equal(job_feed(job, model->fed, model->consumed, finishes || job->finished, &error), 0);
    return finishes || (choice == IN_FLIGHT ? room : ready) > 0;
}

static void run_model(struct model *model, const struct plan *plan)
{
    struct error error;
    int64_t length = random_between(0, 3) ? random_between(0, 9000) : random_between(0, 30);
    int64_t records = random_between(0, 1) ? 1 : random_between(2, 5), lengths[MOST_STAGES + 1];
    struct extent extent = {
        records == 1 && random_between(0, 1) ? ENDLESS : length, records, {0, ENDLESS}, {0, ENDLESS}};
    struct shard_policy policy = {random_between(1, 4000), MIB, 1e9, IN_FLIGHT, random_between(0, 1)};
    *model = (struct model){.total = length * records};
    assert_int_equal(job_init(&model->job, plan, extent, policy, &error), 0);
    struct job_sizes sizes = job_measure(&model->job);
    struct ring in = {.capacity = sizes.least_input_ring + random_between(0, 1) * random_between(0, 9000)};
    struct ring out = {.capacity = sizes.least_output_ring * random_between(1, 50)};
    assert_int_equal(job_attach(&model->job, in, out, true, &error), 0);

    for (bool moved = true; moved;) {
        int64_t choice = random_between(0, IN_FLIGHT + 1);
        moved = false;
        for (int i = 0; i < IN_FLIGHT + 2 && !moved; i++)
            moved = act(model, (choice + i) % (IN_FLIGHT + 2));
    }
    assert_true(job_is_complete(&model->job));
    slice_make(plan->stages, plan->stage_count, length, lengths);
    assert_int_equal(model->consumed, records * lengths[plan->stage_count]);
    job_release(&model->job);
}

static void jobs_never_stall_or_overwrite_what_is_needed(void **state)
{
    (void)state;
    static struct model model;
    for (size_t c = 0; c < ARRAY_LENGTH(chains); c++) {
        struct plan *plan = plan_of(chains[c]);
        for (int trial = 0; trial < 60; trial++)
            run_model(&model, plan);
        plan_destroy(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(closed_forms_agree_with_brute_force),
                                       cmocka_unit_test(jobs_never_stall_or_overwrite_what_is_needed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
