#include "daemon/worker/helper.h"

static void *serve(void *data)
{
    struct helper *helper = data;
    hub_enter_thread(helper->hub);
    hub_lock(helper->hub);
    while (!helper->is_stopping || !list_empty(&helper->chores)) {
        if (list_empty(&helper->chores)) {
            pthread_cond_wait(&helper->changed, &helper->hub->lock);
            continue;
        }
        struct list *chore = helper->chores.next;
        list_remove(chore);
        helper->is_busy = true;
        helper->do_chore(helper, chore);
        helper->is_busy = false;
        pthread_cond_broadcast(&helper->changed);
    }
    hub_unlock(helper->hub);
    return NULL;
}

void helper_start(struct helper *helper, struct hub *hub, const char *name,
                  void (*do_chore)(struct helper *helper, struct list *chore))
{
    *helper = (struct helper){.hub = hub, .do_chore = do_chore};
    list_init(&helper->chores);
    pthread_cond_init(&helper->changed, NULL);
    helper->thread = hub_start_thread(name, serve, helper);
}

void helper_stop(struct helper *helper)
{
    hub_lock(helper->hub);
    helper->is_stopping = true;
    pthread_cond_broadcast(&helper->changed);
    hub_unlock(helper->hub);
    pthread_join(helper->thread, NULL);
}

void helper_add(struct helper *helper, struct list *chore, bool is_urgent)
{
    if (is_urgent)
        list_move_first(&helper->chores, chore);
    else if (!list_linked(chore))
        list_move_last(&helper->chores, chore);
    pthread_cond_broadcast(&helper->changed);
}

bool helper_is_idle(const struct helper *helper)
{
    return !helper->is_busy && list_empty(&helper->chores);
}

void helper_wait_until_idle(struct helper *helper)
{
    while (!helper_is_idle(helper))
        pthread_cond_wait(&helper->changed, &helper->hub->lock);
}

void load_init(struct load *load)
{
    *load = (struct load){.status = LOAD_ABSENT};
    list_init(&load->chore);
}

void load_request(struct load *load, struct helper *helper, bool is_urgent)
{
    if (load->status != LOAD_ABSENT && !list_linked(&load->chore))
        return;
    load->status = LOAD_UNDER_WAY;
    helper_add(helper, &load->chore, is_urgent);
}

void load_finish(struct load *load, struct hub *hub, int status, void *state, const struct error *error)
{
    if (status == DEVICE_LOST)
        hub_die(error->text);
    load->status = status == 0 ? LOAD_DONE : LOAD_ABSENT;
    load->state = state;
    if (status < 0)
        load->error = *error;
    for (int runner = 0; runner < RUNNERS; runner++)
        hub_wake(hub, runner);
}
