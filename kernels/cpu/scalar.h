/* One element at a time, at any strides: the slow loop for views that have no lines, and the exact pass. */
#ifndef RCS_KERNELS_CPU_SCALAR_H
#define RCS_KERNELS_CPU_SCALAR_H

#include "kernels/backend.h"

/* Fills in whichever output `piece` has. */
void scalar_run(struct piece *piece);

#endif
