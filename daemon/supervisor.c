#include "daemon/supervisor.h"

#include <stdlib.h>
#include <sys/param.h>
#include <systemd/sd-daemon.h>

enum { FEEDS_PER_TIMEOUT = 3 };

bool supervisor_is_present(void)
{
    return getenv("NOTIFY_SOCKET") != NULL;
}

void supervisor_tell_starting(void)
{
    sd_notify(0, "STATUS=Warming up");
}

void supervisor_tell_devices(struct engine *engine)
{
    struct engine_info info = engine_info(engine);
    sd_notifyf(0, "STATUS=Serving; CPU threads: %u, GPU: %s", info.threads, info.gpu_healthy ? info.gpu_name : "none");
}

void supervisor_tell_ready(void)
{
    sd_notify(0, "READY=1");
}

void supervisor_tell_stopping(const char *reason)
{
    sd_notify(0, "STOPPING=1");
    sd_notifyf(0, "STATUS=Stopping %s", reason);
}

static void on_feeding_time(uv_timer_t *timer)
{
    (void)timer;
    sd_notify(0, "WATCHDOG=1");
}

bool supervisor_feed_watchdog(uv_timer_t *timer, uv_loop_t *loop)
{
    uint64_t timeout_us;
    if (sd_watchdog_enabled(0, &timeout_us) <= 0)
        return true;
    uint64_t interval_ms = MAX(timeout_us / 1000 / FEEDS_PER_TIMEOUT, 1);
    return uv_timer_init(loop, timer) == 0 && uv_timer_start(timer, on_feeding_time, 0, interval_ms) == 0;
}
