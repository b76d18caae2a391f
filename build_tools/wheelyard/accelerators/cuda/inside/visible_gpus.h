// Shows a build's probe one GPU for each architecture of the variant. The shim of nvcc includes it
// only in programs that the build runs and then throws away.
#pragma once
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The compute capability of a device, such as 86, or 0 if there is no such device.
static inline int wheelyardCapability(int device) {
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  char* rest = getenv("WHEELYARD_GPUS");
  if (!rest || (visible && (!*visible || *visible == '-'))) return 0;
  int number = 0;
  for (int index = 0; index <= device; ++index) number = (int)strtol(rest, &rest, 10);
  return number;
}

static inline cudaError_t wheelyardGetDeviceCount(int* count) {
  for (*count = 0; wheelyardCapability(*count);) ++*count;
  return *count ? cudaSuccess : cudaErrorNoDevice;
}

static inline cudaError_t wheelyardSetDevice(int device) {
  return wheelyardCapability(device) ? cudaSuccess : cudaErrorInvalidDevice;
}

static inline cudaError_t wheelyardGetDevice(int* device) {
  return wheelyardSetDevice(*device = 0);
}

static inline cudaError_t wheelyardGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const int number = wheelyardCapability(device);
  memset(properties, 0, sizeof *properties);
  properties->major = number / 10;
  properties->minor = number % 10;
  snprintf(properties->name, sizeof properties->name, "NVIDIA sm_%d", number);
#ifndef WHEELYARD_CMAKE_PROBE
  // The shim of nvcc then knows that the project's architecture stands for all of them.
  const char* mark = getenv("WHEELYARD_GPUS_ASKED");
  if (FILE* file = mark ? fopen(mark, "w") : NULL) fclose(file);
#endif
  return wheelyardSetDevice(device);
}

static inline cudaError_t wheelyardDeviceGetAttribute(int* value, cudaDeviceAttr kind, int device) {
  const bool is_major = kind == cudaDevAttrComputeCapabilityMajor;
  if (!is_major && kind != cudaDevAttrComputeCapabilityMinor) return cudaErrorInvalidValue;
  cudaDeviceProp properties;
  const cudaError_t status = wheelyardGetDeviceProperties(&properties, device);
  *value = is_major ? properties.major : properties.minor;
  return status;
}

#undef cudaGetDeviceProperties
#define cudaGetDeviceProperties wheelyardGetDeviceProperties
#define cudaGetDeviceCount wheelyardGetDeviceCount
#define cudaGetDevice wheelyardGetDevice
#define cudaSetDevice wheelyardSetDevice
#define cudaDeviceGetAttribute wheelyardDeviceGetAttribute
