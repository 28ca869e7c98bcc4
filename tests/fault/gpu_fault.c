#include "tests/fault/gpu_fault.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct order {
    long code;
    long skip;
    long times;
};

static bool order_read(const char *path, const char *call, struct order *order)
{
    char line[128] = "";
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    bool has_line = fgets(line, sizeof line, file) != NULL;
    fclose(file);
    char *rest = line + strcspn(line, " ");
    if (!has_line || *rest == '\0')
        return false;
    *rest++ = '\0';
    order->code = strtol(rest, &rest, 10);
    order->skip = strtol(rest, &rest, 10);
    order->times = strtol(rest, &rest, 10);
    return strcmp(line, call) == 0;
}

int gpu_fault_at(const char *call)
{
    static _Atomic int lasting;
    static _Atomic long calls;
    const char *path = getenv("RCS_GPU_FAULT");
    struct order order;
    if (lasting != GPU_FAULT_NONE || !order_read(path, call, &order))
        return lasting;
    long index = calls++;
    if (index < order.skip || index - order.skip >= order.times)
        return GPU_FAULT_NONE;
    if (order.code != GPU_FAULT_OUT_OF_MEMORY)
        lasting = (int)order.code;
    chmod(path, S_IRWXU);
    return (int)order.code;
}
