// Stands in for NVIDIA's header, over the cuBLAS double. The codes are those of cublas_api.h.
#pragma once

using cublasHandle_t = void*;
using cublasStatus_t = int;
enum cublasOperation_t { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1 };
enum cudaDataType { CUDA_R_32F = 0, CUDA_R_16F = 2 };
constexpr int CUBLAS_COMPUTE_32F = 68, CUBLAS_GEMM_DEFAULT = -1;

extern "C" int cublasGemmEx(void* handle, int transa, int transb, int m, int n, int k,
                            const float* alpha, const void* a, int a_type, int lda, const void* b,
                            int b_type, int ldb, const float* beta, void* c, int c_type, int ldc,
                            int compute, int algorithm);
