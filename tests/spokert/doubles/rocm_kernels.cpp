// The ROCm provider's kernels, built for the host: the shared ones, and its matrix product.
#define find_host_kernel find_shared_kernel
#include "host_kernels.cpp"
#undef find_host_kernel

#include "providers/rocm/gemm.cu"

namespace doubles {

HostKernel find_host_kernel(const std::string& name) {
  return name == "spk_gemm" ? host_kernel<spk_gemm> : find_shared_kernel(name);
}

}  // namespace doubles
