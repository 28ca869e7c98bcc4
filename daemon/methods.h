/* The protocol's methods. Each is the first step of an exchange whose request is valid. */
#ifndef RCS_DAEMON_METHODS_H
#define RCS_DAEMON_METHODS_H

#include "daemon/exchange.h"

void method_reduce(struct exchange *exchange);
void method_info(struct exchange *exchange);

#endif
