// The part of Triton's C ABI that this backend uses. The server's process supplies these functions when it
// loads the library, so building needs neither Triton's headers nor its libraries. Their contracts are in
// tritonserver.h and tritonbackend.h, in Triton's `core` repository.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::triton {

/// The backend API's version. A later minor version only adds to it.
inline constexpr uint32_t kApiMajor = 1;
inline constexpr uint32_t kApiMinor = 19;

inline constexpr uint32_t kConfigVersion = 1;
inline constexpr uint32_t kReleaseAll = 1;
inline constexpr uint32_t kFinalResponse = 1;

namespace api {

struct Backend;
struct Error;
struct Input;
struct Instance;
struct Message;
struct Model;
struct Output;
struct Request;
struct Response;

enum class ArtifactType : uint32_t { Filesystem = 0 };
enum class ErrorCode : uint32_t { Internal = 1, NotFound, InvalidArgument, Unavailable, Unsupported };
enum class InstanceKind : uint32_t { Cpu = 1, Gpu };
enum class LogLevel : uint32_t { Info = 0, Warning, Error, Verbose };
enum class MemoryType : uint32_t { Cpu = 0, Pinned, Gpu };
/// Its values come from TRITONSERVER_StringToDataType.
enum class DataType : uint32_t {};

extern "C" {

Error* TRITONSERVER_ErrorNew(ErrorCode code, const char* message);
void TRITONSERVER_ErrorDelete(Error* error);
const char* TRITONSERVER_ErrorMessage(Error* error);

bool TRITONSERVER_LogIsEnabled(LogLevel level);
Error* TRITONSERVER_LogMessage(LogLevel level, const char* file, int line, const char* message);

Error* TRITONSERVER_MessageNewFromSerializedJson(Message** message, const char* json, size_t size);
Error* TRITONSERVER_MessageSerializeToJson(Message* message, const char** json, size_t* size);
Error* TRITONSERVER_MessageDelete(Message* message);

DataType TRITONSERVER_StringToDataType(const char* name);

Error* TRITONBACKEND_ApiVersion(uint32_t* major, uint32_t* minor);
Error* TRITONBACKEND_BackendConfig(Backend* backend, Message** borrowed);

Error* TRITONBACKEND_ModelName(Model* model, const char** name);
Error* TRITONBACKEND_ModelVersion(Model* model, uint64_t* version);
Error* TRITONBACKEND_ModelRepository(Model* model, ArtifactType* type, const char** folder);
Error* TRITONBACKEND_ModelBackend(Model* model, Backend** backend);
Error* TRITONBACKEND_ModelConfig(Model* model, uint32_t config_version, Message** owned);
Error* TRITONBACKEND_ModelAutoCompleteConfig(Model* model, bool* is_wanted);
Error* TRITONBACKEND_ModelSetConfig(Model* model, uint32_t config_version, Message* borrowed);
Error* TRITONBACKEND_ModelState(Model* model, void** state);
Error* TRITONBACKEND_ModelSetState(Model* model, void* state);

Error* TRITONBACKEND_ModelInstanceModel(Instance* instance, Model** model);
Error* TRITONBACKEND_ModelInstanceKind(Instance* instance, InstanceKind* kind);
Error* TRITONBACKEND_ModelInstanceDeviceId(Instance* instance, int32_t* device);
Error* TRITONBACKEND_ModelInstanceState(Instance* instance, void** state);
Error* TRITONBACKEND_ModelInstanceSetState(Instance* instance, void* state);
Error* TRITONBACKEND_ModelInstanceReportStatistics(Instance* instance, Request* request, bool succeeded,
                                                   uint64_t start, uint64_t run_start, uint64_t run_end,
                                                   uint64_t end);
Error* TRITONBACKEND_ModelInstanceReportBatchStatistics(Instance* instance, uint64_t rows, uint64_t start,
                                                        uint64_t run_start, uint64_t run_end, uint64_t end);

Error* TRITONBACKEND_RequestInput(Request* request, const char* name, Input** input);
Error* TRITONBACKEND_RequestOutputCount(Request* request, uint32_t* count);
Error* TRITONBACKEND_RequestOutputName(Request* request, uint32_t index, const char** name);
Error* TRITONBACKEND_RequestRelease(Request* request, uint32_t flags);

Error* TRITONBACKEND_InputProperties(Input* input, const char** name, DataType* type, const int64_t** shape,
                                     uint32_t* rank, uint64_t* size, uint32_t* buffer_count);
Error* TRITONBACKEND_InputBuffer(Input* input, uint32_t index, const void** data, uint64_t* size,
                                 MemoryType* memory, int64_t* device);

Error* TRITONBACKEND_ResponseNew(Response** response, Request* request);
Error* TRITONBACKEND_ResponseDelete(Response* response);
Error* TRITONBACKEND_ResponseOutput(Response* response, Output** output, const char* name, DataType type,
                                    const int64_t* shape, uint32_t rank);
Error* TRITONBACKEND_OutputBuffer(Output* output, void** data, uint64_t size, MemoryType* memory,
                                  int64_t* device);
/// Takes the response, and borrows the error.
Error* TRITONBACKEND_ResponseSend(Response* response, uint32_t flags, Error* error);

}  // extern "C"

}  // namespace api
}  // namespace kiln::triton
