/* bin/llm-entrypoint: start the Python that lies beside it, wherever the folder is.
 *
 * It is static, so it needs no shell, and the image's variables for the loader do not reach it.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { NOT_EXECUTABLE = 126, ABSENT = 127 };

/* entrypoint/launch.py gives such a variable back to the engine. */
static const char HELD[] = "LLM_ENTRYPOINT_HELD_";
static char BOOT[] = "import sys; del sys.argv[0]; from entrypoint.__main__ import main; main()";

static _Noreturn void fail(int status, const char *subject, const char *reason) {
    fprintf(stderr, "llm-entrypoint: %s: %s\n", subject, reason);
    exit(status);
}

static int sets(const char *entry, const char *name) {
    return strncmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == '=';
}

/* A library that shares or forwards a GPU changes NVML's answers, and we need the engine's. */
static int concerns_gpus(const char *libraries) {
    static const char *const signs[] = {"gpu", "cuda", "nvml", "nvidia", NULL};
    for (const char *const *sign = signs; *sign; sign++)
        if (strcasestr(libraries, *sign))
            return 1;
    return 0;
}

/* -I shuts out the rest of Python's variables. LD_LIBRARY_PATH stays, as it leads to NVML: our
 * own libraries are found by DT_RPATH, which comes before it. */
static int disturbs_python(const char *entry) {
    return sets(entry, "PYTHONEXECUTABLE") || (sets(entry, "LD_PRELOAD") && !concerns_gpus(entry));
}

static char *find_python(void) {
    const char *called = (const char *)getauxval(AT_EXECFN);
    char *python, *folder = realpath(called, NULL);
    if (!folder)
        fail(ABSENT, called, strerror(errno));
    for (int level = 0; level < 2 && strrchr(folder, '/'); level++)
        *strrchr(folder, '/') = '\0';
    if (asprintf(&python, "%s/libexec/python", folder) < 0)
        fail(NOT_EXECUTABLE, called, strerror(errno));
    return python;
}

/* PID 1 loses a signal that it has no handler for, but keeps one that is blocked. Python unblocks
 * these once it has its handlers. */
static void hold_stop_signals(void) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);
}

int main(int argc, char **argv) {
    hold_stop_signals();
    char *python = find_python();
    char *leading[] = {python, "-IBc", BOOT};
    char **words = calloc(1, sizeof leading + (argc + 1) * sizeof *argv);
    if (!words)
        fail(NOT_EXECUTABLE, python, strerror(errno));
    memcpy(mempcpy(words, leading, sizeof leading), argv, argc * sizeof *argv);

    for (char **entry = environ; *entry; entry++)
        if (disturbs_python(*entry) && asprintf(entry, "%s%s", HELD, *entry) < 0)
            fail(NOT_EXECUTABLE, python, strerror(errno));

    execv(python, words);
    if (errno != ENOENT)
        fail(NOT_EXECUTABLE, python, strerror(errno));
    if (access(python, F_OK) != 0)
        fail(ABSENT, python, "it is missing; copy or mount the launcher's whole folder");
    fail(ABSENT, python, "this image has no glibc; use one built on Debian, Ubuntu, UBI or Wolfi");
}
