#ifndef HLOD_SERVER_BASE_SIZE_TEXT_H_
#define HLOD_SERVER_BASE_SIZE_TEXT_H_

#include <cstdint>
#include <string>

namespace hlod {

// "512 B", "1.5 MiB".
std::string DescribeBytes(int64_t bytes);

}  // namespace hlod

#endif  // HLOD_SERVER_BASE_SIZE_TEXT_H_
