#include "client/cli/options.h"

#include "client/cli/message.h"

#include <ctype.h>
#include <getopt.h>
#include <string.h>

void options_print_help(void)
{
    fputs("Usage: rcs-cli row|column [OPTIONS] [FILE | @NAME]   a result per row or column\n"
          "       rcs-cli put NAME [FILE]                       keep a matrix in the daemon\n"
          "       rcs-cli list | drop NAME                      show or remove such ones\n"
          "       rcs-cli info                                  the daemon's devices\n"
          "FILE is a .npy file, or text with commas or blanks between the numbers.\n"
          "Without FILE, or with -, it is standard input. \"col\" is short for \"column\".\n"
          "\n"
          "  --op sum|mean|min|max|count   what to compute (default: sum)\n"
          "  --skip-nan                    leave NaN elements out\n"
          "  --result f32|f64              the type that a sum or a mean is rounded to\n"
          "  --rows A:B, --columns A:B     from A up to B, counted from 0; both optional\n"
          "  --device auto|cpu|gpu         where to compute (default: auto)\n"
          "  --socket PATH                 the daemon to ask (default: the running one,\n"
          "                                else a private one for this command)\n"
          "  -v, --verbose                 name the device and the strategy on stderr\n"
          "  -h, --help, --version\n"
          "\n"
          "Examples:\n"
          "  printf '0.1\\n0.2\\n-0.3\\n' | rcs-cli col\n"
          "  rcs-cli row --op mean --columns 2: weights.npy\n"
          "  rcs-cli put w weights.npy && rcs-cli col --op max @w\n"
          "\n"
          "Exit status: 0 done, 1 input or request refused, 2 wrong usage, 3 no daemon.\n",
          stdout);
}

enum flag {
    FLAG_OPERAND = 1, /* getopt's code for an argument that is not an option */
    FLAG_HELP = 'h',
    FLAG_VERBOSE = 'v',
    FLAG_OP = 256,
    FLAG_SKIP_NAN,
    FLAG_RESULT,
    FLAG_ROWS,
    FLAG_COLUMNS,
    FLAG_DEVICE,
    FLAG_SOCKET,
    FLAG_VERSION,
};

static const struct option flags[] = {
    {"op", required_argument, NULL, FLAG_OP},
    {"skip-nan", no_argument, NULL, FLAG_SKIP_NAN},
    {"result", required_argument, NULL, FLAG_RESULT},
    {"rows", required_argument, NULL, FLAG_ROWS},
    {"columns", required_argument, NULL, FLAG_COLUMNS},
    {"device", required_argument, NULL, FLAG_DEVICE},
    {"socket", required_argument, NULL, FLAG_SOCKET},
    {"verbose", no_argument, NULL, FLAG_VERBOSE},
    {"help", no_argument, NULL, FLAG_HELP},
    {"version", no_argument, NULL, FLAG_VERSION},
    {0},
};

/* The position of `value` in "a|b|c", or -1 after saying what is expected. */
static int choose(const char *what, const char *choices, const char *value)
{
    const char *choice = choices;
    for (int index = 0; *choice; index++) {
        size_t length = strcspn(choice, "|");
        if (strlen(value) == length && memcmp(value, choice, length) == 0)
            return index;
        choice += length + (choice[length] == '|');
    }
    message("%s is one of %s, not \"%s\"", what, choices, value);
    return -1;
}

/* Reads any digits at `text`, and returns where they end. Too many stop it short. */
static const char *take_position(const char *text, size_t *position)
{
    for (*position = 0; isdigit((unsigned char)*text) && *position < SIZE_MAX / 10; text++)
        *position = *position * 10 + (*text - '0');
    return text;
}

static bool parse_positions(const char *flag, const char *value, struct positions *positions)
{
    const char *colon = take_position(value, &positions->start);
    if (*colon != ':' || *take_position(colon + 1, &positions->stop) != '\0')
        return refuse("%s takes positions from 0, as in 2:5, 2: or :5, not \"%s\"", flag, value);
    positions->has_stop = colon[1] != '\0';
    return !positions->has_stop || positions->start <= positions->stop
        || refuse("%s %s ends before it starts", flag, value);
}

static bool parse_value(struct options *options, int flag, const char *value)
{
    int choice = 0;
    switch (flag) {
    case FLAG_ROWS:
        return parse_positions("--rows", value, &options->rows);
    case FLAG_COLUMNS:
        return parse_positions("--columns", value, &options->columns);
    case FLAG_SOCKET:
        options->socket = value;
        return *value || refuse("--socket needs a path");
    case FLAG_OP:
        choice = choose("--op", "sum|mean|min|max|count", value);
        options->question.op = (rcs_op)choice;
        break;
    case FLAG_RESULT:
        choice = choose("--result", "f32|f64", value);
        options->question.result = choice == 0 ? RCS_F32 : RCS_F64;
        break;
    default:
        choice = choose("--device", "auto|cpu|gpu", value);
        options->device = (rcs_device)choice;
    }
    return choice >= 0;
}

static bool parse_command(struct options *options, const char *word)
{
    static const enum command commands[] = {
        COMMAND_REDUCE, COMMAND_REDUCE, COMMAND_REDUCE, COMMAND_PUT, COMMAND_LIST, COMMAND_DROP, COMMAND_INFO,
    };
    int choice = choose("the command", "row|column|col|put|list|drop|info", word);
    if (choice < 0)
        return false;
    options->command = commands[choice];
    options->question.per = choice == 0 ? RCS_PER_ROW : RCS_PER_COLUMN;
    return true;
}

static bool parse_input(struct options *options, const char *operand)
{
    if (options->command != COMMAND_REDUCE && options->command != COMMAND_PUT)
        return refuse("this command takes no file, but got \"%s\"", operand);
    if (options->file)
        return refuse("one file at a time: got \"%s\" and \"%s\"", options->file, operand);
    options->file = operand;
    if (operand[0] != '@')
        return true;
    if (options->command == COMMAND_PUT)
        return refuse("put reads a file, not a stored matrix; for the file \"%s\", write ./%s", operand, operand);
    options->name = operand + 1;
    return true;
}

static bool needs_name(const struct options *options)
{
    return (options->command == COMMAND_PUT || options->command == COMMAND_DROP) && !options->name;
}

static bool parse_operand(struct options *options, int position, const char *operand)
{
    if (position == 0)
        return parse_command(options, operand);
    if (!needs_name(options))
        return parse_input(options, operand);
    options->name = operand;
    return true;
}

/* getopt takes any unique prefix. Those would change their meaning as flags are added, so they are refused. */
static bool is_spelled_out(const char *argument, const struct option *flag)
{
    return strcspn(argument, "=") == strlen("--") + strlen(flag->name);
}

static bool parse_flag(struct options *options, int flag, const char *argument)
{
    if (flag == '?')
        return refuse("there is no option \"%s\"; see rcs-cli --help", argument);
    if (flag == ':')
        return refuse("%s needs a value; see rcs-cli --help", argument);
    if (flag == FLAG_VERBOSE)
        options->verbose = true;
    else if (flag == FLAG_SKIP_NAN)
        options->question.skip_nan = true;
    else
        return parse_value(options, flag, optarg);
    return true;
}

static bool check_options(const struct options *options, int operands)
{
    if (operands == 0)
        return refuse("say row, column, put, list, drop or info; see rcs-cli --help");
    if (needs_name(options) || (options->name && !*options->name))
        return refuse("the matrix needs a name; see rcs-cli --help");
    rcs_op op = options->question.op;
    return options->question.result == RCS_DTYPE_NONE || op == RCS_SUM || op == RCS_MEAN
        || refuse("--result goes only with --op sum or --op mean");
}

bool options_parse(int argc, char **argv, struct options *options)
{
    *options = (struct options){.question.result = RCS_DTYPE_NONE};
    int operands = 0;
    while (optind < argc) {
        const char *argument = argv[optind];
        int index = -1;
        int flag = getopt_long(argc, argv, "-:hv", flags, &index);
        if (flag == -1)
            break;
        if (index >= 0 && !is_spelled_out(argument, &flags[index]))
            flag = '?';
        if (flag == FLAG_HELP || flag == FLAG_VERSION) {
            options->command = flag == FLAG_HELP ? COMMAND_HELP : COMMAND_VERSION;
            return true;
        }
        if (flag == FLAG_OPERAND ? !parse_operand(options, operands++, argument) : !parse_flag(options, flag, argument))
            return false;
    }
    for (; optind < argc; optind++) {
        if (!parse_operand(options, operands++, argv[optind]))
            return false;
    }
    return check_options(options, operands);
}

static bool resolve(const char *noun, struct positions positions, size_t size, struct range *range)
{
    *range = (struct range){positions.start, positions.has_stop ? positions.stop : size};
    size_t reach = positions.has_stop ? positions.stop : positions.start;
    return reach <= size
        || refuse("--%ss reaches %zu, but the input has %zu %s%s", noun, reach, size, noun, size == 1 ? "" : "s");
}

bool options_window(const struct options *options, size_t rows, size_t columns, struct window *window)
{
    return resolve("row", options->rows, rows, &window->rows)
        && resolve("column", options->columns, columns, &window->columns);
}
