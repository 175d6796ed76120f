/* The layouts that programs and peers built against a release rely on. A struct may gain fields at its end;
 * no offset or constant here may ever change. */
#include "tests/unit/unit.h"

#include "client/wire/messages.h"
#include "client/wire/packet.h"
#include "gpudsp.h"

struct pin {
    const char *field;
    size_t actual, promised;
};

static void check(const char *type, const struct pin *pins)
{
    for (; pins->field; pins++)
        if (pins->actual != pins->promised)
            fail_msg("struct %s: %s is %zu, not %zu", type, pins->field, pins->actual, pins->promised);
}

#define AT(field, offset) ((struct pin){#field, offsetof(layout, field), offset})
#define LAYOUT(type, bytes, ...)                                                                             \
    do {                                                                                                     \
        typedef struct type layout;                                                                          \
        check(#type, (struct pin[]){{"its size", sizeof(layout), bytes}, __VA_ARGS__, {0}});                 \
    } while (0)

static void public_structs(void **state)
{
    (void)state;
    LAYOUT(gpudsp_options, 32, AT(size, 0), AT(socket, 8), AT(daemon, 16), AT(flags, 24));
    LAYOUT(gpudsp_array, 64, AT(size, 0), AT(name, 8), AT(values, 16), AT(is_complex, 24), AT(rank, 28),
           AT(shape, 32));
    LAYOUT(gpudsp_input, 112, AT(size, 0), AT(format, 8), AT(out_format, 16), AT(rate, 24), AT(center, 32),
           AT(channels, 40), AT(channel_axis, 44), AT(arrays, 48), AT(array_count, 56), AT(unit, 64),
           AT(item, 72), AT(name, 80), AT(levels, 88), AT(level_count, 96), AT(drop_first, 104),
           AT(drop_last, 108));
    LAYOUT(gpudsp_format, 48, AT(size, 0), AT(name, 8), AT(kind, 24), AT(bits, 28), AT(is_complex, 32),
           AT(is_big_endian, 36), AT(is_packed, 40));
    LAYOUT(gpudsp_gpu_memory, 48, AT(size, 0), AT(fd, 8), AT(bytes, 16), AT(gpu_uuid, 24), AT(data, 40));
    LAYOUT(gpudsp_output, 24, AT(size, 0), AT(name, 8), AT(format, 16));
    LAYOUT(gpudsp_plan_info, 144, AT(input_format, 0), AT(input_item_bytes, 8), AT(input_rate, 16),
           AT(output_format, 24), AT(output_item_bytes, 32), AT(output_rate, 40), AT(output_center, 48),
           AT(output_unit, 56), AT(output_rank, 64), AT(look_ahead, 72), AT(chain, 80), AT(input_center, 88),
           AT(output_per_input, 96), AT(searched_rank, 104), AT(input_count, 108), AT(output_count, 112),
           AT(warnings, 120), AT(memory_bytes, 128), AT(input_pack_items, 136));
    LAYOUT(gpudsp_port, 144, AT(name, 0), AT(format, 8), AT(item_bytes, 16), AT(rate, 24), AT(center, 32),
           AT(unit, 40), AT(rank, 48), AT(searched_rank, 52), AT(item, 56), AT(main_input, 64),
           AT(look_ahead, 72), AT(per_input, 80), AT(delay, 88), AT(band_low, 96), AT(band_high, 104),
           AT(frequency_sign, 112), AT(frequency_offset, 120), AT(pack_items, 128), AT(item_samples, 136));
    LAYOUT(gpudsp_axis, 32, AT(name, 0), AT(unit, 8), AT(length, 16), AT(origin, 24));
    LAYOUT(gpudsp_region, 24, AT(buffer, 0), AT(offset, 8), AT(bytes, 16));
    LAYOUT(gpudsp_job, 176, AT(size, 0), AT(plan, 8), AT(length, 16), AT(records, 24), AT(input, 32),
           AT(output, 56), AT(tag, 80), AT(priority, 88), AT(output_first, 96), AT(output_count, 104),
           AT(input_first, 112), AT(input_count, 120), AT(inputs, 128), AT(outputs, 136), AT(source, 144),
           AT(source_start, 152), AT(source_count, 160), AT(source_whence, 168));
    LAYOUT(gpudsp_source_options, 56, AT(size, 0), AT(name, 8), AT(input, 16), AT(keep_seconds, 24),
           AT(keep_items, 32), AT(utc_ns, 40), AT(is_shared, 48));
    LAYOUT(gpudsp_source_info, 48, AT(input, 0), AT(pack_items, 8), AT(oldest, 16), AT(next, 24),
           AT(utc_ns, 32), AT(is_shared, 40));
    LAYOUT(gpudsp_job_port, 56, AT(size, 0), AT(region, 8), AT(length, 32), AT(first, 40), AT(count, 48));
    LAYOUT(gpudsp_port_sizes, 48, AT(size, 0), AT(length, 8), AT(first, 16), AT(count, 24),
           AT(least_ring, 32), AT(best_ring, 40));
    LAYOUT(gpudsp_sizes, 72, AT(size, 0), AT(output_length, 8), AT(output_count, 16), AT(input_first, 24),
           AT(input_count, 32), AT(least_input_ring, 40), AT(least_output_ring, 48), AT(best_input_ring, 56),
           AT(best_output_ring, 64));
    LAYOUT(gpudsp_result, 568, AT(size, 0), AT(tag, 8), AT(status, 16), AT(underflow, 20), AT(items, 24),
           AT(clipped, 32), AT(non_finite, 40), AT(message, 48), AT(unequal_inputs, 560), AT(overflow, 564));
}

static void wire_structs(void **state)
{
    (void)state;
    LAYOUT(wire_header, 16, AT(type, 0), AT(flags, 2), AT(body_bytes, 4), AT(tail_bytes, 6), AT(id, 8));
    LAYOUT(wire_hello, 24, AT(magic, 0), AT(version, 4), AT(features, 8), AT(is_stopping, 16),
           AT(has_others, 20));
    LAYOUT(wire_error, 8, AT(code, 0), AT(unused, 4));
    LAYOUT(wire_buffer, 24, AT(gpu_bytes, 0), AT(gpu, 8));
    LAYOUT(wire_plan, 88, AT(format, 0), AT(out_format, 16), AT(rate, 32), AT(center, 40), AT(channels, 48),
           AT(channel_axis, 52), AT(chain_bytes, 56), AT(array_count, 60), AT(unit, 64), AT(input_count, 80),
           AT(output_count, 82), AT(port_bytes, 84));
    LAYOUT(wire_port_request, 104, AT(name, 0), AT(format, 32), AT(unit, 48), AT(rate, 64), AT(center, 72),
           AT(channels, 80), AT(channel_axis, 84), AT(item_bytes, 88), AT(level_count, 96),
           AT(drop_first, 100), AT(drop_last, 102));
    LAYOUT(wire_array, 40, AT(name_bytes, 0), AT(rank, 4), AT(is_complex, 6), AT(shape, 8));
    LAYOUT(wire_plan_info, 168, AT(input_format, 0), AT(output_format, 16), AT(output_unit, 32),
           AT(input_item_bytes, 48), AT(output_item_bytes, 56), AT(input_rate, 64), AT(output_rate, 72),
           AT(output_center, 80), AT(look_ahead, 88), AT(rank, 96), AT(axis_bytes, 100),
           AT(input_center, 104), AT(output_per_input, 112), AT(searched_rank, 120), AT(unused, 124),
           AT(chain_at, 128), AT(input_count, 136), AT(output_count, 138), AT(port_bytes, 140),
           AT(ports_at, 144), AT(warnings_at, 152), AT(memory_bytes, 160));
    LAYOUT(wire_port, 176, AT(name, 0), AT(format, 32), AT(unit, 48), AT(item_bytes, 64), AT(rate, 72),
           AT(center, 80), AT(look_ahead, 88), AT(per_input, 96), AT(main_input, 104), AT(first_axis, 108),
           AT(rank, 112), AT(searched_rank, 116), AT(item_at, 120), AT(delay, 128), AT(band_low, 136),
           AT(band_high, 144), AT(frequency_sign, 152), AT(frequency_offset, 160), AT(pack_items, 168));
    LAYOUT(wire_axis, 88, AT(name, 0), AT(unit, 24), AT(length, 40), AT(first, 48), AT(wrap, 56),
           AT(step, 64), AT(listed_at, 72), AT(origin, 80));
    LAYOUT(wire_region, 24, AT(buffer, 0), AT(offset, 8), AT(bytes, 16));
    LAYOUT(wire_job, 208, AT(plan, 0), AT(length, 8), AT(records, 16), AT(input_first, 24),
           AT(input_count, 32), AT(output_first, 40), AT(output_count, 48), AT(input, 56), AT(output, 80),
           AT(is_live, 104), AT(is_stream, 108), AT(further_inputs, 112), AT(further_outputs, 114),
           AT(port_bytes, 116), AT(listening, 120));
    LAYOUT(wire_listening, 88, AT(source, 0), AT(start, 64), AT(count, 72), AT(is_from_first, 80));
    LAYOUT(wire_job_port, 48, AT(length, 0), AT(first, 8), AT(count, 16), AT(region, 24));
    LAYOUT(wire_sizes, 72, AT(output_length, 0), AT(output_count, 8), AT(input_first, 16),
           AT(input_count, 24), AT(least_input_ring, 32), AT(least_output_ring, 40), AT(best_input_ring, 48),
           AT(best_output_ring, 56), AT(port_bytes, 64));
    LAYOUT(wire_port_sizes, 40, AT(length, 0), AT(first, 8), AT(count, 16), AT(least_ring, 24),
           AT(best_ring, 32));
    LAYOUT(wire_feed, 32, AT(input_valid, 0), AT(output_consumed, 8), AT(finished, 16), AT(unused, 20),
           AT(port, 24));
    LAYOUT(wire_progress, 32, AT(input_free, 0), AT(output_valid, 8), AT(port, 16), AT(output_skipped, 24));
    LAYOUT(wire_done, 40, AT(status, 0), AT(underflow, 4), AT(items, 8), AT(clipped, 16), AT(non_finite, 24),
           AT(unequal_inputs, 32), AT(overflow, 36));
    LAYOUT(wire_query, 32, AT(topic, 0), AT(plan, 16), AT(length, 24));
    LAYOUT(wire_switch, 16, AT(plan, 0), AT(at, 8));
    LAYOUT(wire_source, 160, AT(name, 0), AT(format, 64), AT(rate, 80), AT(center, 88), AT(item_bytes, 96),
           AT(pack_items, 104), AT(buffer, 112), AT(capacity, 120), AT(keep, 128), AT(valid, 136),
           AT(utc_ns, 144), AT(is_shared, 152), AT(port_bytes, 156));
    LAYOUT(wire_source_feed, 16, AT(valid, 0), AT(filled, 8));
    LAYOUT(wire_source_room, 8, AT(end, 0));
}

static void constants(void **state)
{
    (void)state;
    const int flags[] = {GPUDSP_UNKNOWN, GPUDSP_FOREVER, GPUDSP_START_IF_ABSENT, GPUDSP_START_PRIVATE,
                         GPUDSP_BATCH,   GPUDSP_LIVE,    GPUDSP_WRITABLE,        GPUDSP_READABLE,
                         GPUDSP_ENDED,   WIRE_TAKES_FD,  WIRE_TAIL_IN_FD,        WIRE_FEATURE_PORTS};
    const int types[] = {WIRE_HELLO,   WIRE_BUFFER_ADD, WIRE_BUFFER_DROP, WIRE_PLAN_ADD,   WIRE_PLAN_DROP,
                         WIRE_MEASURE, WIRE_JOB_START,  WIRE_JOB_FEED,    WIRE_JOB_CANCEL, WIRE_QUERY,
                         WIRE_REPLY,   WIRE_ERROR,      WIRE_PROGRESS,    WIRE_DONE};
    assert_memory_equal(flags, ((int[]){-1, -1, 1, 2, 0, 1, 1, 2, 4, 1, 2, 1}), sizeof flags);
    assert_memory_equal(types, ((int[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 128, 129, 130, 131}), sizeof types);
    const int live[] = {WIRE_FEATURE_LIVE, WIRE_JOB_SWITCH, WIRE_SOURCE_ADD,
                        WIRE_SOURCE_FEED,  WIRE_SOURCE_END, WIRE_SOURCE_FIND,
                        WIRE_SOURCE_ROOM,  GPUDSP_FROM_NOW, GPUDSP_FROM_FIRST};
    assert_memory_equal(live, ((int[]){4, 11, 12, 13, 14, 15, 132, 0, 1}), sizeof live);
    assert_int_equal(WIRE_FEATURE_PACKS, 2);
    assert_int_equal(WIRE_FEATURE_GPU_BUFFERS, 8);
    assert_int_equal(GPUDSP_EVEN_IF_STOPPING, 4);
    assert_int_equal(GPUDSP_INTERRUPTIBLE_PLANS, 8);
    assert_int_equal(GPUDSP_COPY_WITH_THREADS, 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(public_structs), cmocka_unit_test(wire_structs),
                                       cmocka_unit_test(constants)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
