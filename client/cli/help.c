#include "client/cli/help.h"

#include <stdio.h>

void help_print(void)
{
    fputs("Usage: rcs-cli row|column [OPTIONS] [FILE | - | @NAME]  a result for each one\n"
          "       rcs-cli put NAME [FILE] | list | drop NAME       matrices kept in rcsd\n"
          "       rcs-cli info | stats [--format prometheus] | --help | --version\n"
          "FILE is a table as text (CSV, TSV and the like) or .npy. The default is stdin.\n"
          "\n"
          "Compute  --op sum|mean|min|max|count   --skip-nan   --result f32|f64\n"
          "Select   --column NAME   --exclude NAME   --label NAME (what names the rows)\n"
          "         --rows A:B   --columns A:B (from 0, without B; either may be left out)\n"
          "Write    -o, --output FILE (.csv, .tsv, .json, .npy)   --decimals N\n"
          "         --format table|tsv|csv|json (default: table on a terminal, else tsv)\n"
          "Text     --header | --no-header   --separator C   --decimal-mark C\n"
          "         --skip-lines N   --skip-footer N (all detected unless given)\n"
          "         --missing TEXT (like NA)   --strict (a missing cell is an error)\n"
          "Bytes    --dtype f32|i64|u8|...   --shape MxN (little-endian, row after row)\n"
          "Daemon   --device auto|cpu|gpu   --socket PATH   -v, --verbose\n"
          "\n"
          "Examples:\n"
          "  rcs-cli col sales.csv\n"
          "  rcs-cli row --op mean --exclude id -o means.csv marks.tsv\n"
          "  rcs-cli put w weights.npy && rcs-cli col --op max @w\n"
          "\n"
          "Exit status: 0 done, 1 refused, 2 wrong usage, 3 no daemon. More: man rcs-cli\n",
          stdout);
}
