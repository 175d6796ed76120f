#include "client/cli/net/survey.h"

#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/common/say.h"

#define LONGEST_SLEEP_MS 20
#define PATIENCE_NS (3 * SECOND_NS) /* before it says what it is waiting for */

struct survey {
    struct receiver *receiver;
    struct parser *parser;
    struct input *input;
    struct backlog_cursor cursor;
    int64_t seen, dropped; /* datagrams */
};

void survey_sleep(struct receiver *receiver, struct backlog_cursor cursor, int64_t deadline_ns)
{
    receiver_await(receiver, cursor, deadline_ns);
    poll(&(struct pollfd){receiver->news_fd, POLLIN}, 1, LONGEST_SLEEP_MS);
}

static void say_lack(const struct survey *survey, struct error *why)
{
    const struct parser *parser = survey->parser;
    if (parser->lack)
        error_format(why, -ENODATA, "%s", parser->lack);
    else if (survey->seen)
        error_format(why, -ENODATA, "its %" PRId64 " packets so far make no %s stream%s", survey->seen,
                     parser->kind->name, parser->asked_stream >= 0 ? " of that ID" : "");
    else
        error_format(why, -ENODATA, "no packet has come");
}

/* These return 1 once the input is described, 0 if it is not yet, or an error. */

/* When the backlog fills with packets that cannot be read yet, they make way for newer ones. */
static int look_at_next(struct survey *survey, const struct datagram *datagram, struct error *error)
{
    struct receiver *receiver = survey->receiver;
    struct parser *parser = survey->parser;
    parser->kind->survey(parser, datagram);
    backlog_pass(&survey->cursor);
    survey->seen++;
    bool is_crowded = backlog_is_half_full(&receiver->backlog) && !backlog_is_behind(&survey->cursor);
    int status = parser->kind->describe(parser, survey->input, datagram->arrival_ns,
                                        is_crowded && parser->is_heard, error);
    if (status == 0 && is_crowded) {
        receiver->cursor = survey->cursor;
        backlog_free_before(&receiver->backlog, &receiver->cursor);
        survey->dropped = survey->seen;
    }
    return status;
}

static int look(struct survey *survey, struct error *error)
{
    struct datagram datagram;
    bool has_ended = survey->receiver->has_ended;
    int64_t now_ns = clock_now_ns();
    if (backlog_peek(&survey->cursor, &datagram))
        return look_at_next(survey, &datagram, error);
    int status = survey->parser->kind->describe(survey->parser, survey->input, now_ns, has_ended, error);
    if (status == 0 && has_ended) {
        say_lack(survey, error);
        error_prefix(error, "stopped before its samples were known: ");
        return error->code;
    }
    if (status == 0)
        survey_sleep(survey->receiver, survey->cursor, NO_DEADLINE);
    return status;
}

int survey_run(struct receiver *receiver, struct parser *parser, struct input *input, struct error *error)
{
    struct survey survey = {receiver, parser, input, receiver->cursor};
    int64_t remark_ns = clock_now_ns() + PATIENCE_NS;
    struct error why;
    const char *remarked = "";
    int status;
    while ((status = look(&survey, error)) == 0) {
        if (interrupt_signal())
            receiver_stop(receiver);
        /* Once for the silence, and once for what the packets lack. */
        const char *topic = parser->lack ? parser->lack : survey.seen ? parser->kind->name : NULL;
        if (topic == remarked) {
            remark_ns = clock_now_ns() + PATIENCE_NS;
        } else if (clock_now_ns() >= remark_ns) {
            say_lack(&survey, &why);
            say_warning("%s: still waiting: %s", input->name, why.text);
            remarked = topic;
        }
    }
    if (status > 0 && survey.dropped)
        say_warning("%s: its first %" PRId64
                    " packets were dropped, for want of --backlog to keep them in until "
                    "its samples were known",
                    input->name, survey.dropped);
    return status < 0 ? status : 0;
}
