// Runs a plan on the CANN provider from C++: npu_consumer PLAN LIBRARY MEMORY_LIMIT.
#include <cstdio>
#include <spokert/spokert.hpp>

int main(int, char** argv) try {
  const SpkOption options[] = {{"device_id", "0"}, {"npu_mem_limit", argv[3]}};
  const spk::Session session(argv[1], {{spk::load_provider(argv[2]), options, 2}});
  const SpkValueInfo input = session.inputs()[0];
  const std::vector<int64_t> shape{1, input.type.shape[1], input.type.shape[2],
                                   input.type.shape[3]};
  const std::vector<float> ones(shape[1] * shape[2] * shape[3], 1);
  const auto results = session.run({{input.name, ones, shape}});
  for (size_t i = 0; i < results[0].size(); ++i) std::printf("%.9g ", results[0].data<float>()[i]);
} catch (const spk::Error& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
