#include "daemon/ration.h"

#include <limits.h>
#include <sys/param.h>

enum { FULL_SHARES = 4, USER_LOBBY = 16, USER_REQUESTS = 1024 };

static void ration_settle(struct ration *ration, unsigned total, unsigned usual_part)
{
    ration->total = total;
    ration->user = MIN(ration->user > 0 ? ration->user : usual_part, total);
}

/* Three sixteenths are left for the daemon's own files, and for the mappings of its libraries and large blocks. */
void rations_settle(struct ration rations[RESOURCE_COUNT], unsigned files)
{
    ration_settle(&rations[RESOURCE_DESCRIPTORS], files / 2, files / 2 / FULL_SHARES);
    ration_settle(&rations[RESOURCE_CONNECTIONS], files / 4, files / 4 / FULL_SHARES);
    ration_settle(&rations[RESOURCE_LOBBY], files / 16, USER_LOBBY);
    ration_settle(&rations[RESOURCE_REQUESTS], UINT_MAX, USER_REQUESTS);
}
