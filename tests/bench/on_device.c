/* on_device FORMAT CHANNELS CHAIN [FORMAT CHANNELS CHAIN ...]: the rate of each chain's production kernels,
 * unpacking included, over 256 MiB that is already on GPU 0. Chains may use @h (255 real taps) and @chirp
 * (8192 complex ones), @h:N or @chirp:N for N of them, and @h:RxN or @chirp:RxNxM for a table. One that
 * names `ref` gets that as a second input, with half of the bytes. An array is noise, unless a file of its
 * name holds its doubles. CHANNELS may also be an item's axes, as JSON. */
#include <stdlib.h>

#include "daemon/worker/cuda_gpus.h"
#include "kernels/cuda/cuda.h"
#include "kernels/graph/cost.h"
#include "kernels/plan/plan.h"

#define INPUT_BYTES (256 * MIB)
#define ARRAY_BYTES GIB
#define MOST_VALUES (1 << 22)
#define ROUNDS 9
#define MOST_FLOPS 1e12 /* a chain that fans out gets less input */

struct bench {
    struct cuda_lane lane;
    void *floats, *integers, *out, *tables;
    struct tally *tally;
    struct cuda_fft ffts[MOST_STAGES];
    cudaEvent_t marks[ROUNDS + 1];
    double taps[2 * MOST_VALUES], from_file[2 * MOST_VALUES];
};

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static cudaError_t upload_noise(void **to, uint32_t kept, uint32_t set)
{
    uint32_t *words = malloc(INPUT_BYTES);
    for (size_t i = 0; words && i < INPUT_BYTES / sizeof *words; i++)
        words[i] = (next_random() & kept) | set;
    cudaError_t status = words ? cudaMalloc(to, INPUT_BYTES) : cudaErrorMemoryAllocation;
    THEN(status, cudaMemcpy(*to, words, INPUT_BYTES, cudaMemcpyHostToDevice));
    free(words);
    return status;
}

static cudaError_t open_bench(struct bench *bench)
{
    for (size_t i = 0; i < ARRAY_LENGTH(bench->taps); i++)
        bench->taps[i] = (int32_t)next_random() * 0x1p-36;
    cudaError_t status = cuda_load_kernels();
    THEN(status, cuda_lane_open(&bench->lane, ARRAY_BYTES, 0));
    THEN(status, upload_noise(&bench->floats, 0x807fffff, 0x3f000000));
    THEN(status, upload_noise(&bench->integers, UINT32_MAX, 0));
    THEN(status, cudaMalloc(&bench->out, ARRAY_BYTES));
    THEN(status, cudaMalloc(&bench->tables, 256 * MIB));
    THEN(status, cudaMalloc((void **)&bench->tally, sizeof *bench->tally));
    for (int i = 0; i <= ROUNDS; i++)
        THEN(status, cudaEventCreate(&bench->marks[i]));
    return status;
}

/* In as few shards as the lane's arrays allow. */
static cudaError_t queue_all(struct bench *bench, const struct subgraph *whole, const uint8_t *fusions)
{
    int output = whole->outputs[0];
    int64_t length = whole->lengths[output], each = length;
    while (each > 1 && cost_of_items(whole, output, each).array_bytes > ARRAY_BYTES)
        each = divide_up(each, 2);
    struct array arrays[MOST_STAGES];
    void *ffts[MOST_STAGES];
    struct shard_call shard = {whole, arrays, bench->tables, 1, bench->tally, ffts};
    for (int k = 0; k < MOST_STAGES; k++)
        ffts[k] = &bench->ffts[k];
    char *noise = whole->stages->out.format.kind == FORMAT_FLOAT ? bench->floats : bench->integers;
    for (int i = 0; i < whole->given_count; i++)
        arrays[whole->members[i]] = (struct array){
            noise + i * (INPUT_BYTES / whole->given_count), {0, whole->lengths[0]}, whole->stages->out};
    for (int64_t first = 0; first < length; first += each) {
        arrays[output] = (struct array){bench->out, {first, min64(first + each, length)}};
        if (!cuda_run(&bench->lane, fusions, &shard))
            return cudaErrorLaunchFailure;
    }
    return cudaGetLastError();
}

static int compare(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static cudaError_t time_plan(struct bench *bench, const struct plan_image *image, double *samples_per_second)
{
    struct graph graph = plan_image_graph(image);
    struct item item = graph.stages->out;
    int64_t lengths[MOST_STAGES], length = INPUT_BYTES / item_bytes(item) / graph.input_count;
    uint8_t fusions[MOST_STAGES];
    struct subgraph whole;
    int output = graph.outputs[0];
    passes_fuse_kernels(&graph, cuda_traits, fusions);
    subgraph_of_stage(&whole, &graph, lengths, output);
    do {
        for (int i = 0; i < graph.input_count; i++)
            lengths[i] = length;
        graph_lengths(&graph, lengths);
        length /= 2;
    } while (cost_of_items(&whole, output, lengths[output]).flops > MOST_FLOPS);
    float ms[ROUNDS] = {0};
    cudaError_t status = cudaMemcpy(bench->tables, plan_image_tables(image),
                                    (size_t)(image->bytes - image->tables_offset), cudaMemcpyHostToDevice);
    for (int k = 0; k < graph.count; k++)
        if (cuda_needs_fft(&graph.stages[k]) &&
            !cuda_fft_make(&bench->lane, (int)graph.stages[k].fft_size, bench->lane.stream, &bench->ffts[k]))
            status = cudaErrorMemoryAllocation;
    for (int i = 0; i <= ROUNDS; i++) {
        THEN(status, queue_all(bench, &whole, fusions));
        THEN(status, cudaEventRecord(bench->marks[i], bench->lane.stream));
    }
    THEN(status, cudaStreamSynchronize(bench->lane.stream));
    for (int i = 0; i < ROUNDS; i++)
        THEN(status, cudaEventElapsedTime(&ms[i], bench->marks[i], bench->marks[i + 1]));
    for (int k = 0; k < graph.count; k++)
        cuda_fft_destroy(&bench->ffts[k], bench->lane.stream);
    qsort(ms, ROUNDS, sizeof *ms, compare);
    *samples_per_second = (double)(lengths[0] * item.cells) * 1e3 / ms[ROUNDS / 2];
    return status;
}

static int measure(struct bench *bench, char **words, struct error *error)
{
    char name[32] = "";
    const char *at = strchr(words[2], '@');
    snprintf(name, sizeof name, "%.*s", at ? (int)strcspn(at + 1, " |") : 0, at ? at + 1 : "");
    bool is_chirp = *name == 'c';
    struct named_array array = {name, bench->taps, {is_chirp ? 8192 : 255}, !strchr(name, ':'), is_chirp};
    int64_t room = MOST_VALUES;
    for (char *rest = strchr(name, ':'); rest && *rest && array.rank < 3; room /= array.shape[array.rank++])
        array.shape[array.rank] = clamp64(strtol(rest + 1, &rest, 10), 1, room);
    FILE *file = fopen(name, "rb");
    if (file && fread(bench->from_file, 1, sizeof bench->from_file, file) > 0)
        array.values = bench->from_file;
    if (file)
        fclose(file);
    struct plan_request request =
        plan_request_of(words[2], words[0], 1e6, max64(strtol(words[1], NULL, 10), 1));
    request.inputs[0].item = *words[1] == '[' ? words[1] : "";
    request.arrays = &array;
    request.array_count = at ? 1 : 0;
    if (strstr(words[2], "ref")) {
        request.inputs[request.input_count++] = request.inputs[0];
        request.inputs[1].name = "ref";
    }
    struct plan *plan;
    struct plan_image *image;
    double rate = 0;
    if (plan_compile(&request, &plan, &image, error) < 0)
        return error->code;
    int status = cuda_check(time_plan(bench, image, &rate), -EIO, "timing", error);
    if (status == 0)
        printf("%8.3f GS/s  %-5s %3s  %s\n", rate / 1e9, words[0], words[1], words[2]);
    plan_destroy(plan);
    free(image);
    return status;
}

int main(int argc, char **argv)
{
    static struct bench bench;
    struct error error;
    int status = cuda_check(open_bench(&bench), -EIO, "opening the GPU", &error);
    for (int i = 1; i + 2 < argc && status == 0; i += 3)
        status = measure(&bench, argv + i, &error);
    if (status < 0)
        fprintf(stderr, "on_device: %s\n", error.text);
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
