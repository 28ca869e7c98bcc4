/* Tells systemd how the daemon is doing. Without systemd, none of this does anything. */
#ifndef RCS_DAEMON_SUPERVISOR_H
#define RCS_DAEMON_SUPERVISOR_H

#include "kernels/engine.h"

#include <uv.h>

void supervisor_tell_starting(void);
/* Sets the status text to the devices that work. Call it again when they change. */
void supervisor_tell_devices(struct engine *engine);
void supervisor_tell_ready(void);
void supervisor_tell_stopping(void);

/* Shows the watchdog, if there is one, that `loop` turns. The timer is closed with the loop. */
bool supervisor_feed_watchdog(uv_timer_t *timer, uv_loop_t *loop);

#endif
