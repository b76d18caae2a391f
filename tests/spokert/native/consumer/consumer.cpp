// Uses the C++ wrapper on a plan that takes rows of twelve numbers, and prints what it sees.
#include <cstdio>
#include <spokert/spokert.hpp>

namespace {

template <typename Action>
void print_error(Action action) {
  try {
    action();
  } catch (const spk::Error& error) {
    std::printf("%d %s\n", error.status(), error.what());
  }
}

std::vector<spk::Result> run(const char* plan, const char* profile) {
  const SpkOption threads{"intra_op_num_threads", "1"};
  spk::Session session(plan, {{spk::extend(spk_cpu_provider(), {}), &threads, 1}});
  std::printf("%s %s\n", session.inputs()[0].name, session.inputs()[0].dimension_names[0]);
  print_error([&] { session.run({{"x", std::vector<double>(12), {1, 12}}}); });
  print_error([&] { session.run({{"x", std::vector<float>(11), {1, 12}}}); });
  std::printf("device %d\n", session.device().type);
  print_error([&] { session.run_on_device({{"x", std::vector<float>(12), {1, 12}}}, {}); });
  session.start_profiling();
  auto results = session.run({{"x", std::vector<float>(12, 1), {1, 12}}});
  session.end_profiling(profile);
  results[0].order_before(nullptr);
  results[0] = results[0].copy(SPK_HOST_MEMORY);
  return results;
}

}  // namespace

int main(int, char** argv) {
  const std::vector<spk::Result> results = run(argv[1], argv[2]);
  print_error([&] { results[0].data<int64_t>(); });
  print_error([] { spk::Session::from_memory("model", 5); });
  for (size_t i = 0; i < results[0].size(); ++i) std::printf("%.9g ", results[0].data<float>()[i]);
}
