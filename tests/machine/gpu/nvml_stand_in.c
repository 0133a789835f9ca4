/* A stand-in for libnvidia-ml. Its numbers are invented; NVML_CASE picks what it plays. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, NO_DRIVER = 9, SLICE = 100 };
typedef unsigned long long bytes;
typedef struct { unsigned version; bytes total, reserved, free, used; } memory_v2;
#define GIB (1ULL << 30)

static int is(const char *name) { return !strcmp(getenv("NVML_CASE"), name); }

int nvmlInitWithFlags(unsigned flags) {
    if (is("hang")) sleep(600);
    if (is("crash")) abort();
    return is("no-driver") ? NO_DRIVER : OK;
}
int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int code) { return "stand-in error"; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, "580.65.06"); return OK; }
int nvmlSystemGetCudaDriverVersion_v2(int *version) { *version = 13000; return OK; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = is("mixed") ? 2 : 1; return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *card) { *card = index + 1; return OK; }
int nvmlDeviceGetName(long card, char *text, unsigned size) { sprintf(text, "Card %ld", card); return OK; }
int nvmlDeviceGetUUID(long card, char *text, unsigned size) {
    sprintf(text, "%s-%ld", card >= SLICE ? "MIG" : "GPU", card);
    return OK;
}
int nvmlDeviceGetCudaComputeCapability(long card, int *major, int *minor) {
    *major = 7 + card, *minor = card == 1 ? 9 : 0;
    return OK;
}
int nvmlDeviceGetMigMode(long card, unsigned *current, unsigned *pending) {
    *current = *pending = 1;
    return is("mig") || is("mig-denied") ? OK : NOT_SUPPORTED;
}
int nvmlDeviceGetMaxMigDeviceCount(long card, unsigned *count) { *count = 7; return OK; }
int nvmlDeviceGetMigDeviceHandleByIndex(long card, unsigned slot, long *slice) {
    *slice = SLICE + slot;
    return slot == 2 || slot == 5 ? OK : NOT_FOUND;
}
static int memory_error(long card) {
    if (is("mig-denied") || (is("mig") && card < SLICE)) return NO_PERMISSION;
    return is("unified") ? NOT_SUPPORTED : OK;
}
int nvmlDeviceGetMemoryInfo(long card, void *memory) { return memory_error(card); }
int nvmlDeviceGetMemoryInfo_v2(long card, memory_v2 *memory) {
    if (!is("unified-zero"))
        memory->total = (card >= SLICE ? 11 : 24 * card) * GIB, memory->reserved = GIB, memory->free = 9 * GIB;
    if (is("hami"))
        memory->total = memory->free = 8 * GIB;
    return memory_error(card);
}
