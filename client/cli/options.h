/* The command line. The strings are borrowed from argv. */
#ifndef RCS_CLI_OPTIONS_H
#define RCS_CLI_OPTIONS_H

#include "client/cli/array.h"

enum command { COMMAND_REDUCE, COMMAND_PUT, COMMAND_LIST, COMMAND_DROP, COMMAND_INFO, COMMAND_HELP, COMMAND_VERSION };

/* What to compute from a matrix. */
struct question {
    rcs_per per;
    rcs_op op;
    rcs_dtype result; /* or RCS_DTYPE_NONE */
    bool skip_nan;
    bool terms;
};

/* A:B, before the matrix's size is known. */
struct positions {
    size_t start;
    size_t stop;
    bool has_stop;
};

struct options {
    enum command command;
    struct question question;
    struct positions rows;
    struct positions columns;
    rcs_device device;
    const char *socket; /* or NULL */
    const char *file;   /* or NULL */
    const char *name;   /* of a stored matrix, or NULL */
    bool verbose;
};

/* False for wrong usage, after saying what is wrong. */
bool options_parse(int argc, char **argv, struct options *options);
void options_print_help(void);

/* What --rows and --columns select of a matrix. False, after saying so, if they reach past it. */
bool options_window(const struct options *options, size_t rows, size_t columns, struct window *window);

#endif
