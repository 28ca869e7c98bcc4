/* The text of --help. It fits a screen of 80 x 24. */
#ifndef RCS_CLI_HELP_H
#define RCS_CLI_HELP_H

void help_print(void);

#endif
