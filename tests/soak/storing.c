#include "tests/soak/site.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { NAME_SIZE = 32, COMMON_NAMES = 4 };

/* Returns its generation. */
static uint64_t put(struct actor *actor, const char *name, struct sample sample)
{
    struct site site = site_open(actor, sample);
    rcs_request *request = site_request(&site);
    rcs_stored *stored;
    ledger_set_unanswered(true);
    rcs_status status = rcs_put_request(actor->client, name, request, &sample, sizeof sample, &stored);
    ledger_set_unanswered(false);
    actor_expect(actor, status, RCS_OK, TALLY_PUT);
    uint64_t generation = rcs_stored_generation(stored);
    rcs_stored_destroy(stored);
    rcs_request_destroy(request);
    site_close(&site);
    return generation;
}

/* 0 if it is not listed. */
static uint64_t listed_generation(struct actor *actor, const char *name)
{
    rcs_listing *listing;
    actor_expect(actor, rcs_list(actor->client, &listing), RCS_OK, TALLY_LIST);
    uint64_t generation = 0;
    for (size_t i = 0; i < rcs_listing_length(listing); i++) {
        if (strcmp(rcs_stored_name(rcs_listing_at(listing, i)), name) == 0)
            generation = rcs_stored_generation(rcs_listing_at(listing, i));
    }
    rcs_listing_destroy(listing);
    return generation;
}

static uint64_t put_and_examine(struct actor *actor, const char *name)
{
    struct sample sample = actor_draw_sample(actor);
    uint64_t generation = put(actor, name, sample);
    rcs_stored *stored;
    actor_expect(actor, rcs_describe(actor->client, name, &stored), RCS_OK, TALLY_DESCRIBE);
    struct site site = site_of_stored(stored, false);
    if (rcs_stored_generation(stored) != generation || site.sample.seed != sample.seed)
        fail("%s is not what was put", name);
    site_examine(actor, &site);
    site_close(&site);
    return generation;
}

/* The name has the pid in it, since the last put of a killed client may still be on its way. */
void act_store_alone(struct actor *actor)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "own %d", getpid());
    uint64_t first = put_and_examine(actor, name);
    uint64_t second = put_and_examine(actor, name);
    if (second == first || listed_generation(actor, name) != second)
        fail("%s was not replaced", name);
    actor_expect(actor, rcs_drop(actor->client, name), RCS_OK, TALLY_DROP);
    actor_expect(actor, rcs_drop(actor->client, name), RCS_NOT_FOUND, TALLY_REFUSED);
}

/* A name keeps its type and shape, so that a question about one of its matrices is valid for the next. */
void act_store_in_common(struct actor *actor)
{
    char name[NAME_SIZE];
    int index = random_between(&actor->random, 0, COMMON_NAMES - 1);
    snprintf(name, sizeof name, "common %d", index);
    if (random_chance(&actor->random, 40)) {
        struct sample sample = {random_bits(&actor->random), RCS_F32, FLAVOUR_WIDE, (size_t)3 << 2 * index, 100};
        put(actor, name, sample);
    }
    rcs_stored *stored;
    rcs_status status = rcs_describe(actor->client, name, &stored);
    if (status == RCS_NOT_FOUND)
        return;
    actor_expect(actor, status, RCS_OK, TALLY_DESCRIBE);
    struct site site = site_of_stored(stored, true);
    site_examine(actor, &site);
    site_close(&site);
    if (random_chance(&actor->random, 10) && (status = rcs_drop(actor->client, name)) != RCS_NOT_FOUND)
        actor_expect(actor, status, RCS_OK, TALLY_DROP);
}
