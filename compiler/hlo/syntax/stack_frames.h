#ifndef HLOD_COMPILER_HLO_SYNTAX_STACK_FRAMES_H_
#define HLOD_COMPILER_HLO_SYNTAX_STACK_FRAMES_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "compiler/hlo/module.h"

namespace hlod {

// A module's table of source positions, to which metadata refers by stack_frame_id. Ids count
// from 1.
struct StackFrames {
  struct Location {
    int64_t file_id = 0;
    int line = 0;
  };

  // Sets the source file and line from a frame. An id that leads nowhere changes nothing.
  void Resolve(int64_t frame_id, Metadata& metadata) const {
    // Each instruction gets a copy of the name, so only the end of a vast one is kept.
    constexpr size_t kMaxNameLength = 512;
    if (frame_id < 1 || frame_id > std::ssize(frame_locations)) return;
    const int64_t location_id = frame_locations[frame_id - 1];
    if (location_id < 1 || location_id > std::ssize(locations)) return;
    const Location& location = locations[location_id - 1];
    if (location.file_id < 1 || location.file_id > std::ssize(files)) return;
    const std::string& file = files[location.file_id - 1];
    metadata.source_file = file.substr(file.size() - std::min(file.size(), kMaxNameLength));
    metadata.source_line = location.line;
  }

  std::vector<std::string> files;
  std::vector<Location> locations;
  std::vector<int64_t> frame_locations;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_SYNTAX_STACK_FRAMES_H_
