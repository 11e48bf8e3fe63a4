// A libcuda with one H100 that accepts everything, and hands each launch to a callback.
#include <cstdint>
#include <cstring>
#include <map>
#include <string>

namespace {

constexpr int SUCCESS = 0, NOT_SUPPORTED = 801, INVALID_IMAGE = 200;
constexpr int CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76;
char context;
uintptr_t handles = 0x1000;

int succeed() { return SUCCESS; }

int give_handle(uintptr_t* handle) {
  *handle = handles += 16;
  return SUCCESS;
}

template <int value>
int give(int* answer) {
  *answer = value;
  return SUCCESS;
}

int give_context(void** answer) {
  *answer = &context;
  return SUCCESS;
}

int stream_context(void*, void** answer) { return give_context(answer); }

int device_attribute(int* answer, int which) {
  *answer = which == CAPABILITY_MAJOR ? 9 : which == CAPABILITY_MINOR ? 0 : 1;
  return SUCCESS;
}

int device_name(char* name) {
  std::strcpy(name, "stub");
  return SUCCESS;
}

int load_library(uintptr_t* library, const char* image) {
  return std::memcmp(image, "\177ELF", 4) ? INVALID_IMAGE : give_handle(library);
}

int export_table() { return NOT_SUPPORTED; }

}  // namespace

extern "C" {

// Given the grid's and the block's three sizes each, and the kernel's parameters.
int (*stub_on_launch)(const unsigned* shape, void** parameters);

static int launch(const unsigned* shape, void*, void** parameters) {
  return stub_on_launch(shape, parameters);
}

int cuInit(unsigned) { return SUCCESS; }

int cuDriverGetVersion(int* version) { return give<13000>(version); }

int cuGetProcAddress_v2(const char* name, void** function, int, uint64_t, int* status) {
  static const std::map<std::string, void*> known = {
      {"cuGetProcAddress", (void*)cuGetProcAddress_v2},
      {"cuDriverGetVersion", (void*)cuDriverGetVersion},
      {"cuGetExportTable", (void*)export_table},
      {"cuDeviceGetCount", (void*)give<1>},
      {"cuDeviceGet", (void*)give<0>},
      {"cuCtxGetDevice", (void*)give<0>},
      {"cuDeviceGetAttribute", (void*)device_attribute},
      {"cuDeviceGetName", (void*)device_name},
      {"cuDevicePrimaryCtxRetain", (void*)give_context},
      {"cuCtxGetCurrent", (void*)give_context},
      {"cuStreamGetCtx", (void*)stream_context},
      {"cuLibraryLoadData", (void*)load_library},
      {"cuLibraryGetKernel", (void*)give_handle},
      {"cuLibraryGetModule", (void*)give_handle},
      {"cuKernelGetFunction", (void*)give_handle},
      {"cuEventCreate", (void*)give_handle},
      {"cuKernelGetAttribute", (void*)give<32>},
      {"cuFuncGetAttribute", (void*)give<32>},
      {"cuLaunchKernelEx", (void*)launch},
  };
  auto found = known.find(name);
  *function = found == known.end() ? (void*)succeed : found->second;
  if (status) *status = SUCCESS;
  return SUCCESS;
}

}  // extern "C"
