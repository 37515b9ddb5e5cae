#ifndef HLOD_SERVER_CLI_TEXT_ENCODING_H_
#define HLOD_SERVER_CLI_TEXT_ENCODING_H_

#include <optional>
#include <string>
#include <string_view>

namespace hlod::cli {

// Returns a text file's contents with \n line ends and no byte-order mark, or nothing if the file
// is binary. UTF-16 with a mark, as PowerShell's `>` writes it, becomes UTF-8.
std::optional<std::string> DecodeText(std::string_view bytes);

}  // namespace hlod::cli

#endif  // HLOD_SERVER_CLI_TEXT_ENCODING_H_
