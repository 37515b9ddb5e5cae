#ifndef HLOD_BACKENDS_CPU_RUNTIME_FFT_H_
#define HLOD_BACKENDS_CPU_RUNTIME_FFT_H_

#include "backends/cpu/runtime/step.h"
#include "protos/cpu_program.pb.h"

namespace hlod::cpu {

LoadedStep LoadFft(const wire::Fft& fft, const StepContext& context);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_FFT_H_
