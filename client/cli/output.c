#include "client/cli/output.h"

#include "client/cli/message.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

void output_number(struct number number)
{
    puts(number_format(number).text);
}

void output_report(const rcs_report *report)
{
    for (size_t i = 0; i < rcs_report_length(report); i++) {
        const char *value = rcs_report_value(report, i);
        write_escaped(stdout, rcs_report_key(report, i));
        putchar('\t');
        write_escaped(stdout, *value ? value : "none");
        putchar('\n');
    }
}

void output_listing(const rcs_listing *listing)
{
    for (size_t i = 0; i < rcs_listing_length(listing); i++) {
        const rcs_stored *stored = rcs_listing_at(listing, i);
        const char *dtype = rcs_dtype_name(rcs_stored_dtype(stored));
        write_escaped(stdout, rcs_stored_name(stored));
        printf("\t%s\t%zux%zu\t%" PRIu64 "\t%s\n", dtype ? dtype : "unknown", rcs_stored_rows(stored),
               rcs_stored_columns(stored), rcs_stored_bytes(stored), rcs_stored_on_gpu(stored) ? "gpu" : "host");
    }
}

bool output_finish(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    /* A reader that has seen enough, as head has, is no failure. */
    return errno == EPIPE || refuse("cannot write the results: %s", strerror(errno));
}
