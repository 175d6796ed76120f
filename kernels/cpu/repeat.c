#include "kernels/cpu/cpu.h"

/* Fills `to` with copies of one item, twice as many at each turn. */
static void fill(char *to, const void *item, size_t item_size, int64_t count)
{
    memcpy(to, item, item_size);
    for (int64_t done = 1; done < count; done *= 2)
        memcpy(to + (size_t)done * item_size, to, (size_t)min64(done, count - done) * item_size);
}

int repeat_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    int64_t times = call->stage->reach.per, end = call->out_range.end;
    size_t item_size = (size_t)item_bytes(call->stage->in);
    for (int64_t record = 0; record < call->records; record++) {
        for (int64_t m = call->out_range.first, count; m < end; m += count) {
            count = min64(times - m % times, end - m);
            int64_t item = clamp64(m / times, call->in_range.first, call->in_range.end - 1);
            fill((char *)cpu_output(call, record, m), cpu_input(call, record, item), item_size, count);
        }
    }
    return 0;
}
