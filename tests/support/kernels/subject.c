#include "tests/support/kernels/subject.h"

#include "tests/support/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct subject subject;

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value != '\0' ? value : otherwise;
}

bool setting_is_on(const char *name)
{
    return strcmp(setting(name, ""), "1") == 0;
}

static _Noreturn void give_up(const char *problem, const char *detail)
{
    fprintf(stderr, "%s: %s\n", problem, detail);
    exit(EXIT_FAILURE);
}

static void subject_close(void)
{
    engine_destroy(subject.engine);
}

static void require_device(void)
{
    struct engine_info info = engine_info(subject.engine);
    if (subject.device == DEVICE_CPU && strcmp(setting("RCS_SIMD", info.simd), info.simd) != 0)
        skip_suite("this CPU lacks the instruction set in RCS_SIMD");
    if (subject.device == DEVICE_GPU && !info.gpu_healthy) {
        if (setting_is_on("RCS_REQUIRE_GPU"))
            give_up("RCS_REQUIRE_GPU is set, but there is no GPU", info.gpu_problem);
        skip_suite(info.gpu_problem);
    }
    printf("Device: %s\n", subject.device == DEVICE_GPU ? info.gpu_name : info.simd);
}

void subject_open(void)
{
    setenv("CK_FORK", "no", 1);
    const char *device = setting("RCS_TEST_DEVICE", "cpu");
    subject.device = strcmp(device, "gpu") == 0 ? DEVICE_GPU : DEVICE_CPU;
    subject.quick = setting_is_on("RCS_TEST_QUICK");
    subject.seed = strtoull(setting("RCS_TEST_SEED", "0"), NULL, 0);
    if (strcmp(device, "reference") == 0)
        return;
    if (subject.device == DEVICE_CPU && strcmp(device, "cpu") != 0)
        give_up("RCS_TEST_DEVICE is not cpu, gpu or reference", device);

    subject.engine = engine_create(
        &(struct engine_options){SUBJECT_THREADS, subject.device == DEVICE_GPU, 0, ENGINE_DEFAULT_CACHE, false});
    if (!subject.engine)
        give_up("the engine did not start", "threads or memory are short");
    atexit(subject_close);
    require_device();
}
