#include "daemon/worker/fft_cache.h"

#include <stdlib.h>

/* Beyond either of these, transforms that no shard uses make way for a new one. */
#define MOST_FFTS 64
#define MOST_POINTS (1 << 25)
#define SMALL_SIZE (1 << 16) /* there is little to gain from evicting such a one for its points */

struct cached_fft {
    struct list link;
    struct load load;
    int64_t size;
    int users;
};

/* The oldest that must go before `size` more points are made, or NULL. */
static struct cached_fft *find_surplus(struct fft_cache *cache, int64_t size, bool is_short_of_memory)
{
    int64_t count = 0, points = size;
    list_for_each (link, &cache->ffts) {
        const struct cached_fft *fft = CONTAINER_OF(link, struct cached_fft, link);
        count++;
        points += fft->load.status == LOAD_DONE ? fft->size : 0;
    }
    list_for_each (link, &cache->ffts) {
        struct cached_fft *fft = CONTAINER_OF(link, struct cached_fft, link);
        bool is_in_the_way =
            is_short_of_memory || count > MOST_FFTS || (points > MOST_POINTS && fft->size > SMALL_SIZE);
        if (is_in_the_way && fft->users == 0 && fft->load.status != LOAD_UNDER_WAY)
            return fft;
    }
    return NULL;
}

static void destroy(struct hub *hub, struct cached_fft *fft)
{
    if (fft->load.status == LOAD_DONE)
        hub->ops->destroy_fft(hub->device, fft->load.state);
    free(fft);
}

static int make_after_evicting(struct fft_cache *cache, int64_t size, bool is_short_of_memory, void **state,
                               struct error *error)
{
    struct hub *hub = cache->helper.hub;
    for (struct cached_fft *surplus; (surplus = find_surplus(cache, size, is_short_of_memory));) {
        list_remove(&surplus->link);
        hub_unlock(hub);
        destroy(hub, surplus);
        hub_lock(hub);
    }
    hub_unlock(hub);
    int status = hub->ops->make_fft(hub->device, size, state, error);
    hub_lock(hub);
    return status;
}

static void make(struct helper *helper, struct list *chore)
{
    struct fft_cache *cache = CONTAINER_OF(helper, struct fft_cache, helper);
    struct cached_fft *fft = CONTAINER_OF(chore, struct cached_fft, load.chore);
    struct error error;
    void *state = NULL;
    int status = make_after_evicting(cache, fft->size, false, &state, &error);
    if (status == -ENOMEM)
        status = make_after_evicting(cache, fft->size, true, &state, &error);
    load_finish(&fft->load, helper->hub, status, state, &error);
}

void fft_cache_start(struct fft_cache *cache, struct hub *hub)
{
    list_init(&cache->ffts);
    helper_start(&cache->helper, hub, "ffts", make);
    hub_lock(hub);
    for (const int64_t *size = hub->ops->common_fft_sizes; *size; size++)
        fft_cache_take(cache, *size, false);
    hub_unlock(hub);
}

void fft_cache_stop(struct fft_cache *cache)
{
    helper_stop(&cache->helper);
    list_for_each (link, &cache->ffts)
        destroy(cache->helper.hub, CONTAINER_OF(link, struct cached_fft, link));
}

static struct cached_fft *find_or_add(struct fft_cache *cache, int64_t size)
{
    for (struct list *link = cache->ffts.previous; link != &cache->ffts; link = link->previous)
        if (CONTAINER_OF(link, struct cached_fft, link)->size == size)
            return CONTAINER_OF(link, struct cached_fft, link);
    struct cached_fft *fft = malloc(sizeof *fft);
    if (!fft)
        return NULL;
    *fft = (struct cached_fft){.size = size};
    list_init(&fft->link);
    load_init(&fft->load);
    return fft;
}

static struct cached_fft *request(struct fft_cache *cache, int64_t size, bool is_urgent)
{
    struct cached_fft *fft = find_or_add(cache, size);
    if (!fft)
        return NULL;
    list_move_last(&cache->ffts, &fft->link);
    load_request(&fft->load, &cache->helper, is_urgent);
    return fft;
}

void fft_cache_foresee(struct fft_cache *cache, int64_t size)
{
    request(cache, size, false);
}

struct load *fft_cache_take(struct fft_cache *cache, int64_t size, bool is_urgent)
{
    struct cached_fft *fft = request(cache, size, is_urgent);
    if (!fft)
        return NULL;
    fft->users++;
    return &fft->load;
}

/* One that has not been begun, and that nobody waits for any more, is not made. */
void fft_cache_give_back(struct load *load)
{
    struct cached_fft *fft = CONTAINER_OF(load, struct cached_fft, load);
    if (--fft->users > 0 || !list_linked(&load->chore))
        return;
    list_remove(&load->chore);
    load->status = LOAD_ABSENT;
}
