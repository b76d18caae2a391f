/* Runs any plan once, with no Python, and prints the start of each output.
 *
 *   run_plan [--provider LIBRARY] [--plugin LIBRARY] model.spk [DIMENSION=SIZE]...
 *
 * A plan that was compiled for an accelerator needs its library, such as libspokert_cann.so, and
 * one with custom operators needs their plugin.
 * Every element of every input is 1. A dynamic dimension is 1 too, unless an argument sizes it. */
#include <spokert/spokert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PRINTED_ELEMENTS = 8 };

static void fail(const char* message) {
  fprintf(stderr, "run_plan: %s\n", message);
  exit(1);
}

static void* allocate(size_t count, size_t size) {
  void* data = calloc(count ? count : 1, size);
  if (!data) fail("out of memory");
  return data;
}

static size_t element_count(SpkTensor tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (__builtin_mul_overflow(count, tensor.shape[axis], &count)) fail("a tensor is too large");
  }
  return count;
}

static int64_t size_of_dimension(const char* name, char** sizes) {
  const size_t length = strlen(name);
  for (; *sizes; ++sizes) {
    if (strncmp(*sizes, name, length) != 0 || (*sizes)[length] != '=') continue;
    char* end;
    const int64_t size = strtoll(*sizes + length + 1, &end, 10);
    if (size < 0 || *end) fail("a dimension's size must be a number, as in batch=4");
    return size;
  }
  return 1;
}

static void set_to_one(SpkDtype dtype, void* element) {
  if (dtype == SPK_FLOAT32) {
    *(float*)element = 1;
  } else if (dtype == SPK_FLOAT64) {
    *(double*)element = 1;
  } else if (dtype == SPK_FLOAT16) {
    *(uint16_t*)element = 0x3C00;
  } else {
    *(uint8_t*)element = 1; /* the lowest byte of an integer that is zero */
  }
}

static SpkNamedTensor make_input(const SpkValueInfo* info, char** sizes) {
  const int32_t rank = info->type.rank == SPK_DYNAMIC ? 0 : info->type.rank;
  int64_t* shape = allocate(rank, sizeof *shape);
  for (int axis = 0; axis < rank; ++axis) {
    shape[axis] = info->type.shape[axis];
    if (shape[axis] == SPK_DYNAMIC)
      shape[axis] = size_of_dimension(info->dimension_names[axis], sizes);
  }
  SpkNamedTensor input = {info->name, {info->type.dtype, rank, shape, NULL}};
  const size_t count = element_count(input.tensor), size = spk_dtype_size(info->type.dtype);
  char* data = allocate(count, size);
  for (size_t i = 0; i < count; ++i) set_to_one(info->type.dtype, data + i * size);
  input.tensor.data = data;
  return input;
}

static void print_element(SpkTensor tensor, size_t index) {
  const size_t size = spk_dtype_size(tensor.dtype);
  const void* element = (const char*)tensor.data + index * size;
  if (tensor.dtype == SPK_FLOAT32) {
    printf(" %.9g", *(const float*)element);
  } else if (tensor.dtype == SPK_FLOAT64) {
    printf(" %.17g", *(const double*)element);
  } else if (tensor.dtype == SPK_INT32) {
    printf(" %d", *(const int32_t*)element);
  } else if (tensor.dtype == SPK_INT64) {
    printf(" %lld", (long long)*(const int64_t*)element);
  } else {
    unsigned long long bits = 0;
    memcpy(&bits, element, size);
    printf(" %#llx", bits);
  }
}

static void print_output(const char* name, SpkTensor tensor) {
  printf("%s [", name);
  for (int axis = 0; axis < tensor.rank; ++axis) {
    printf("%s%lld", axis ? ", " : "", (long long)tensor.shape[axis]);
  }
  printf("]:");
  const size_t count = element_count(tensor);
  for (size_t i = 0; i < count && i < PRINTED_ELEMENTS; ++i) print_element(tensor, i);
  puts(count > PRINTED_ELEMENTS ? " ..." : "");
}

static void run_and_print(const SpkSession* session, const SpkNamedTensor* inputs, size_t count) {
  const SpkPlanInfo* plan = spk_session_info(session);
  const char** names = allocate(plan->output_count, sizeof *names);
  SpkResult** results = allocate(plan->output_count, sizeof *results);
  for (size_t i = 0; i < plan->output_count; ++i) names[i] = plan->outputs[i].name;

  SpkError error;
  if (spk_session_run(session, inputs, count, names, plan->output_count, results, &error)) {
    fail(error.message);
  }
  for (size_t i = 0; i < plan->output_count; ++i) {
    print_output(names[i], spk_result_tensor(results[i]));
    spk_result_destroy(results[i]);
  }
  free(results);
  free(names);
}

static SpkSession* open_session(const char* path, const char* library, const char* plugin_path) {
  SpkProviderConfig providers[3] = {{spk_cpu_provider(), NULL, 0}};
  size_t count = 1;
  SpkError error;
  if (library && spk_provider_load(library, &providers[count++].provider, &error)) {
    fail(error.message);
  }
  if (plugin_path) {
    const SpkPlugin* plugin;
    if (spk_plugin_load(plugin_path, &plugin, &error)) fail(error.message);
    if (plugin->provider) providers[count++].provider = plugin->provider;
    for (size_t i = 0; i < count; ++i) {
      const SpkProvider** provider = &providers[i].provider;
      if (spk_provider_extend(*provider, &plugin, 1, provider, &error)) fail(error.message);
    }
  }
  SpkSession* session;
  if (spk_session_open(path, providers, count, &session, &error)) fail(error.message);
  return session;
}

int main(int argc, char** argv) {
  const char *library = NULL, *plugin = NULL;
  for (; argc > 2; argc -= 2, argv += 2) {
    if (strcmp(argv[1], "--provider") == 0) {
      library = argv[2];
    } else if (strcmp(argv[1], "--plugin") == 0) {
      plugin = argv[2];
    } else {
      break;
    }
  }
  if (argc < 2) {
    fail("usage: run_plan [--provider LIBRARY] [--plugin LIBRARY] model.spk [DIMENSION=SIZE]...");
  }
  SpkSession* session = open_session(argv[1], library, plugin);

  const SpkPlanInfo* plan = spk_session_info(session);
  SpkNamedTensor* inputs = allocate(plan->input_count, sizeof *inputs);
  size_t count = 0;
  for (size_t i = 0; i < plan->input_count; ++i) {
    if (!plan->inputs[i].has_default) inputs[count++] = make_input(&plan->inputs[i], argv + 2);
  }
  run_and_print(session, inputs, count);

  for (size_t i = 0; i < count; ++i) {
    free((void*)inputs[i].tensor.shape);
    free((void*)inputs[i].tensor.data);
  }
  free(inputs);
  spk_session_destroy(session);
  return 0;
}
