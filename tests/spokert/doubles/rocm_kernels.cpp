// The ROCm provider's kernels, built for the host: the shared ones, and its matrix product.
#define find_host_kernel find_shared_kernel
#include "host_kernels.cpp"
#undef find_host_kernel

#include "providers/rocm/gemm.cu"

namespace doubles {

HostKernel find_host_kernel(const std::string& name) {
  if (name == "spk_gemm_f32") return host_kernel<spk_gemm_f32>;
  if (name == "spk_gemm_f16") return host_kernel<spk_gemm_f16>;
  return find_shared_kernel(name);
}

}  // namespace doubles
