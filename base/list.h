/* A circular, intrusive list. A link that is in no list points at itself. */
#pragma once

#include "base/util.h"

struct list {
    struct list *previous, *next;
};

/* The body may remove or free `link`, but no other. NOLINTBEGIN(bugprone-macro-parentheses): it declares it.
 */
#define list_for_each(link, head)                                                                            \
    for (struct list *link = (head)->next, *link##_after = link->next; link != (head);                       \
         link = link##_after, link##_after = link->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void list_init(struct list *link)
{
    link->previous = link->next = link;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline bool list_linked(const struct list *link)
{
    return link->next != link;
}

static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Takes `link` out of whatever list it is in and puts it last in `head`. */
static inline void list_move_last(struct list *head, struct list *link)
{
    list_remove(link);
    link->previous = head->previous;
    link->next = head;
    head->previous->next = link;
    head->previous = link;
}

static inline void list_move_first(struct list *head, struct list *link)
{
    list_remove(link);
    list_move_last(head->next, link);
}
