/* What the APK's x86-64 runtime takes from Android's C library that glibc lacks, or lays out differently.
 * With it, the tests run the very library that the APK holds on a desktop JVM. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

int dprintf(int file, const char *format, ...);
int vdprintf(int file, const char *format, va_list arguments);

int *__errno(void) { return &errno; }

size_t __strlen_chk(const char *text, size_t capacity) { return strnlen(text, capacity); }

/* Without an Android version, the runtime leaves XNNPACK out and is a hundred times slower. */
int __system_property_get(const char *name, char *value) {
  return strlen(strcpy(value, strcmp(name, "ro.build.version.sdk") ? "" : "35"));
}

/* This runtime aligns to 32 bytes, yet on a processor with AVX-512 it runs kernels that need 64. */
void *memalign(size_t alignment, size_t size) { return aligned_alloc(alignment < 64 ? 64 : alignment, size); }

long sysconf(int name) {
  enum { PAGESIZE = 39, PAGE_SIZE = 40, PROCESSORS_CONFIGURED = 96, PROCESSORS_ONLINE = 97 };
  if (name == PAGESIZE || name == PAGE_SIZE) return getpagesize();
  if (name == PROCESSORS_CONFIGURED || name == PROCESSORS_ONLINE) return get_nprocs();
  return -1;
}

void android_set_abort_message(const char *message) { dprintf(STDERR_FILENO, "%s\n", message); }

int __android_log_vprint(int priority, const char *tag, const char *format, va_list arguments) {
  enum { WARNING = 5 };
  return priority < WARNING ? 0 : vdprintf(STDERR_FILENO, format, arguments) + dprintf(STDERR_FILENO, "\n");
}

/* The runtime copies its log to Android's standard error, which is no FILE of glibc's: the copy is dropped. */
char __sF[3][152];
int fprintf() { return 0; }
int vfprintf() { return 0; }
int fputc() { return 0; }
int fwrite() { return 0; }
int fflush() { return 0; }
