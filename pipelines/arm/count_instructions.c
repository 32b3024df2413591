/* A QEMU 7 or 8 plugin: each time the arm64 program calls getppid, prints how many instructions it has run. */
#include <stdint.h>
#include <stdio.h>

enum { GETPPID = 173, ADD = 0 };
size_t qemu_plugin_tb_n_insns(const void *block);
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *counter, uint64_t amount);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, void (*callback)(uint64_t, unsigned, int64_t));

int qemu_plugin_version = 1;
static unsigned long count;

static void on_translation(uint64_t plugin, void *block) {
  qemu_plugin_register_vcpu_tb_exec_inline(block, ADD, &count, qemu_plugin_tb_n_insns(block));
}

static void on_system_call(uint64_t plugin, unsigned cpu, int64_t number) {
  if (number == GETPPID) dprintf(1, "%lu\n", count);
}

int qemu_plugin_install(uint64_t plugin, const void *information, int argument_count, char **arguments) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, on_system_call);
  return 0;
}
