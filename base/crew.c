#include "base/crew.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/clock.h"
#include "base/pages.h"
#include "base/util.h"

#define MOST_THREADS 64
#define MOST_THREADS_BY_DEFAULT 12 /* more gain little, since the memory is then the limit */
#define LEAST_SHARED_BYTES (256 * KIB)
#define LEAST_UNCACHED_BYTES (2 * MIB) /* less is likely to be read again while it is in a cache */
#define PIECE_BYTES (64 * KIB)
#define SPIN_NS (200 * MICROSECOND_NS) /* the next copy usually comes sooner than a sleeper would wake */
#define LINE_BYTES 64
#define PREFETCH_BYTES 2048

struct crew {
    pid_t owner;
    int most_helpers, helper_count;
    pthread_t helpers[MOST_THREADS];
    atomic_bool is_busy;

    pthread_mutex_t lock; /* only for sleeping and waking */
    pthread_cond_t has_pieces, has_finished;
    int sleepers;
    bool is_ending;

    /* The present copy. Only a thread that has taken one of its pieces may read these. */
    crew_work *work;
    void *context;
    int64_t bytes, stretches, pieces_in_stretch;

    atomic_int_fast64_t untaken, unfinished; /* pieces */
    atomic_int error_number;
};

/* ---- Working ---- */

/* Pieces that are taken one after another lie in different stretches of the copy. Threads that met in one
 * huge page of a new array would each clear a page for it. */
static void do_piece(struct crew *crew, int64_t number)
{
    int64_t piece = number % crew->stretches * crew->pieces_in_stretch + number / crew->stretches;
    int64_t first = piece * PIECE_BYTES, bytes = min64(PIECE_BYTES, crew->bytes - first);
    int error_number = bytes > 0 && !crew->error_number ? crew->work(crew->context, first, bytes) : 0;
    if (error_number)
        crew->error_number = error_number;
}

static void take_pieces(struct crew *crew)
{
    for (int_fast64_t left; (left = crew->untaken) > 0;) {
        if (!atomic_compare_exchange_weak(&crew->untaken, &left, left - 1))
            continue;
        do_piece(crew, crew->stretches * crew->pieces_in_stretch - left);
        if (--crew->unfinished > 0)
            continue;
        pthread_mutex_lock(&crew->lock);
        pthread_cond_signal(&crew->has_finished);
        pthread_mutex_unlock(&crew->lock);
    }
}

/* Returns false if the crew is ending instead. */
static bool wait_for_pieces(struct crew *crew)
{
    for (int64_t until_ns = clock_now_ns() + SPIN_NS; clock_now_ns() < until_ns; sched_yield())
        if (crew->untaken > 0)
            return true;
    pthread_mutex_lock(&crew->lock);
    crew->sleepers++;
    if (crew->untaken == 0 && !crew->is_ending)
        pthread_cond_wait(&crew->has_pieces, &crew->lock);
    crew->sleepers--;
    bool goes_on = !crew->is_ending;
    pthread_mutex_unlock(&crew->lock);
    return goes_on;
}

static void wait_until_finished(struct crew *crew)
{
    for (int64_t until_ns = clock_now_ns() + SPIN_NS; clock_now_ns() < until_ns; sched_yield())
        if (crew->unfinished == 0)
            return;
    pthread_mutex_lock(&crew->lock);
    while (crew->unfinished > 0)
        pthread_cond_wait(&crew->has_finished, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}

static void *help(void *crew)
{
    pthread_setname_np(pthread_self(), "gpudsp-copy");
    while (wait_for_pieces(crew))
        take_pieces(crew);
    return NULL;
}

/* If the system refuses a thread, the others do its share. */
static void start_helpers(struct crew *crew, int64_t count)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    /* A fault has to reach the program's handler, as it would from memcpy(). */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    while (crew->helper_count < count &&
           pthread_create(&crew->helpers[crew->helper_count], NULL, help, crew) == 0)
        crew->helper_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool crew_has_helpers(const struct crew *crew)
{
    return crew && crew->most_helpers > 0 && crew->owner == getpid();
}

int crew_run(struct crew *crew, int64_t bytes, crew_work *work, void *context)
{
    if (bytes < LEAST_SHARED_BYTES || !crew_has_helpers(crew) || atomic_exchange(&crew->is_busy, true))
        return work(context, 0, bytes);
    int64_t pieces = divide_up(bytes, PIECE_BYTES), helpers = min64(crew->most_helpers, pieces - 1);
    if (crew->helper_count < helpers)
        start_helpers(crew, helpers);
    crew->work = work;
    crew->context = context;
    crew->bytes = bytes;
    crew->stretches = helpers + 1;
    crew->pieces_in_stretch = divide_up(pieces, crew->stretches);
    crew->error_number = 0;
    crew->unfinished = crew->stretches * crew->pieces_in_stretch;
    pthread_mutex_lock(&crew->lock);
    crew->untaken = crew->unfinished;
    int64_t awake = crew->helper_count - crew->sleepers;
    pthread_mutex_unlock(&crew->lock);
    for (; awake < helpers; awake++)
        pthread_cond_signal(&crew->has_pieces);

    take_pieces(crew);
    wait_until_finished(crew);
    int error_number = crew->error_number;
    crew->is_busy = false;
    return error_number;
}

/* ---- Copying memory ---- */

struct copy {
    char *to;
    const char *from;
};

static int copy_piece(void *context, int64_t first, int64_t bytes)
{
    const struct copy *copy = context;
    memcpy(copy->to + first, copy->from + first, (size_t)bytes);
    return 0;
}

/* It stores past the caches, where the processor can. A line is then not read before it is written, and a GPU
 * need not fetch it from a core. memcpy() does so only for far more than a piece. */
static int copy_piece_uncached(void *context, int64_t first, int64_t bytes)
{
    const struct copy *copy = context;
    char *to = copy->to + first;
    const char *from = copy->from + first;
    int64_t done = 0;
#ifdef __SSE2__
    done = min64(bytes, (int64_t)(-(uintptr_t)to % LINE_BYTES));
    memcpy(to, from, (size_t)done);
    for (; done + LINE_BYTES <= bytes; done += LINE_BYTES) {
        __builtin_prefetch(from + min64(done + PREFETCH_BYTES, bytes), 0, 2);
        for (int64_t at = done; at < done + LINE_BYTES; at += (int64_t)sizeof(__m128i))
            _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
    }
    _mm_sfence();
#endif
    memcpy(to + done, from + done, (size_t)(bytes - done));
    return 0;
}

void crew_copy(struct crew *crew, void *to, const void *from, size_t bytes)
{
    crew_work *work =
        bytes >= LEAST_UNCACHED_BYTES && crew_has_helpers(crew) ? copy_piece_uncached : copy_piece;
    if (bytes > 0)
        crew_run(crew, (int64_t)bytes, work, &(struct copy){to, from});
}

static int populate_piece(void *data, int64_t first, int64_t bytes)
{
    return pages_populate((char *)data + first, bytes) < 0 ? errno : 0;
}

void crew_populate(struct crew *crew, void *data, size_t bytes)
{
    if (bytes >= LEAST_SHARED_BYTES && crew_has_helpers(crew))
        crew_run(crew, (int64_t)bytes, populate_piece, data);
}

/* ---- Making one ---- */

/* Some cores are left to the daemon and its workers, or live jobs would queue for one. */
static int64_t thread_count(void)
{
    const char *wanted = getenv("GPUDSP_COPY_THREADS");
    long count = wanted ? strtol(wanted, NULL, 10) : 0;
    if (count > 0)
        return min64(count, MOST_THREADS);
    cpu_set_t cores;
    count =
        sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
    return clamp64(count * 3 / 4, 1, MOST_THREADS_BY_DEFAULT);
}

struct crew *crew_create(void)
{
    struct crew *crew = malloc(sizeof *crew);
    if (crew)
        *crew = (struct crew){.owner = getpid(),
                              .most_helpers = (int)thread_count() - 1,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_pieces = PTHREAD_COND_INITIALIZER,
                              .has_finished = PTHREAD_COND_INITIALIZER};
    return crew;
}

void crew_destroy(struct crew *crew)
{
    /* A forked child has none of the threads. */
    if (crew && crew->owner == getpid()) {
        pthread_mutex_lock(&crew->lock);
        crew->is_ending = true;
        pthread_cond_broadcast(&crew->has_pieces);
        pthread_mutex_unlock(&crew->lock);
        for (int i = 0; i < crew->helper_count; i++)
            pthread_join(crew->helpers[i], NULL);
    }
    free(crew);
}
