/* Controls.h - What tests can ask of the stand-in driver, from C too. */

#ifndef ONNXC_TEST_GPU_EMULATION_CONTROLS_H
#define ONNXC_TEST_GPU_EMULATION_CONTROLS_H

#ifdef __cplusplus
extern "C" {
#endif

/* How often a driver function, named as it is exported, has been called. Other
 * names are "calls", "kernels run", "bytes uploaded" and "objects": the
 * allocations, modules, graphs, events and holds on the context that live. */
long emulation_count(const char *name);

/* Lets `skipped` calls of a function pass and has the next return `error`.
 * NULL means any function but those that give something back, and an error of
 * 0 takes the order back. Returns whether an earlier order was still due. */
int emulation_fail(const char *function, long skipped, int error);

/* As on a GPU, a kernel's fault fails every later call. This returns its
 * description, or "", and puts the device right again. */
const char *emulation_take_fault(void);

/* Runs blocks, warps and lanes from the last to the first. */
void emulation_set_backwards(int backwards);

/* 80 for sm_80; it starts out as 90. With 0 there is no device. */
void emulation_set_capability(int capability);

/* Has the driver say that `memory` is on a second GPU. */
void emulation_set_foreign_memory(const void *memory);

/* Counts what each launch does from now on: see Counters.h. Only `most_blocks`
 * blocks of a launch run, so its results are right only if it has no more. */
void emulation_start_counting(unsigned most_blocks);

/* Ends that, and gives a line of JSON for each launch. */
const char *emulation_stop_counting(void);

#ifdef __cplusplus
}
#endif

#endif /* ONNXC_TEST_GPU_EMULATION_CONTROLS_H */
