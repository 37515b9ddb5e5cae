#ifndef HLOD_COMPILER_PASSES_LOOPS_LOOP_TESTING_H_
#define HLOD_COMPILER_PASSES_LOOPS_LOOP_TESTING_H_

#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"

namespace hlod {

// A counted loop over a carried x and an invariant w. `body` defines `next`, and `entry` may define
// `start`, the first value of w.
inline std::string CountedLoop(std::string_view body, std::string_view trips = "3",
                               std::string_view entry = "start = f32[4,4] parameter(1)") {
  const std::string text =
      absl::StrReplaceAll(R"(
    sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
    test {
      s = STATE parameter(0)
      i = s32[] get-tuple-element(s), index=0
      n = s32[] constant(TRIPS)
      ROOT more = pred[] compare(i, n), direction=LT
    }
    body {
      s = STATE parameter(0)
      i = s32[] get-tuple-element(s), index=0
      x = f32[4,4] get-tuple-element(s), index=1
      w = f32[4,4] get-tuple-element(s), index=2
      one = s32[] constant(1)
      j = s32[] add(i, one)
      BODY
      ROOT t = STATE tuple(j, next, w)
    }
    ENTRY main {
      x = f32[4,4] parameter(0)
      START
      zero = s32[] constant(0)
      first = STATE tuple(zero, x, start)
      loop = STATE while(first), condition=test, body=body
      ROOT last = f32[4,4] get-tuple-element(loop), index=1
    })",
                          {{"BODY", body}, {"TRIPS", trips}, {"START", entry}});
  return absl::StrReplaceAll(text, {{"STATE", "(s32[], f32[4,4], f32[4,4])"}});
}

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_LOOP_TESTING_H_
