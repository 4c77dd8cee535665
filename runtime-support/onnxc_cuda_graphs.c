/* Records launches, and replays them as CUDA graphs.
 *
 * A graph is kept for each sequence of kernels. Building one costs far more
 * than a run, so when only pointers or extents differ, just the nodes that use
 * them are updated. */
#include "onnxc_cuda_state.h"

#include <stdlib.h>
#include <string.h>

enum {
  /* The words of a launch. */
  LAUNCH_KERNEL = 0,
  LAUNCH_BLOCKS = 1,
  LAUNCH_ARGUMENTS = 2,
  /* These bound the memory that a long loop takes. */
  MOST_NODES_IN_GRAPH = 1 << 13,
  MOST_NODES_KEPT = 1 << 16
};

static const onnxc_cuda_kernel *kernel_of(const cuda_handle *gpu,
                                          const int64_t *launch) {
  return &gpu->module->kernels[launch[LAUNCH_KERNEL]];
}

static size_t words_of(const cuda_handle *gpu, const int64_t *launch) {
  return LAUNCH_ARGUMENTS + (size_t)kernel_of(gpu, launch)->parameters;
}

/* Hosts are little-endian, so a 32-bit parameter begins its word. */
static cuda_node node_for(cuda_handle *gpu, int64_t *launch) {
  const onnxc_cuda_kernel *kernel = kernel_of(gpu, launch);
  for (int32_t i = 0; i < kernel->parameters; ++i)
    gpu->parameters[i] = &launch[LAUNCH_ARGUMENTS + i];
  cuda_node node = {gpu->shared->functions[launch[LAUNCH_KERNEL]],
                    {(unsigned)launch[LAUNCH_BLOCKS], 1, 1},
                    {(unsigned)kernel->threads, 1, 1},
                    (unsigned)kernel->shared_bytes,
                    gpu->parameters,
                    NULL};
  return node;
}

static int is_dependent_launch(const cuda_handle *gpu, const int64_t *launch) {
  return gpu->has_programmatic_edges && launch != gpu->pending.words &&
         kernel_of(gpu, launch)->dependent_launch;
}

/* A stream that is being captured cannot take a graph. */
static void launch_one_by_one(cuda_handle *gpu) {
  cuda_attribute programmatic = {
      CUDA_PROGRAMMATIC_STREAM_SERIALIZATION, 0, {1}};
  int64_t *launch = gpu->pending.words;
  for (size_t i = 0; i < gpu->pending.launches; ++i) {
    cuda_node n = node_for(gpu, launch);
    cuda_config config = {{n.grid[0], 1, 1}, {n.block[0], 1, 1}, n.shared_bytes,
                          gpu->stream,       &programmatic,      1};
    if (is_dependent_launch(gpu, launch))
      ONNXC_DRIVE(gpu, cuLaunchKernelEx, &config, n.function, n.parameters,
                  NULL);
    else
      ONNXC_DRIVE(gpu, cuLaunchKernel, n.function, n.grid[0], 1, 1, n.block[0],
                  1, 1, n.shared_bytes, gpu->stream, n.parameters, NULL);
    launch += words_of(gpu, launch);
  }
}

static void drop_graph(cuda_handle *gpu, cuda_graph *graph) {
  if (graph->executable) /* The driver lets a launch of it finish. */
    gpu->driver->cuGraphExecDestroy(graph->executable);
  if (graph->source)
    gpu->driver->cuGraphDestroy(graph->source);
  free(graph->record.words);
  free((void *)graph->nodes);
  gpu->node_count -= graph->record.launches;
  *graph = gpu->graphs[--gpu->graph_count];
}

void onnxc_cuda_drop_graphs(cuda_handle *gpu) {
  while (gpu->graph_count)
    drop_graph(gpu, gpu->graphs);
  free(gpu->pending.words);
}

static void make_room(cuda_handle *gpu) {
  while (gpu->graph_count == CUDA_MOST_GRAPHS ||
         gpu->node_count > MOST_NODES_KEPT) {
    cuda_graph *oldest = gpu->graphs;
    for (size_t i = 1; i < gpu->graph_count; ++i)
      if (gpu->graphs[i].last_use < oldest->last_use)
        oldest = &gpu->graphs[i];
    drop_graph(gpu, oldest);
  }
}

static void instantiate(cuda_handle *gpu, cuda_graph *graph) {
  const cuda_edge programmatic = {
      CUDA_PORT_PROGRAMMATIC, 0, CUDA_TYPE_PROGRAMMATIC, {0}};
  ONNXC_DRIVE(gpu, cuGraphCreate, &graph->source, 0);
  int64_t *launch = gpu->pending.words;
  for (size_t i = 0; i < gpu->pending.launches; ++i) {
    cuda_node work = node_for(gpu, launch);
    void **node = &graph->nodes[i];
    int follows = i > 0 && !is_dependent_launch(gpu, launch);
    ONNXC_DRIVE(gpu, cuGraphAddKernelNode, node, graph->source,
                follows ? node - 1 : NULL, (size_t)follows, &work);
    if (is_dependent_launch(gpu, launch))
      ONNXC_DRIVE(gpu, cuGraphAddDependencies_v2, graph->source, node - 1, node,
                  &programmatic, 1);
    launch += words_of(gpu, launch);
  }
  ONNXC_DRIVE(gpu, cuGraphInstantiateWithFlags, &graph->executable,
              graph->source, 0);
}

static cuda_graph *build_graph(cuda_handle *gpu) {
  make_room(gpu);
  const cuda_record *pending = &gpu->pending;
  cuda_graph *graph = &gpu->graphs[gpu->graph_count++];
  memset(graph, 0, sizeof *graph);
  graph->record = *pending;
  graph->record.words = (int64_t *)malloc(pending->size * sizeof(int64_t));
  graph->nodes = (void **)calloc(pending->launches, sizeof(void *));
  gpu->node_count += pending->launches;
  if (graph->record.words && graph->nodes) {
    memcpy(graph->record.words, pending->words,
           pending->size * sizeof(int64_t));
    instantiate(gpu, graph);
  } else {
    gpu->status = ONNXC_NO_MEMORY;
  }
  if (gpu->status == ONNXC_OK)
    return graph;
  drop_graph(gpu, graph);
  return NULL;
}

/* Gives the nodes of `graph` the pending arguments; returns 0 on failure. */
static int update_graph(cuda_handle *gpu, cuda_graph *graph) {
  int64_t *old = graph->record.words, *launch = gpu->pending.words;
  for (size_t i = 0; i < gpu->pending.launches; ++i) {
    size_t words = words_of(gpu, launch);
    if (old[LAUNCH_KERNEL] != launch[LAUNCH_KERNEL])
      return 0;
    if (memcmp(old, launch, words * sizeof *old) != 0) {
      cuda_node work = node_for(gpu, launch);
      if (gpu->driver->cuGraphExecKernelNodeSetParams(
              graph->executable, graph->nodes[i], &work) != 0)
        return 0;
      memcpy(old, launch, words * sizeof *old);
    }
    old += words;
    launch += words;
  }
  return 1;
}

static cuda_graph *graph_for_pending(cuda_handle *gpu) {
  for (size_t i = 0; i < gpu->graph_count; ++i) {
    cuda_graph *graph = &gpu->graphs[i];
    if (graph->record.topology != gpu->pending.topology ||
        graph->record.launches != gpu->pending.launches)
      continue;
    if (update_graph(gpu, graph))
      return graph;
    drop_graph(gpu, graph);
    break;
  }
  cuda_graph *graph = build_graph(gpu);
  if (graph || !gpu->has_programmatic_edges ||
      gpu->status != ONNXC_DEVICE_FAILED)
    return graph;
  /* A driver may have the call for programmatic edges and yet refuse them. */
  gpu->has_programmatic_edges = 0;
  gpu->status = onnxc_cuda_fail(ONNXC_OK, "", "");
  return build_graph(gpu);
}

static void launch_as_graph(cuda_handle *gpu) {
  cuda_graph *graph = graph_for_pending(gpu);
  if (!graph)
    return;
  graph->last_use = ++gpu->clock;
  gpu->latest = graph->executable;
  ONNXC_DRIVE(gpu, cuGraphLaunch, graph->executable, gpu->stream);
}

void onnxc_cuda_flush(cuda_handle *gpu) {
  cuda_record *pending = &gpu->pending;
  if (pending->launches && gpu->status == ONNXC_OK) {
    ++gpu->flushes;
    if (gpu->is_captured)
      launch_one_by_one(gpu);
    else
      launch_as_graph(gpu);
  }
  pending->size = pending->launches = 0;
  pending->topology = 0;
}

static int make_words(cuda_record *record, size_t count) {
  if (record->size + count <= record->capacity)
    return 1;
  size_t capacity = 2 * (record->size + count);
  void *words = realloc(record->words, capacity * sizeof(int64_t));
  if (!words)
    return 0;
  record->words = (int64_t *)words;
  record->capacity = capacity;
  return 1;
}

void onnxc_cuda_launch(void *handle, int32_t kernel, int64_t blocks,
                       const int64_t *arguments) {
  cuda_handle *gpu = (cuda_handle *)handle;
  cuda_record *pending = &gpu->pending;
  size_t count = (size_t)gpu->module->kernels[kernel].parameters;
  if (blocks <= 0 || gpu->status != ONNXC_OK)
    return;
  if (blocks > INT32_MAX || !make_words(pending, LAUNCH_ARGUMENTS + count)) {
    gpu->status = blocks > INT32_MAX ? ONNXC_BAD_EXTENT : ONNXC_NO_MEMORY;
    return;
  }
  int64_t *launch = pending->words + pending->size;
  launch[LAUNCH_KERNEL] = kernel;
  launch[LAUNCH_BLOCKS] = blocks;
  memcpy(launch + LAUNCH_ARGUMENTS, arguments, count * sizeof *launch);
  pending->size += LAUNCH_ARGUMENTS + count;
  pending->topology =
      (pending->topology + (uint64_t)kernel + 1) * 0x9e3779b97f4a7c15U;
  if (++pending->launches == MOST_NODES_IN_GRAPH)
    onnxc_cuda_flush(gpu);
}
