#include "tests/soak/actor.h"

#include <unistd.h>

/* It only turns a hang into a failure. */
enum { PATIENCE_MS = 120000 };

void actor_connect(struct actor *actor)
{
    rcs_disconnect(actor->client);
    uid_t own = geteuid();
    if (seteuid(actor->uid) != 0)
        fail("cannot become uid %u", actor->uid);
    if (rcs_connect_with_timeout(actor->socket, PATIENCE_MS, &actor->client) != RCS_OK)
        fail("%s", rcs_error_message(NULL));
    if (seteuid(own) != 0)
        fail("cannot become uid %u again", own);

    rcs_report *info;
    if (rcs_info(actor->client, &info) != RCS_OK)
        fail("%s", rcs_error_message(actor->client));
    actor->has_gpu = rcs_report_get(info, "gpu.name") != NULL;
    rcs_report_destroy(info);
}

struct sample actor_draw_sample(struct actor *actor)
{
    struct random *random = &actor->random;
    if (actor->likes_bulk && random_chance(random, 1))
        return sample_draw(random, STAGED_BYTES + random_below(random, STAGED_BYTES / 2));
    int most_bits = random_chance(random, actor->likes_bulk ? 20 : 1) ? 20 : random_chance(random, 10) ? 16 : 10;
    return sample_draw(random, random_below(random, (size_t)1 << random_between(random, most_bits - 4, most_bits)));
}

void actor_expect(struct actor *actor, rcs_status status, rcs_status expected, enum tally tally)
{
    if (status != expected)
        fail("status %d, not %d, for tally %d: %s", status, expected, tally, rcs_error_message(actor->client));
    ledger_add(tally);
    ledger_add(TALLY_CHECKED);
}
