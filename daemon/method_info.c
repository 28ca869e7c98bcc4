#include "daemon/methods.h"

void method_info(struct exchange *exchange)
{
    const struct service *service = exchange->caller->service;
    const struct limit limits[] = {
        {"max_request", service->options->max_request},
        {"max_memory", service->options->max_memory},
        {"max_user_memory", service->options->max_user_memory},
        {"max_depth", FRAME_MAX_DEPTH},
        {"max_elements", SERVICE_MAX_ELEMENTS},
        {"max_in_flight", SERVICE_MAX_IN_FLIGHT},
        {"stall_timeout_ms", service->options->stall_timeout_ms},
    };
    struct engine_info engine = engine_info(service->engine);
    struct info_response response = {
        .threads = engine.threads,
        .simd = engine.simd,
        .gpu_name = engine.gpu_name,
        .gpu_memory = engine.gpu_memory,
        .gpu_healthy = engine.gpu_healthy,
        .limits = limits,
        .limit_count = sizeof limits / sizeof *limits,
    };
    struct response_head head;
    response_encode_info(&head, exchange->id, &response);
    exchange_respond(exchange, &head, (struct block){0}, 0);
}
