/*
 * librcs-client: correctly rounded row and column sums from rcsd.
 *
 * The library never prints, exits, raises SIGPIPE or starts a thread. One thread at a time may use an object; separate
 * objects are independent. No structure's layout is public, and enumerations only ever gain values.
 */
#ifndef RCS_CLIENT_H
#define RCS_CLIENT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rcs_status {
    RCS_OK = 0,

    /* The request was refused. The client stays usable. */
    RCS_BAD_REQUEST = 1,
    RCS_NOT_FOUND = 2,
    RCS_TOO_LARGE = 3, /* it can never fit */
    RCS_BUSY = 4,      /* the same request may succeed later */
    RCS_OVERFLOW = 5,  /* an integer sum does not fit its type */
    RCS_NO_DEVICE = 6,
    RCS_INTERNAL = 7,

    /* No answer came. The client's next call connects again. */
    RCS_NO_DAEMON = 64,
    RCS_PERMISSION_DENIED = 65,
    RCS_DISCONNECTED = 66,
    RCS_BAD_RESPONSE = 67,
    RCS_NO_RESOURCES = 68 /* this process is out of memory or descriptors */
} rcs_status;

/* Elements are little-endian. A bool is one byte, and any byte but 0 counts as 1. */
typedef enum rcs_dtype {
    RCS_DTYPE_NONE = -1,
    RCS_F16 = 0,
    RCS_BF16 = 1,
    RCS_F32 = 2,
    RCS_F64 = 3,
    RCS_I8 = 4,
    RCS_I16 = 5,
    RCS_I32 = 6,
    RCS_I64 = 7,
    RCS_U8 = 8,
    RCS_U16 = 9,
    RCS_U32 = 10,
    RCS_U64 = 11,
    RCS_BOOL = 12
} rcs_dtype;

typedef enum rcs_per { RCS_PER_ROW = 0, RCS_PER_COLUMN = 1 } rcs_per;

typedef enum rcs_op { RCS_SUM = 0, RCS_MEAN = 1, RCS_MIN = 2, RCS_MAX = 3, RCS_COUNT = 4 } rcs_op;

/* A request names one of the first three. An answer names one of the last three. */
typedef enum rcs_device { RCS_DEVICE_AUTO = 0, RCS_DEVICE_CPU = 1, RCS_DEVICE_GPU = 2, RCS_DEVICE_BOTH = 3 } rcs_device;

/* The library's release, such as "1.0.0". */
const char *rcs_version(void);

/* Given a value that is not in the enumeration, these return RCS_DTYPE_NONE, 0 or NULL. */
rcs_dtype rcs_sum_dtype(rcs_dtype input);
size_t rcs_dtype_size(rcs_dtype dtype);
const char *rcs_dtype_name(rcs_dtype dtype);
const char *rcs_device_name(rcs_device device);

/* --- Connections --- */

typedef struct rcs_client rcs_client;

/*
 * Connects to `socket_path`. If that is NULL: to $RCS_SOCKET, else to the first of $XDG_RUNTIME_DIR/rcsd.sock and
 * /run/rcs/rcsd.sock that exists. On failure `*client` is NULL.
 */
rcs_status rcs_connect(const char *socket_path, rcs_client **client);
/* Closes and frees `client`, which may be NULL. */
void rcs_disconnect(rcs_client *client);

/*
 * One line about the client's last failure, valid until its next call. For NULL: about this thread's last failure that
 * had no client, as in rcs_connect(). Never NULL.
 */
const char *rcs_error_message(const rcs_client *client);

/* --- Sums of a packed row-major matrix --- */

/* `sums` gets `rows` (or `columns`) values of rcs_sum_dtype(dtype). Too few bytes are an error, and none is written. */
rcs_status rcs_sum_rows(rcs_client *client, rcs_dtype dtype, const void *matrix, size_t rows, size_t columns,
                        void *sums, size_t sums_bytes);
rcs_status rcs_sum_columns(rcs_client *client, rcs_dtype dtype, const void *matrix, size_t rows, size_t columns,
                           void *sums, size_t sums_bytes);

/* --- Any reduction --- */

/*
 * What to compute, and afterwards who computed it. A request belongs to no client, and may be changed and run again.
 * Setters cannot fail: rcs_reduce() reports what is wrong.
 */
typedef struct rcs_request rcs_request;

/* A sum for each row, on any device, that still needs its matrix. NULL if memory is short. */
rcs_request *rcs_request_create(void);
/* `request` may be NULL. */
void rcs_request_destroy(rcs_request *request);

/* A packed row-major matrix, at any alignment. It is borrowed, not copied. Clears the strides and the windows. */
void rcs_request_set_matrix(rcs_request *request, rcs_dtype dtype, const void *data, size_t rows, size_t columns);
/* The distances between rows and between columns, in elements. Column-major is (1, rows). */
void rcs_request_set_strides(rcs_request *request, size_t row_stride, size_t column_stride);
/* Windows: only these rows or columns, from `start` up to but not including `stop`. */
void rcs_request_set_rows(rcs_request *request, size_t start, size_t stop);
void rcs_request_set_columns(rcs_request *request, size_t start, size_t stop);

void rcs_request_set_per(rcs_request *request, rcs_per per);
void rcs_request_set_op(rcs_request *request, rcs_op op);
/* RCS_F32 or RCS_F64 for a sum or a mean. RCS_DTYPE_NONE brings back the operation's own type. */
void rcs_request_set_result_dtype(rcs_request *request, rcs_dtype dtype);
void rcs_request_set_skip_nan(rcs_request *request, int skip_nan);
void rcs_request_set_device(rcs_request *request, rcs_device device);

/* The type and the number of the results that the request gives as it stands. */
rcs_dtype rcs_request_result_dtype(const rcs_request *request);
size_t rcs_request_result_length(const rcs_request *request);

/* Runs `request`, waits, and packs the results into `results`. Too few bytes are an error, and none is written. */
rcs_status rcs_reduce(rcs_client *client, rcs_request *request, void *results, size_t results_bytes);

/*
 * Who answered the request's last run: RCS_DEVICE_AUTO and "" if it failed or there was none. The kernel's name is for
 * people to read, and is valid until the next run.
 */
rcs_device rcs_request_answer_device(const rcs_request *request);
const char *rcs_request_answer_kernel(const rcs_request *request);

/* --- Facts about the daemon --- */

/*
 * A list of keys with text values. Nested keys are joined by dots, as in "cpu.threads" and "features.0". A boolean is
 * "true" or "false". What is nil or has no members is "". The strings live as long as the report.
 */
typedef struct rcs_report rcs_report;

/* The daemon's version, devices and limits. The caller destroys `*report`, which is NULL on failure. */
rcs_status rcs_info(rcs_client *client, rcs_report **report);
/* `report` may be NULL. */
void rcs_report_destroy(rcs_report *report);

/* NULL if there is no such key: "gpu.name" without a GPU, for one. */
const char *rcs_report_get(const rcs_report *report, const char *key);
/* `fallback` unless `key` holds a whole number that is not negative. */
uint64_t rcs_report_get_u64(const rcs_report *report, const char *key, uint64_t fallback);

/* The keys in the daemon's order, and their values. NULL from `index` = rcs_report_length() on. */
size_t rcs_report_length(const rcs_report *report);
const char *rcs_report_key(const rcs_report *report, size_t index);
const char *rcs_report_value(const rcs_report *report, size_t index);

#ifdef __cplusplus
}
#endif

#endif
