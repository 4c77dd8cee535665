/* What program.c needs of an engine. Both calls return 0 on success. The sizes,
 * INPUT_COUNT, INPUT_SHAPE and the output's, come from the command line. */
#ifndef BENCH_ENGINE_H
#define BENCH_ENGINE_H

extern float input[INPUT_COUNT], output[OUTPUT_COUNT];

int engine_load(const char *model);
int engine_run(void);

#endif
